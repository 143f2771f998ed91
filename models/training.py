"""The one training loop."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from hyperqa.models.batching import Batch, Examples, Loader
from hyperqa.models.devices import best_device, precision

WARM_UP = 0.1  # the share of a one-cycle schedule in which the rate rises
FIRST_RATE = 0.04  # as a share of the highest
PLATEAU_FALL = 10
QUICK_BETAS = (0.9, 0.98)  # a short memory suits runs of a few hundred steps
PLAIN_BETAS = (0.9, 0.999)
MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    shape: str = "one-cycle"  # or "constant", or "plateau": a tenth of the rate whenever validation falls
    pool: int = 8  # batches that are sorted by size together
    half_precision: bool = False  # bfloat16, where the processor has it
    compiled: bool = False  # through `torch.compile`, whose minutes of start-up only a long run on a GPU wins back
    plain_adam: bool = False  # as in the papers: Adam's own betas, and no clipping


def epochs_for(examples: int, *, passes: int, least: int, most: int) -> int:
    """As many epochs as show the network about `passes` examples in all."""
    return min(max(round(passes / examples), least), most)


class Epoch(NamedTuple):
    epoch: int
    loss: float
    validation: float | None
    seconds: float


OnStep = Callable[[int, int, list[Epoch]], None]  # told the step, the number of steps and the epochs so far


class Network(nn.Module):
    """`forward(batch)` gives at least `loss` and `hit` per example. The best epoch has the highest mean `hit`."""

    def set_progress(self, progress: float) -> None:
        """Told before each step how far training has come, from 0 to 1."""

    def parameter_groups(self, rate: float) -> list[dict[str, object]]:
        return [{"params": list(self.parameters()), "lr": rate}]


class Ensemble(Network):
    """Each member learns by itself. The outputs named in `averaged` are their mean, and the others the first one's."""

    def __init__(self, members: Sequence[Network], *averaged: str) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.averaged = ("loss", "hit", *averaged)

    def _members(self) -> list[Network]:
        return cast(list[Network], list(self.members))

    def set_progress(self, progress: float) -> None:
        for member in self._members():
            member.set_progress(progress)

    def parameter_groups(self, rate: float) -> list[dict[str, object]]:
        return [group for member in self._members() for group in member.parameter_groups(rate)]

    def forward(self, batch: Batch) -> Batch:
        outputs = [member(batch) for member in self.members]
        return {
            name: torch.stack([output[name] for output in outputs]).mean(0) if name in self.averaged else first
            for name, first in outputs[0].items()
        }


def infer(
    network: Network, examples: Examples, batch_size: int = 256, half: bool = False
) -> Iterator[tuple[NDArray, Batch]]:
    """Each batch's example numbers and the network's output."""
    device = next(network.parameters()).device
    if network.training:
        network.eval()
    for chosen, batch in Loader(examples, batch_size, device).batches():
        with torch.inference_mode(), precision(device, half):
            output = network(batch)
        yield chosen, output


def _one_cycle(progress: float) -> float:
    """The share of the highest rate: a straight rise, then half a cosine."""
    if progress < WARM_UP:
        return FIRST_RATE + (1 - FIRST_RATE) * progress / WARM_UP
    return 0.5 + 0.5 * math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))


def _mean_hit(network: Network, examples: Examples, half: bool) -> float:
    return float(sum(output["hit"].sum() for _, output in infer(network, examples, half=half))) / len(examples)


def fit(
    network: Network,
    train: Examples,
    validation: Examples | None,
    schedule: Schedule,
    seed: int,
    on_step: OnStep = lambda step, steps, history: None,
) -> list[Epoch]:
    """Train, and leave the network as it was after its best epoch; without validation examples, its last."""
    device = best_device()
    network.to(device)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    loader = Loader(train, schedule.batch_size, device)
    groups = network.parameter_groups(schedule.learning_rate)
    betas = PLAIN_BETAS if schedule.plain_adam else QUICK_BETAS
    optimizer = torch.optim.AdamW(groups, betas=betas, weight_decay=schedule.weight_decay, fused=True)
    rates = [group["lr"] for group in optimizer.param_groups]
    forward = torch.compile(network, dynamic=True) if schedule.compiled else network

    history: list[Epoch] = []
    step = 0
    steps = schedule.epochs * len(loader)
    started = time.perf_counter()
    best_score = -math.inf
    best_state = None
    for epoch in range(1, schedule.epochs + 1):
        network.train()
        total = torch.zeros((), device=device)
        for _, batch in loader.batches(rng, schedule.pool):
            network.set_progress(step / steps)
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * (_one_cycle(step / steps) if schedule.shape == "one-cycle" else 1)
            with precision(device, schedule.half_precision):
                loss = forward(batch)["loss"].sum()
            optimizer.zero_grad()
            (loss / schedule.batch_size).backward()
            if not schedule.plain_adam:
                nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True)
            optimizer.step()
            total += loss.detach()
            step += 1
            on_step(step, steps, history)
        score = None
        if validation:
            score = _mean_hit(network, validation, schedule.half_precision)
            if schedule.shape == "plateau" and history and score < (history[-1].validation or 0):
                rates = [rate / PLATEAU_FALL for rate in rates]
            if score >= best_score:
                best_score = score
                best_state = copy.deepcopy(network.state_dict())
        history.append(Epoch(epoch, float(total) / len(train), score, time.perf_counter() - started))
    if best_state is not None:
        network.load_state_dict(best_state)
    network.set_progress(1.0)
    network.eval()
    return history
