"""Opening photos as people save them, and keeping a model's results per photo."""

import logging
import os
import time
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.store import digest

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 210_000_000
MAX_BYTES = 500_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")
SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif"}
IMAGES_PER_SHARD = 256
log = logging.getLogger("hyperqa")


class BadImage(Exception):
    """The message is the reason that `rejects` gives."""


@dataclass(frozen=True)
class Photo:
    pixels: NDArray[np.uint8]  # upright RGB
    width: int  # of the upright original
    height: int

    @property
    def scale(self) -> float:
        return self.width / self.pixels.shape[1]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _prepare_pillow() -> None:
    from PIL import Image
    from pillow_heif import register_heif_opener

    register_heif_opener()
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or MAX_PIXELS, MAX_PIXELS)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `open_photo` has its own limit


def _as_rgb(image: "Image") -> "Image":
    from PIL import Image

    if image.mode in ("I", "F") or image.mode.startswith("I;16"):  # Pillow would clip these at 255
        levels = np.asarray(image, np.float32)
        image = Image.fromarray((levels * (255 / max(float(levels.max()), 1e-6))).clip(0).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def open_photo(path: Path, longest: int | None = None) -> Photo:
    """Decode a photo. With `longest`, a large one may be shrunk, though never to a longer side below that."""
    from PIL import Image, ImageOps

    _prepare_pillow()
    try:
        with Image.open(path, formats=FORMATS) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise BadImage(f"the image has {width} by {height} pixels, and the limit is {MAX_PIXELS:,}")
            if longest and (factor := max(width, height) // longest) > 1:
                image.draft("RGB", (width // factor, height // factor))  # a JPEG decodes faster at a smaller size
            before = image.size
            ImageOps.exif_transpose(image, in_place=True)
            if image.size != before:
                width, height = height, width
            upright = _as_rgb(image)
            if longest and (factor := max(upright.size) // longest) > 1:
                upright = upright.reduce(factor)
            return Photo(np.asarray(upright), width, height)
    except Image.UnidentifiedImageError as error:
        raise BadImage(
            "the file is empty" if path.stat().st_size == 0 else "the file is not an image of a known kind"
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise BadImage(f"the image cannot be decoded: {error}") from error


def list_images(folder: Path | None) -> dict[str, Path]:
    """The images under a folder, by their name below it. Hidden files are left out."""
    found = {}
    for parent, folders, files in os.walk(folder) if folder else ():
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            if path.suffix.lower() in SUFFIXES and folder:
                name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")
                found[unicodedata.normalize("NFC", name)] = path
    return dict(sorted(found.items()))


@dataclass
class Folder:
    """A folder's usable images with their content's digest, and why each of the others is not."""

    paths: dict[str, Path]
    digests: dict[str, str]
    rejects: dict[str, str]


def survey_folder(folder: Path | None) -> Folder:
    paths, result = list_images(folder), Folder({}, {}, {})
    root = folder.resolve() if folder else Path()

    def examine(path: Path) -> str | BadImage:
        try:
            if path.is_symlink() and not path.resolve().is_relative_to(root):
                return BadImage("the file is a link to a place outside its folder")
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                return BadImage(f"the file is not a plain one of at most {MAX_BYTES:,} bytes")
            return digest(path)
        except OSError as error:
            return BadImage(f"the file cannot be read: {error.strerror}")

    with ThreadPoolExecutor(cores()) as pool:
        for (name, path), outcome in zip(paths.items(), pool.map(examine, paths.values()), strict=True):
            if isinstance(outcome, BadImage):
                result.rejects[name] = str(outcome)
            else:
                result.paths[name], result.digests[name] = path, outcome
    return result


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
            rows.append(
                frame.with_columns(digest=pl.lit(key), model=pl.lit(model), error=pl.lit(error, pl.String)).select(
                    empty.columns
                )
            )
    finally:
        file = store.write_frame(f"embeddings/{kind}", pl.concat(rows))
    return file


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
    schema = {"digest": pl.String(), "model": pl.String(), "error": pl.String(), **schema}
    parts, missing = [pl.DataFrame(schema=schema)], set(images)
    for path in sorted((store.root / "embeddings").glob(f"{kind}-*.parquet"), key=lambda path: -path.stat().st_mtime):
        if missing and store.is_whole(file := f"embeddings/{path.name}"):
            known = store.read([file]).filter(pl.col("digest").is_in(missing), model=model)
            if len(known):
                parts.append(known)
                missing -= set(known["digest"].unique())
    todo, reported = sorted(missing), time.monotonic()
    shards = [
        {key: images[key] for key in todo[first : first + IMAGES_PER_SHARD]}
        for first in range(0, len(todo), IMAGES_PER_SHARD)
    ]
    for done, file in enumerate(mapper(partial(_analyse_shard, store, kind, model, analyse, parts[0]), shards), 1):
        parts.append(store.read([file]))
        if time.monotonic() - reported > 10:
            log.info("%s: %d of %d images", kind, min(done * IMAGES_PER_SHARD, len(todo)), len(todo))
            reported = time.monotonic()
    return pl.concat(parts).sort("digest", maintain_order=True), len(todo)
