"""What every question-answering model must do."""

import random
import re
from functools import partial

import numpy as np
import polars as pl
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from helpers import make_source, rows, write_csv
from hyperqa.flows import api
from hyperqa.models.batching import Loader
from hyperqa.models.blocks import Dropout
from hyperqa.models.training import Schedule, fit
from hyperqa.tasks.answerers.catalog import MODELS, settings_for
from hyperqa.tasks.experiments.runs import open_knowledge
from hyperqa.tasks.experiments.scoring import ranked_answers
from hyperqa.tasks.experiments.splits import labelled_questions
from hyperqa.tasks.language.vectors import default_vectors
from hyperqa.warehouse import Warehouse

SMALL = {"width": 32, "batch_size": 16, "learning_rate": 3e-3, "half_precision": False}
ELSEWHERE = {"motifs", "freq", "fpmc-san", "hyperqa"}  # tested in test_scenes.py, or by tests of its own
BLIND = {"mlp", "fpmc-mlp"}  # these see no facts
COLOURS = ["red", "green", "blue"]
ANIMALS = ["cat", "dog", "horse"]
# Layers that checkpoints hold, but that these variants have no use for.
IDLE = {
    "pointer": r"question_blocks\.\d\.guide_norm",
    **dict.fromkeys(["ht", "transformer-sa", "transformer-sa-ga"], r"own\.\d\.guide_norm"),
    "u-gn": r"image_in|\.gate\.",
    "f-gn": r"image_in|choice_in",
}
VARIANTS = [(name, {}) for name in MODELS if name not in ELSEWHERE] + [
    ("pointer", {"members": 2}),
    ("ht", {"head": "similarity"}),
    ("ht", {"question_unit": "word"}),
    ("ht", {"knowledge_unit": "word"}),
    ("ht", {"self_blocks": 0}),
    ("ht", {"guided_blocks": 0}),
    ("u-gn", {"blocks": 2}),
    ("f-gn", {"published": True, "blocks": 2, "inner_global": False}),
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Guessing scores a sixth, reading the question a third, and reading the facts everything."""
    rng, folder, facts, questions = random.Random(0), tmp_path_factory.mktemp("world"), [], []
    for number in range(200):
        name, colour, animal = (
            f"Item{number}",
            rng.choice(COLOURS),
            rng.choice(ANIMALS),
        )
        facts += [
            (name, "colour", colour),
            (name, "animal", animal),
            *((name, "note", f"n{n}") for n in range(number % 4)),
        ]
        questions += [(f"What colour is {name}?", colour), (f"Tell me which animal {name} would be", animal)]
    write_csv(make_source(folder / "source", facts) / "questions.csv", ("question", "answer"), questions)
    api.build(folder / "source", warehouse=folder / "w", hops=1)
    return folder / "w"


def has_learned(model, result, world):
    """A blind model can learn only whether a colour or an animal is wanted, and more would show a leak."""
    accuracy = result["metrics"]["accuracy"]
    if model not in BLIND:
        return accuracy > 0.85
    answers = rows(f"SELECT text, answer FROM predictions WHERE run_id = '{result['run_id']}'", world)
    return accuracy < 0.6 and all(answer in (COLOURS if "colour" in text else ANIMALS) for text, answer in answers)


@pytest.mark.parametrize("model", ["memnn", "mlp", "fpmc-mlp"])
def test_a_model_that_does_not_learn_breaks_the_contract(world, model):
    result = api.train(warehouse=world, model=model, settings=SMALL | {"learning_rate": 0.0}, epochs=1)
    assert not has_learned(model, result, world)


@pytest.mark.parametrize(("model", "settings"), VARIANTS, ids=lambda value: str(value))
def test_it_learns_ignores_padding_and_survives_saving(world, model, settings):
    changes = SMALL | settings | ({"members": 1} if model == "f-gn" else {})
    result = api.train(warehouse=world, model=model, settings=changes, epochs=3 if model == "pointer" else 8)
    assert has_learned(model, result, world)
    assert api.evaluate(warehouse=world)["metrics"] == result["metrics"]

    loaded = api.load(warehouse=world)
    asked = labelled_questions(loaded.knowledge, "grouped", 0, "original").filter(pl.col("question") < 8)
    together = ranked_answers(loaded.checkpoint, loaded.knowledge, asked).filter(question=0)
    alone = ranked_answers(loaded.checkpoint, loaded.knowledge, asked.filter(pl.col("question") == 0))  # the shortest
    assert alone["answer"][0] == together["answer"][0]
    np.testing.assert_allclose(alone["probability"][:2], together["probability"][:2], atol=1e-4)


class OnlyWhatRepeats(TorchDispatchMode):
    """Fails on what `torch.use_deterministic_algorithms` is documented to refuse on a GPU."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name = operation.__name__
        assert not any(part in name for part in ("embedding_bag", "nll_loss", "adaptive", "grid_sampler", "upsample"))
        assert not (name.startswith("cumsum") and arguments[0].is_floating_point())
        return operation(*arguments, **options or {})


def untrained(world, model, settings):
    store = Warehouse(world)
    knowledge = open_knowledge(store, store.manifest())
    asked = labelled_questions(knowledge, "grouped", 0, "original").filter(pl.col("question") < 100)
    config = settings_for(model, None, "", 1, {"width": 32} | settings)["config"]
    family = MODELS[model].family.learn(config, knowledge, asked, 1, default_vectors())
    return family.network(), family.examples(knowledge, asked, training=True)


@pytest.mark.parametrize(("model", "settings"), VARIANTS, ids=lambda value: str(value))
def test_a_step_reaches_every_layer_stays_on_its_device_and_never_waits_for_a_value(world, model, settings):
    """Tensors on the meta device have no values, so reading one fails, as does mixing in a tensor of the host."""
    (network, examples), device = untrained(world, model, settings), torch.device("meta")
    network.to(device).set_progress(0.1)
    _, batch = next(Loader(examples, 16, device).batches())
    with OnlyWhatRepeats():
        network(batch)["loss"].sum().backward()
    unreached = [name for name, parameter in network.named_parameters() if parameter.grad is None]
    assert [name for name in unreached if not re.search(IDLE.get(model, "^$"), name)] == []


@pytest.mark.parametrize("model", ["pointer", "ht"])
def test_a_compiled_step_is_one_graph_for_all_batches(world, model, monkeypatch):
    graphs = []

    def keep(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=keep, fullgraph=True))
    network, examples = untrained(world, model, {"self_blocks": 1, "guided_blocks": 1})
    history = fit(network, examples, None, Schedule(4, 10, 3e-3, compiled=True), 0)
    assert 0 < len(graphs) <= 4 and history[-1].loss < history[0].loss


def test_dropout_keeps_its_rate_and_its_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(200_001))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.005) and dropped.mean() == pytest.approx(
        1, abs=0.01
    )
