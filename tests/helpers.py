"""Small sources and shortcuts that many tests share."""

import csv
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from hyperqa.flows import api

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
POINTER_RUN = ROOT / "tests/formats/1/warehouse/runs/20270102-180925-f91d"  # the first release's, on the sample
BIN = Path(sys.executable).parent

FACTS = [
    ("Ada Lovelace", "born in", "London"),
    ("Ada Lovelace", "father", "Lord Byron"),
    ("Lord Byron", "born in", "London"),
    ("London", "country", "United Kingdom"),
    ("Émile Zola", "born in", "Paris"),
    ("Paris", "country", "France"),
]


def skip(reason):
    (pytest.fail if os.environ.get("HYPERQA_NO_SKIPS") else pytest.skip)(reason)


def shared(path):
    if not (SHARED / path).exists():
        skip(f"needs ../shared/{path}")
    return SHARED / path


def stand_in(tool, out, *arguments):
    subprocess.run(
        [sys.executable, shared(f"tools/{tool}.py"), out, *map(str, arguments)], check=True, capture_output=True
    )
    return out


def write_csv(path, header, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **options).writerows([header, *rows] if header else rows)
    return path


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def make_source(folder, facts=FACTS, questions=None):
    write_csv(folder / "facts.csv", ("head", "relation", "tail"), facts)
    if questions:
        write_csv(folder / "questions.csv", ("question", "answer", "split")[: len(questions[0])], questions)
    return folder


def rows(query, warehouse):
    return [tuple(row.values()) for row in api.sql(query, warehouse=warehouse)]


def hyperqa(*arguments, **options):
    return subprocess.run(
        [BIN / "hyperqa", *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )


@contextmanager
def mock_server(respond):
    """A server of our own on loopback. `respond` gets each request's handler."""
    handler = type(
        "Handler", (BaseHTTPRequestHandler,), {"do_GET": respond, "do_POST": respond, "log_message": lambda *_: None}
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def small_archive(folder):
    """Three people's reference photos, a photo of each, and one fact about each. Returns its build's options."""
    faces = shared("data/faces")
    people = read_csv(faces / "labels.csv")[1:4]
    make_source(folder, [(entity, "known as", "a public figure") for _, entity, _ in people])
    write_csv(folder / "entities.csv", ("id", "name"), [(entity, name) for _, entity, name in people])
    for name in ("images", "gallery"):
        (folder / name).mkdir()
    for image, entity, _ in people:
        shutil.copy(faces / "photos" / image, folder / "images")
        shutil.copy(faces / "gallery" / f"{entity}.jpg", folder / "gallery")
    return {"source": folder, "link": "faces", "face_model": faces / "pack", "scenes": "off"}
