"""What the Hypergraph Transformer and its comparison models share: their batches, node vectors and answer heads.

Shapes: B questions, N hyperedges (or words), K nodes in each, A answers, W the word vectors' width, D the model's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hyperqa.models.batching import Arrays, Batch, Examples, Ragged, distinct, packed
from hyperqa.models.blocks import Dropout, Grid
from hyperqa.models.segments import NEVER
from hyperqa.models.training import Network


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
    attention_dropout: float = 0.0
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


class Side(NamedTuple):
    """The batch's keys for the question's rows, or for the knowledge's."""

    name: str
    nodes: str  # [distinct nodes]: their rows of `node_vectors`
    edges: str  # [N, K]: each row's nodes among those
    owner: str  # [N]: its question
    slots: str  # [N] and [B, L]: a `Grid`
    mask: str
    graph: tuple[str, str, str, str]  # see `_as_graph`

    def grid(self, batch: Batch) -> Grid:
        return Grid(batch[self.slots], batch[self.mask])


QUESTION = Side(
    "question",
    "question_nodes",
    "question_edges",
    "question_owner",
    "question_slots",
    "question_mask",
    ("question_graph_row", "question_graph_owner", "question_graph_start", "question_graph_end"),
)
KNOWLEDGE = Side(
    "knowledge",
    "knowledge_nodes",
    "knowledge_edges",
    "knowledge_owner",
    "knowledge_slots",
    "knowledge_mask",
    ("knowledge_graph_row", "knowledge_graph_owner", "knowledge_graph_start", "knowledge_graph_end"),
)
SIDES = (QUESTION, KNOWLEDGE)


def _as_graph(nodes: NDArray, edges: NDArray, owner: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Hyperedges as an ordinary graph per question: each node's vector row and question, and the edges' two ends."""
    filled = nodes[edges] > 0
    filled[:, 0] = True
    vertices = np.zeros_like(edges)
    keys, vertices[filled] = np.unique((owner[:, None] * len(nodes) + edges)[filled], return_inverse=True)
    neighbours = (vertices[:, :-1] * len(keys) + vertices[:, 1:])[filled[:, 1:]]
    start, end = np.divmod(np.unique(neighbours), len(keys))
    return keys % len(nodes), keys // len(nodes), start, end


class HypergraphExamples(Examples):
    """Both sides as rows of node numbers; node 0 is blank. Every example has at least one row a side."""

    def __init__(
        self, question: Ragged, knowledge: Ragged, answers: Ragged, shared: Arrays, *, as_graphs: bool
    ) -> None:
        self.sides = {"question": question, "knowledge": knowledge}
        self.answers = answers
        self.shared = shared
        self.sizes = knowledge.counts
        self.as_graphs = as_graphs

    def _side(self, side: Side, examples: NDArray) -> Arrays:
        table = self.sides[side.name]
        rows, _ = table.take(examples)
        slots, mask = packed(rows["owner"], table.counts[examples])
        nodes, edges = distinct(rows["nodes"])
        arrays = {side.nodes: nodes, side.edges: edges, side.owner: rows["owner"], side.slots: slots, side.mask: mask}
        if self.as_graphs:
            arrays.update(zip(side.graph, _as_graph(nodes, edges, rows["owner"]), strict=True))
        return arrays

    def collate(self, examples: NDArray) -> Arrays:
        answers, _ = self.answers.take(examples)
        gold = {"gold_owner": answers["owner"], "gold": answers["answer"]}
        return gold | self._side(QUESTION, examples) | self._side(KNOWLEDGE, examples)


class Classifier(Network):
    """A subclass reads both sides into one vector [B, 2 D], and a head picks one of the answers."""

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__()
        self.config = config
        self.shape = shape
        self.input_dropout = Dropout(config.input_dropout)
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

    def project(self, batch: Batch, side: Side, layer: nn.Linear) -> Tensor:
        """A linear map of each row's concatenated nodes [N, D]. Where nodes repeat, each is projected only once."""
        edges = batch[side.edges]  # [N, K]
        vectors = self.vectors(batch, batch[side.nodes])  # [nodes, W]
        if len(vectors) >= len(edges):
            joined = vectors.index_select(0, edges.flatten()).view(len(edges), -1)  # [N, K * W]
            return self.input_dropout(layer(joined))
        arity = edges.shape[1]
        weights = layer.weight.view(-1, arity, self.shape.dimension).permute(2, 1, 0).flatten(1)  # [W, K * D]
        by_place = (vectors @ weights).view(len(vectors) * arity, -1)  # [nodes * K, D]
        rows = (edges * arity + torch.arange(arity, device=edges.device)).flatten()
        summed = by_place.index_select(0, rows).view(*edges.shape, -1).sum(1)  # [N, D]
        return self.input_dropout(summed + layer.bias.to(summed.dtype))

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
        output = {
            "loss": -scores.masked_fill(~gold, NEVER).logsumexp(-1) * gold.any(-1),
            "hit": gold.gather(1, scores.argmax(-1, keepdim=True))[:, 0].float(),
            "scores": scores,
        }
        return output if attention is None else output | {"attention": attention}
