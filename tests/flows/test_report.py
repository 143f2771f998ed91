import html
import os
import re
import shutil
import subprocess

import pytest
from PIL import Image

from helpers import rows, skip, write_csv
from hyperqa.flows import api

NASTY = "</script><script>alert(1)</script>"


def opened(page, profile, query=""):
    """The page's own content after a real browser, which can resolve no host, has run it."""
    browser = shutil.which("chromium") or shutil.which("google-chrome") or skip("needs Chromium on PATH")
    flags = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking "
        "disable-component-update disable-sync dump-dom enable-logging=stderr"
    )
    options = [
        *flags.split(),
        f"user-data-dir={profile}",
        "host-resolver-rules=MAP * ~NOTFOUND",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]
    done = subprocess.run(
        [browser, *(f"--{option}" for option in options), page.as_uri() + query],
        capture_output=True,
        text=True,
        timeout=90,
        check=True,
    )
    assert "CONSOLE" not in done.stderr
    return re.search(r"<main>(.*)</main>", done.stdout, re.S)[1]


@pytest.fixture
def hostile(trained, sample):
    """The demo's run on a source where a town is named like a script, and whose photos have pixels and boxes."""
    ((town,),) = rows(
        "SELECT answer FROM predictions WHERE correct AND evidence[1][-2] = 'born in' ORDER BY 1 LIMIT 1", trained
    )
    write_csv(sample / "entities.csv", ("id", "name"), [(town, NASTY)])
    images = [image for (image,) in rows("SELECT image FROM photos", trained)]
    (sample / "images").mkdir()
    for image in images:
        Image.new("RGB", (60, 40), "grey").save(sample / "images" / image)
    write_csv(
        sample / "scene_objects.csv",
        ("image", "name", "x1", "y1", "x2", "y2"),
        [(image, "<b>lamp", 5, 5, 30, 30) for image in images],
    )
    api.build(sample, warehouse=trained)
    api.evaluate(warehouse=trained)
    return trained, town, images[0]


def test_the_report_opens_cleanly_and_shows_names_as_text(hostile, tmp_path):
    page = tmp_path / "report.html"
    assert api.report(out=page, warehouse=hostile[0])["photos"] > 0
    whole, searched, pictured = (opened(page, tmp_path / "profile", query) for query in ("", "?q=alert", "?q=lineup"))
    assert all(
        title in whole for title in ("Runs", "by category", "by epoch", "re-evaluations", "by hops", "attention")
    )
    assert html.escape(NASTY) in searched and "<script" not in searched
    assert 0 < searched.count("<article") < whole.count("<article")
    assert "data:image/jpeg" in pictured and "&lt;b&gt;lamp" in pictured


def test_ask_writes_the_same_card(hostile, tmp_path):
    api.ask(
        "Who is on the left?",
        image=tmp_path / "sample/images" / hostile[2],
        card=tmp_path / "card.html",
        warehouse=hostile[0],
    )
    card = opened(tmp_path / "card.html", tmp_path / "profile")
    assert card.count("<article") == 1 and "Who is on the left?" in card and "<rect" in card
