import tracemalloc

import numpy as np
import pytest

from hyperqa.tasks.language.vectors import read_vectors
from hyperqa.warehouse import UserError


@pytest.mark.parametrize("start", [b"", b"4 3\r\n", b"\xef\xbb\xbf4 3\n", b"  7 8 9\n"])
def test_a_cut_token_or_a_blank_one_costs_only_its_own_line(tmp_path, start):
    path = tmp_path / "vectors.txt"
    path.write_bytes(start + "café 1 2 3 \r\n  4 5 6\n\nZürich\t3\t2\t1\n".encode() + b"ab\xc3 1 2 3\n")
    vectors = read_vectors(path)
    assert (vectors.words, vectors.table.tolist()) == (["café", "Zürich"], [[1, 2, 3], [3, 2, 1]])


def test_reading_takes_less_memory_than_the_file_is_large(tmp_path):
    path = tmp_path / "vectors.txt"
    numbers = " ".join(f"{number:.5f}" for number in np.random.default_rng(0).normal(size=100))
    path.write_text("".join(f"word{n} {numbers}\n" for n in range(5000)))
    tracemalloc.start()
    try:
        assert read_vectors(path).table.shape == (5000, 100)
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size
    finally:
        tracemalloc.stop()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match="absent"):
        read_vectors(tmp_path / "absent")
