"""Features wait for as long as labels take, within their budget."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from streamocc.activity import Activity
from streamocc.arrays import scramble
from streamocc.features.compact import COMPACT, compact, expanded
from streamocc.feedback.pages import Scored, row_type
from streamocc.feedback.waiting import DROPPED, Waiting, capacity, share_budget
from streamocc.state.store import Store
from tests.driver import Driver, changed_parts, settings_with
from tests.feedback.teaching import label, subtle, taught

DAY = 86_400_000


class Bench:
    """Event n has the value n % 200, arrives at n, and flags if n % 100 is 0."""

    def __init__(self, *overrides, width=2):
        self.settings, self.width, self.activity = settings_with(*overrides), width, Activity()
        self.saved = None
        self.open()

    def open(self):
        self.store = Store("taught", self.saved)
        stage = self.store.stage("feedback", version=1)
        self.waiting = Waiting(
            stage, row_type(self.width, self.width), self.settings, self.activity
        )

    def save(self):
        changes = changed_parts(self.store.save())
        self.saved = {n: self.saved[n] if part is None else part for n, part in changes.items()}
        return sum(len(part or b"") for part in changes.values())

    def add(self, count):
        numbers = self.waiting.added + np.arange(count)
        values, no = np.outer(numbers % 200, np.ones(self.width)), np.zeros(count, bool)
        whose, scores = (scramble(numbers), scramble(numbers)), 1.0 * (numbers % 100 == 1)
        scored = Scored(*whose, scores, scores, values, values, numbers % 100 == 0, no, no)
        self.waiting.add(scored, numbers)

    def play(self, blocks):
        for _ in range(blocks):
            self.add(1024)
            share_budget([self.waiting], self.settings.feedback.max_bytes)

    def holds(self, numbers):
        found = self.waiting.find(scramble(numbers), numbers)
        assert (expanded(found.rows["values"])[:, 0] == numbers[found.which] % 200).all()
        return found.which


def test_labels_that_come_500_000_events_and_30_days_late_teach_the_models():
    (rows, anomalous), late = subtle(530_000), slice(-15_000, None)
    driver = Driver(interval=30 * DAY / 500_000)
    scores, _ = taught(driver, rows, anomalous, delay=500_000)
    assert driver.count("feedback_labels", "models") > 25_000
    assert driver.count("feedback_labels", "threshold") == driver.count("features_dropped") == 0
    before = average_precision_score(anomalous[400_000:500_000], scores[400_000:500_000])
    assert average_precision_score(anomalous[late], scores[late]) > before + 0.15


def test_where_the_budget_bites_flags_and_high_scores_stay_longest():
    bench = Bench("feedback.max_megabytes=1")
    bench.play(80)
    most, events = capacity([bench.waiting], bench.settings)
    assert 0.9 * most < bench.waiting.nbytes <= most == 10**6
    numbers = np.arange(bench.waiting.added)
    held = bench.holds(numbers)
    assert held[-events + 1024 :].all()
    assert held[numbers % 100 < 2].all()
    assert held[: -2 * events].mean() < 0.1
    assert bench.activity.counts[DROPPED, ""] == np.count_nonzero(~held)
    bench.play(200)
    assert bench.waiting.nbytes <= most


def test_a_label_whose_features_were_dropped_is_counted():
    driver, (rows, _) = Driver("feedback.max_megabytes=1"), subtle(37_000, share=0)
    rows[1000] = 9
    driver.feed(rows[:35_000])
    label(driver, [1000, *range(1001, 1021)], 0)
    driver.feed(rows[35_000:])
    assert 1 <= driver.count("feedback_labels", "models") < 6
    assert driver.count("feedback_labels", "threshold") >= 15
    assert driver.count("features_dropped") > 10_000
    assert sum("feedback.max_megabytes" in notice for notice in driver.said()) == 1


@pytest.mark.parametrize("limit", ["labels.horizon=10s", "labels.max_waiting=10000"])
def test_features_go_once_no_label_could_be_matched(limit):
    bench = Bench("feedback.max_megabytes=2", limit)
    bench.play(100)
    assert bench.holds(bench.waiting.added - 1 - np.arange(10_000)).all()
    assert bench.waiting.nbytes < 15_000 * bench.waiting.row_bytes
    assert not bench.activity.counts[DROPPED, ""]


def test_a_group_that_comes_late_gets_its_share():
    old, new = Bench("feedback.max_megabytes=1"), Bench("feedback.max_megabytes=1", width=10)
    old.play(40)
    for _ in range(20):
        old.add(1024)
        new.add(1024)
        share_budget([old.waiting, new.waiting], 10**6)
    assert 450_000 < old.waiting.nbytes <= 550_000
    assert 450_000 < new.waiting.nbytes <= 10**6 - old.waiting.nbytes


def test_a_snapshot_writes_only_the_pages_that_changed():
    bench = Bench()
    bench.play(200)
    whole = bench.save()
    bench.open()
    bench.play(1)
    assert bench.save() < whole / 5


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 3000), st.booleans()), max_size=8))
def test_batches_and_restarts_change_nothing(steps):
    whole, broken = (Bench("feedback.max_megabytes=1", width=40) for _ in range(2))
    for cut, restart in steps:
        whole.add(3001)
        broken.add(cut)
        broken.holds(np.arange(broken.waiting.added))
        if restart:
            broken.save()
            broken.open()
        broken.add(3001 - cut)
        for bench in whole, broken:
            share_budget([bench.waiting], 10**6)
    whole.save()
    broken.save()
    assert whole.saved == broken.saved


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats())
def test_a_compact_number_is_within_half_a_percent(value):
    compacted = np.array([[compact(value)]], COMPACT)
    expected = pytest.approx(np.clip(value, -1e37, 1e37), rel=0.004, abs=1e-37, nan_ok=True)
    assert float(expanded(compacted)[0, 0]) == expected
