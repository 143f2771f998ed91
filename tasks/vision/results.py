"""Keeping a network's results per photo, so that it sees each photo once."""

import logging
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.vision.images import BadImage
from hyperqa.warehouse import Warehouse

IMAGES_PER_SHARD = 256
SECONDS_BETWEEN_REPORTS = 10
log = logging.getLogger("hyperqa")

Analyse = Callable[[list[Path]], Iterable[pl.DataFrame | BadImage]]
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # the built-in `map`, or a cluster's


def _analyse_shard(
    store: Warehouse, kind: str, model: str, analyse: Analyse, empty: pl.DataFrame, images: dict[str, Path]
) -> str:
    """Store the rows of some images, even if it is interrupted."""
    rows = [empty]
    try:
        for key, found in zip(images, analyse(list(images.values())), strict=True):
            error = str(found) if isinstance(found, BadImage) else None
            frame = empty.clear(1) if isinstance(found, BadImage) or found.is_empty() else found
            frame = frame.with_columns(digest=pl.lit(key), model=pl.lit(model), error=pl.lit(error, pl.String))
            rows.append(frame.select(empty.columns))
    finally:
        file = store.write_frame(f"embeddings/{kind}", pl.concat(rows))
    return file


def _stored_results(store: Warehouse, kind: str, model: str, digests: set[str]) -> tuple[list[pl.DataFrame], set[str]]:
    """The rows that earlier builds left, and the digests that have none."""
    parts = []
    missing = set(digests)
    files = (store.root / "embeddings").glob(f"{kind}-*.parquet")
    for path in sorted(files, key=lambda path: path.stat().st_mtime, reverse=True):
        file = f"embeddings/{path.name}"
        if missing and store.is_whole(file):
            known = store.read([file]).filter(pl.col("digest").is_in(missing), model=model)
            if len(known):
                parts.append(known)
                missing -= set(known["digest"].unique())
    return parts, missing


def results_per_image(
    store: Warehouse,
    mapper: Mapper,
    kind: str,
    model: str,
    images: dict[str, Path],
    analyse: Analyse,
    schema: dict[str, pl.DataType],
) -> tuple[pl.DataFrame, int]:
    """A model's rows for each image, by `digest`, and how many images were new. The caller holds the writer lock.

    Rows are stored as they come, so an interrupted run resumes. An image with no result has one row of nulls, with an
    `error` if it could not be opened.
    """
    empty = pl.DataFrame(schema={"digest": pl.String(), "model": pl.String(), "error": pl.String(), **schema})
    parts, missing = _stored_results(store, kind, model, set(images))
    todo = sorted(missing)
    shards = [
        {key: images[key] for key in todo[first : first + IMAGES_PER_SHARD]}
        for first in range(0, len(todo), IMAGES_PER_SHARD)
    ]
    reported = time.monotonic()
    for done, file in enumerate(mapper(partial(_analyse_shard, store, kind, model, analyse, empty), shards), 1):
        parts.append(store.read([file]))
        if time.monotonic() - reported > SECONDS_BETWEEN_REPORTS:
            log.info("%s: %d of %d images", kind, min(done * IMAGES_PER_SHARD, len(todo)), len(todo))
            reported = time.monotonic()
    return pl.concat([empty, *parts]).sort("digest", maintain_order=True), len(todo)
