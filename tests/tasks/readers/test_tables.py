"""Tables of things are modelled as their owner would model them."""

import csv
import io
import json
import re

import polars as pl
import pytest
import xlsxwriter

from helpers import shared
from hyperqa.warehouse import UserError

LIBRARY = {
    "authors.csv": "id,first_name,last_name,born,mentor_id\n1,Ida,Berg,1931,\n2,Omar,Sy,1962,1\n3,Lin,Wu,1975,1\n",
    "Books.tsv": "BookID\tTitle\tAuthorID\tpub_id\tPages\tIsLent\tgenres\n"
    "1\tSalt, Sea\t1\t2\t3\t1\tcrime, travel\n2\tDust\t2\t1\t2\t0\tpoetry\n3\tEmber\t2\t1\t1\t0\tNULL\n",
    "tbl_publishers.csv": "id;name;postcode;password\n1;Quill;01234;x\n2;Reed & Co;55000;y\n",
    "members.csv": "member_no,full name,joined\n1001,Pia Holm,2020-01-05 00:00:00\n1002,Raj Rao,2021-03-09 00:00:00\n",
    "loans.csv": "member_no,book_id,due,fine (EUR)\n1001,2,2024-05-01,0.5\n1002,2,2024-06-01,\n1002,3,2024-06-01,2\n",
    "member_books.csv": "book_id,member_no,created_at\n1,1001,2024-01-01\n3,1001,2024-01-02\n",
    "wishlists.csv": "member_no,book_id\n1002,1\n1002,3\n",
    "book_keywords.csv": "book_id,keyword\n1,boats\n1,murder\n",
    "README.txt": "About this export, which is a test\n",
}
HEADER = ["name", "city", "born", "height (cm)", "skills", "active", "zip"]
PEOPLE = [
    ["Zoë Müller", "Zürich", "1984-03-25", "171.5", "python|sql", "true", "08001"],
    ["Jean O'Neil", "Paris, TX", "1990-11-02", "180", "sql", "false", "75460"],
    ["Ana Núñez", 'São "Sampa" Paulo', "1975-07-14", "", "go|python", "true", "01310"],
]


def text(rows=(HEADER, *PEOPLE), **options):
    csv.writer(out := io.StringIO(), **{"lineterminator": "\n"} | options).writerows(rows)
    return out.getvalue()


def workbook(fill):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        fill(book)
    return out.getvalue()


def sheets(**tables):
    def fill(book):
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)

    return workbook(fill)


def parquet():
    pl.DataFrame(PEOPLE, schema=HEADER, orient="row").write_parquet(out := io.BytesIO())
    return out.getvalue()


