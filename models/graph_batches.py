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
        self.questions, self.words, self.candidates, self.nodes, self.edges = questions, words, candidates, nodes, edges
        self.images, self.shared, self.decoy_sets = images, shared, decoy_sets
        self.sizes, self._rng = nodes.counts[questions["graph"]], np.random.default_rng(0)

    def _choices(self, examples: NDArray) -> Arrays:
        """Candidates as [questions, most]. In training: the right ones, and `decoy_sets` sets of decoys drawn anew."""
        rows, _ = self.candidates.take(examples)
        if self.decoy_sets:
            luck = self._rng.random((len(examples), int(rows["set"].max()) + 1))
            luck[
                ~np.isin(np.arange(luck.size), (rows["owner"] * luck.shape[1] + rows["set"])[~rows["gold"]]).reshape(
                    luck.shape
                )
            ] = 2
            drawn = luck.argsort(1).argsort(1)[rows["owner"], rows["set"]] < self.decoy_sets
            rows = {name: column[drawn | rows["gold"]] for name, column in rows.items()}
        return _padded("choice", rows, len(examples), ("text", "gold"))

    def collate(self, examples: NDArray) -> Arrays:
        graphs = self.questions["graph"][examples]
        (nodes, first), (edges, _) = self.nodes.take(graphs), self.edges.take(graphs)
        for end in ("subject", "object"):
            edges[end] = edges[end] + first[edges["owner"]]
        return {
            "question": self.questions["text"][examples],
            **_padded("word", self.words.take(examples)[0], len(examples), ("text",)),
            **self._choices(examples),
            **{f"node_{name}": column for name, column in nodes.items()},
            **{f"edge_{name}": column for name, column in edges.items()},
            **{
                name: table[self.questions["image"][examples]].astype(np.float32) for name, table in self.images.items()
            },
        }


def _padded(prefix: str, rows: Arrays, count: int, names: tuple[str, ...]) -> Arrays:
    counts = np.bincount(rows["owner"], minlength=count)
    mask = np.arange(max(counts.max(), 1)) < counts[:, None]
    arrays = {f"{prefix}_mask": mask}
    for name in names:
        arrays[f"{prefix}_{name}"] = np.zeros(mask.shape, rows[name].dtype)
        arrays[f"{prefix}_{name}"][mask] = rows[name]
    return arrays


def choice_output(batch: Batch, logits: Tensor, *, binary: bool) -> Batch:
    """Loss and probabilities from [questions, candidates] logits: each judged alone, as published, or against the
    rest.
    """
    mask, gold = batch["choice_mask"], batch["choice_gold"]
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
