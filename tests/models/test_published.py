"""What `--preset paper` changes, beyond sizes."""

import numpy as np
import polars as pl
import pytest
import torch

from hyperqa.models.batching import Examples
from hyperqa.models.blocks import Block, Grid
from hyperqa.models.gn import GraphNetwork
from hyperqa.models.graph_batches import GraphConfig
from hyperqa.models.training import Network, Schedule, fit
from hyperqa.tasks.answerers.catalog import settings_for
from hyperqa.tasks.answerers.motifs.family import FrequencyFamily, MotifsFamily, Scenes
from hyperqa.tasks.answerers.motifs.recall import recall
from hyperqa.tasks.language.vectors import default_vectors
from hyperqa.warehouse.schemas import conform


class OneExample(Examples):
    sizes = np.ones(1)
    shared = {}  # noqa: RUF012

    def collate(self, examples):
        return {}


class Bowl(Network):
    def __init__(self):
        super().__init__()
        self.place = torch.nn.Parameter(torch.tensor([3.0, -0.5]))

    def forward(self, batch):
        return {"loss": self.place**4}


def test_the_papers_schedule_is_plain_adam():
    published = settings_for("ht", "paper", "PQ-2H", 2, {"epochs": 20, "batch_size": 1, "learning_rate": 0.1})
    ours, theirs = Bowl(), Bowl()
    fit(ours, OneExample(), None, Schedule(**published["schedule"]), 0)
    adam = torch.optim.Adam(theirs.parameters(), 0.1)
    for _ in range(20):
        adam.zero_grad()
        theirs({})["loss"].sum().backward()
        adam.step()
    torch.testing.assert_close(ours.place, theirs.place)


def test_attention_is_dropped_only_in_training():
    rate = settings_for("ht", "paper", "PQ-2H", 2, {})["config"]["attention_dropout"]
    torch.manual_seed(0)
    block, x, grid = Block(8, 2, 1, 0, rate), torch.randn(30, 8), Grid(None, torch.ones(3, 10, dtype=torch.bool))
    assert not torch.equal(block(x, grid), block(x, grid))
    assert torch.equal(block.eval()(x, grid), block(x, grid))


def test_the_first_of_two_published_blocks_updates_only_edges_and_nodes():
    config = GraphConfig(**settings_for("f-gn", "paper", "", 1, {"hidden": 8, "blocks": 2})["config"])
    assert [block.whole is not None for block in GraphNetwork(config, 4, 0, factorised=True).blocks] == [False, True]


@pytest.fixture
def scenes():
    """Three men who are on a horse, of whom the last also rides it."""
    objects = [
        {"image": image, "object_id": name, "name": name, "x1": left, "y1": 0, "x2": left + 1, "y2": 1}
        for image in "abc"
        for left, name in enumerate(["man", "horse"])
    ]
    relations = [
        {"image": image, "subject_id": "man", "predicate": predicate, "object_id": "horse"}
        for image, predicate in [("a", "on"), ("b", "on"), ("c", "on"), ("c", "rides")]
    ]
    tables = (("scene_objects", objects), ("scene_relations", relations))
    return Scenes.of(*(conform(table, pl.DataFrame(rows)) for table, rows in tables), conform("photos"))


def test_without_the_graph_constraint_a_pair_may_have_two_predicates(scenes):
    family = FrequencyFamily.learn({"pixels": False}, None, scenes, default_vectors())
    last = scenes.only(pl.Series(["c"]))
    found = family.generate(family.network(), None, last, relabel=False, runners_up=100)
    assert len(found.relations) == 4
    assert (recall(last, found)["recall@20"], recall(last, found, constrained=False)["recall@20"]) == (0.5, 1)


def test_published_motifs_has_no_end_shifts(scenes):
    config = settings_for("motifs", "paper", "", 1, {"width": 8, "pixels": False})["config"]
    family = MotifsFamily.learn(config, None, scenes, default_vectors())
    network = family.network()
    assert not any("end_shifts" in name for name in network.state_dict())
    assert len(family.generate(network, None, scenes, relabel=False).relations) == 6
