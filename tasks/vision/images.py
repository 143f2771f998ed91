"""Opening photos as people save them."""

import os
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 210_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")

EXIF_DIRECTORY = 0x8769
ORIENTATION = 0x0112
DATE_TAGS = (0x9003, 0x9004, 0x0132)  # taken, digitised, last changed
TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
SIDEWAYS = (5, 6, 7, 8)
_DATE = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)(?:\D(\d\d)\D(\d\d)(?:\D(\d\d))?)?")
# What Pillow's parsers raise on bytes that they do not expect.
_MALFORMED = (OSError, ValueError, TypeError, SyntaxError, EOFError, RuntimeError, LookupError, struct.error)


class BadImage(Exception):
    """The message is the reason that `rejects` gives."""


class Header(NamedTuple):
    width: int  # upright
    height: int
    taken: str | None  # ISO 8601, by the camera's clock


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
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `_opened` has its own limit
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")  # about damaged tags


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    from PIL import Image

    _prepare_pillow()
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise BadImage(f"the image has {image.width} by {image.height} pixels, and the limit is {MAX_PIXELS:,}")
            yield image
    except Image.UnidentifiedImageError as error:
        is_empty = path.stat().st_size == 0
        raise BadImage("the file is empty" if is_empty else "the file is not an image of a known kind") from error
    except (*_MALFORMED, Image.DecompressionBombError) as error:
        raise BadImage(f"the image cannot be decoded: {error}") from error


def _tag(image: "Image", tag: int) -> object:
    """One EXIF value, from either place where programs put it. A damaged tag costs only itself."""
    with suppress(*_MALFORMED):
        exif = image.getexif()
        return exif.get(tag) or exif.get_ifd(EXIF_DIRECTORY).get(tag)
    return None


def _orientation(image: "Image") -> int:
    """Cameras and editors store it as a number, a fraction, a list, a byte or a digit."""
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    value = _tag(image, ORIENTATION)
    if isinstance(value, tuple | bytes) and value:
        value = value[0]
    return next((number for number in TURNS if value in (number, str(number))), 1)


def _taken(image: "Image") -> str | None:
    for tag in DATE_TAGS:
        if written := _DATE.search(str(_tag(image, tag))):
            year, month, day, hour, minute, second = (int(part or 0) for part in written.groups())
            with suppress(ValueError):  # a camera whose clock was never set writes zeros
                moment = datetime(year, month, day, hour, minute, second)
                return moment.isoformat() if written[4] else moment.date().isoformat()
    return None


def _upright_size(image: "Image") -> tuple[int, int]:
    return (image.height, image.width) if _orientation(image) in SIDEWAYS else image.size


def read_header(path: Path) -> Header:
    with _opened(path) as image:
        return Header(*_upright_size(image), _taken(image))


def _as_rgb(image: "Image") -> "Image":
    from PIL import Image

    if image.mode in ("I", "F") or image.mode.startswith("I;16"):  # Pillow would clip these at 255
        levels = np.asarray(image, np.float32)
        brightest = max(float(levels.max()), 1e-6)
        image = Image.fromarray((levels * (255 / brightest)).clip(0).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def open_photo(path: Path, longest: int | None = None) -> Photo:
    """Decode a photo. With `longest`, a large one may be shrunk, though never to a longer side below that."""
    from PIL import Image

    with _opened(path) as image:
        orientation = _orientation(image)
        width, height = _upright_size(image)
        if longest and (factor := max(image.size) // longest) > 1:
            image.draft("RGB", (image.width // factor, image.height // factor))  # a JPEG decodes faster when smaller
        image.load()
        rgb = _as_rgb(image)
        if longest and (factor := max(rgb.size) // longest) > 1:
            rgb = rgb.reduce(factor)
        if orientation in TURNS:  # not `exif_transpose`, which writes every tag back and fails on a mistyped one
            rgb = rgb.transpose(Image.Transpose[TURNS[orientation]])
        return Photo(np.asarray(rgb), width, height)
