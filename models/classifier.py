"""What the Hypergraph Transformer and its comparison models share: their batches, node vectors and answer heads.

Shapes: B questions, N hyperedges (or words), K nodes in each, A answers, W the word vectors' width, D the model's.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hyperqa.models.batching import Arrays, Batch, Examples, Ragged, distinct, packed
from hyperqa.models.blocks import Dropout, Grid
from hyperqa.models.segments import NEVER
from hyperqa.models.training import Network

SIDES = ("question", "knowledge")


@dataclass(frozen=True)
class HypergraphConfig:
    network: str = "transformer"
    width: int = 256
    heads: int = 4
    guided_blocks: int = 2
    self_blocks: int = 3
    expansion: int = 1
    dropout: float = 0.1
    input_dropout: float = 0.2
    head: str = "mlp"  # or "similarity"
    tune_vectors: bool = True
    question_unit: str = "hyperedge"  # or "word"
    knowledge_unit: str = "hyperedge"
    max_question: int = 64  # hyperedges a side
    max_knowledge: int = 150
    max_words: int = 300  # where the knowledge's unit is the word


@dataclass(frozen=True)
class HypergraphShape:
    dimension: int
    arity: dict[str, int]  # nodes in a row, by side
    tuned_nodes: int
    answers: int


def _as_graph(rows: Arrays) -> Arrays:
    """Hyperedges as an ordinary graph per question: each node's vector row and question, and the edges' two ends."""
    edges, known = rows["edges"], len(rows["nodes"])
    filled, nodes = rows["nodes"][edges] > 0, np.zeros_like(edges)
    filled[:, 0] = True
    keys, nodes[filled] = np.unique((rows["owner"][:, None] * known + edges)[filled], return_inverse=True)
    start, end = np.divmod(np.unique((nodes[:, :-1] * len(keys) + nodes[:, 1:])[filled[:, 1:]]), len(keys))
    return {"graph_row": keys % known, "graph_owner": keys // known, "graph_start": start, "graph_end": end}


class HypergraphExamples(Examples):
    """Both sides as rows of node numbers; node 0 is blank. Every example has at least one row a side."""

    def __init__(
        self, question: Ragged, knowledge: Ragged, answers: Ragged, shared: Arrays, *, as_graphs: bool
    ) -> None:
        self.sides, self.answers, self.shared = dict(zip(SIDES, (question, knowledge), strict=True)), answers, shared
        self.sizes, self.as_graphs = knowledge.counts, as_graphs

    def collate(self, examples: NDArray) -> Arrays:
        answers, _ = self.answers.take(examples)
        arrays = {"gold_owner": answers["owner"], "gold": answers["answer"]}
        for side, table in self.sides.items():
            rows, _ = table.take(examples)
            rows["slots"], rows["mask"] = packed(rows["owner"], table.counts[examples])
            rows["nodes"], rows["edges"] = distinct(rows["nodes"])
            rows |= _as_graph(rows) if self.as_graphs else {}
            arrays |= {f"{side}_{name}": array for name, array in rows.items()}
        return arrays


def grid_of(batch: Batch, side: str) -> Grid:
    return Grid(batch[f"{side}_slots"], batch[f"{side}_mask"])


class Classifier(Network):
    """A subclass reads both sides into one vector [B, 2 D], and a head picks one of the answers."""

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__()
        self.config, self.shape, self.input_dropout = config, shape, Dropout(config.input_dropout)
        # What training adds to the pretrained vector of each node that it saw. Row 0 serves all other nodes.
        self.tuning = nn.Embedding.from_pretrained(
            torch.zeros(shape.tuned_nodes + 1, shape.dimension), freeze=False, padding_idx=0
        )
        self.joint = nn.Linear(2 * config.width, shape.dimension)
        if config.head == "mlp":
            self.classifier = nn.Sequential(
                nn.ReLU(), Dropout(config.dropout), nn.Linear(shape.dimension, shape.answers)
            )

    def vectors(self, batch: Batch, nodes: Tensor) -> Tensor:
        vectors = batch["node_vectors"].index_select(0, nodes) * self.shape.dimension**0.5
        return vectors + self.tuning(batch["node_tuning"][nodes]) if self.config.tune_vectors else vectors

    def project(self, batch: Batch, side: str, layer: nn.Linear) -> Tensor:
        """A linear map of each row's concatenated nodes [N, D]. Where nodes repeat, each is projected only once."""
        edges, vectors = batch[f"{side}_edges"], self.vectors(batch, batch[f"{side}_nodes"])
        if len(vectors) >= len(edges):
            return self.input_dropout(layer(vectors.index_select(0, edges.flatten()).view(len(edges), -1)))
        arity = edges.shape[1]
        by_place = vectors @ layer.weight.view(-1, arity, self.shape.dimension).permute(2, 1, 0).flatten(
            1
        )  # [nodes, K * D]
        rows = (edges * arity + torch.arange(arity, device=edges.device)).flatten()
        return self.input_dropout(
            by_place.view(len(vectors) * arity, -1).index_select(0, rows).view(*edges.shape, -1).sum(1)
            + layer.bias.to(by_place.dtype)
        )

    def read(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """The joint vector and, outside training, any attention from the question's rows to the knowledge's."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Batch:
        read, attention = self.read(batch)
        joint = self.joint(read)  # [B, W]
        if self.config.head == "mlp":
            logits = self.classifier(joint)  # [B, A]
        else:
            logits = joint @ self.vectors(batch, batch["answer_nodes"]).T / self.shape.dimension**0.5
        scores = logits.float().log_softmax(-1)
        gold = torch.zeros_like(scores, dtype=torch.bool)
        gold[batch["gold_owner"], batch["gold"]] = True
        return {
            "loss": -scores.masked_fill(~gold, NEVER).logsumexp(-1) * gold.any(-1),
            "hit": gold.gather(1, scores.argmax(-1, keepdim=True))[:, 0].float(),
            "scores": scores,
        } | ({} if attention is None else {"attention": attention})
