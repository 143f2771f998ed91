import json
import os
import shutil
import subprocess
import sys
import threading

import duckdb
import pytest

from helpers import BIN, FACTS, make_source, rows
from hyperqa.flows import api
from hyperqa.warehouse import UserError, Warehouse, connect

CONTRACT = {
    "entities": "entity name",
    "facts": "head relation tail",
    "questions": "question_id text answers image categories",
    "faces": "image x1 y1 x2 y2 entity score",
    "links": "question_id entity source position",
    "scene_objects": "image object_id name attributes x1 y1 x2 y2 score",
    "scene_relations": "image subject_id predicate object_id score",
    "paths": "seed relations tail walk_count example_nodes",
    "hyperedges": "seed hops nodes tail kind",
    "question_hyperedges": "question_id seed hops nodes tail kind",
    "runs": "run_id model settings data_version",
    "metrics": "run_id evaluation_id metric category value data_version",
    "predictions": "run_id evaluation_id question_id part answer correct evidence",
    "rejects": "file line reason",
}


@pytest.fixture
def source(tmp_path):
    return make_source(tmp_path / "source")


def ran(summary):
    return [name for name, stage in summary["stages"].items() if not stage["skipped"]]


def test_every_view_has_its_columns_even_when_empty(source, warehouse):
    api.build(source, warehouse=warehouse)
    for view, columns in CONTRACT.items():
        assert set(columns.split()) <= set(connect(warehouse).sql(f"FROM {view}").columns), view


def test_stages_are_keyed_by_content_and_not_by_time(source, warehouse):
    api.build(source, warehouse=warehouse)
    os.utime(source / "facts.csv", (1, 1))
    assert ran(api.build(source, warehouse=warehouse)) == []
    assert ran(api.build(source, warehouse=warehouse, hops=2)) == ["walk"]
    (source / "facts.csv").write_bytes((source / "facts.csv").read_bytes().replace(b"Paris", b"Lyons"))
    os.utime(source / "facts.csv", (1, 1))
    api.build(source, warehouse=warehouse)
    assert rows("SELECT tail FROM facts WHERE head = 'Émile Zola'", warehouse) == [("Lyons",)]


@pytest.mark.parametrize("name", ["run[1]", "x=1/head=2", 'it\'s "here"', "größe 猫", "a*b?"])
def test_awkward_paths_work_and_a_warehouse_can_move(tmp_path, name):
    api.build(make_source(tmp_path / "decoy", FACTS[:1]), warehouse=tmp_path / "run1" / "w")
    api.build(make_source(tmp_path / name / "source"), warehouse=tmp_path / name / "w")
    assert sorted(rows("SELECT head, relation, tail FROM facts", tmp_path / name / "w")) == sorted(FACTS)
    moved = shutil.move(tmp_path / name / "w", tmp_path / "moved")
    assert rows("SELECT count(*) FROM facts", moved) == [(6,)]
    with duckdb.connect(moved / "warehouse.duckdb", read_only=True) as stock:
        assert stock.execute("SELECT count(*) FROM hyperedges").fetchone() == (11,)


def test_open_readers_block_no_build_and_keep_their_commit(source, warehouse, tmp_path):
    api.build(source, warehouse=warehouse)
    with connect(warehouse) as ours, duckdb.connect(warehouse / "warehouse.duckdb", read_only=True) as stock:
        api.build(make_source(tmp_path / "other", FACTS[:2]), warehouse=warehouse)
        assert api.gc(warehouse=warehouse)["spared_files"] > 0
        assert [reader.execute("SELECT count(*) FROM facts").fetchone() for reader in (ours, stock)] == [(6,), (6,)]
    assert api.gc(warehouse=warehouse, now=True)["removed_files"] > 0
    assert rows("SELECT count(*) FROM facts", warehouse) == [(2,)]


