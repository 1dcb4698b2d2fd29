"""`Groups` against plain Python lists."""

from itertools import chain

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.support.arrays import Groups

lists = st.lists(st.lists(st.integers(-5, 5), max_size=4), max_size=6)


def flat(groups):
    return Groups(np.cumsum([0, *map(len, groups)])), np.array([*chain(*groups)], dtype=float)


def nested(groups, values):
    return [values[groups.numbers == number].tolist() for number in range(len(groups.sizes))]


@given(lists)
def test_sums_and_least_values(expected):
    groups, values = flat(expected)
    assert groups.sum(values).tolist() == [sum(each) for each in expected]
    assert groups.min(values).tolist() == [min(each, default=0) for each in expected]
    places = groups.argmin(values) - groups.firsts
    assert places.tolist() == [each.index(min(each)) for each in expected if each]


@given(lists)
def test_a_selection_keeps_each_entry_in_its_group(expected):
    groups, values = flat(expected)
    chosen, index = groups.select(values > 0)
    assert nested(chosen, values[index]) == [[value for value in each if value > 0] for each in expected]


@given(lists.filter(len), st.lists(st.integers(0, 99), max_size=8))
def test_gathered_groups_may_repeat(expected, numbers):
    (groups, values), numbers = flat(expected), np.array(numbers, dtype=int) % len(expected)
    gathered, index = groups.gather(numbers)
    assert nested(gathered, values[index]) == [expected[number] for number in numbers]
