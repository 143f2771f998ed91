"""Databases are read with the keys that they declare, and a server's password is never kept."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import psycopg
import pytest

from helpers import hyperqa, rows, shared, skip
from hyperqa.flows import api
from hyperqa.tasks.readers.addresses import without_password
from hyperqa.warehouse import UserError

# No name here hints at its link, so only the declarations can find them.
SCHOOL = """
CREATE TABLE teachers (n INTEGER PRIMARY KEY, name TEXT, hired DATE, pay NUMERIC(8, 2), tenured BOOLEAN);
CREATE TABLE rooms (wing TEXT, door INTEGER, name TEXT, PRIMARY KEY (wing, door));
CREATE TABLE "Odd ""courses" (
    n INTEGER PRIMARY KEY, title TEXT, given INTEGER REFERENCES teachers (n), wing TEXT, door INTEGER,
    FOREIGN KEY (wing, door) REFERENCES rooms (wing, door)
);
CREATE TABLE alembic_version (version TEXT);
CREATE VIEW everyone AS SELECT name FROM teachers;
INSERT INTO teachers VALUES (1, 'Zoë', '2001-02-03', 10.25, true), (2, 'Bo', NULL, 20.75, false);
INSERT INTO rooms VALUES ('A', 1, 'Lab'), ('B', 1, 'Hall');
INSERT INTO "Odd ""courses" VALUES (1, 'Maths', 2, 'B', 1);
INSERT INTO alembic_version VALUES ('x');
"""
PASSWORD = "open-sesame-42"


def check_school(read):
    assert read.facts >= {
        ("Maths", "given", "Bo"),
        ("Maths", "room", "Hall"),
        ("Zoë", "hired", "2001-02-03"),
        ("Zoë", "pay", "10.25"),
        ("Zoë", "tenured", "yes"),
    }
    assert read.classes.keys() >= {"teacher", "room", "odd course"} and not read.tails("Bo", "hired")
    assert "not read: the views everyone" in read.account and "version" not in read.types


def test_sqlite(read_source, tmp_path):
    path = tmp_path / "my school #1.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            SCHOOL + "CREATE VIRTUAL TABLE search USING fts5(body); ALTER TABLE rooms ADD plan BLOB;"
        )
        connection.executescript("UPDATE rooms SET plan = x'00ff'; INSERT INTO search VALUES ('a');")
    before = path.read_bytes()
    read = read_source(path)
    check_school(read)
    assert len(read.classes) == 3 and "plan" not in read.types and path.read_bytes() == before
    assert read_source(f"sqlite:///{path}").facts == read.facts == read_source(tmp_path).facts


def test_a_rebuild_sees_changes_that_are_still_in_sqlites_log(tmp_path, warehouse):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript("PRAGMA journal_mode = wal;" + SCHOOL)
        first = api.build(tmp_path / "a.db", warehouse=warehouse)
        connection.executescript("UPDATE teachers SET hired = '2020-01-01' WHERE n = 2")
        assert api.build(tmp_path / "a.db", warehouse=warehouse)["facts"] == first["facts"] + 1


def test_duckdb(read_source, tmp_path):
    with duckdb.connect(tmp_path / "school.duckdb") as connection:
        connection.execute(SCHOOL)
    check_school(read_source(tmp_path / "school.duckdb"))


@pytest.mark.parametrize("content", [b"SQLite format 3\0" + b"\xff" * 200, b"12345678DUCK" + b"\0" * 99, b"hello"])
def test_a_damaged_database_gets_a_message(read_source, content):
    with pytest.raises(UserError, match=r"a\.db is (not a readable|neither)"):
        read_source({"a.db": content})


@pytest.mark.parametrize(
    ("name", "links", "fact"),
    [
        ("car_1", {"continent", "country", "maker", "model"}, ("buick skylark 320", "horsepower", "165")),
        ("flight_2", {"airline", "source airport", "dest airport"}, ("flight 28", "airline", "United Airlines")),
        ("world_1", {"country", "capital"}, ("Aruba", "capital", "Oranjestad")),
    ],
)
def test_real_databases_that_declare_no_keys(read_source, name, links, fact):
    read = read_source(shared(f"data/formats/sqlite/{name}.sqlite"))
    assert read.links == links and fact in read.facts


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://al:pw@db.example:5432/shop", "postgresql://al@db.example:5432/shop"),
        ("postgresql://al:p@ss/w:rd@db.example/shop", "postgresql://al@db.example/shop"),
        ("postgresql://db.example:5432/shop?password=p@w&user=al", "postgresql://db.example:5432/shop?user=al"),
        ("postgresql:///shop?user=al&sslpassword=pw", "postgresql:///shop?user=al"),
        ("data/a:b@c.csv", "data/a:b@c.csv"),
    ],
)
def test_a_password_is_taken_out_of_an_address(url, shown):
    assert without_password(url) == shown


@pytest.fixture(scope="module")
def socket_folder():
    """A PostgreSQL server of our own, which listens only on a socket in its folder."""
    installed = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if not (initdb := next(filter(None, installed), None)):
        skip("needs PostgreSQL's server programs")
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are too deep for a socket's path
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", folder / "data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "al",
            "-A",
            "scram-sha-256",
            "--pwfile",
            folder / "password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        run("pg_ctl", "start", "-w", "-l", folder / "log", "-o", f"-k {folder} -c listen_addresses='' -F")
        try:
            with psycopg.connect(host=name, user="al", password=PASSWORD, dbname="postgres") as connection:
                connection.execute(SCHOOL)
                connection.execute("""
                    CREATE SCHEMA sport;
                    CREATE TABLE sport.clubs (name TEXT, coach INTEGER REFERENCES teachers, days TEXT[], logo BYTEA,
                        y INT) PARTITION BY RANGE (y);
                    CREATE TABLE sport.clubs_rest PARTITION OF sport.clubs DEFAULT;
                    INSERT INTO sport.clubs VALUES ('Chess', 1, '{Mon,Fri}', '\\x00ff', 1);
                """)
            yield folder
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def address(folder, password=PASSWORD):
    return f"postgresql://al:{password}@/postgres?host={folder}"


def test_postgresql(read_source, socket_folder):
    read = read_source(address(socket_folder))
    check_school(read)
    assert read.classes["club"] == ["Chess"] and len(read.classes) == 4 and "logo" not in read.types
    assert (read.tails("Chess", "coach"), read.tails("Chess", "days")) == ({"Zoë"}, {"Mon", "Fri"})


def test_the_password_is_neither_printed_nor_stored_and_a_rebuild_reads_the_server_again(socket_folder, warehouse):
    done = hyperqa("build", address(socket_folder), "--warehouse", warehouse)
    assert done.returncode == 0 and "Built postgresql://al@" in done.stdout
    with psycopg.connect(address(socket_folder)) as connection:
        connection.execute("INSERT INTO rooms VALUES ('C', 2, 'Attic')")
    summary = api.build(address(socket_folder), warehouse=warehouse)
    assert rows("SELECT count(*) FROM entities WHERE name = 'Attic'", warehouse) == [(1,)]
    assert PASSWORD not in done.stdout + done.stderr + str(summary)
    assert not [
        path for path in Path(warehouse).rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ]


def test_a_wrong_password_gets_a_message_without_it(read_source, socket_folder):
    with pytest.raises(UserError, match="password authentication failed") as caught:
        read_source(address(socket_folder, "wrong-guess"))
    assert "wrong-guess" not in str(caught.value)


def test_the_settings_may_name_the_database(read_source, socket_folder, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    settings = f'database = "{without_password(address(socket_folder))}"\n[tables."sport.clubs"]\nas = "skip"\n'
    assert set(read_source({"hyperqa.toml": settings}).classes) == {"teacher", "room", "odd course"}
