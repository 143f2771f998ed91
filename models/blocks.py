"""Attention blocks over packed tokens: only the attention itself sees padding."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LONGEST_WAVE = 1e4
BYTE_VALUES = 256


class Grid(NamedTuple):
    """Where packed tokens [N, D] lie in a padded batch [B, L, D]."""

    slots: Tensor | None  # [N]; None when no slot is empty
    mask: Tensor  # [B, L]

    def pad(self, tokens: Tensor) -> Tensor:
        if self.slots is not None:
            tokens = tokens.new_zeros(self.mask.numel(), tokens.shape[1]).index_copy_(0, self.slots, tokens)
        return tokens.view(*self.mask.shape, -1)

    def pack(self, padded: Tensor) -> Tensor:
        tokens = padded.reshape(self.mask.numel(), -1)
        return tokens if self.slots is None else tokens.index_select(0, self.slots)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    frequencies = torch.exp(torch.arange(0, width, 2, device=positions.device) * (-math.log(LONGEST_WAVE) / width))
    angles = positions[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)


class Dropout(nn.Module):
    """On a CPU, drawing the mask is most of dropout's cost. This takes eight draws from each random number."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = round(BYTE_VALUES * rate)

    @property
    def scale(self) -> float:
        return BYTE_VALUES / (BYTE_VALUES - self.dropped) if self.training else 1.0

    def kept(self, x: Tensor) -> Tensor:
        """Ones and zeros as bytes, in the shape of x."""
        if not x.is_cpu or torch.compiler.is_compiling():
            return (torch.rand_like(x, dtype=torch.float32) * BYTE_VALUES >= self.dropped).to(torch.uint8)
        draws = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device).random_(-(2**63), None)
        levels = draws.view(torch.uint8)[: x.numel()].view(x.shape)
        return levels.clamp_(self.dropped - 1, self.dropped).sub_(self.dropped - 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.kept(x).to(x.dtype).mul_(self.scale) if self.training and self.dropped else x


class Block(nn.Module):
    """Pre-norm attention and feed-forward. Given a guide it is guided attention, else self-attention."""

    def __init__(self, width: int, heads: int, expansion: int, dropout: float, attention_dropout: float = 0.0) -> None:
        super().__init__()
        self.heads = heads
        self.attention_dropout = attention_dropout
        self.norm = nn.LayerNorm(width)
        self.guide_norm = nn.LayerNorm(width)
        self.feed_norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, expansion * width), nn.ReLU(), nn.Linear(expansion * width, width))
        self.dropout = Dropout(dropout)

    def _heads(self, x: Tensor, grid: Grid, guide: Tensor | None, guide_grid: Grid) -> tuple[Tensor, Tensor, Tensor]:
        normed = self.norm(x)
        query = grid.pad(self.query(normed))  # [B, L, D]
        attended = normed if guide is None else self.guide_norm(guide)
        key, value = guide_grid.pad(self.key_value(attended)).chunk(2, -1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (query, key, value))
        return query, key, value  # [B, H, L, D / H]

    def forward(self, x: Tensor, grid: Grid, guide: Tensor | None = None, guide_grid: Grid | None = None) -> Tensor:
        guide_grid = guide_grid or grid
        heads = self._heads(x, grid, guide, guide_grid)
        dropped = self.attention_dropout if self.training else 0.0
        attended = F.scaled_dot_product_attention(*heads, attn_mask=guide_grid.mask[:, None, None], dropout_p=dropped)
        x = x + self.dropout(self.out(grid.pack(attended.transpose(1, 2))))  # [N, D]
        return x + self.dropout(self.feed(self.feed_norm(x)))

    def attention(self, x: Tensor, grid: Grid, guide: Tensor, guide_grid: Grid) -> Tensor:
        """The weights that `forward` puts on the guide, as the mean over heads: [B, L, guide's L]."""
        query, key, _ = self._heads(x, grid, guide, guide_grid)
        scores = (query @ key.mT / math.sqrt(key.shape[-1])).float()
        return scores.masked_fill(~guide_grid.mask[:, None, None], -math.inf).softmax(-1).mean(1)
