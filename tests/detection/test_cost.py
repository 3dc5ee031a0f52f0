"""What keeps an event cheap, checked without a clock."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamocc.alerting.periods import IGNORED, PERIODS, RECORD, decode, encode, ranked
from streamocc.models.ocsvm import OnlineSvm
from tests.driver import Driver


def test_one_event_copies_nothing_that_grows_with_the_room_for_keys():
    driver, rows = Driver("input.key=host"), np.random.default_rng(0).normal(size=(500, 10))
    driver.feed(rows, host=["a"] * len(rows))
    driver.feed(rows[:1], host=["a"])
    tracemalloc.start()
    try:
        driver.feed(rows[:1], host=["a"])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 500_000


@pytest.mark.parametrize(("run", "least", "most"), [(1, 4, 6), (8192, 14, 16)])
def test_steps_are_rarer_only_where_keys_report_in_turn(monkeypatch, run, least, most):
    driver, steps = Driver("input.key=host"), []
    rows = np.random.default_rng(0).normal(size=(81_920, 2))
    hosts = (np.arange(len(rows)) // run % 9).tolist()
    driver.feed(rows[:65_536], host=hosts[:65_536])
    monkeypatch.setattr(OnlineSvm, "learn", lambda _, rows: steps.append(len(rows)))
    driver.feed(rows[65_536:], host=hosts[65_536:])
    assert least <= len(steps) <= most


@given(st.lists(st.floats(0, 4e9) | st.sampled_from([0.0, 1.0, None]), max_size=PERIODS))
def test_periods_are_ranked_as_numpy_sorts_them(sizes):
    periods = np.zeros(len(sizes), RECORD)
    periods["highest"][:, 1] = [IGNORED if size is None else encode(size) for size in sizes]
    expected = np.sort([size for size in sizes if size is not None])
    found = np.array([decode(code) for code in ranked(periods, 1).tolist()])
    np.testing.assert_allclose(1 + found, 1 + expected, rtol=2e-4)
