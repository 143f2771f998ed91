"""Questions over graphs, for the graph networks and their baselines. Graphs batch by concatenation."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from hyperqa.models.batching import Arrays, Batch, Examples, Ragged
from hyperqa.models.segments import NEVER

DECOYS_PER_SET = 3


@dataclass(frozen=True)
class GraphConfig:
    published: bool = False  # the paper's function, without what the defaults add to it
    width: int = 64
    hidden: int = 128
    blocks: int = 1
    inner_global: bool = True  # each block but the last also hands on a global update
    members: int = 1  # networks trained side by side, whose probabilities are averaged
    dropout: float = 0.1
    image_features: bool = True  # where the warehouse has them
    attributes: bool = True
    edges: bool = True
    graph: bool = True
    open_ended: bool = False  # ignore a question's choices
    open_answers: int = 100  # the commonest training answers, offered beside the graph's own names
    max_walks: int = 40  # of the knowledge base, per linked entity


class GraphExamples(Examples):
    """Texts are rows of `shared["vectors"]`, where row 0 is blank. Several questions may share a graph.

    candidates  text, gold, and `set`: which three of the decoys it belongs to
    """

    def __init__(
        self,
        questions: Arrays,
        words: Ragged,
        candidates: Ragged,
        nodes: Ragged,
        edges: Ragged,
        images: Arrays,
        shared: Arrays,
        decoy_sets: int,
    ) -> None:
        self.questions = questions
        self.words = words
        self.candidates = candidates
        self.nodes = nodes
        self.edges = edges
        self.images = images
        self.shared = shared
        self.decoy_sets = decoy_sets
        self.sizes = nodes.counts[questions["graph"]]
        self._rng = np.random.default_rng(0)

    def _with_decoys_drawn(self, candidates: Arrays, questions: int) -> Arrays:
        """The right candidates, and `decoy_sets` sets of decoys drawn anew."""
        owner = candidates["owner"]
        decoy = ~candidates["gold"]
        luck = self._rng.random((questions, int(candidates["set"].max()) + 1))
        offered = np.zeros(luck.shape, bool)
        offered[owner[decoy], candidates["set"][decoy]] = True
        luck[~offered] = np.inf
        drawn = luck.argsort(1).argsort(1)[owner, candidates["set"]] < self.decoy_sets
        return {name: column[drawn | ~decoy] for name, column in candidates.items()}

    def collate(self, examples: NDArray) -> Arrays:
        graphs = self.questions["graph"][examples]
        nodes, first_node = self.nodes.take(graphs)
        edges, _ = self.edges.take(graphs)
        words, _ = self.words.take(examples)
        word_mask = _mask(words["owner"], len(examples))
        choices, _ = self.candidates.take(examples)
        if self.decoy_sets:
            choices = self._with_decoys_drawn(choices, len(examples))
        choice_mask = _mask(choices["owner"], len(examples))
        images = self.questions["image"][examples]
        pixels = {name: table[images].astype(np.float32) for name, table in self.images.items()}  # "image" or "maps"
        return pixels | {
            "question": self.questions["text"][examples],
            "word_mask": word_mask,
            "word_text": _padded(words["text"], word_mask),
            "choice_mask": choice_mask,
            "choice_text": _padded(choices["text"], choice_mask),
            "choice_gold": _padded(choices["gold"], choice_mask),
            "node_owner": nodes["owner"],
            "node_text": nodes["text"],
            "node_attributes": nodes["attributes"],
            "edge_owner": edges["owner"],
            "edge_text": edges["text"],
            "edge_subject": edges["subject"] + first_node[edges["owner"]],
            "edge_object": edges["object"] + first_node[edges["owner"]],
        }


def _mask(owner: NDArray, questions: int) -> NDArray:
    """Which places of a [questions, most] grid hold a row."""
    counts = np.bincount(owner, minlength=questions)
    return np.arange(max(counts.max(), 1)) < counts[:, None]


def _padded(column: NDArray, mask: NDArray) -> NDArray:
    grid = np.zeros(mask.shape, column.dtype)
    grid[mask] = column
    return grid


def choice_output(batch: Batch, logits: Tensor, *, binary: bool) -> Batch:
    """Loss and chances from [questions, candidates] logits: each judged alone, as published, or against the rest."""
    mask = batch["choice_mask"]
    gold = batch["choice_gold"]
    logits = logits.float().masked_fill(~mask, NEVER)
    scores = logits.log_softmax(-1)
    if binary:
        loss = (F.binary_cross_entropy_with_logits(logits, gold.float(), reduction="none") * mask).sum(1) / mask.sum(1)
    else:
        loss = -scores.masked_fill(~gold, NEVER).logsumexp(-1) * gold.any(-1)
    return {
        "loss": loss,
        "hit": torch.gather(gold, 1, logits.argmax(1, keepdim=True))[:, 0].float(),
        "chances": scores.exp(),
    }
