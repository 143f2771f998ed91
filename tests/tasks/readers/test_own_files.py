"""Files as people save them give the same tables as clean ones, or a message that names the cause."""

import csv
import gzip
import io
import json
import unicodedata
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from helpers import make_source
from hyperqa.tasks.readers import locate
from hyperqa.warehouse import UserError

HEADER = ("head", "relation", "tail")
FACTS = [
    ("Émile Zola", "born in", "Paris, France"),
    ("NA", "code", "007"),
    ("null", "code", "1e5"),
    ("nan", "says", 'a "b"; c'),
    ("subject", "predicate", "object of art"),
]


def text(rows=(HEADER, *FACTS), **options):
    csv.writer(out := io.StringIO(), **{"lineterminator": "\n"} | options).writerows(rows)
    return out.getvalue()


def workbook(*sheets):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return out.getvalue()


def parquet():
    pl.DataFrame(FACTS, schema=HEADER, orient="row").write_parquet(out := io.BytesIO())
    return out.getvalue()


SAVINGS = {
    "semicolons": ("facts.csv", text(delimiter=";")),
    "tabs in a .csv": ("facts.csv", text(delimiter="\t")),
    "pipes": ("facts.txt", text(delimiter="|")),
    "Excel's hint": ("facts.csv", "sep=;\n" + text(delimiter=";")),
    "byte-order mark": ("facts.csv", text().encode("utf-8-sig")),
    "UTF-16": ("facts.tsv", text(delimiter="\t").encode("utf-16")),
    "Windows-1252": ("facts.csv", text().encode("cp1252")),
    "decomposed": ("facts.csv", unicodedata.normalize("NFD", text())),
    "CRLF": ("facts.csv", text(lineterminator="\r\n")),
    "CR": ("facts.csv", text(lineterminator="\r")),
    "blank rows": ("facts.csv", text(lineterminator="\n,,\n\n")),
    "title": ("Facts.CSV", "My facts, 2026\n\n" + text()),
    "all quoted": ("facts.csv", text(quoting=csv.QUOTE_ALL)),
    "other names and order": (
        "facts.csv",
        text([("Object", "Note", " SUBJECT", "Predicate"), *((t, "x", h, r) for h, r, t in FACTS)]),
    ),
    "trailing separators": ("facts.csv", text(lineterminator=",,\n")),
    "no header": ("facts.csv", text(FACTS)),
    "no header, trailing separator": ("facts.csv", text(FACTS, lineterminator=",\n")),
    "header twice": ("facts.csv", text([HEADER, *FACTS[:2], HEADER, *FACTS[2:]])),
    "literal quotes": ("facts.tsv", "".join("\t".join(row) + "\n" for row in FACTS)),
    "gzip": ("facts.csv.gz", gzip.compress(text().encode())),
    "JSON Lines": ("facts.jsonl", "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in FACTS)),
    "JSON": ("facts.json", json.dumps(FACTS)),
    "JSON under the other ending": ("facts.jsonl", json.dumps(FACTS, indent=1)),
    "zero-width marks": ("facts.csv", text().replace("NA", "\ufeffN\u200bA")),
    "Parquet": ("facts.parquet", parquet()),
    "xlsx": ("facts.xlsx", workbook([("Read me",)], [("Title",), (), HEADER, *FACTS])),
}


def read(folder, name=None, content=None):
    if name:
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    source = locate(folder, None, None).read()
    source.refuse_if_mostly_bad()
    return source


def facts_of(source):
    return source.facts.frame().drop("literal").rows()


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_resaved_file_gives_the_same_facts(tmp_path, saving):
    source = read(tmp_path, *SAVINGS[saving])
    assert (facts_of(source), source.rejects) == (FACTS, [])


def test_stray_quotes_never_merge_rows(tmp_path):
    facts = [
        ("Bowie", "album", '"Heroes'),
        ("Bowie", "born", "1947"),
        ("disc", "size", '12"'),
        ('"Weird Al" Yankovic', "is", "funny"),
    ]
    assert facts_of(read(tmp_path, "facts.tsv", "".join("\t".join(fact) + "\n" for fact in facts))) == facts


def test_typed_cells_read_as_they_were_shown(tmp_path):
    source = read(
        tmp_path,
        "facts.xlsx",
        workbook([HEADER, ("a", "year", 1950), ("a", "born", date(1950, 9, 17)), ("a", "height", 1.5)]),
    )
    assert [tail for *_, tail in facts_of(source)] == ["1950", "1950-09-17", "1.5"]


def test_ntriples_take_names_from_labels(tmp_path):
    label = "<http://www.w3.org/2000/01/rdf-schema#label>"
    source = read(tmp_path, "facts.nt", f"""# comment
<http://example.org/Q1> <http://example.org/P1> <http://example.org/New_York> .
<http://example.org/Q1> {label} "Zola, Emil"@de .
<http://example.org/Q1> {label} "\\u00c9mile Zola"@en .
<http://example.org/P1> {label} "visited" .
_:b1 <http://example.org/code> "007"^^<http://www.w3.org/2001/XMLSchema#integer> .
broken
""")  # fmt: skip
    entities = source.tables()["entities"]
    assert facts_of(source) == [
        ("http://example.org/Q1", "visited", "http://example.org/New_York"),
        ("_:b1", "code", "007"),
    ]
    assert entities["name", "aliases"].rows()[2:] == [("New York", []), ("Émile Zola", ["Zola, Emil"])]
    assert [line for _, line, _ in source.rejects] == [7]


def test_bad_rows_are_rejected_by_line(tmp_path):
    source = read(tmp_path, "facts.csv", text() + "a,b,c,d\n\na,b,\n")
    assert facts_of(source) == FACTS
    assert [(line, reason[:17]) for _, line, reason in source.rejects] == [
        (7, "4 fields where 3 "),
        (9, "the fact's tail i"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,c,d\ne,f,g,h\n", "line 1: expected a header"),
        ("head,relation,colour\na,b,c\n", "line 1: expected a header"),
        ("head,relation,tail,tail\na,b,c,d\n", "two columns are named"),
        ("head,relation,tail\na,b\nc,d\ne,f,g\n", "2 of 3 rows are unusable. Line 2"),
    ],
)
def test_an_unclear_file_gets_a_message(tmp_path, content, message):
    with pytest.raises(UserError, match=f"facts.csv.*{message}"):
        read(tmp_path, "facts.csv", content)


def test_questions(tmp_path):
    content = (
        "ID;Question;Answers;Image;Split\n7;Who, me?;a | b;images\\x.jpg;Dev\n8;Why?;['c', 'd'];;\n"
        "7;Again?;;;\n9;Out?;;../x.jpg;\n10;Fine?;NA;;test\n"
    )
    source = read(make_source(tmp_path), "questions.csv", content)
    found = [
        tuple(row[name] for name in ("question_id", "text", "answers", "image", "folds"))
        for row in source.questions.values()
    ]
    assert found == [
        ("7", "Who, me?", ["a", "b"], "x.jpg", ["val"]),
        ("8", "Why?", ["c", "d"], None, []),
        ("10", "Fine?", ["NA"], None, ["test"]),
    ]
    assert [line for _, line, _ in source.rejects] == [4, 5]


def test_a_text_file_is_one_question_a_line(tmp_path):
    source = read(make_source(tmp_path), "questions.txt", "Who, then?\n\nWhy?\n")
    assert [row["text"] for row in source.questions.values()] == ["Who, then?", "Why?"]
