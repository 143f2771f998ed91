"""Against a real Prefect server, started as users start it."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx
import psutil
import pytest

from helpers import BIN, hyperqa, mock_server, rows, shared, stand_in
from hyperqa.flows import api


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.3)
    return found


@contextmanager
def serving(folder, *arguments, stop=signal.SIGTERM, **environment):
    log = folder / "serve.log"
    command = [BIN / "hyperqa", "serve", "--port", "0", *map(str, arguments)]
    options = {"cwd": folder, "env": os.environ | environment}
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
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


def served(url):
    """The warehouse of each deployment that is not paused."""
    return {
        (each["name"], each["parameters"]["warehouse"]) for each in listed(url, "deployments") if not each["paused"]
    }


def test_with_no_parameters_the_sample_is_built_and_trained_on(server):
    url, warehouse = server
    assert url.startswith("http://127.0.0.1:")
    assert deploy(url, "build-kvqa-hypergraphs/default").returncode == 0
    assert deploy(url, "train-model/default", epochs=1, settings='{"practice": 100}').returncode == 0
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


def test_a_databases_password_reaches_neither_the_server_nor_the_terminal(server, warehouse):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        source = f"postgresql://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/shop"
        done = hyperqa("build", source, "--warehouse", warehouse, env=os.environ | {"PREFECT_API_URL": server[0]})
        deploy(server[0], "build-kvqa-hypergraphs/default", source=source, warehouse=warehouse)
    kept = [listed(server[0], kind) for kind in ("flow_runs", "task_runs", "logs")]
    public = source.replace(":hunter2", "")
    assert [run["parameters"].get("source") for run in kept[0]].count(public) == 2
    assert done.returncode == 2 and "hunter2" not in done.stderr + json.dumps(kept)


def test_a_second_warehouse_on_one_server_gets_names_of_its_own(server, tmp_path, warehouse):
    url, first = server
    before = served(url)
    with serving(tmp_path, "--warehouse", warehouse, PREFECT_API_URL=url):
        assert {folder for _, folder in served(url) - before} == {str(warehouse)}
        assert served(url) > before
    assert served(url) >= before == {("default", str(first)), ("nightly", str(first))}
    again = hyperqa("serve", "--port", 0, "--warehouse", first, timeout=30)
    assert again.returncode == 2 and "already" in again.stderr


def test_a_server_in_a_profile_is_used_and_may_want_credentials(tmp_path, warehouse):
    def refuse(request):
        request.send_error(401)

    with mock_server(refuse) as url:
        (tmp_path / "profiles.toml").write_text(f'active = "work"\n[profiles.work]\nPREFECT_API_URL = "{url}/api"')
        done = hyperqa("build", "--warehouse", warehouse, env=os.environ | {"PREFECT_HOME": str(tmp_path)})
    assert done.returncode == 2 and "wants credentials" in done.stderr and "Traceback" not in done.stderr


def test_the_cron_fires_and_a_drop_fails_without_naming_anyone(server, trained, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS", "1")
    api.build(sample, warehouse=trained)
    facts = sample / "facts.csv"
    facts.write_text(facts.read_text("utf-8").replace(",born in,", ",born in,New "), "utf-8")
    before = served(server[0])

    def scheduled_failures():
        return [run for run in listed(url, "flow_runs") if run["auto_scheduled"] and run["state_type"] == "FAILED"]

    # SIGKILL gives the command no chance to tidy up, and still nothing may be left.
    with serving(tmp_path, "--warehouse", trained, "--cron", "* * * * *", stop=signal.SIGKILL) as url:
        assert served(url) == {("default", str(trained)), ("nightly", str(trained))}
        assert served(server[0]) == before
        done = hyperqa("re-evaluate", "--json", "--warehouse", trained, env=os.environ | {"PREFECT_API_URL": url})
        assert done.returncode == 1 and "Traceback" not in done.stderr
        assert json.loads(done.stdout)["runs"][0]["flipped"]
        assert "Accuracy dropped" in eventually(scheduled_failures)[0]["state"]["message"]
        kept = json.dumps([listed(url, kind) for kind in ("artifacts", "logs", "flow_runs", "task_runs")])
    names = [name for (name,) in rows("SELECT DISTINCT head_name FROM facts WHERE relation = 'born in'", trained)]
    assert "dropped" in kept and not [name for name in names if name in kept]
