"""A sorted list of texts in flat arrays, searched where it lies: exactly, by its start, or by a near spelling."""

from bisect import bisect_left

import numpy as np
import polars as pl
import pyarrow as pa

from hyperqa.tasks.graph.indexes import Arrays, as_arrays

MAX_COMPARED_CHARACTERS = 100
_BITS = 32
_CONTINUATION = 0b10  # the top bits of every byte of a UTF-8 character but its first


def _buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each text starts, and all their bytes."""
    _, starts, content = texts.buffers()
    if not len(texts):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    return np.frombuffer(starts, np.int64)[texts.offset :][: len(texts) + 1], np.frombuffer(content or b"", np.uint8)


def _letter_sets(texts: pl.Series) -> np.ndarray:
    """One bit for each of a text's characters, chosen by its code point's lowest bits, which end its UTF-8."""
    starts, content = _buffers(as_arrays(texts=texts.str.head(MAX_COMPARED_CHARACTERS))["texts"])
    bits = np.uint32(1) << np.append(content[: starts[-1]], np.uint8(0)) % _BITS
    bits[-1] = 0
    bits[:-2][content[1 : starts[-1]] >> 6 == _CONTINUATION] = 0
    return np.where(np.diff(starts) > 0, np.bitwise_or.reduceat(bits, starts[:-1]), np.uint32(0))


def spelling_arrays(name: str, texts: pl.Series) -> Arrays:
    """Sorted, distinct texts, with what `SortedTexts.near` needs."""
    lengths = texts.str.len_chars().clip(upper_bound=np.iinfo(np.uint8).max).cast(pl.UInt8)
    letters = pl.Series(_letter_sets(texts))
    return as_arrays(**{name: texts, f"{name} letters": letters, f"{name} lengths": lengths})


class Texts:
    """Single items of an Arrow array of text, ten times faster than Arrow gives them."""

    def __init__(self, texts: pa.Array) -> None:
        self.array = texts
        starts, content = _buffers(texts)
        self._starts = starts.data
        self._content = content.data

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, place: int) -> str:
        return self._content[self._starts[place] : self._starts[place + 1]].tobytes().decode()


class SortedTexts(Texts):
    def __init__(self, arrays: Arrays, name: str) -> None:
        super().__init__(arrays[name])
        self._arrays = arrays
        self._name = name

    def place(self, text: str) -> int | None:
        place = bisect_left(self, text)
        return place if place < len(self) and self[place] == text else None

    def any_starts_with(self, start: str) -> bool:
        place = bisect_left(self, start)
        return place < len(self) and self[place].startswith(start)

    def starting_with(self, start: str, most: int) -> list[str]:
        place = bisect_left(self, start)
        following = (self[row] for row in range(place, min(place + most, len(self))))
        return [text for text in following if text.startswith(start)]

    def near(self, text: str, edits: int) -> list[tuple[str, int]]:
        """Every text within so many edits, with their number, the nearest first. Swapping two neighbours is one."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        if len(text) + edits > MAX_COMPARED_CHARACTERS:
            return []
        letters = self._arrays[f"{self._name} letters"].to_numpy()
        lengths = self._arrays[f"{self._name} lengths"].to_numpy()
        own = np.uint32(sum({1 << ord(character) % _BITS for character in text}))
        # An edit loses at most one letter and gains at most one, which rules out nearly every text unread.
        rows = np.flatnonzero(np.bitwise_count(~letters & own) <= edits)
        rows = rows[np.bitwise_count(letters[rows] & ~own) <= edits]
        rows = rows[abs(lengths[rows].astype(np.int16) - len(text)) <= edits]
        candidates = self.array.take(rows).to_pylist()
        found = process.extract(text, candidates, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return [(spelling, int(distance)) for spelling, distance, _ in found]
