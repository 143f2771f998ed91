"""Writing a page that needs no other file. Data reaches it as JSON, and its scripts only ever set that as text."""

import base64
import hashlib
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.outputs import new_output

# All that `showAnswer(result, photo)` needs, on any page.
ANSWER_ASSETS = ("answer.css", "elements.js", "photo.js", "answer.js")
APP_ASSETS = (*ANSWER_ASSETS, "app.css", "calls.js", "completion.js", "graph.js", "asking.js", "browsing.js", "app.js")


def read_assets(names: tuple[str, ...], suffix: str) -> str:
    folder = files("hyperqa.tasks.report") / "assets"
    return "\n".join((folder / name).read_text("utf-8") for name in names if name.endswith(suffix))


def write_page(store: Warehouse, out: Path, assets: tuple[str, ...], content: str, data: dict[str, Any]) -> None:
    """`content` is the JavaScript expression that makes the page's elements from `data`."""
    script = f"""{read_assets(assets, ".js")}
const data = JSON.parse(document.getElementById("data").textContent);
document.querySelector("main").replaceWith(tag("main", {{}}, {content}));
"""
    page = read_assets(("page.html",), ".html").format(
        style=read_assets(assets, ".css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, default=str, separators=(",", ":")).replace("<", "\\u003c"),
    )
    with new_output(store, out) as path:
        path.write_bytes(page.encode())  # as bytes, so that line ends stay as they were hashed
