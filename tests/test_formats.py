"""What a release stored opens, whole, in every later one. Never write these examples again."""

import json
import shutil
import signal
import subprocess
import sys

import duckdb
import pytest

from helpers import ROOT, rows
from hyperqa.flows import api
from hyperqa.tasks.graph.migration import migrate, with_schema
from hyperqa.warehouse import Warehouse, connect

VERSIONS = sorted((ROOT / "tests/formats").iterdir())
FIRST = ROOT / "tests/formats/1/warehouse"
SCHEMA = """SELECT (SELECT value FROM facts WHERE head = 'Marie Curie' AND relation = 'year of birth'),
                   (SELECT class FROM classes WHERE entity = 'Marie Curie'), (SELECT count(*) FROM predictions)"""
KILLED_AT_A_RENAME = """
import itertools, os, signal, sys
from hyperqa.tasks.graph.migration import migrate
from hyperqa.warehouse import Warehouse
for last, folder in enumerate(sys.argv[1:]):
    if not (child := os.fork()):
        renames = itertools.count()
        sys.addaudithook(lambda event, _: event == "os.rename" and next(renames) == last and signal.raise_signal(9))
        migrate(Warehouse(folder))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_a_released_warehouse_and_its_checkpoints_still_work(stored, warehouse):
    shutil.copytree(stored / "warehouse", warehouse)
    expected = json.loads((stored / "expected.json").read_text("utf-8"))
    assert {view: rows(f"SELECT count(*) FROM {view}", warehouse)[0][0] for view in expected["rows"]} == expected[
        "rows"
    ]
    for run, recorded in expected["runs"].items():
        best = api.ask(expected["question"], run=run[-4:], warehouse=warehouse)["answers"][0]
        assert (best["answer"], best["evidence"]) == (recorded["answer"], recorded["evidence"])
        assert best["probability"] == pytest.approx(recorded["probability"], abs=1e-3)
        assert api.evaluate(run=run, warehouse=warehouse)["metrics"]["accuracy"] == pytest.approx(
            recorded["accuracy"], abs=0.02
        )
    api.build(warehouse=warehouse, source=ROOT / "tasks" / "sample")
    assert len(rows("FROM runs", warehouse)) == len(expected["runs"])


def test_a_kill_at_any_step_of_the_migration_spoils_nothing(tmp_path):
    copies = [shutil.copytree(FIRST, tmp_path / str(step)) for step in range(7)]
    ended = subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME, *copies], capture_output=True, check=True)
    assert [int(code) for code in ended.stdout.split()] == [-signal.SIGKILL] * len(copies)
    assert [Warehouse(copy).manifest().format for copy in copies] == [1] * 5 + [2] * 2
    for copy in copies:
        assert rows(SCHEMA, copy) == [(1867, "person", 99)]


def test_a_read_only_first_version_opens_whole_and_stays_as_it_is(warehouse, monkeypatch):
    shutil.copytree(FIRST, warehouse)
    before = sorted(warehouse.rglob("*"))

    def refuse_writes(make):
        def guarded(path, *arguments, **options):
            if str(path).startswith(str(warehouse)):
                raise PermissionError(path)
            return make(path, *arguments, **options)

        return guarded

    # Every write starts by making its folder, and file modes do not bind root.
    monkeypatch.setattr(type(warehouse), "mkdir", refuse_writes(type(warehouse).mkdir))
    store = Warehouse(warehouse)
    migrate(store)
    with with_schema(store) as whole, connect(whole.root) as connection:
        assert connection.execute(SCHEMA).fetchall() == [(1867, "person", 99)]
    asked = api.ask("Where was Marie Curie born?", run=store.manifest().runs[0], warehouse=warehouse)
    assert asked["answers"][0]["answer"] == "Warsaw"
    with connect(warehouse) as connection, pytest.raises(duckdb.Error, match="format version 1"):
        connection.execute("FROM classes").fetchall()
    assert sorted(warehouse.rglob("*")) == before
