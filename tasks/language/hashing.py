"""Texts as numbers that stay the same across releases and machines, which Polars' own hash does not."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def hashed(texts: Iterable[object], salt: str = "") -> NDArray[np.int64]:
    digests = b"".join(hashlib.blake2b(f"{salt}\0{text}".encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<i8") & (2**63 - 1)
