"""Groups of faces that show one person, and numbers for them that outlast a rebuild."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.vision.boxes import area, box
from hyperqa.tasks.vision.faces.detection import embeddings
from hyperqa.tasks.vision.faces.gallery import rows_per_block

SAME_GROUP = 0.48  # the mean cosine between two groups' faces
# Tiny and doubtful faces resemble each other, whoever they are. They may join a group, but never form one.
CLEAR_SIDE = 24  # pixels
CLEAR_CONFIDENCE = 0.7
UNCLEAR_JOINS = 0.5
SEEN_TOGETHER = 0.2  # the share of a group's photos in which another may appear, as in a mirror, and be the same person
MAX_ROUNDS = 40
col = pl.col


def _nearest(queries: NDArray, targets: NDArray, barred: NDArray) -> tuple[NDArray, NDArray]:
    """Each query's best target and their score, in blocks. `barred` lists (query, target) pairs to pass over."""
    best = np.zeros(len(queries), np.int64)
    best_scores = np.zeros(len(queries), np.float32)
    step = rows_per_block(len(targets))
    for first in range(0, len(queries), step):
        scores = queries[first : first + step] @ targets.T
        here = barred[(barred[:, 0] >= first) & (barred[:, 0] < first + step)]
        scores[here[:, 0] - first, here[:, 1]] = -1
        chosen = scores.argmax(axis=1)
        best[first : first + step] = chosen
        best_scores[first : first + step] = scores[np.arange(len(scores)), chosen]
    return best, best_scores


class _Groups:
    """Average linkage. The product of two groups' mean vectors is the mean cosine between their faces, so a chain of
    look-alikes cannot join two people. A group goes by the row of one of its faces.
    """

    def __init__(self, vectors: NDArray, photos: NDArray) -> None:
        self.means = vectors
        self.sizes = np.ones(len(vectors), np.float32)
        self.parents = list(range(len(vectors)))
        self.photos = [{photo} for photo in photos.tolist()]
        self.apart: list[tuple[int, int]] = []  # alike, but seen side by side

    def root(self, face: int) -> int:
        while self.parents[face] != face:
            face = self.parents[face]
        return face

    def _join(self, first: int, second: int) -> None:
        small, large = sorted((self.root(first), self.root(second)), key=lambda group: self.sizes[group])
        if small == large or self.means[small] @ self.means[large] < SAME_GROUP:
            return
        if len(self.photos[small] & self.photos[large]) > SEEN_TOGETHER * len(self.photos[small]):
            self.apart += [(small, large), (large, small)]
            return
        self.sizes[large] += self.sizes[small]
        self.means[large] += (self.means[small] - self.means[large]) * (self.sizes[small] / self.sizes[large])
        self.photos[large] |= self.photos[small]
        self.parents[small] = large

    def grow(self, growing: NDArray) -> NDArray:
        """Join each of these groups to its nearest, closest pairs first, and return those that may grow further."""
        place = {group: number for number, group in enumerate(growing.tolist())}
        apart = ((self.root(first), self.root(second)) for first, second in self.apart)
        barred = [(number, number) for number in place.values()]
        barred += [(place[first], place[second]) for first, second in apart if first in place and second in place]
        means = self.means[growing]
        nearest, scores = _nearest(means, means, np.array(barred))
        # A mean is never closer than the closest of its parts, so a group with no neighbour now will never have one.
        close = np.flatnonzero(scores >= SAME_GROUP)
        for number in close[np.argsort(-scores[close], kind="stable")]:
            self._join(int(growing[number]), int(growing[nearest[number]]))
        return np.unique([self.root(group) for group in growing[close].tolist()])


def cluster_faces(faces: pl.DataFrame) -> NDArray[np.int64]:
    """One label per person, for (digest, box, confidence, embedding) rows. Memory grows only with their number."""
    is_clear = (area(box()) >= CLEAR_SIDE**2) & (col("confidence") >= CLEAR_CONFIDENCE)
    clear = faces.select(is_clear).to_series().to_numpy()
    groups = _Groups(embeddings(faces), faces["digest"].rank("dense").to_numpy())
    growing = np.flatnonzero(clear)
    for _ in range(MAX_ROUNDS):
        if len(growing) > 1:
            growing = groups.grow(growing)
    labels = np.array([groups.root(face) for face in range(len(faces))], np.int64)
    if clear.any():
        people = np.unique(labels[clear])
        unclear = np.flatnonzero(~clear)
        nearest, scores = _nearest(groups.means[unclear], groups.means[people], np.empty((0, 2), np.int64))
        for face, person in zip(
            unclear[scores >= UNCLEAR_JOINS], people[nearest[scores >= UNCLEAR_JOINS]], strict=True
        ):
            if groups.photos[face].isdisjoint(groups.photos[person]):
                labels[face] = person
    return labels


def number_groups(labels: NDArray, earlier: pl.Series, last_number: int) -> pl.Series:
    """Each face's group number. A number stays with most of the faces that had it; new groups, largest first, count on
    from `last_number`, so that no number passes to another person.
    """
    faces = pl.DataFrame({"label": labels, "earlier": earlier}).with_row_index("row")
    votes = faces.drop_nulls("earlier").group_by("label", "earlier").agg(pl.len(), col("row").min())
    votes = votes.sort("len", "earlier", "row", descending=[True, False, False])
    numbers: dict[int, int] = {}
    taken = set()
    for label, number in votes["label", "earlier"].iter_rows():
        if label not in numbers and number not in taken:
            numbers[label] = number
            taken.add(number)
    by_size = faces.group_by("label").agg(pl.len(), col("row").min()).sort("len", "row", descending=[True, False])
    new = [label for label in by_size["label"] if label not in numbers]
    numbers |= {label: number for number, label in enumerate(new, last_number + 1)}
    return pl.Series("group", [numbers[label] for label in labels.tolist()], pl.Int32)
