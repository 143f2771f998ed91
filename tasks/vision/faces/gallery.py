"""Reference faces, and how alike a face must be to one of them to get its name."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.vision.faces.detection import embeddings

FALSE_NAME_RATE = 0.002  # the share of strangers whom the threshold would name, were impostors' scores normal
ENOUGH_PEOPLE = 12  # to measure those scores
DEFAULT_THRESHOLD = 0.45
THRESHOLD_RANGE = (0.3, 0.75)
CAPTION_BONUS_RANGE = (0.04, 0.15)
DOMINANT = 1.5  # how much more prominent than the next a reference photo's subject must be
BLOCK_CELLS = 16_000_000
col = pl.col


@dataclass
class Gallery:
    entities: NDArray  # per reference, sorted
    vectors: NDArray

    @classmethod
    def of(cls, references: pl.DataFrame) -> "Gallery":
        references = references.sort("entity", maintain_order=True)
        return cls(references["entity"].to_numpy(), embeddings(references))

    @cached_property
    def _impostors(self) -> NormalDist | None:
        """Similarity between different people. Medians, because some galleries hold one person under two names."""
        first = np.unique(self.entities, return_index=True)[1]
        if len(first) < ENOUGH_PEOPLE:
            return None
        sample = self.vectors[first[:: -(-len(first) // 1500)]]
        scores = (sample @ sample.T)[np.triu_indices(len(sample), 1)]
        middle = float(np.median(scores))
        return NormalDist(middle, max(1.4826 * float(np.median(np.abs(scores - middle))), 1e-3))

    def threshold(self, references: int | None = None) -> float:
        """A stranger has one chance per reference to look like someone, so a larger gallery needs a closer match."""
        if self._impostors is None:
            return DEFAULT_THRESHOLD
        return float(
            np.clip(self._impostors.inv_cdf(1 - FALSE_NAME_RATE / (references or len(self.entities))), *THRESHOLD_RANGE)
        )

    def caption_bonus(self) -> float:
        """A caption narrows the search to a few people, and earns what that is worth. The face must still match."""
        return float(np.clip(self.threshold() - self.threshold(2 * ENOUGH_PEOPLE), *CAPTION_BONUS_RANGE))

    def search(self, faces: NDArray, floor: float) -> pl.DataFrame:
        """Exact search: (face, entity, score) for every entity with a reference at least `floor` alike."""
        parts = [pl.DataFrame(schema={"face": pl.Int64, "entity": pl.Int32, "score": pl.Float32})]
        step = max(1, BLOCK_CELLS // max(len(self.entities), 1))
        for first in range(0, len(faces) if len(self.entities) else 0, step):
            scores = faces[first : first + step] @ self.vectors.T
            face, reference = np.divmod(np.flatnonzero(scores >= floor), len(self.entities))
            parts.append(
                pl.DataFrame(
                    {"face": face + first, "entity": self.entities[reference], "score": scores[face, reference]}
                )
            )
        return pl.concat(parts).group_by("face", "entity").agg(col("score").max())


def choose_references(faces: pl.DataFrame) -> pl.DataFrame:
    """From (file, entity, box, embedding) rows, the one face of each photo that is its entity's, where that is clear.

    In order: the face that the entity's other photos also show; else the most prominent one that is not someone else's.
    """
    off_centre = (
        ((col("x1") + col("x2")) / col("width") - 1) ** 2 + ((col("y1") + col("y2")) / col("height") - 1) ** 2
    ).sqrt()
    prominence = (col("x2") - col("x1")) * (col("y2") - col("y1")) * (-2 * off_centre).exp()
    faces = faces.with_columns(prominence=prominence, alone=pl.len().over("file") == 1).with_row_index("face")

    def dominant(rows: pl.DataFrame) -> pl.DataFrame:
        runner_up = col("prominence").sort(descending=True).get(1, null_on_oob=True).over("file").fill_null(0)
        return rows.filter(
            col("prominence") == col("prominence").max().over("file"), col("prominence") >= DOMINANT * runner_up
        )

    shared = faces.filter(~col("alone"))
    if shared.is_empty():
        return faces
    portraits = Gallery.of(faces.filter("alone"))
    threshold, vectors = Gallery.of(dominant(faces)).threshold(), embeddings(faces)
    pairs = shared["face", "file", "entity"].join(
        faces["face", "file", "entity", "digest"], on="entity", suffix="_other"
    )
    pairs = pairs.filter(col("digest") != faces["digest"].gather(pairs["face"]))
    alike = np.concatenate(
        [
            [],
            *(
                np.einsum("ij,ij->i", vectors[part["face"].to_numpy()], vectors[part["face_other"].to_numpy()])
                for part in pairs.iter_slices(50_000)
            ),
        ]
    )
    support = pairs.filter(alike >= threshold).group_by("face").agg(support=col("file_other").n_unique())
    others = portraits.search(vectors[shared["face"].to_numpy()], threshold)
    others = others.with_columns(face=shared["face"].gather(others["face"])).join(
        shared["face", "entity"], on="face", suffix="_own"
    )
    someone_else = others.group_by("face").agg(own=(col("entity") == col("entity_own")).any()).filter(~col("own"))
    plausible = (
        shared.join(someone_else, on="face", how="anti")
        .join(support, on="face", how="left")
        .with_columns(col("support").fill_null(0))
    )
    chosen = dominant(plausible.filter(col("support") == col("support").max().over("file")))
    return faces.filter(col("alone") | col("face").is_in(chosen["face"].implode()))
