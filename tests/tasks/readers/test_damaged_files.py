"""Every reader gives tables or a plain error for a damaged file, soon and in little memory."""

import gzip
import io
import json
import tracemalloc
from contextlib import suppress

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperqa.tasks.readers import files, locate
from hyperqa.warehouse import UserError

FACTS = 'head,relation,tail\nZoë,born in,"Paris, France"\nAl,spouse,Zoë\n'
THING = {"object_id": 1, "names": ["cat"], "x": 0, "y": 0, "w": 5, "h": 5, "attributes": ["red"]}
END = {"category": 0, "bbox": [1, 2, 3, 4]}
RECORD = {"imgPath": "KVQAimgs/1.jpg", "Qids": ["Q1"], "NamedEntities": ["Al"], "split": [1], "Questions": ["Who?"]}
DECOYS = {"Img_id": 7, "QA_id": 1, "Type": "what", "question": "What?", "answer": "Cat."}


def binary_facts():
    frame, parquet, book = pl.read_csv(FACTS.encode()), io.BytesIO(), io.BytesIO()
    frame.write_parquet(parquet)
    with xlsxwriter.Workbook(book) as workbook:
        frame.write_excel(workbook)
    return parquet.getvalue(), book.getvalue()


SOURCES = {
    "csv": {
        "facts.csv": FACTS,
        "questions.csv": "id,question,answer,image,split\n1,Who?,\"['Al']\",a.jpg,train\n",
        "entities.jsonl": '{"id": "Al", "name": "Al B", "aliases": ["A"]}\n',
        "photos.tsv": "image\tpeople\na.jpg\tAl|Zoë\n",
        "scene_objects.csv": "image,object_id,name,x1,y1,x2,y2\na.jpg,1,cat,0,0,5,5\n",
        "scene_relations.csv": "image,subject_id,predicate,object_id\na.jpg,1,on,1\n",
    },
    "gzip": {"facts.csv.gz": gzip.compress(FACTS.encode("utf-16"), mtime=0)},
    "parquet": {"facts.parquet": binary_facts()[0]},
    "xlsx": {"facts.xlsx": binary_facts()[1]},
    "ntriples": {"facts.nt": '<a:x> <a:p> "\\u00e9"@en .\n_:b <a:p> <a:x> .\n'},
    "turtle": {"a.ttl": '@prefix : <a:> .\n:x a :C ; :p "é, b"@en, [ :q 1.5 ] .\n'},
    "wikidata": {
        "dump.json": [
            {
                "id": "Q1",
                "labels": {"en": {"value": "A"}},
                "claims": {
                    "P1": [{"mainsnak": {"datavalue": {"type": "quantity", "value": {"amount": "+1", "unit": "1"}}}}]
                },
            }
        ]
    },
    "related": {
        "teams.csv": "id,name,area (m2)\n1,Reds,5\n2,Blues,7\n",
        "players.json": [{"name": "Al", "team_id": 1, "caps": [{"year": 2001}], "tags": ["x"]}, {"name": "Bo"}],
        "fans.csv": "team_id,fan\n1,a|b\n2,c\n",
        "hyperqa.toml": '[tables.teams]\nkey = "id"\n',
    },
    "neo4j": {"n.csv": "k:ID,name,:LABEL\n1,Al,P;Q\n", "r.csv": ":START_ID,:END_ID,:TYPE,w:int\n1,1,R,2\n"},
    "pathquestion": {"PQ-2H.txt": "who ?\tb(b/)\ta#r#b#<end>#b\n", "2H-kb.txt": "a\tr\tb\n"},
    "metaqa": {"kb.txt": "a|r|b\n", "1-hop/vanilla/qa_test.txt": "who [a]\tb|c\n"},
    "kvqa": {
        "dataset.json": {"1": RECORD | {"Answers": [3], "Type of Question": [["x"]], "ParaQuestions": ["Which?"]}},
        "Qid-NamedEntityMapping.csv": "Q1\tb'J\\xc3\\xb6rg'\n",
        "KGfacts-CloseWorld.csv": "Q1,born,Ur, Iraq\n",
    },
    "fvqa": {
        "all_qs_dict_release.json": {"1": {"img_file": "a.jpg", "question": "What?", "answer": "Cats"}},
        "all_fact_triples_release.json": {
            "f": {"e1_label": "cat", "r": "is", "e2_label": "pet", "surface": "[[a]] [[b]]"}
        },
        "concepts.jsonl": '{"image": "a.jpg", "concepts": ["cat"]}\n',
    },
    "qavg": {
        "scene_graphs.json": [
            {
                "image_id": 7,
                "objects": [THING],
                "relationships": [{"predicate": "on", "subject": THING, "object_id": 1}],
            }
        ],
        "VG_train_decoys.json": [DECOYS | {"IoU_decoys": ["Dog."], "QoU_decoys": ["Ant."]}],
    },
    "vrd": {
        "annotations_train.json": {"a.jpg": [{"predicate": 0, "subject": END, "object": END}]},
        "annotations_test.json": {},
        "train_image_metadata.json": {"a.jpg": {"width": 9, "height": 9}},
        "objects.json": ["cat"],
        "predicates.json": ["on"],
    },
}
STRANGERS = st.sampled_from([None, True, -1, 1e400, 10**30, "", "\ud800", [], [[]], [None], {}, {"a": {}}])
DEBRIS = st.binary(max_size=5) | st.sampled_from(
    [b'"', b"\n", b",", b"[" * 5000, b"\\ud800", b"\\U00ffffff", b"\xff\xfe"]
)


