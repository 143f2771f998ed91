"""The app on a loopback port of its own, over a small warehouse."""

import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from helpers import ROOT, make_source, read_csv
from hyperqa.flows import api
from hyperqa.flows.app.server import create_app
from hyperqa.tasks.asking.live import Live
from hyperqa.warehouse import Warehouse

FACTS = [tuple(fact) for fact in read_csv(ROOT / "tasks/sample/facts.csv")[1:]]
BIRTHPLACES = {head: tail for head, relation, tail in FACTS if relation == "born in"}


def train(warehouse, **options):
    return api.train(settings={"practice": 32}, warehouse=warehouse, **options)["run_id"]


def trained_on(facts, folder):
    api.build(make_source(folder / "source", facts), warehouse=folder / "w")
    train(folder / "w")
    return folder / "w"


def chosen(result):
    return [answer["answer"] for answer in result["answers"] if answer["in_set"]]


@contextmanager
def served(warehouse, token=None):
    app = create_app(Live(Warehouse(warehouse), None), token)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx.Client(
                base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60, trust_env=False
            ) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
