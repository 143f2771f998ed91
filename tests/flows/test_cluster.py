"""On a real two-worker cluster on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from helpers import rows, shared, stand_in
from hyperqa.flows import api
from hyperqa.tasks.building import walking
from hyperqa.tasks.vision import results
from hyperqa.warehouse import Warehouse


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_the_tables_are_the_same_even_when_a_worker_is_killed(client, tmp_path, monkeypatch):
    source = stand_in("make_kvqa", tmp_path / "kvqa", "--pixels", "--images", 10)
    monkeypatch.setattr(results, "IMAGES_PER_SHARD", 20)
    monkeypatch.setattr(walking, "WALKS_PER_FILE", 100)
    options = {"link": "faces", "face_model": shared("data/faces/pack")}
    api.build(source, warehouse=tmp_path / "alone", **options)
    workers = client.run(os.getpid)
    with ThreadPoolExecutor() as pool:
        build = pool.submit(
            api.build, source, warehouse=tmp_path / "shared", cluster=client.scheduler.address, **options
        )
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            assert not build.done(), build.result()
            time.sleep(0.05)
        os.kill(workers[busy[0]], signal.SIGKILL)
        build.result()
    alone, together = (Warehouse(tmp_path / name).manifest().tables for name in ("alone", "shared"))
    assert together == alone and len(alone["walks"]) > 1  # files are named by their content


def test_a_sweep_maps_over_its_runs(client, sample, warehouse):
    result = api.reproduce(
        8, sample, warehouse=warehouse, models=["hyperqa"], repeats=2, budget=0.01, cluster=client.scheduler.address
    )
    assert result["cells"][0]["runs"] == 2 and rows("SELECT count(*) FROM runs", warehouse) == [(2,)]


def test_a_number_starts_local_workers(sample, warehouse):
    assert (
        api.build(sample, warehouse=warehouse, cluster="2")["listed_walks"]
        == rows("SELECT count(*) FROM hyperedges WHERE kind = 'walk'", warehouse)[0][0]
    )