def test_reads_during_fifty_commits_are_never_a_mixture(tmp_path, warehouse):
    sources = [make_source(tmp_path / str(size), [(f"{size}-{n}", "r", "t") for n in range(size)]) for size in (3, 7)]
    api.build(sources[0], warehouse=warehouse)
    writer = threading.Thread(target=lambda: [api.build(sources[n % 2], warehouse=warehouse) for n in range(1, 51)])
    writer.start()
    seen = set()
    while writer.is_alive():
        seen |= set(
            rows(
                "SELECT (SELECT count(*) FROM facts), count(*), (SELECT count(*) FROM entities) FROM hyperedges",
                warehouse,
            )
        )
    assert seen == {(3, 3, 4), (7, 7, 8)}
    assert Warehouse(warehouse).manifest().version == 51


def test_a_second_writer_is_told_who_holds_the_lock_and_a_dead_one_frees_it(source, warehouse):
    code = (
        "import sys, time\nfrom hyperqa.warehouse import Warehouse\nwith Warehouse(sys.argv[1]).writing(): "
        "print(flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", code, warehouse], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with subprocess.Popen(
            [BIN / "hyperqa", "build", source, "--warehouse", warehouse], stderr=subprocess.PIPE, text=True
        ) as second:
            assert f"process {holder.pid}" in second.stderr.readline()
            holder.kill()
    assert second.returncode == 0


@pytest.mark.parametrize(
    "query",
    [
        "DROP VIEW facts",
        "COPY facts TO '{}/manifest.json'",
        "SELECT 1; COPY facts TO '{}/x.csv'",
        "ATTACH '{}/x.db'",
        "EXPLAIN ANALYZE COPY facts TO '{}/x.csv'",
        "SELEC 1",
        "",
    ],
)
def test_sql_only_reads(source, warehouse, query):
    api.build(source, warehouse=warehouse)
    before = {path: path.read_bytes() for path in warehouse.rglob("*") if path.is_file()}
    with pytest.raises(UserError):
        api.sql(query.format(warehouse), warehouse=warehouse)
    assert {path: path.read_bytes() for path in warehouse.rglob("*") if path.is_file()} == before


def test_sql_takes_every_kind_of_reading_query(source, warehouse):
    api.build(source, warehouse=warehouse)
    assert api.sql("SELECT 1 AS a, 2 AS a;", warehouse=warehouse) == [{"a": 1, "a_1": 2}]
    assert api.sql("PIVOT (SELECT relation FROM facts) ON relation USING count(*)", warehouse=warehouse) == [
        {"born in": 3, "country": 2, "father": 1}
    ]
    assert ("hyperedges",) in rows("SHOW TABLES", warehouse)
    assert rows("DESCRIBE facts", warehouse)[0][0] == "head"


def test_a_damaged_table_is_named_and_a_build_mends_it(source, warehouse):
    api.build(source, warehouse=warehouse)
    (file,) = Warehouse(warehouse).manifest().tables["facts"]
    (warehouse / file).write_bytes(b"PAR1")
    with pytest.raises(UserError, match=f"{file}.*hyperqa build"):
        api.sql("FROM facts", warehouse=warehouse)
    api.build(source, warehouse=warehouse)
    assert rows("SELECT count(*) FROM facts", warehouse) == [(6,)]


def test_other_folders_and_files_are_left_alone(source, warehouse):
    for command in (api.gc, lambda warehouse: api.build(source, warehouse=warehouse)):
        with pytest.raises(UserError, match="warehouse"):
            command(warehouse=source)
    assert [path.name for path in source.iterdir()] == ["facts.csv"]
    api.build(source, warehouse=warehouse)
    (warehouse / "tables" / "mine.parquet").write_text("mine")
    api.gc(warehouse=warehouse, now=True)
    assert (warehouse / "tables" / "mine.parquet").exists()


def test_a_newer_format_is_refused_by_name(source, warehouse):
    api.build(source, warehouse=warehouse)
    (warehouse / "manifest.json").write_text(json.dumps({"format": 99}))
    for command in (lambda: connect(warehouse), lambda: api.build(source, warehouse=warehouse)):
        with pytest.raises(UserError, match="format version 99"):
            command()


def test_another_source_and_gc_keep_the_runs(trained, source):
    before = rows("SELECT count(*) FROM predictions", trained)
    api.build(source, warehouse=trained)
    api.gc(warehouse=trained, now=True)
    assert rows("SELECT count(*) FROM predictions", trained) == before
    assert api.ask("In which country was Émile Zola born?", warehouse=trained)["answers"][0]["answer"] == "France"
