"""Reference faces, and how alike a face must be to one of them to get its name."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.vision.faces.detection import embeddings

FALSE_NAME_RATE = 0.002  # the share of strangers whom the threshold is meant to name
LOWEST_SCORE = 0.4  # that names a face, whatever else speaks for it; InsightFace's own tools use it
LOWEST_THRESHOLD = 0.45  # a small gallery may hold no look-alikes by luck, while the strangers do
HIGHEST_THRESHOLD = 0.75
CAPTION_BONUS_RANGE = (0.04, 0.15)
CAPTIONED_PEOPLE = 24  # a caption is taken to narrow the search to so many

ENOUGH_PEOPLE = 12  # to measure how alike different people are
ENOUGH_FOR_TAIL = 400  # to measure how fast the closest of them thin out
SAMPLED_PEOPLE = 2000
CLOSE_PEOPLE = 20  # so many lie beyond the quantile that is read, so that a few relatives cannot move it
CLOSE_SHARE_RANGE = (0.05, 0.5)
SAME_PERSON = 0.65  # galleries hold some people under two names

BLOCK_CELLS = 16_000_000


def rows_per_block(columns: int) -> int:
    return max(1, BLOCK_CELLS // max(columns, 1))


def _deviations(share: float, references: int) -> float:
    """How many standard deviations the best of so many normal scores stays under, for that share of strangers."""
    return NormalDist().inv_cdf(share ** (1 / references))


@dataclass
class Gallery:
    entities: NDArray  # per reference, sorted
    vectors: NDArray

    @classmethod
    def of(cls, references: pl.DataFrame) -> "Gallery":
        references = references.sort("entity", maintain_order=True)
        return cls(references["entity"].to_numpy(), embeddings(references))

    def _nearest_others(self, sample: NDArray) -> NDArray:
        """Each sampled reference's best score against other people, which is what a stranger would get."""
        best = []
        step = rows_per_block(len(self.entities))
        for first in range(0, len(sample), step):
            rows = sample[first : first + step]
            scores = self.vectors[rows] @ self.vectors.T
            is_other = (self.entities[rows, None] != self.entities) & (scores < SAME_PERSON)
            best.append(scores.max(axis=1, where=is_other, initial=0))
        return np.concatenate(best)

    @cached_property
    def _tail(self) -> NormalDist | None:
        """The normal curve that fits the highest scores between different people, which their bulk does not foretell.

        It is over Fisher's z, the inverse tanh, since a cosine stops at 1 and a normal curve does not.
        """
        people = np.unique(self.entities, return_index=True)[1]
        if len(people) < ENOUGH_PEOPLE:
            return None
        sample = people[:: -(-len(people) // SAMPLED_PEOPLE)]
        nearest = np.arctanh(self._nearest_others(sample))
        share = 1 - float(np.clip(CLOSE_PEOPLE / len(sample), *CLOSE_SHARE_RANGE))
        close = float(np.quantile(nearest, share))
        deviations = _deviations(share, len(self.entities))

        pairs = self.vectors[sample[::2]] @ self.vectors[sample[1::2]].T
        typical = float(np.arctanh(min(np.median(pairs), SAME_PERSON)))
        spread = (close - typical) / deviations
        if len(people) >= ENOUGH_FOR_TAIL:
            between = deviations - _deviations(0.5, len(self.entities))
            spread = max(spread, (close - float(np.median(nearest))) / between)
        return NormalDist(close - deviations * spread, max(spread, 1e-3))

    def threshold(self, references: int | None = None) -> float:
        """A stranger has one chance per reference to look like someone, so a larger gallery needs a closer match."""
        if self._tail is None:
            return LOWEST_THRESHOLD
        deviations = _deviations(1 - FALSE_NAME_RATE, references or len(self.entities))
        cosine = np.tanh(self._tail.mean + deviations * self._tail.stdev)
        return float(np.clip(cosine, LOWEST_THRESHOLD, HIGHEST_THRESHOLD))

    def caption_bonus(self) -> float:
        """A caption narrows the search to a few people, and earns what that is worth. The face must still match."""
        return float(np.clip(self.threshold() - self.threshold(CAPTIONED_PEOPLE), *CAPTION_BONUS_RANGE))

    def search(self, faces: NDArray, floor: float) -> pl.DataFrame:
        """Exact search: (row, entity, score) for every entity with a reference at least `floor` alike."""
        parts = [pl.DataFrame(schema={"row": pl.Int64, "entity": pl.Int32, "score": pl.Float32})]
        step = rows_per_block(len(self.entities))
        for first in range(0, len(faces) if len(self.entities) else 0, step):
            scores = faces[first : first + step] @ self.vectors.T
            row, reference = np.divmod(np.flatnonzero(scores >= floor), len(self.entities))
            found = {"row": row + first, "entity": self.entities[reference], "score": scores[row, reference]}
            parts.append(pl.DataFrame(found))
        return pl.concat(parts).group_by("row", "entity").agg(pl.col("score").max())
