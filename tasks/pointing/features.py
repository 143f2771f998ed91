"""What the default model sees of a link and of a reached entity. None of it says which entity it is."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.pointing import scenes
from hyperqa.tasks.pointing.offer import Offer

SOURCES = {"question": 0, "given": 0, "photo": 1, "face": 1, "concept": 2, "similar": 3, "object": 4}
MATCHES = (*scenes.MATCHES, "seen", "early", "late")
LINK_TAGS, LINK_FEATURES, TAIL_FEATURES = 6, 5 + len(MATCHES), 10 + 2 * len(MATCHES)
col = pl.col


def _matrix(frame: pl.DataFrame, columns: list[pl.Expr], kind: type[pl.DataType]) -> NDArray:
    numbered = (column.cast(kind).fill_null(0).alias(str(place)) for place, column in enumerate(columns))
    return frame.select(numbered).to_numpy(order="c")


class Features:
    def __init__(self, offer: Offer, matcher: scenes.SceneMatcher) -> None:
        self.offer, self.matcher = offer, matcher

    @cached_property
    def _linked(self) -> pl.DataFrame:
        """How each question is tied to each of its entities."""
        return self.offer.links.group_by("question", entity="seed").agg(
            is_named=col("named").any(),
            is_pictured=col("pictured").any(),
            seen=col("score").filter(source="concept").max().clip(0, 2),
            early=(1 / col("position")).filter(source="concept").max(),
            late=(0.7 ** (col("out_of") - col("position"))).filter(source="concept").max(),
        )

    def _about(self, rows: pl.DataFrame, entity: str) -> pl.DataFrame:
        rows = rows.with_columns(entity=entity).join(
            self._linked, on=["question", "entity"], how="left", maintain_order="left"
        )
        rows = self.matcher.add_matches(rows)
        return rows.with_columns(degree=np.log1p(self.offer.knowledge.graph.degree[rows["entity"].to_numpy()]) / 4)

    @cached_property
    def _links(self) -> pl.DataFrame:
        return self._about(self.offer.links, "seed")

    def of_links(self) -> dict[str, NDArray]:
        links = self._links
        place, out_of = (pl.when(col("source") != "concept").then(name) for name in ("position", "out_of"))
        anchor = place.filter(col("is_named")).min().over("question")  # the person whom the question names
        tags = [
            col("source").replace_strict(SOURCES),
            place.clip(0, 8),
            (out_of + 1 - place).clip(0, 8),
            (2 * place - out_of - 1).clip(-4, 4) + 5,
            (place - anchor).clip(-3, 3) + 4,
            col("start").rank("dense").over("question").clip(0, 4),
        ]
        length = (col("end") - col("start")).log1p() / 2
        features = [
            pl.when(~col("pictured")).then("score"),
            col("degree"),
            length,
            col("is_named"),
            col("is_pictured"),
            *map(col, MATCHES),
        ]
        return {"tags": _matrix(links, tags, pl.UInt8), "features": _matrix(links, features, pl.Float32)}

    def of_tails(self, tails: pl.DataFrame) -> NDArray:
        seeds = self._links.select("question", "seed", col(MATCHES).name.prefix("seed_")).unique(["question", "seed"])
        tails = self._about(tails, "tail").join(seeds, on=["question", "seed"], how="left", maintain_order="left")
        candidate = ("question", "candidate")
        features = [
            col("tail") == col("seed"),
            col("tail") == col("previous"),
            col("revisits"),
            col("walks").log(),
            col("walks") / col("walks").max().over(candidate),
            pl.len().over(candidate).log() / 2,
            col("degree"),
            col("is_named"),
            col("is_pictured"),
            col("revisits") & (col("tail") != col("seed")),
            *(col(prefix + name) for prefix in ("", "seed_") for name in MATCHES),
        ]
        return _matrix(tails, features, pl.Float32)
