"""The Hypergraph Transformer (Heo et al. 2022), with padding masked and no order imposed on the facts.

With words as its units, or without one kind of block, it is the paper's Transformer baselines and its ablations.
"""

import torch
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.blocks import Block, sinusoids
from hyperqa.models.classifier import Classifier, HypergraphConfig, HypergraphShape, grid_of
from hyperqa.models.segments import segment_sum


class Side(nn.Module):
    def __init__(self, config: HypergraphConfig, inputs: int) -> None:
        super().__init__()
        sizes = (config.width, config.heads, config.expansion, config.dropout)
        self.embed, self.norm = nn.Linear(inputs, config.width), nn.LayerNorm(config.width)
        self.guided = nn.ModuleList(Block(*sizes) for _ in range(config.guided_blocks))
        self.own = nn.ModuleList(Block(*sizes) for _ in range(config.self_blocks))


class HypergraphTransformer(Classifier):
    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.question = Side(config, shape.arity["question"] * shape.dimension)
        self.knowledge = Side(config, shape.arity["knowledge"] * shape.dimension)

    def _tokens(self, batch: Batch, name: str, side: Side, ordered: bool) -> Tensor:
        tokens, length = self.project(batch, name, side.embed), batch[f"{name}_mask"].shape[1]  # [N, D]
        if not ordered:
            return tokens
        places = sinusoids(torch.arange(length, device=tokens.device), self.config.width).to(tokens.dtype)
        return tokens + places[batch[f"{name}_slots"] % length]

    def read(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        question = self._tokens(batch, "question", self.question, True), grid_of(batch, "question")
        knowledge = (
            self._tokens(batch, "knowledge", self.knowledge, self.config.knowledge_unit == "word"),
            grid_of(batch, "knowledge"),
        )
        pooled, attention = [], None
        for name, side, (x, grid), guide in (
            ("question", self.question, question, knowledge),
            ("knowledge", self.knowledge, knowledge, question),
        ):
            for block in side.guided:
                if not self.training and block is self.question.guided[-1]:
                    attention = block.attention(x, grid, *guide)  # type: ignore[operator]  # [B, Lq, Lk]
                x = block(x, grid, *guide)
            for block in side.own:
                x = block(x, grid)
            pooled.append(segment_sum(side.norm(x).float(), batch[f"{name}_owner"], len(grid.mask)))  # [B, D]
        # A constant keeps sums over many hyperedges in a range that the next layer starts well from.
        return torch.cat(pooled, dim=1) / 8, attention
