"""What a release stored opens, whole, in every later one. Never write these examples again."""

import json
import shutil

import pytest

from helpers import ROOT, rows
from hyperqa.flows import api

VERSIONS = sorted((ROOT / "tests/formats").iterdir())


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_a_released_warehouse_and_its_checkpoints_still_work(stored, warehouse):
    shutil.copytree(stored / "warehouse", warehouse)
    expected = json.loads((stored / "expected.json").read_text("utf-8"))
    assert {view: rows(f"SELECT count(*) FROM {view}", warehouse)[0][0] for view in expected["rows"]} == expected[
        "rows"
    ]
    for run, recorded in expected["runs"].items():
        best = api.ask(expected["question"], run=run, warehouse=warehouse)["answers"][0]
        assert (best["answer"], best["evidence"]) == (recorded["answer"], recorded["evidence"])
        assert best["probability"] == pytest.approx(recorded["probability"], abs=1e-3)
        assert api.evaluate(run=run, warehouse=warehouse)["metrics"]["accuracy"] == pytest.approx(
            recorded["accuracy"], abs=0.02
        )
    api.build(warehouse=warehouse, source=ROOT / "tasks" / "sample")
    assert len(rows("FROM runs", warehouse)) == len(expected["runs"])
