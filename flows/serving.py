"""`hyperqa serve`: a Prefect server and a runner for the deployments, as children that never outlive this process."""

import os
import shlex
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from hyperqa.flows.server_address import prefect_api_url, prefect_home, settings_mention
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.store import digest_of

HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 8
POLL_SECONDS = 0.2


@contextmanager
def _child(environment: dict[str, str], *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """A child in a process group of its own, which ends with this block, along with all that it started."""
    command = [sys.executable, "-P", "-m", "hyperqa.flows.serving", *arguments]
    output = subprocess.DEVNULL if arguments[0] == "server" else None
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=output, start_new_session=True
    ) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(child.pid, signal.SIGTERM)
                child.wait(STOP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def _free_port(port: int) -> int:
    try:
        with socket.create_server((HOST, port)) as listener:
            return listener.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise UserError(
            f"Port {port} cannot be used ({error}). Pass --port, or set PREFECT_API_URL to use a running server."
        ) from error


def _wait_until_healthy(url: str, server: subprocess.Popen[bytes]) -> None:
    import httpx

    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            httpx.get(f"{url}/health", trust_env=False).raise_for_status()
            return
        time.sleep(POLL_SECONDS)
    raise UserError("The Prefect server did not start. `prefect server start` shows why.")


def _check_cron(cron: str) -> None:
    from cronsim import CronSim, CronSimError

    try:
        CronSim(cron, datetime.now())
    except CronSimError as error:
        raise UserError(f"--cron {cron!r} is not a cron expression: {error}.") from error


def _has_served(database: Path, store: Warehouse) -> bool:
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as connection,
    ):
        query = "SELECT 1 FROM deployment WHERE name = 'nightly' AND json_extract(parameters, '$.warehouse') = ?"
        return bool(connection.execute(query, [str(store.root)]).fetchall())
    return False


def _own_database(store: Warehouse, stem: Path) -> dict[str, str]:
    """Servers on one database share their deployments whatever their ports, so each warehouse gets its own."""
    is_chosen = any(name.endswith("DATABASE_CONNECTION_URL") for name in os.environ)
    if is_chosen or settings_mention("connection_url"):
        return {}
    if _has_served(prefect_home() / "prefect.db", store):  # that one holds this warehouse's history and automations
        return {}
    return {"PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{stem.absolute()}.db"}


@contextmanager
def _served_once(store: Warehouse, stem: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    stem.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(f"{stem}.lock").acquire(timeout=0)
    except Timeout as error:
        raise UserError(f"Another `hyperqa serve` is serving {store.root} already.") from error
    with held:
        yield


def serve(store: Warehouse, port: int, cron: str) -> None:
    """Serve until interrupted."""
    _check_cron(cron)
    environment = {"PREFECT_RUNNER_POLL_FREQUENCY": "1", **os.environ}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        children = []
        stem = prefect_home() / "hyperqa" / digest_of(str(store.root))
        stack.enter_context(_served_once(store, stem))
        if url := prefect_api_url():
            environment["PREFECT_API_URL"] = url
        else:
            environment |= _own_database(store, stem)
            port = _free_port(port)
            environment["PREFECT_API_URL"] = f"http://{HOST}:{port}/api"
            children.append(stack.enter_context(_child(environment, "server", str(port))))
            _wait_until_healthy(environment["PREFECT_API_URL"], children[0])
        children.append(stack.enter_context(_child(environment, "runner", str(store.root), cron)))
        while all(child.poll() is None for child in children):
            time.sleep(POLL_SECONDS)
        raise UserError("Serving stopped, because the Prefect server or the runner ended. Its messages are above.")


def _end_with_parent() -> None:
    """The parent holds this process's input open, so its end is seen even after SIGKILL."""
    while os.read(0, 1):
        pass
    os.killpg(0, signal.SIGTERM)
    time.sleep(1)
    os.killpg(0, signal.SIGKILL)


def _announce(warehouse: str, cron: str, suffix: str) -> None:
    url = os.environ["PREFECT_API_URL"]
    beside = Path(sys.executable).with_name("prefect")
    prefect = "prefect" if shutil.which("prefect") or not beside.exists() else shlex.quote(str(beside))
    run = f"  {prefect} deployment run"
    lines = [
        f"Serving {warehouse}",
        f"Prefect's UI: {url.removesuffix('/api')}",
        *([f"This server serves another warehouse too, so these deployments end in {suffix}."] if suffix else []),
        "In another terminal:\n",
        f"  export PREFECT_API_URL={shlex.quote(url)}",
        f"{run} build-kvqa-hypergraphs/default{suffix} --watch   # add -p source=FOLDER for your data",
        f"{run} train-model/default{suffix} --watch",
        f"{run} re-evaluate/nightly{suffix} --watch   # also runs at {cron!r}, UTC\n",
        "Ctrl-C stops serving.",
    ]
    print("\n".join(lines), flush=True)


def _run_child(role: str, *arguments: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if role == "server":
        import runpy

        sys.argv = ["prefect", "server", "start", "--host", HOST, "--port", arguments[0]]
        runpy.run_module("prefect", run_name="__main__")
        return
    from hyperqa.flows.deployments import serve_deployments

    warehouse, cron = arguments
    try:
        serve_deployments(warehouse, cron, lambda suffix: _announce(warehouse, cron, suffix))
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _run_child(*sys.argv[1:])
