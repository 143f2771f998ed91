"""The Hypergraph Transformer (Heo et al. 2022), with padding masked and no order imposed on the facts.

With words as its units, or without one kind of block, it is the paper's Transformer baselines and its ablations.
"""

import torch
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.blocks import Block, sinusoids
from hyperqa.models.classifier import KNOWLEDGE, QUESTION, Classifier, HypergraphConfig, HypergraphShape, Side
from hyperqa.models.segments import segment_sum

SUM_SCALE = 8  # keeps sums over many hyperedges in a range that the next layer starts well from


class Stack(nn.Module):
    """One side's layers: attention guided by the other side, and then its own."""

    def __init__(self, config: HypergraphConfig, inputs: int) -> None:
        super().__init__()
        settings = (config.width, config.heads, config.expansion, config.dropout, config.attention_dropout)
        self.embed = nn.Linear(inputs, config.width)
        self.norm = nn.LayerNorm(config.width)
        self.guided = nn.ModuleList(Block(*settings) for _ in range(config.guided_blocks))
        self.own = nn.ModuleList(Block(*settings) for _ in range(config.self_blocks))


class HypergraphTransformer(Classifier):
    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.question = Stack(config, shape.arity["question"] * shape.dimension)
        self.knowledge = Stack(config, shape.arity["knowledge"] * shape.dimension)

    def _tokens(self, batch: Batch, side: Side, stack: Stack, *, ordered: bool) -> Tensor:
        tokens = self.project(batch, side, stack.embed)  # [N, D]
        if not ordered:
            return tokens
        length = batch[side.mask].shape[1]
        places = sinusoids(torch.arange(length, device=tokens.device), self.config.width).to(tokens.dtype)
        return tokens + places[batch[side.slots] % length]

    def read(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        question = self._tokens(batch, QUESTION, self.question, ordered=True)
        knowledge = self._tokens(batch, KNOWLEDGE, self.knowledge, ordered=self.config.knowledge_unit == "word")
        pooled = []
        attention = None
        for side, stack, x, guide in (
            (QUESTION, self.question, question, (knowledge, KNOWLEDGE.grid(batch))),
            (KNOWLEDGE, self.knowledge, knowledge, (question, QUESTION.grid(batch))),
        ):
            grid = side.grid(batch)
            for block in stack.guided:
                if not self.training and block is self.question.guided[-1]:
                    attention = block.attention(x, grid, *guide)  # type: ignore[operator]  # [B, Lq, Lk]
                x = block(x, grid, *guide)
            for block in stack.own:
                x = block(x, grid)
            pooled.append(segment_sum(stack.norm(x).float(), batch[side.owner], len(grid.mask)))  # [B, D]
        return torch.cat(pooled, dim=1) / SUM_SCALE, attention
