"""Files of facts, questions and boxes that are easily read wrongly."""

import csv
import io

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hyperqa.flows import api, summaries
from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers import locate
from hyperqa.tasks.readers.formats.cells import clean_column
from hyperqa.warehouse import UserError

BORN = {("Ann", "born in", "Paris")}
HEADER = "head,relation,tail\n"


@pytest.mark.parametrize(
    "content",
    [
        "entity,relation,value,source\nAnn,born in,Paris,a book\n",
        "entity,relation,value,from,to\nAnn,born in,Paris,2001,2005\n",
        "source,target,value,relation\nAnn,Paris,0.5,born in\n",
        "Source,Target,Type,Label\nAnn,Paris,Directed,born in\n",
        "src,dst,rel\nAnn,Paris,born in\n",
        "id\tnode1\tlabel\tnode2\ne1\tAnn\tborn in\tParis\n",
        ":START_ID,:END_ID,:TYPE\nAnn,Paris,BORN_IN\n",
    ],
)
def test_the_columns_of_facts_are_told_apart(read_source, content):
    assert read_source({"facts.csv": content}).facts == BORN


def test_the_settings_name_columns_that_nothing_else_can(read_source):
    content = "who,what,much\n" + "".join(
        f"{name},{kind},{len(kind)}\n" for name in "AB" for kind in ("age", "size", "pay")
    )
    with pytest.raises(UserError, match="one fact, or one thing") as caught:
        read_source({"facts.csv": content})
    assert ("B", "size", "4") in read_source({"hyperqa.toml": str(caught.value).split("\n\n")[1]}).facts


def test_triples_are_known_under_any_name(read_source):
    assert len(read_source({"train.txt": "a\tlikes\tb\nb\tlikes\tc\nc\thates\ta\n"}).facts) == 3


def test_extra_columns_stay_with_their_fact(read_source):
    read = read_source({"facts.csv": "head,relation,tail,Unit,year\nX,length,5,km,1990\nX,colour,red,,\n"})
    assert read.facts == {("X", "length", "5 km"), ("X", "colour", "red")}
    assert read.tables["qualifiers"]["qualifier", "value"].rows() == [("unit", "km"), ("year", "1990")]


@pytest.mark.parametrize(
    ("content", "fact"),
    [
        (
            'Acme,address,"12 High St\nAkron, Ohio, USA"\nCog,city,York\n',
            ("Acme", "address", "12 High St Akron, Ohio, USA"),
        ),
        ('Acme,"is\nin",York\nCog,city,York\n', ("Acme", "is in", "York")),
        ('A,album,"Heroes\nB,born,1947\nC,size,12"\n', ("B", "born", "1947")),
        ('"Ann","nickname","the \\"Ace\\", mostly"\n', ("Ann", "nickname", 'the "Ace", mostly')),
        ('"Ann","folder","C:\\temp\\"\n', ("Ann", "folder", "C:\\temp\\")),
        ("sep=;\r\nLee, Ann;height;1,80\r\n", ("Lee, Ann", "height", "1,80")),
        ("Lee, Ann;born in;Paris, Texas\nEk, Bo;born in;Waco, Texas\n", ("Lee, Ann", "born in", "Paris, Texas")),
    ],
)
def test_quotes_and_separators(read_source, content, fact):
    assert fact in read_source({"facts.csv": content}).facts


CELLS = st.text('ab ,;"é\n', min_size=1, max_size=6).filter(
    lambda cell: clean(cell) and not ("\n" in cell and set(cell) & {*",;"})
)


@example([(",", "a\n", ",")], ",", False)
@example([("a", "b", "c\n"), ("a", "b", '" ,')], ",", False)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=4), st.sampled_from(",;\t"), st.booleans())
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, facts, separator, quote_all):
    writer = csv.writer(
        out := io.StringIO(), delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    )
    writer.writerows([("head", "relation", "tail"), *facts])
    path = tmp_path_factory.mktemp("written") / "facts.csv"
    path.write_bytes(out.getvalue().encode())
    assert locate(path).read().facts.frame().drop("literal").rows() == [tuple(map(clean, fact)) for fact in facts]


def test_a_column_is_cleaned_as_each_cell_would_be():
    cells = [f"a{chr(code)}{chr(code)}e" for code in range(0x10000) if not 0xD800 <= code <= 0xDFFF]
    assert clean_column(pl.Series(cells)).to_list() == list(map(clean, cells))


def test_a_question_may_span_lines(read_source):
    questions = 'question,answer\n"Tell me, please,\nwhere is A?",B\n"Well, then\nwhere?",B\n'
    read = read_source({"facts.csv": "A,r,B\n", "questions.csv": questions})
    assert read.tables["questions"]["text"].to_list() == ["Tell me, please, where is A?", "Well, then where?"]


@pytest.mark.parametrize("ages", [("3", "40", "2"), ("3", "1", "2")])
def test_a_number_is_not_the_entity_with_that_id(read_source, ages):
    facts = "".join(f"{head},age,{age}\n{head},knows,{head % 3 + 1}\n" for head, age in enumerate(ages, 1))
    files = {"facts.csv": HEADER + facts, "entities.csv": "id,name\n1,Ann\n2,Bo\n3,Cy\n"}
    assert {("Ann", "age", "3"), ("Ann", "knows", "Bo")} <= read_source(files).facts
    overruled = read_source({"hyperqa.toml": 'links = ["age"]\nvalues = ["knows"]'})
    assert {("Ann", "age", "Cy"), ("Ann", "knows", "2")} <= overruled.facts


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("iso8859-2", ("Łódź", "Plzeň", "Győr")),
        ("cp1251", ("Москва", "Казань", "Россия")),
        ("cp1252", ("Émile", "Liège", "Søren")),
        ("cp932", ("東京都の人口は多い", "大阪府にある会社", "北海道の冬は寒いです", "これは日本語の名前です")),
    ],
)
def test_an_encoding_is_detected_and_named(read_source, encoding, names):
    read = read_source({"facts.csv": (HEADER + "".join(f"{name},is,known\n" for name in names)).encode(encoding)})
    assert {head for head, *_ in read.facts} == set(names) and "a guess; --encoding overrules it" in read.account


