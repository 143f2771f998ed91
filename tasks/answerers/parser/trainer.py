"""Gradient steps on lessons that are made as training goes, which the usual loop over fixed examples cannot take."""

import copy
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import nn

from hyperqa.models.batching import Batch
from hyperqa.models.parser import Parser
from hyperqa.tasks.answerers.parser.batches import Lesson

BATCH_SIZE = 32
_POOL = 8  # batches that are sorted by length together, to spare padding
_WARM_UP = 0.03
_WEIGHT_DECAY = 0.01
_NEWEST_SHARE = 0.06


def batched(lessons: Iterator[Lesson], rng: np.random.Generator, size: int = BATCH_SIZE) -> Iterator[list[Lesson]]:
    while pool := list(islice(lessons, _POOL * size)):
        pool.sort(key=lambda lesson: len(lesson.sheet.tokens) + 2 * len(lesson.traces[0].actions))
        for first in rng.permutation(range(0, len(pool), size)):
            yield pool[first : first + size]


class Trainer:
    def __init__(self, network: Parser, rate: float, averaged: bool = False) -> None:
        self.network = network
        self.mean = copy.deepcopy(network) if averaged else network  # a running mean of the weights, which is steadier
        groups = network.parameter_groups(rate)
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True)
        self._rates = [group["lr"] for group in self._optimizer.param_groups]

    def step(self, batches: Sequence[Batch], progress: float) -> float:
        """One step on the sum of the batches' mean losses. The rate falls to nothing as `progress` nears 1."""
        share = min(0.1 + progress / _WARM_UP, 1, 1.5 * (1 - progress) + 0.02)
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = share * rate
        self.network.train()
        loss = torch.stack([self.network(batch)["loss"].mean() for batch in batches]).sum()
        self._optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 2.0, foreach=True)
        self._optimizer.step()
        if self.mean is not self.network:
            with torch.no_grad():
                for mean, weight in zip(self.mean.parameters(), self.network.parameters(), strict=True):
                    mean.lerp_(weight, _NEWEST_SHARE)
        return loss.item()
