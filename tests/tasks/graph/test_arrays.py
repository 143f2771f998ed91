import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hyperqa.tasks.graph.arrays import Groups, find, in_order, matches, paired, places, stacked

keys = st.lists(st.integers(0, 5), max_size=12)
codes = st.integers(0, 2**31 - 1)


def array(values):
    return np.array(values, np.int32)


@given(keys, keys)
def test_matches_are_those_of_a_nested_loop(left, right):
    expected = [(i, j) for i, one in enumerate(left) for j, other in enumerate(right) if one == other]
    assert list(zip(*matches(array(left), array(right)), strict=True)) == expected


@given(keys, keys.map(sorted))
def test_find_and_places_count_from_a_keys_first_row(wanted, ordered):
    assert find(array(wanted), array(ordered)).tolist() == [
        ordered.index(key) if key in ordered else -1 for key in wanted
    ]
    assert places(array(ordered)).tolist() == [ordered[:row].count(key) for row, key in enumerate(ordered)]


@given(st.lists(st.tuples(codes, codes), unique=True))
def test_paired_codes_stay_apart_and_in_order(pairs):
    high, low = array(sorted(pairs)).reshape(-1, 2).T
    assert (np.diff(paired(high, low)) > 0).all()


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 1), st.integers(-9, 9)), max_size=12))
def test_groups_are_those_of_a_dictionary(rows):
    expected = {}
    for row, (*key, _) in enumerate(rows):
        expected.setdefault(tuple(key), []).append(row)
    members = [expected[key] for key in sorted(expected)]
    first_key, second_key, values = array(rows).reshape(-1, 3).T
    groups = Groups(first_key, second_key)
    assert [np.flatnonzero(groups.of_row == group).tolist() for group in range(len(groups.sizes))] == members
    assert groups.first.tolist() == [group[0] for group in members]
    assert groups.sizes.tolist() == [len(group) for group in members]
    assert groups.reduce(np.maximum, values).tolist() == [max(values[group]) for group in members]


@given(keys, keys)
def test_parts_are_joined_in_order_and_filled_with_defaults(upper, lower):
    columns = stacked([{"key": array(upper), "part": 1}, {"key": array(lower)}], {"key": 0, "part": 2})
    expected = [(key, 1) for key in upper] + [(key, 2) for key in lower]
    assert list(zip(*columns.values(), strict=True)) == expected
    assert list(zip(*in_order([columns], "key").values(), strict=True)) == sorted(expected)
