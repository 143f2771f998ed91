"""Word vectors: WordLlama's by default, or a GloVe or word2vec text file."""

import logging
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.language.text import as_words
from hyperqa.warehouse import UserError

_LARGEST = np.finfo(np.float16).max
_BAD_BYTES = "\ufffd"
log = logging.getLogger("hyperqa")


class Vectors(ABC):
    table: NDArray

    @abstractmethod
    def _sums(self, phrases: list[str]) -> NDArray: ...

    @abstractmethod
    def is_word(self, word: str) -> bool:
        """Whether a word is common enough to have a vector of its own."""

    @property
    def dimension(self) -> int:
        return self.table.shape[1]

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        """The direction of the mean of each text's words; zero for an empty text."""
        sums = self._sums([as_words(text) or text for text in texts])
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)


class WordLlama(Vectors):
    """Read straight from the package's wheel: its own loader may turn to the network."""

    def __init__(self) -> None:
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        folder = Path(str(distribution("wordllama").locate_file("wordllama")))
        self.table = load_file(folder / "weights/l2_supercat_256.safetensors")["embedding.weight"]
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizers/l2_supercat_tokenizer_config.json"))
        self._tokenizer.no_padding()

    def is_word(self, word: str) -> bool:
        return self._tokenizer.token_to_id(f"▁{word}") is not None

    def _sums(self, phrases: list[str]) -> NDArray:
        import torch

        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(phrases, add_special_tokens=False)]
        used, flat = np.unique(np.array([token for ids in tokens for token in ids], np.int64), return_inverse=True)
        if not len(used):
            return np.zeros((len(phrases), self.dimension), np.float32)
        offsets = torch.tensor([0, *map(len, tokens[:-1])]).cumsum(0)
        table = torch.from_numpy(self.table[used]).float()
        return torch.nn.functional.embedding_bag(torch.from_numpy(flat), table, offsets, mode="sum").numpy()


class WordTable(Vectors):
    """One vector per word. An unknown word gets a random one, the same in every process."""

    def __init__(self, words: list[str], table: NDArray) -> None:
        self.words = words
        self.table = table
        self._rows = {word: row for row, word in reversed(list(enumerate(words)))}
        self._rows = {word.lower(): row for word, row in self._rows.items()} | self._rows
        self._spread = float(table[:1000].astype(np.float32).std())

    def is_word(self, word: str) -> bool:
        return word in self._rows

    def _vector(self, word: str) -> NDArray:
        if word in self._rows:
            return self.table[self._rows[word]]
        return np.random.default_rng(zlib.crc32(word.encode())).normal(0, self._spread, self.dimension)

    def _sums(self, phrases: list[str]) -> NDArray:
        sums = np.zeros((len(phrases), self.dimension), np.float32)
        for row, phrase in zip(sums, phrases, strict=True):
            for word in phrase.split():
                row += self._vector(word)
        return sums


@cache
def default_vectors() -> Vectors:
    return WordLlama()


def _entries(path: Path) -> Iterator[tuple[str, NDArray]]:
    """Each line's word and numbers, after word2vec's header if there is one."""
    width = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line, text in enumerate(file, 1):
            fields = text.rstrip(" \t\n").replace("\t", " ").split(" ")
            if fields == [""]:
                continue
            if not width and len(fields) == 2 and all(map(str.isdecimal, fields)):
                width = int(fields[1])
                continue
            width = width or max(sum(map(bool, fields[1:])), 1)
            try:
                numbers = np.array(fields[-width:], np.float32)
            except ValueError:
                numbers = np.array([np.nan])
            if len(fields) <= width or not np.abs(numbers).max() < _LARGEST:
                raise UserError(
                    f"{path}, line {line}: expected a word and then {width} numbers in UTF-8, as in GloVe's text files."
                )
            yield " ".join(fields[:-width]).strip(), numbers  # some of GloVe's words hold spaces


def read_vectors(path: Path) -> WordTable:
    """Read `word 0.1 0.2 ...` lines, holding no more than the finished table."""
    words: list[str] = []
    table = bytearray()
    unreadable = 0
    try:
        for word, numbers in _entries(path):
            if _BAD_BYTES in word:  # word2vec cuts long tokens, at times inside a character
                unreadable += 1
            elif word:
                words.append(word)
                table += numbers.astype(np.float16).tobytes()
    except OSError as error:
        raise UserError(f"--vectors {path} cannot be read: {error.strerror}.") from error
    if unreadable:
        log.warning("%s: %d words that are not UTF-8 were left out.", path, unreadable)
    if not words:
        raise UserError(f"{path} holds no word vectors.")
    return WordTable(words, np.frombuffer(table, np.float16).reshape(len(words), -1))