@pytest.mark.parametrize(("mark", "encoding"), [(b"", "utf-8"), (b"\xef\xbb\xbf", None)])
def test_one_bad_byte_spoils_only_its_row(read_source, mark, encoding):
    read = read_source({"facts.csv": mark + f"{HEADER}Zürich,in,Schweiz\n".encode() + b"Caf\xe9,is,shop\n"}, encoding)
    assert read.facts == {("Zürich", "in", "Schweiz")} and read.tables["rejects"]["line"].to_list() == [3]


def test_the_build_says_how_it_read_and_a_new_encoding_reads_again(tmp_path, warehouse):
    (path := tmp_path / "facts.csv").write_bytes(b"subject;predicate;object\nCaf\xe9;is;shop\n")
    api.build(path, warehouse=warehouse)
    built = api.build(path, warehouse=warehouse, encoding="cp1251")
    assert api.sql("SELECT head FROM facts", warehouse=warehouse) == [{"head": "Cafй"}]
    account = (
        "facts.csv\n  encoding: cp1251\n  separator: semicolon\n  read as facts: head = subject, relation = predicate"
    )
    assert account in summaries.building.build(built)


def test_what_is_left_unread_is_named(read_source):
    files = {
        "facts.2023.csv": "A,r,B\n",
        "facts_2024.csv": "C,r,D\n",
        "facts_old.csv": "E,r,F\n",
        "questions.csv": "question,correct answer,asker\nWhat?,B,me\n",
        "more/people.csv": "name\nAl\n",
    }
    read = read_source(files)
    assert {head for head, *_ in read.facts} == {"A", "C"} and read.tables["questions"]["answers"].to_list() == [["B"]]
    for line in ("facts_old.csv: not read", "more/: not read", "questions.csv: not read: the columns asker"):
        assert line in read.account


@pytest.mark.parametrize(("header", "cells"), [("xmin,ymin,xmax,ymax", "20,10,24,19"), ("x,y,w,h", "20,10,4,9")])
def test_boxes_under_their_usual_headers(read_source, header, cells):
    read = read_source({"scene_objects.csv": f"image,name,{header}\na.jpg,hat,{cells}\n"})
    assert read.tables["annotated_objects"]["x1", "y1", "x2", "y2"].rows() == [(20, 10, 24, 19)]


def test_an_inverted_box_is_rejected(read_source):
    with pytest.raises(UserError, match="Line 2: the box ends before it starts"):
        read_source({"scene_objects.csv": "image,name,x1,y1,x2,y2\na.jpg,hat,20,10,4,9\n"})


def test_a_pipe_parts_values_unless_it_is_in_a_name(read_source):
    facts = "Ann,employer,Black|White Ltd\nAnn,job,cook|poet\nBo,job,poet\n"
    read = read_source({"facts.csv": facts, "questions.csv": "question,answer\nWho?,Black|White Ltd|Bo\n"})
    assert (read.tails("Ann", "employer"), read.tails("Ann", "job")) == ({"Black|White Ltd"}, {"cook", "poet"})
    assert read.tables["questions"]["answers"].to_list() == [["Black|White Ltd", "Bo"]]


def test_people_in_photos_are_found_however_they_are_typed(read_source):
    photos = 'image,people\na.jpg,ann lee||New One\nb.jpg,"Ann Lee, Bo Ek"\nc.jpg,"Ek, Cy"\n'
    read = read_source({"facts.csv": "Ann Lee,knows,Bo Ek\n", "photos.csv": photos})
    assert read.tables["photos"]["people"].to_list() == [["Ann Lee", "", "New One"], ["Ann Lee", "Bo Ek"], ["Ek, Cy"]]


@pytest.mark.parametrize(
    ("files", "folders"),
    [
        (("scene_graphs.json", "VG_100K/1.jpg", "VG_100K_2/2.jpg"), ["VG_100K", "VG_100K_2"]),
        (
            ("scene_graphs.json", "images/VG_100K/1.jpg", "images/VG_100K_2/2.jpg"),
            ["images/VG_100K", "images/VG_100K_2"],
        ),
        (
            (
                "new_dataset_release/all_qs_dict_release.json",
                "new_dataset_release/all_fact_triples_release.json",
                "images/1.jpg",
            ),
            ["images"],
        ),
        (("2019/summer/1.jpg", "2019/summer/1.jpg.json", "notes.txt"), ["."]),
    ],
)
def test_every_folder_of_photos_is_found(tmp_path, files, folders):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    layout = locate(tmp_path)
    assert [layout.images, *layout.more_images] == [tmp_path / name for name in folders]


def test_fvqa_misses_its_concepts(read_source):
    read = read_source({"all_qs_dict_release.json": "{}", "all_fact_triples_release.json": "{}"})
    assert "concepts.jsonl: missing" in read.account
