"""The Hypergraph Transformer (Heo et al. 2022), with padding masked and no order imposed on the facts."""

from dataclasses import dataclass

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hyperqa.models.batching import Arrays, Batch, Examples, Rows, distinct, packed
from hyperqa.models.blocks import Block, Dropout, Grid, sinusoids
from hyperqa.models.segments import NEVER, segment_sum
from hyperqa.models.training import Network


@dataclass(frozen=True)
class HypergraphConfig:
    width: int = 256
    heads: int = 4
    guided_blocks: int = 2
    self_blocks: int = 3
    expansion: int = 1
    dropout: float = 0.1
    input_dropout: float = 0.2
    head: str = "mlp"  # or "similarity"
    tune_vectors: bool = True
    max_question: int = 64  # hyperedges a side
    max_knowledge: int = 150


class HypergraphExamples(Examples):
    """Both sides' hyperedges as rows of node numbers; node 0 is blank. Every example has at least one row a side."""

    def __init__(self, question: Rows, knowledge: Rows, answers: Rows, shared: Arrays) -> None:
        self.sides, self.answers, self.shared = {"question": question, "knowledge": knowledge}, answers, shared
        self.sizes = knowledge.counts

    def collate(self, examples: NDArray) -> Arrays:
        answers, _ = self.answers.take(examples)
        arrays = {"gold_owner": answers["owner"], "gold": answers["answer"]}
        for side, table in self.sides.items():
            rows, _ = table.take(examples)
            slots, mask = packed(rows["owner"], table.counts[examples])
            nodes, local = distinct(rows["nodes"])
            arrays |= {f"{side}_{name}": array for name, array in
                       {"nodes": nodes, "edges": local, "owner": rows["owner"], "slots": slots, "mask": mask}.items()}  # fmt: skip
        return arrays


class HypergraphTransformer(Network):
    def __init__(self, config: HypergraphConfig, dimension: int, arity: int, tuned_nodes: int, answers: int) -> None:
        super().__init__()
        self.config, width = config, config.width

        def blocks(count: int) -> nn.ModuleList:
            return nn.ModuleList(Block(width, config.heads, config.expansion, config.dropout) for _ in range(count))

        # What training adds to the pretrained vector of each node that it saw. Row 0 serves all other nodes.
        self.tuning = nn.Embedding.from_pretrained(torch.zeros(tuned_nodes + 1, dimension), freeze=False, padding_idx=0)
        self.question_in, self.knowledge_in = nn.Linear(3 * dimension, width), nn.Linear(arity * dimension, width)
        self.input_dropout = Dropout(config.input_dropout)
        self.question_guided, self.knowledge_guided = blocks(config.guided_blocks), blocks(config.guided_blocks)
        self.question_self, self.knowledge_self = blocks(config.self_blocks), blocks(config.self_blocks)
        self.question_norm, self.knowledge_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.joint = nn.Linear(2 * width, dimension)
        if config.head == "mlp":
            self.classifier = nn.Sequential(nn.ReLU(), Dropout(config.dropout), nn.Linear(dimension, answers))

    def _nodes(self, batch: Batch, nodes: Tensor) -> Tensor:
        vectors = batch["node_vectors"][nodes] * batch["node_vectors"].shape[1] ** 0.5
        return vectors + self.tuning(batch["node_tuning"][nodes]) if self.config.tune_vectors else vectors

    def _hyperedges(self, batch: Batch, side: str, project: nn.Linear) -> tuple[Tensor, Grid]:
        edges = batch[f"{side}_edges"]  # [N, nodes per hyperedge]
        joined = self._nodes(batch, batch[f"{side}_nodes"]).index_select(0, edges.flatten()).view(len(edges), -1)
        return self.input_dropout(project(joined)), Grid(batch[f"{side}_slots"], batch[f"{side}_mask"])

    def forward(self, batch: Batch) -> Batch:
        question, question_grid = self._hyperedges(batch, "question", self.question_in)  # [Nq, D]
        knowledge, knowledge_grid = self._hyperedges(batch, "knowledge", self.knowledge_in)  # [Nk, D]
        count, length = question_grid.mask.shape
        question = question + sinusoids(batch["question_slots"] % length, self.config.width).to(question.dtype)

        output, q, k = {}, question, knowledge
        for block in self.question_guided:
            if not self.training and block is self.question_guided[-1]:
                attention = block.attention(q, question_grid, knowledge, knowledge_grid)  # type: ignore[operator]
                output["attention"] = (attention * question_grid.mask[..., None]).sum(1)  # [B, Lk]
            q = block(q, question_grid, knowledge, knowledge_grid)
        for block in self.knowledge_guided:
            k = block(k, knowledge_grid, question, question_grid)
        for question_block, knowledge_block in zip(self.question_self, self.knowledge_self, strict=True):
            q, k = question_block(q, question_grid), knowledge_block(k, knowledge_grid)
        q = segment_sum(self.question_norm(q).float(), batch["question_owner"], count)  # [B, D]
        k = segment_sum(self.knowledge_norm(k).float(), batch["knowledge_owner"], count)
        # A constant keeps sums over many hyperedges in a range that the next layer starts well from.
        joint = self.joint(torch.cat([q, k], dim=1) / 8)  # [B, W]

        if self.config.head == "mlp":
            logits = self.classifier(joint)  # [B, A]
        else:
            logits = joint @ self._nodes(batch, batch["answer_nodes"]).T / joint.shape[1] ** 0.5
        scores = logits.float().log_softmax(-1)
        gold = torch.zeros_like(scores, dtype=torch.bool)
        gold[batch["gold_owner"], batch["gold"]] = True
        loss = -scores.masked_fill(~gold, NEVER).logsumexp(-1) * gold.any(-1)
        return output | {
            "loss": loss,
            "hit": gold.gather(1, scores.argmax(-1, keepdim=True))[:, 0].float(),
            "scores": scores,
        }
