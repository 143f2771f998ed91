"""Examples as flat arrays, and batches as slices of them. Nothing is assembled one example at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Arrays = dict[str, NDArray]
Batch = dict[str, Tensor]


@dataclass
class Ragged:
    """Any number of rows per example, one example after another."""

    counts: NDArray
    columns: Arrays

    def __post_init__(self) -> None:
        self.starts = np.cumsum(self.counts) - self.counts

    def span(self, example: int) -> slice:
        return slice(self.starts[example], self.starts[example] + self.counts[example])

    def locate(self, examples: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """These examples' rows: each one's number, which of the examples owns it, and its place in that example."""
        counts = self.counts[examples]
        owner = np.repeat(np.arange(len(examples)), counts)
        place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
        return self.starts[examples][owner] + place, owner, place

    def take(self, examples: NDArray) -> tuple[Arrays, NDArray]:
        """These examples' rows, with their `owner`, and where each example's rows start."""
        rows, owner, _ = self.locate(examples)
        counts = self.counts[examples]
        taken = {name: column[rows] for name, column in self.columns.items()}
        return taken | {"owner": owner}, np.cumsum(counts) - counts


class Examples(ABC):
    """What the training loop needs of a data set."""

    sizes: NDArray  # per example, for batching like with like
    shared: Arrays  # tables that batches index into

    def __len__(self) -> int:
        return len(self.sizes)

    @abstractmethod
    def collate(self, examples: NDArray) -> Arrays: ...


def as_tensor(array: NDArray, device: torch.device) -> Tensor:
    if array.dtype.kind in "iu":
        array = array.astype(np.int64, copy=False)
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    # Only a copy from pinned memory lets the host run ahead of the GPU.
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


class Loader:
    """Batches on a device, where the shared tables stay."""

    def __init__(self, examples: Examples, batch_size: int, device: torch.device) -> None:
        self.examples = examples
        self.batch_size = batch_size
        self.device = device
        self._shared = {name: as_tensor(table, device) for name, table in examples.shared.items()}

    def __len__(self) -> int:
        return -(-len(self.examples) // self.batch_size)

    def batches(self, rng: np.random.Generator | None = None, pool: int = 1) -> Iterator[tuple[NDArray, Batch]]:
        """In order of size or, with `rng`, shuffled and then sorted by size within pools of `pool` batches."""
        sizes = self.examples.sizes
        step = self.batch_size
        if rng is None:
            order = np.argsort(sizes, kind="stable")
        else:
            order = rng.permutation(len(sizes))
            order = order[np.lexsort((sizes[order], np.arange(len(order)) // (step * pool)))]
        for number in range(len(self)) if rng is None else rng.permutation(len(self)):
            chosen = order[number * step : (number + 1) * step]
            arrays = self.examples.collate(chosen)
            yield chosen, self._shared | {name: as_tensor(array, self.device) for name, array in arrays.items()}


def packed(owner: NDArray, counts: NDArray) -> tuple[NDArray, NDArray]:
    """For sequences laid end to end: each token's slot in a padded [sequences, longest] grid, and the grid's mask."""
    longest = max(int(counts.max(initial=0)), 1)
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    return owner * longest + place, np.arange(longest) < counts[:, None]


def distinct(indices: NDArray) -> tuple[NDArray, NDArray]:
    """`np.unique` with its inverse, for small non-negative integers, without sorting."""
    present = np.zeros(int(indices.max(initial=0)) + 1, bool)
    present[indices] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1)[indices]
