"""Kills and full disks. HYPERQA_KILLS=100 runs the long version."""

import errno
import fcntl
import multiprocessing
import os
import random
import resource
import shutil
import stat
import time
from itertools import count
from pathlib import Path

import duckdb
import pytest

from helpers import hyperqa, read_csv, rows, write_csv
from hyperqa.flows import api
from hyperqa.warehouse import Warehouse, disk

FACTS = "SELECT count(*) FROM facts"
RESULT = """SELECT (SELECT list(nodes ORDER BY nodes) FROM hyperedges), list(probability ORDER BY question_id)
            FROM predictions WHERE run_id = (SELECT last(run_id ORDER BY created_at) FROM runs)"""
QUICK = {"model": "pointer", "epochs": 1, "settings": {"width": 16, "batch_size": 256}}


def jobs(source):
    return {
        "build": lambda warehouse: api.build(source, warehouse=warehouse),
        "train": lambda warehouse: api.train(warehouse=warehouse, **QUICK),
        "gc": lambda warehouse: api.gc(warehouse=warehouse, now=True),
    }


@pytest.fixture
def edited(sample):
    header, *facts = read_csv(sample / "facts.csv")
    write_csv(sample / "facts.csv", header, facts[:-5])
    return sample


def assert_whole(warehouse, original):
    """Every file of the last commit is there, the data is one version or the other, and the old run is untouched."""
    house, before = Warehouse(warehouse), Warehouse(original).manifest()
    manifest = house.manifest()
    assert all(
        house.is_whole(file) if file.endswith(".parquet") else (warehouse / file).is_file() for file in manifest.files()
    )
    assert rows(FACTS, warehouse) == [(manifest.build["facts"],)] and manifest.build["facts"] in (
        before.build["facts"],
        before.build["facts"] - 5,
    )
    assert manifest.runs[0] == before.runs[0] and set(before.tables["predictions"]) <= set(
        manifest.tables["predictions"]
    )
    assert [run for (run,) in rows("SELECT run_id FROM runs", warehouse)] == manifest.runs


def test_a_kill_at_any_moment_loses_nothing_and_a_rerun_gives_the_clean_result(trained, edited, tmp_path):
    context, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["hyperqa.tasks.experiments.runs", "hyperqa.tasks.building.runner", "torch._dynamo"])

    def start(name):
        warehouse, (heard, started) = shutil.copytree(trained, tmp_path / name), context.Pipe()
        code = (
            "from hyperqa.flows import api\nstarted.send(None)\napi.build(source, warehouse=w)\n"
            "api.train(warehouse=w, **quick)\napi.gc(warehouse=w, now=True)"
        )
        process = context.Process(
            target=exec, args=(code, {"source": edited, "w": warehouse, "quick": QUICK, "started": started})
        )
        process.start()
        heard.recv()
        return warehouse, process, time.monotonic()

    clean, process, began = start("clean")
    process.join()
    took, expected, killed = time.monotonic() - began, rows(RESULT, clean), 0
    assert process.exitcode == 0
    while killed < int(os.environ.get("HYPERQA_KILLS", 6)):
        warehouse, process, _ = start("killed")
        time.sleep(rng.uniform(0, took))
        process.kill()
        process.join()
        killed += process.exitcode != 0
        assert_whole(warehouse, trained)
        for job in jobs(edited).values():
            job(warehouse)
        assert rows(RESULT, warehouse) == expected
        shutil.rmtree(warehouse)


@pytest.mark.parametrize("job", ["build", "train"])
def test_a_disk_that_fills_at_any_write_leaves_the_last_commit_whole(trained, edited, tmp_path, monkeypatch, job):
    flush = disk._flush
    for allowed in range(0, 1000, 6 if job == "build" else 4):
        warehouse, writes = shutil.copytree(trained, tmp_path / str(allowed)), count()

        def filling(path, access, writes=writes, allowed=allowed):
            if next(writes) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            flush(path, access)

        with monkeypatch.context() as patch:
            patch.setattr(disk, "_flush", filling)
            try:
                jobs(edited)[job](warehouse)
                break
            except OSError as error:
                assert error.errno == errno.ENOSPC
        assert_whole(warehouse, trained)
        assert not list((warehouse / "scratch").iterdir())
    assert allowed > 8


@pytest.mark.parametrize("largest_file", [1000, 50_000])  # too small for a table, or only for DuckDB's catalog
def test_a_write_that_the_system_refuses_gives_no_traceback(sample, warehouse, largest_file):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    done = hyperqa("build", sample, "--warehouse", warehouse, preexec_fn=limit)
    assert "Traceback" not in done.stderr and "too large" in done.stderr
    assert api.build(sample, warehouse=warehouse)["facts"] == rows(FACTS, warehouse)[0][0] > 0


def test_commits_keep_to_the_rules_of_windows(edited, trained, monkeypatch):
    """Windows flushes only files open for writing, opens no folder, and replaces no read-only or open file."""
    fsync, replace, busy = os.fsync, os.replace, ["manifest.json"]

    def strict_fsync(descriptor):
        assert fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        fsync(descriptor)

    def strict_replace(source, target):
        target = Path(target)
        if target.name in busy:
            raise PermissionError(busy.pop())
        assert not target.exists() or target.stat().st_mode & stat.S_IWUSR
        replace(source, target)

    monkeypatch.setattr(disk, "WINDOWS", True)
    monkeypatch.setattr(os, "fsync", strict_fsync)
    monkeypatch.setattr(os, "replace", strict_replace)
    built = api.build(edited, warehouse=trained)
    with duckdb.connect(trained / "warehouse.duckdb", read_only=True) as stock:
        assert stock.execute(FACTS).fetchall() == [(built["facts"],)] and not busy
