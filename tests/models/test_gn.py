import sys

import numpy as np
import pytest
import torch

from helpers import ROOT
from hyperqa.models.gn import GraphNetwork, Update
from hyperqa.models.graph_batches import GraphConfig


def random_batch(questions=40, nodes=300, edges=280):
    """The last question has no graph."""
    rng = np.random.default_rng(0)
    owner = np.sort(rng.integers(0, questions - 1, nodes))
    subject = rng.integers(0, nodes, edges)
    arrays = {
        "vectors": rng.normal(size=(30, 8)).astype(np.float32) / 3,
        "image": rng.normal(size=(questions, 5)).astype(np.float32),
        **{
            name: rng.integers(0, 30, shape)
            for name, shape in {
                "question": questions,
                "word_text": (questions, 3),
                "choice_text": (questions, 4),
                "node_text": nodes,
                "node_attributes": nodes,
                "edge_text": edges,
            }.items()
        },
        "word_mask": np.ones((questions, 3), bool),
        "choice_mask": np.ones((questions, 4), bool),
        "choice_gold": np.tile(np.arange(4) == 0, (questions, 1)),
        "node_owner": owner,
        "edge_owner": owner[subject],
        "edge_subject": subject,
        "edge_object": np.array([rng.choice(np.flatnonzero(owner == owner[node])) for node in subject]),
    }
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


@pytest.mark.parametrize("factorised", [False, True])
@pytest.mark.parametrize("published", [False, True])
def test_reordering_nodes_edges_or_candidates_changes_no_score(factorised, published):
    torch.manual_seed(0)
    network = GraphNetwork(GraphConfig(published=published, blocks=2), 8, 5, factorised=factorised).eval()
    batch = random_batch()
    nodes, edges, choices = torch.randperm(300), torch.randperm(280), torch.tensor([2, 0, 3, 1])
    orders = {"node": nodes, "edge": edges, "choice": (slice(None), choices)}
    shuffled = {name: tensor[orders.get(name.split("_")[0], ...)] for name, tensor in batch.items()}
    shuffled |= {end: nodes.argsort()[shuffled[end]] for end in ("edge_subject", "edge_object")}
    expected = network(batch)["chances"]
    assert expected.std(1).mean() > 1e-4
    torch.testing.assert_close(network(shuffled)["chances"], expected[:, choices], atol=1e-5, rtol=1e-4)


def test_the_published_u_gn_agrees_with_a_meta_layer(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT / "benchmarks")])
    from baselines import MetaLayerNetwork

    torch.manual_seed(0)
    ours, batch = (
        GraphNetwork(GraphConfig(published=True, hidden=32, dropout=0), 8, 5, factorised=False),
        random_batch(),
    )
    theirs = MetaLayerNetwork(ours)
    output, logits = ours(batch), theirs(batch)
    torch.testing.assert_close(output["chances"], logits.softmax(-1), atol=1e-5, rtol=1e-4)
    output["loss"].mean().backward()
    torch.nn.functional.binary_cross_entropy_with_logits(logits, batch["choice_gold"].float()).backward()
    gradient = torch.cat([layer.weight.grad for layer in ours.blocks[0].edge.first], dim=1)
    torch.testing.assert_close(gradient, theirs.layer.edge_model.layers[0].weight.grad, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("published", [False, True])
def test_dropping_in_place_gives_true_gradients(published):
    update = Update([3], 2, GraphConfig(published=published, hidden=16, dropout=0.5)).double()

    def seeded(rows):
        torch.manual_seed(1)
        return update(rows)

    assert torch.autograd.gradcheck(seeded, torch.randn(5, 2, 3, dtype=torch.double, requires_grad=True))
