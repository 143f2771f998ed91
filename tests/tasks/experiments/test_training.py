import json
import random
import shutil

import numpy as np
import pytest
import torch

from helpers import POINTER_RUN, make_source, read_csv, rows, shared, write_csv
from hyperqa.flows import api
from hyperqa.tasks.answerers.checkpoint import load_checkpoint
from hyperqa.tasks.experiments.calibration import calibrated, fit_calibration
from hyperqa.warehouse import UserError

PREDICTIONS = "SELECT question_id, answer, probability, evidence FROM predictions WHERE run_id = '{}' ORDER BY ALL"


def predictions(source, warehouse, **options):
    api.build(source, warehouse=warehouse)
    return rows(
        PREDICTIONS.format(api.train(warehouse=warehouse, **{"epochs": 1, "model": "pointer"} | options)["run_id"]),
        warehouse,
    )


@pytest.mark.parametrize("model", ["hyperqa", "pointer", "ht"])
def test_neither_test_answers_nor_the_order_of_facts_change_a_prediction(sample, tmp_path, model):
    options = {"model": model, "settings": {"practice": 100} if model == "hyperqa" else {}}
    expected = predictions(sample, tmp_path / "first", **options)
    (header, *questions), (columns, *facts) = read_csv(sample / "questions.csv"), read_csv(sample / "facts.csv")
    rng = random.Random(0)
    for question_id, *_ in expected:
        questions[int(question_id) - 1][1] = rng.choice(facts)[0]
    write_csv(sample / "questions.csv", header, questions)
    write_csv(sample / "facts.csv", columns, rng.sample(facts, len(facts)))
    assert predictions(sample, tmp_path / "second", **options) == expected


def test_the_fold_changes_the_split_and_the_seed_does_not(sample, warehouse):
    first, reseeded, refolded = (
        predictions(sample, warehouse, **options) for options in ({}, {"seed": 1}, {"fold": 1})
    )
    assert [row[0] for row in first] == [row[0] for row in reseeded] != [row[0] for row in refolded]
    assert first != reseeded
    query = "SELECT count(DISTINCT question_id IN {}) FROM questions WHERE image IS NOT NULL GROUP BY image"
    assert set(rows(query.format([row[0] for row in first]), warehouse)) == {(1,)}


def test_a_run_is_never_scored_on_what_it_learned_from(sample, warehouse):
    _, *questions = (row[:2] for row in read_csv(sample / "questions.csv")[:200])
    facts = read_csv(sample / "facts.csv")[1:]
    source = make_source(
        sample.parent / "own", facts, [(*row, "train" if n < 150 else "test") for n, row in enumerate(questions)]
    )
    tested = len(predictions(source, warehouse))
    make_source(source, facts, [(*row, "test") for row in reversed(questions)])
    api.build(source, warehouse=warehouse)
    assert api.evaluate(warehouse=warehouse)["questions"] == tested


def test_a_checkpoint_answers_elsewhere_about_new_entities(trained, tmp_path, warehouse):
    (run,) = (trained / "runs").iterdir()
    copy = shutil.copytree(run, tmp_path / "checkpoint")
    shutil.rmtree(trained)
    api.build(
        make_source(tmp_path / "new", [("Zed", "spouse", "Yan"), ("Zed", "born in", "Ur"), ("Yan", "born in", "Oz")]),
        warehouse=warehouse,
    )
    best = api.ask("Where was the spouse of Zed born?", run=copy, warehouse=warehouse)["answers"][0]
    assert (best["answer"], best["evidence"]) == ("Oz", [["Zed", "spouse", "Yan", "born in", "Oz"]])
    (copy / "weights.safetensors").write_bytes((copy / "weights.safetensors").read_bytes()[:-1] + b"\x55")
    with pytest.raises(UserError, match="damaged"):
        api.ask("Where was Zed born?", run=copy, warehouse=warehouse)
    (copy / "checkpoint.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="format version 99"):
        api.ask("Where was Zed born?", run=copy, warehouse=warehouse)


@pytest.mark.parametrize(
    ("header", "model", "settings"), [("", "pointer", {}), ("3 8\n", "hyperqa", {"width": 16, "practice": 100})]
)
def test_own_vectors_travel_inside_the_checkpoint(trained, tmp_path, header, model, settings):
    rng, path = np.random.default_rng(0), tmp_path / "vectors.txt"
    path.write_text(
        header + "".join(f"{word} {' '.join(map(str, rng.normal(size=8)))}\n" for word in ("born", ". . .", "spouse"))
    )
    result = api.train(warehouse=trained, model=model, vectors=path, epochs=1, settings=settings)
    path.write_text("born 1 2\nspouse 1 x\n")
    assert api.evaluate(warehouse=trained)["metrics"] == result["metrics"]
    with pytest.raises(UserError, match="line 2"):
        api.train(warehouse=trained, vectors=path)


@pytest.mark.parametrize("allocate", [lambda: torch.empty(2**60, dtype=torch.uint8), lambda: bytearray(2**60)])
def test_running_out_of_memory_is_not_called_damage(allocate, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "load_state_dict", lambda *_: allocate())
    with pytest.raises(UserError, match="not enough memory"):
        load_checkpoint(POINTER_RUN)


def test_the_first_default_model_loads_as_pointer():
    assert load_checkpoint(POINTER_RUN).settings["model"] == "pointer"


def test_calibration_recovers_the_true_rates():
    rng = np.random.default_rng(0)
    true = rng.uniform(0.02, 0.98, 5000)
    overconfident = true**3 / (true**3 + (1 - true) ** 3)
    mended = calibrated(overconfident, fit_calibration(overconfident, rng.random(5000) < true))
    assert np.abs(mended - true).max() < 0.04


@pytest.mark.parametrize("subset", ["PQ-2H", "PQL-2H"])
def test_pathquestion_is_learned_for_unseen_entities(warehouse, subset):
    api.build(shared("data/pathquestion"), subset=subset, warehouse=warehouse)
    result = api.train(warehouse=warehouse, model="pointer", epochs=6)
    assert result["split"] == "grouped" and result["metrics"]["accuracy"] > 0.97