RECORDS = [dict(zip(HEADER, row, strict=True)) | {"skills": row[4].split("|")} for row in PEOPLE]
SAVINGS = {
    "semicolons": ("people.csv", text(delimiter=";")),
    "tabs": ("people.txt", text(delimiter="\t")),
    "all quoted": ("people.csv", text(quoting=csv.QUOTE_ALL, lineterminator="\r\n")),
    "backslashes": ("people.csv", text(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\")),
    "Windows-1252": ("people.csv", text().encode("cp1252")),
    "UTF-16": ("people.csv", text(delimiter="\t").encode("utf-16")),
    "title": ("people.csv", "Our people\nExported:,2026-01-05\n\n" + text()),
    "comments": ("people.csv", "# a, b, c, d, e, f, g\n" + text()),
    "totals": ("people.csv", text() + "Total,,,351.5,,,\n\nSource: the office\n"),
    "index": ("people.csv", text([["", *HEADER], *([place, *row] for place, row in enumerate(PEOPLE))])),
    "margin": ("people.csv", text([["", "", *row] for row in (HEADER, *PEOPLE)])),
    "row of units": ("people.csv", text([HEADER, ["", "", "", "cm"], *PEOPLE]).replace(" (cm)", "")),
    "R's nulls": ("people.csv", text().replace(",,", ",NA,")),
    "guarded zeros": ("people.csv", re.sub(r",(\d{5})\n", r',="\1"\n', text())),
    "day numbers": (
        "people.csv",
        text().replace("1984-03-25", "30766").replace("1990-11-02", "33179").replace("1975-07-14", "27589"),
    ),
    "pandas' lists": ("people.csv", text([HEADER, *([*row[:4], row[4].split("|"), *row[5:]] for row in PEOPLE)])),
    "lists with commas": ("people.csv", text([[cell.replace("|", ", ") for cell in row] for row in (HEADER, *PEOPLE)])),
    "header twice": ("people.csv", text([HEADER, PEOPLE[0], HEADER, *PEOPLE[1:]])),
    "repeated row": ("people.csv", text([HEADER, *PEOPLE, PEOPLE[0]])),
    "named for facts": ("facts.csv", text()),
    "xlsx": ("people.xlsx", sheets(Sheet1=[["Title"], [], HEADER, *PEOPLE])),
    "JSON": ("people.json", json.dumps({"count": 3, "data": RECORDS})),
    "JSON Lines": ("people.jsonl", "\n".join(map(json.dumps, RECORDS))),
    "Parquet": ("people.parquet", parquet()),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_resaved_wide_table_gives_the_same_facts(read_source, saving):
    read = read_source(dict([SAVINGS[saving]]))
    expected = {
        (row[0], relation, {"true": "yes", "false": "no"}.get(item, item))
        for row in PEOPLE
        for relation, cell in zip(("city", "born", "height", "skills", "active", "zip"), row[1:], strict=True)
        for item in filter(None, cell.split("|"))
    }
    assert read.facts == expected and read.units == {"height": "cm"}
    assert [read.types[name] for name in ("born", "height", "active", "zip")] == ["date", "number", "boolean", "text"]
    assert list(read.classes) == ["item" if saving == "named for facts" else "person"]


def test_related_tables_are_linked_by_their_names_and_values(read_source):
    read = read_source(LIBRARY)
    assert set(read.classes) == {"author", "book", "publisher", "member", "loan"}
    assert read.links == {"author", "mentor", "publisher", "member", "book", "wishlist"}
    assert read.facts >= {
        ("Salt, Sea", "author", "Ida Berg"),
        ("Salt, Sea", "publisher", "Reed & Co"),
        ("Salt, Sea", "pages", "3"),
        ("Salt, Sea", "is lent", "yes"),
        ("Salt, Sea", "keyword", "murder"),
        ("Omar Sy", "mentor", "Ida Berg"),
        ("Omar Sy", "last name", "Sy"),
        ("Pia Holm", "joined", "2020-01-05"),
        ("Pia Holm", "book", "Ember"),
        ("Raj Rao", "wishlist", "Salt, Sea"),
        ("loan Raj Rao / Ember", "fine", "2"),
    }
    assert read.tails("Salt, Sea", "genres") == {"crime", "travel"} and not read.tails("Ember", "genres")
    assert read.aliases("Pia Holm") == {"member 1001"} and "password" not in read.types
    for line in ("pub_id -> tbl_publishers.id", "columns password, which hold secrets", "README.txt: not read"):
        assert line in read.account


def test_numbers_that_merely_match_keys_are_no_links(read_source):
    teams = "id,name,rank\n1,Reds,2\n2,Blues,3\n3,Greens,1\n"
    players = "id,name,team_id,goals,team_size,team_status,shirt,store_id\n"
    players += "1,Al,1,2,3,1,3,1\n2,Bo,2,3,2,2,1,2\n3,Cy,2,1,1,1,2,3\n"
    read = read_source({"teams.csv": teams, "players.csv": players})
    assert read.links == {"team"} and "for their keys: store_id" in read.account
    assert read.tails("Al", "goals") == {"2"}


def test_a_key_that_is_named_for_its_role_finds_its_table(read_source):
    pupils = "".join(f"{number},Pupil {number},{number % 2 + 1},{number % 5 + 1}\n" for number in range(1, 13))
    read = read_source(
        {
            "students.csv": "id,name,advisor_id,favourite_id\n" + pupils,
            "teachers.csv": "id,name\n1,Al\n2,Bo\n",
            "staff.csv": "id,name\n" + "".join(f"{number},Clerk {number}\n" for number in range(101, 109)),
            "sports.csv": "id,name\n1,Polo\n2,Golf\n3,Judo\n4,Sumo\n5,Darts\n",
            "trips.csv": "id,name,manager_id\n1,Zoo,2\n2,Sea,1\n3,Fort,1\n",
        }
    )
    assert {("Pupil 1", "advisor", "Bo"), ("Pupil 4", "favourite", "Darts"), ("Zoo", "manager", "Bo")} <= read.facts


def test_rows_go_by_the_number_or_the_word_that_people_use(read_source):
    read = read_source(
        {
            "departments.csv": "dept_id,city,melting point (K),wait_min\n1,Leeds,14,5\n2,York,20,6\n",
            "invoices.csv": "id,invoice_no,dept_id,total\n1,5001,2,9.5\n2,5002,2,3\n",
        }
    )
    assert {("5001", "department", "York"), ("York", "city", "York")} <= read.facts
    assert read.aliases("5001") == {"invoice 5001", "invoice 1"} and read.units == {"melting point": "K", "wait": "min"}


def test_codes_and_shared_headers_are_keys_under_any_name(read_source):
    read = read_source(
        {
            "films.csv": 'tconst,primaryTitle,stars,Filialnummer\ntt1,Heat,"nm1,nm2",2\ntt2,Up,nm2,2\n',
            "scores.csv": "tconst,votes,mean\ntt2,40,8.2\ntt1,70,8.3\n",
            "people.csv": "nconst,name\nnm1,Al\nnm2,Bo\n",
            "Filialen.csv": "Filialnummer,Name\n1,Nord\n2,Ost\n",
        }
    )
    assert read.facts >= {
        ("Heat", "stars", "Al"),
        ("Heat", "stars", "Bo"),
        ("Up", "votes", "40"),
        ("Up", "filialnummer", "Ost"),
    }


def test_a_key_that_no_row_has_is_an_entity_outside_the_class(read_source):
    read = read_source(
        {"teams.csv": "id,name\n01,Reds\n02,Blues\n", "players.csv": "name,team_id\nAl,1.0\nBo,2.0\nCy,9.0\n"}
    )
    assert read.facts == {("Al", "team", "Reds"), ("Bo", "team", "Blues"), ("Cy", "team", "team 9")}
    assert read.classes["team"] == ["Blues", "Reds"] and "1 value with no row in teams" in read.account


def test_two_likely_links_stop_the_build_with_the_lines_that_settle_it(read_source):
    files = {
        "users.csv": "id,name\n1,Al\n2,Bo\n",
        "employees.csv": "id,name\n1,Cy\n2,Di\n",
        "tickets.csv": "id,title,owner_id\n1,Leak,2\n2,Noise,1\n",
    }
    with pytest.raises(UserError, match="owner_id could point at employees or users") as caught:
        read_source(files)
    last_reading = str(caught.value).split("\n\nor\n\n")[-1]
    assert read_source({"hyperqa.toml": last_reading}).tails("Leak", "owner") == {"Bo"}


def test_the_settings_overrule_every_guess(read_source):
    settings = """
        [tables.a]
        header = ["code", "brand", "model", "w", "shops", "junk", "note"]
        class = "bicycle"
        key = "code"
        name = ["brand", "model"]
        skip = ["junk"]
        units = { w = "kg" }
        relations = { w = "weight", shops = "sold at" }
        lists = { shops = "/", note = "" }
        links = { shops = "b.short" }
        [tables."c.csv"]
        as = "skip"
    """
    files = {"a.csv": "x1,Arc,One,9,n/s,0,a|b\n", "b.csv": "name,short\nNorth,n\nSouth,s\n", "c.csv": "\0"}
    read = read_source(files | {"hyperqa.toml": settings})
    assert read.classes["bicycle"] == ["Arc One"] and read.units == {"weight": "kg"} and "junk" not in read.types
    assert (read.tails("Arc One", "sold at"), read.tails("Arc One", "note")) == ({"North", "South"}, {"a|b"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[tables.cat]\nkey = 'id'", r"\[tables.cat\], but there is no such table"),
        ("[tables.cats]\nkey = 'tag'", "names 'tag', but the columns of cats.csv are id, name"),
        ("[tables.cats]\nkeys = 'id'", "no setting 'keys'"),
        ("[tables.cats]\nlinks = 3", "write links as"),
        ("[tables.cats]\nlinks = { id = 'dogs' }", "links id to 'dogs'"),
        ("[tables.cats]\nas = 'cats'", "`as` is one of"),
        ("encoding = 'klingon'", "no encoding 'klingon'"),
        ("[tables", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_settings_is_named(read_source, settings, message):
    with pytest.raises(UserError, match=message):
        read_source({"cats.csv": "id,name\n1,Tom\n", "hyperqa.toml": settings})


def test_a_table_without_a_header_is_not_given_its_first_row_for_one(read_source):
    with pytest.raises(UserError, match=r"first row looks like data(?s:.*)header = \["):
        read_source({"people.csv": text(PEOPLE)})


@pytest.mark.parametrize("name", ["facts.csv", "data.csv", "population.csv"])
def test_three_columns_about_things_are_not_triples(read_source, name):
    read = read_source({name: "country,capital,population\nBolivia,Sucre,10027254\nPeru,Lima,3e7\nChad,Ndjamena,13\n"})
    assert ("Bolivia", "capital", "Sucre") in read.facts and list(read.classes) == ["country"]


def test_tables_about_the_same_things_share_their_entities(read_source):
    read = read_source(
        {
            "salaries.csv": "name,salary\nAl,10\nBo,20\n",
            "staff.csv": "name,desk\nAl,north\nBo,south\n",
            "cars.csv": "id,name\n1,Ka\n2,Up\n",
            "car_details.csv": "car_id,doors,seats\n2,5,4\n1,3,4\n",
        }
    )
    assert read.classes == {"staff": ["Al", "Bo"], "car": ["Ka", "Up"]}
    assert {("Bo", "salary", "20"), ("Up", "doors", "5")} <= read.facts


def test_namesakes_stay_apart_and_a_value_is_not_the_entity_of_its_name(read_source):
    read = read_source({"towns.csv": "name,state,size\nSalem,Oregon,1\nSalem,Utah,2\nOregon,Ohio,3\nAda,Iowa,4\n"})
    assert read.classes == {"town": ["Ada", "Oregon", "Salem", "Salem"]}
    assert sorted(read.tables["entities"].filter(name="Oregon")["entity", "literal"].rows()) == [
        ('"Oregon"', True),
        ("Oregon", False),
    ]


def test_yearly_sheets_are_one_table_that_keeps_the_year(read_source):
    book = sheets(
        **{f"Harvest {year}": [("field", "tonnes"), ("East", year % 7), ("West", 9)] for year in (2023, 2024)}
    )
    read = read_source({"farm.xlsx": book})
    assert len(read.classes["harvest"]) == 4 and {tail for _, name, tail in read.facts if name == "year"} == {
        "2023",
        "2024",
    }


def test_lists_are_split_and_other_commas_are_not(read_source):
    rows = [
        ("name", "address", "role", "maker", "price", "code"),
        ("a", "Paris, Texas", "Director, Sales", "Acme, Bolt", "1,358", "NA"),
        ("b", "Texas", "Clerk", "Bolt", "12,000", "DE"),
        ("c", "Rome, Paris", "Clerk", "Cog, Inc.", "NA", "FR"),
    ]
    read = read_source({"shops.csv": text(rows)})
    assert read.tails("a", "maker") == {"Acme", "Bolt"} and read.tails("c", "maker") == {"Cog, Inc."}
    assert {("a", "address", "Paris, Texas"), ("a", "role", "Director, Sales"), ("a", "price", "1,358")} <= read.facts
    assert read.tails("a", "code") == {"NA"} and not read.tails("c", "price")


def test_a_unit_column_goes_with_its_number(read_source):
    read = read_source({"roads.csv": "name,length,length_unit\nLong,5,km\nShort,900,m\n"})
    assert read.tails("Short", "length") == {"900 m"}


def test_objects_within_records_are_things_too(read_source):
    ann = {"name": "Ann", "age": 30}
    films = [
        {"title": "One", "studio": {"city": "Oslo"}, "cast": [ann, {"name": "Bo", "age": 41}], "tags": [{"name": "x"}]},
        {"title": "Two", "cast": [ann]},
    ]
    read = read_source({"films.json": json.dumps(films)})
    assert read.classes == {"film": ["One", "Two"], "cast": ["Ann", "Bo"]}
    assert {
        ("Two", "cast", "Ann"),
        ("Bo", "age", "41"),
        ("One", "studio city", "Oslo"),
        ("One", "tags", "x"),
    } <= read.facts


def test_a_workbook_reads_as_it_is_shown(read_source):
    def fill(book):
        book.add_worksheet("Notes").write_row(0, 0, ["Made by", "the office"])
        sheet = book.add_worksheet("Shops")
        sheet.merge_range(0, 0, 0, 4, "All our shops")
        sheet.merge_range(1, 0, 2, 0, "Name")
        sheet.merge_range(1, 1, 2, 1, "Region")
        sheet.merge_range(1, 2, 1, 3, "Margin")
        sheet.merge_range(1, 4, 2, 4, "Zip")
        sheet.write_row(2, 2, ["2023", "2024"])
        sheet.write_column(3, 0, ["Mill", "Dock"])
        sheet.merge_range(3, 1, 4, 1, "North")
        sheet.write_row(4, 2, [0.125, 0.07], book.add_format({"num_format": "0.0%"}))
        sheet.write_column(3, 4, [12345, 501], book.add_format({"num_format": "00000"}))
        book.add_worksheet("Old").hide()

    read = read_source({"book.xlsx": workbook(fill)})
    assert {fact[1:] for fact in read.facts if fact[0] == "Dock"} == {
        ("region", "North"),
        ("margin 2023", "12.5%"),
        ("margin 2024", "7.0%"),
        ("zip", "00501"),
    }
    assert "sheet Notes: not read" in read.account and "sheet Old, which is hidden" in read.account


def test_a_table_is_joined_by_a_glossary_questions_and_photos_but_not_by_earlier_answers(read_source):
    read = read_source(
        {
            "people.csv": "id,name,pay\n1,Ann Lee,5\n2,Bo Ek,6\n",
            "glossary.csv": 'term,aliases\npay,"salary|wage, income"\n',
            "questions.csv": "question,answer\nWho earns most?,Bo Ek\n",
            "photos.csv": "image,people\na.jpg,ann lee\n",
            "answers.csv": "question_id,text,answer,probability\n1,Who?,Bo Ek,0.9\n",
            "diagram.png": "",
        }
    )
    assert list(read.classes) == ["person"] and len(read.tables["questions"]) == 1
    assert read.tables["glossary"].rows() == [("pay", ["salary", "wage", "income"])]
    assert read.tables["photos"]["people"].to_list() == [["person/1"]] and "pictures: not read" in read.account


def test_real_related_tables(read_source):
    read = read_source(shared("data/everyday/northwind"))
    assert read.links == {
        *("category", "customer", "employee", "order", "product", "region", "reports to", "shipper", "supplier"),
        "territory",
    }
    assert {("10248", "shipper", "Federal Shipping"), ("Nancy Davolio", "reports to", "Andrew Fuller")} <= read.facts
    assert len(read.classes["order detail"]) == 2155 and not {"photo", "picture"} & read.types.keys()
    assert not any(tail == "NULL" for *_, tail in read.facts)


def test_a_real_wide_table(read_source):
    read = read_source(shared("data/everyday/countries.csv"))
    assert read.links == {"borders"} and read.tails("Andorra", "borders") == {"France", "Spain"}
