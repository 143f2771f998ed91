"""Re-evaluation and the upkeep of runs."""

import shutil

import pytest
from PIL import Image

from helpers import read_csv, rows, write_csv
from hyperqa.flows import api
from hyperqa.flows.cli import main
from hyperqa.warehouse import Warehouse


def statuses(warehouse, **options):
    return [run["status"] for run in api.re_evaluate(warehouse=warehouse, **options)["runs"]]


def test_a_drop_fails_every_night_until_it_is_mended_or_accepted(trained, sample):
    api.build(sample, warehouse=trained)
    facts = sample / "facts.csv"
    sound = facts.read_bytes()
    broken = sound.replace(b",born in,", b",born in,New ")
    query = "SELECT text, evidence[1][-3:] FROM predictions WHERE correct AND evidence[1][-2] = 'born in' ORDER BY 1"
    question, (person, _, town) = rows(query, trained)[0]

    facts.write_bytes(broken)
    (run,) = api.re_evaluate(warehouse=trained)["runs"]
    flip = next(flip for flip in run["flipped"] if flip["text"] == question)
    assert {"head": person, "relation": "born in", "tail": town, "change": "removed"} in flip["facts"]
    assert main(["re-evaluate", "--warehouse", str(trained)]) == 1

    for content, options, status in [
        (sound, {}, "skipped"),
        (broken, {}, "dropped"),
        (broken, {"accept": True}, "accepted"),
        (broken, {}, "skipped"),
        (sound, {}, "skipped"),
        (broken, {}, "dropped"),
    ]:
        facts.write_bytes(content)
        assert statuses(trained, **options) == [status]
    assert rows("SELECT count(DISTINCT evaluation_id) FROM metrics", trained) == [(2,)]


@pytest.mark.parametrize("lost", ["questions", "facts", "photo files"])
def test_the_nightly_run_keeps_the_last_commit_when_the_source_has_lost_much(sample, warehouse, lost):
    (sample / "images").mkdir()
    for shade, (image, *_) in enumerate(read_csv(sample / "photos.csv")[1:]):
        Image.new("L", (8, 8), shade).save(sample / "images" / image)
    api.build(sample, warehouse=warehouse, scenes="off", hops=1)
    before = Warehouse(warehouse).manifest()
    if lost == "questions":
        (sample / "questions.csv").unlink()
    elif lost == "facts":
        header, *facts = read_csv(sample / "facts.csv")
        write_csv(sample / "facts.csv", header, facts[:10])
    else:
        shutil.rmtree(sample / "images")
        (sample / "images").mkdir()
    with pytest.raises(api.UserError, match=f"of its [\\d,]+ {lost}"):
        api.re_evaluate(warehouse=warehouse)
    assert Warehouse(warehouse).manifest() == before
    api.re_evaluate(warehouse=warehouse, accept=True)
    assert Warehouse(warehouse).manifest().version == before.version + 1


def test_gc_frees_all_that_a_removed_run_held(trained, sample):
    (run,) = api.runs(warehouse=trained)["runs"]
    assert [(run["score"],)] == rows(
        "SELECT value FROM metrics WHERE metric = 'accuracy' AND category IS NULL AND part = 'test'", trained
    )
    header, *facts = read_csv(sample / "facts.csv")
    write_csv(sample / "facts.csv", header, facts[1:])
    api.build(sample, warehouse=trained)
    api.gc(warehouse=trained, now=True)
    assert len(list(trained.glob("tables/facts-*"))) == 2
    assert main(["runs", "--remove", run["run_id"][-4:], "--warehouse", str(trained)]) == 0
    api.gc(warehouse=trained, now=True)
    assert len(list(trained.glob("tables/facts-*"))) == 1 and not list(trained.glob("runs/*"))
    assert rows("SELECT count(*) FROM predictions", trained) == [(0,)] and api.runs(warehouse=trained)["runs"] == []
