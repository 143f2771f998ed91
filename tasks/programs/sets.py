"""Sets of nodes as sorted arrays with no repeats. Most are tiny, so the number of NumPy calls is what costs."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer]
Floats = NDArray[np.float64]
NOTHING: Codes = np.zeros(0, np.int32)
_FEW = 24  # up to here, Python's own sets are faster


def as_set(codes: list[int] | tuple[int, ...]) -> Codes:
    return np.array(codes if len(codes) < 2 else sorted(set(codes)), np.int32)


def contains(members: Codes, wanted: Codes) -> NDArray[np.bool_]:
    """Whether each wanted node is in a set. Its cost follows `wanted`, however large the set."""
    if not len(members):
        return np.zeros(len(wanted), bool)
    return members.take(members.searchsorted(wanted), mode="clip") == wanted


def common(left: Codes, right: Codes) -> Codes:
    smaller, larger = (left, right) if len(left) <= len(right) else (right, left)
    if len(smaller) == 1:
        return smaller if _holds(larger, smaller.item()) else NOTHING
    if len(larger) <= _FEW:
        return np.array(sorted(set(smaller.tolist()).intersection(larger.tolist())), np.int32)
    return smaller[contains(larger, smaller)] if len(smaller) else NOTHING


def apart(left: Codes, right: Codes) -> Codes:
    """The members of the left set that are not in the right one."""
    if len(left) == 1:
        return NOTHING if _holds(right, left.item()) else left
    if len(left) + len(right) <= _FEW:
        return np.array(sorted(set(left.tolist()).difference(right.tolist())), np.int32)
    return left[~contains(right, left)] if len(left) and len(right) else left


def united(left: Codes, right: Codes) -> Codes:
    if len(left) + len(right) <= _FEW:
        return as_set(left.tolist() + right.tolist())
    return distinct(np.concatenate([left, right]))


def _holds(members: Codes, code: int) -> bool:
    plain = members.data
    row = bisect_left(plain, code)
    return row < len(plain) and plain[row] == code


def distinct(codes: Codes) -> Codes:
    """As `np.unique`, in a fraction of the time."""
    if len(codes) < 2:
        return codes
    if len(codes) <= _FEW:
        return np.array(sorted(set(codes.tolist())), codes.dtype)
    ordered = codes.copy()
    ordered.sort()
    keep = np.empty(len(ordered), bool)
    keep[0] = True
    np.not_equal(ordered[1:], ordered[:-1], out=keep[1:])
    return ordered[keep]
