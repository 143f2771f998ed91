"""Reductions over rows that belong to segments, as a question's candidates belong to it."""

import torch
import torch.nn.functional as F
from torch import Tensor

NEVER = -1e4  # a log-probability that counts as zero and keeps gradients finite
FAINTEST = -60.0  # the least exponent used, since the denormal numbers below it are slow


def segment_sum(values: Tensor, segment: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, segment, values)


def segment_sizes(segment: Tensor, count: int) -> Tensor:
    """Unlike `bincount`, this does not wait for a GPU."""
    return segment_sum(torch.ones_like(segment), segment, count)


def segment_logsumexp(values: Tensor, segment: Tensor, count: int) -> Tensor:
    """An empty segment gives about NEVER."""
    peak = values.new_full((count,), NEVER).scatter_reduce(0, segment, values.detach(), "amax")
    total = segment_sum((values - peak[segment]).clamp(min=FAINTEST).exp(), segment, count)
    return total.clamp(min=1e-20).log() + peak


def pick(table: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """table[row, column], with a backward pass that is deterministic."""
    return table.flatten().index_select(0, row * table.shape[1] + column)


def log_or_never(probability: Tensor) -> Tensor:
    return torch.where(probability > 0, probability.clamp(min=1e-30).log(), NEVER)


def segment_mean(values: Tensor, segment: Tensor, count: int) -> Tensor:
    sizes = segment_sizes(segment, count).clamp(min=1)
    return segment_sum(values, segment, count) / sizes.view(-1, *[1] * (values.dim() - 1)).to(values.dtype)


def segment_max(values: Tensor, segment: Tensor, count: int) -> Tensor:
    """An empty segment gives zero."""
    flat = values.flatten(1)
    if values.is_cpu:  # many times faster there, but on a GPU its gradients do not repeat
        sizes = segment_sizes(segment, count)
        peaks = F.embedding_bag(segment.argsort(stable=True), flat, sizes.cumsum(0) - sizes, mode="max")
    else:
        peaks = scattered_max(flat, segment, count)
    return peaks.view(count, *values.shape[1:])


def scattered_max(rows: Tensor, segment: Tensor, count: int) -> Tensor:
    peaks = rows.new_zeros(count, rows.shape[1])
    return peaks.scatter_reduce(0, segment[:, None].expand_as(rows), rows, "amax", include_self=False)


def running_sum(values: Tensor) -> Tensor:
    """Along the last axis. On a GPU `cumsum` does not repeat."""
    return values.cumsum(-1) if values.is_cpu else triangular_sum(values)


def triangular_sum(values: Tensor) -> Tensor:
    return values @ values.new_ones(values.shape[-1], values.shape[-1]).triu()
