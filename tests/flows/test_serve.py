"""Against a real Prefect server, started as users start it."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager

import httpx
import psutil
import pytest

from helpers import BIN, hyperqa, rows, shared, stand_in
from hyperqa.flows import api


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.3)
    return found


@contextmanager
def serving(folder, *arguments, stop=signal.SIGTERM):
    log = folder / "serve.log"
    command = [BIN / "hyperqa", "serve", "--port", "0", *map(str, arguments)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, cwd=folder) as process:
        try:
            eventually(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield re.search(r"PREFECT_API_URL=(\S+)", log.read_text())[1]
        finally:
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(stop)
    eventually(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children), 20)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with serving(folder, "--warehouse", folder / "w") as url:
        yield url, folder / "w"


def deploy(url, name, **parameters):
    options = [part for key, value in parameters.items() for part in ("-p", f"{key}={value}")]
    command = [BIN / "prefect", "deployment", "run", name, "--watch", "--watch-interval", "1", *options]
    return subprocess.run(
        command, env=os.environ | {"PREFECT_API_URL": url}, capture_output=True, text=True, timeout=240
    )


def listed(url, kind):
    return httpx.post(f"{url}/{kind}/filter", json={}, trust_env=False).json()


def test_with_no_parameters_the_sample_is_built_and_trained_on(server):
    url, warehouse = server
    assert url.startswith("http://127.0.0.1:")
    assert deploy(url, "build-kvqa-hypergraphs/default").returncode == 0
    assert deploy(url, "train-model/default", epochs=1).returncode == 0
    assert rows("SELECT model FROM runs", warehouse) == [("hyperqa",)]
    eventually(
        lambda: {"read", "link", "walk", "train"} <= {run["name"].split("-")[0] for run in listed(url, "task_runs")}
    )


def test_the_deployment_builds_kvqa_from_pixels(server, tmp_path, warehouse):
    source = stand_in("make_kvqa", tmp_path / "kvqa", "--pixels", "--images", 12)
    done = deploy(
        server[0],
        "build-kvqa-hypergraphs/default",
        source=source,
        warehouse=warehouse,
        link="faces",
        face_model=shared("data/faces/pack"),
    )
    assert done.returncode == 0, done.stdout
    assert ("face",) in rows("SELECT DISTINCT source FROM links", warehouse)
    query = (
        "SELECT DISTINCT hops FROM question_hyperedges WHERE kind = 'walk' AND nodes[2] = 'place of birth' ORDER BY 1"
    )
    assert rows(query, warehouse) == [(1,), (2,), (3,)]


def test_the_command_line_runs_as_a_flow_and_keeps_its_manners(server, tmp_path, warehouse):
    tracked = {"env": os.environ | {"PREFECT_API_URL": server[0]}}
    before = len(listed(server[0], "flow_runs"))
    assert json.loads(hyperqa("build", "--json", "--warehouse", warehouse, **tracked).stdout)["facts"] > 0
    assert len(listed(server[0], "flow_runs")) > before
    (tmp_path / "facts.csv").write_text("")
    failed = hyperqa("build", tmp_path, "--warehouse", warehouse, **tracked)
    assert (failed.returncode, failed.stderr) == (2, f"hyperqa: {tmp_path / 'facts.csv'} is empty.\n")


def test_the_cron_fires_and_a_broken_fact_fails_the_re_evaluation(trained, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    monkeypatch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS", "1")
    api.build(sample, warehouse=trained)
    query = (
        "SELECT text, evidence[1][-3:] FROM predictions WHERE correct AND evidence[1][-2] = 'born in' ORDER "
        "BY 1 LIMIT 1"
    )
    ((question, (person, _, town)),) = rows(query, trained)

    def ended(state):
        return [run for run in listed(url, "flow_runs") if run["auto_scheduled"] and run["state_type"] == state]

    # SIGKILL gives the command no chance to tidy up, and still nothing may be left.
    with serving(tmp_path, "--warehouse", trained, "--cron", "* * * * *", stop=signal.SIGKILL) as url:
        eventually(lambda: ended("COMPLETED"))
        assert rows("SELECT count(DISTINCT evaluation_id) FROM metrics", trained) == [(1,)]
        facts = sample / "facts.csv"
        facts.write_text(facts.read_text("utf-8").replace(",born in,", ",born in,New "), "utf-8")
        deploy(url, "re-evaluate/nightly")  # sooner than the next minute
        failed = eventually(lambda: [run for run in listed(url, "flow_runs") if run["state_type"] == "FAILED"])
        (artifact,) = (item["data"] for item in listed(url, "artifacts") if item["flow_run_id"] == failed[0]["id"])
    assert (
        question in artifact and f"removed: {person} > born in > {town}" in artifact and f"now New {town}" in artifact
    )
    assert [run["status"] for run in api.re_evaluate(warehouse=trained)["runs"]] == ["skipped"]