def with_a_stranger(value, data):
    """Valid JSON with one value of the wrong kind."""
    if not (isinstance(value, dict | list) and value and data.draw(st.integers(0, 5))):
        return data.draw(STRANGERS)
    key, copy = data.draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value))))), value.copy()
    copy[key] = with_a_stranger(value[key], data)
    return copy


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(content))
    return folder


def encoded(content):
    return (
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content)).encode()
    )


def tables(folder):
    source = locate(folder, None, None).read()
    source.refuse_if_mostly_bad()
    return source.tables()


@pytest.mark.parametrize("kind", SOURCES)
def test_the_undamaged_source_reads_whole(tmp_path, kind):
    read = tables(write(tmp_path, SOURCES[kind]))
    assert read["rejects"].is_empty() and len(read["facts"]) + len(read["annotated_objects"]) > 0


@pytest.mark.parametrize("kind", SOURCES)
@settings(deadline=10_000, max_examples=12)
@given(data=st.data())
def test_a_damaged_file_gives_tables_or_a_plain_error(tmp_path_factory, kind, data):
    name, content = data.draw(st.sampled_from(sorted(SOURCES[kind].items())))
    if isinstance(content, dict | list) and data.draw(st.booleans()):
        damaged = json.dumps(with_a_stranger(content, data))
    else:
        content = encoded(content)
        start = data.draw(st.floats(0, 1).map(lambda share: int(share * len(content))))
        damaged = content[:start] + data.draw(DEBRIS) + content[start + data.draw(st.integers(0, 12)) :]
    tracemalloc.start()
    try:
        with suppress(UserError):
            assert tables(write(tmp_path_factory.mktemp(kind), SOURCES[kind] | {name: damaged}))[
                "facts"
            ].null_count().row(0) == (0, 0, 0)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_a_file_or_field_past_its_limit_is_refused(tmp_path, monkeypatch):
    read = tables(write(tmp_path, {"facts.csv.gz": gzip.compress(f"{FACTS}a,b,{'x' * 200_000}\n".encode())}))
    assert read["rejects"].rows() == [("facts.csv.gz", 4, "a field is longer than 100,000 characters")]
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(UserError, match="limit for one file"):
        tables(tmp_path)
