"""Refits are put off only while they would change nothing."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from streamocc.detection.steadiness import Steadiness
from tests.detection.streams import gaussian, usual
from tests.driver import Driver

MATURE = 98_304


def mature_driver():
    driver = Driver()
    driver.feed(gaussian(MATURE, 5))
    return driver


def refits_during(driver, rows):
    before = driver.count("refits")
    flagged = driver.feed(rows)[1]
    return driver.count("refits") - before, flagged


def test_a_steady_stream_is_refitted_rarely_and_keeps_its_false_alarm_rate():
    refits, flagged = refits_during(mature_driver(), gaussian(32 * 4096, 5, seed=1))
    assert 4 <= refits <= 12
    assert usual(flagged)


@pytest.mark.parametrize("drift", [0, 3, 20])
def test_it_ranks_as_well_as_with_every_refit(drift, monkeypatch):
    rows, spikes = gaussian(300_000, 10), np.arange(300_000) % 101 == 0
    rows[spikes, np.arange(spikes.sum()) % 10] += 6
    rows[:, 0] += np.linspace(0, drift, len(rows))

    def precision():
        return average_precision_score(spikes[MATURE:], Driver().feed(rows)[0][MATURE:])

    sparing = precision()
    monkeypatch.setattr(Steadiness, "verdict", lambda *_: False)
    assert sparing > precision() - 0.01


@pytest.mark.parametrize("labelled", [False, True])
def test_false_alarms_that_are_labelled_end_the_wait_for_a_refit(labelled):
    driver, rows = mature_driver(), gaussian(4000, 5, seed=1)
    while driver.task.gauges()["events_since_refit"]:
        driver.feed(gaussian(driver.task.detector.room, 5, seed=driver.offset))
    rows[::100, 0] += 9
    driver.feed(rows)
    names = range(driver.offset - 4000, driver.offset, 100)
    driver.label([{"id": name, "label": 0} for name in names if labelled])
    assert refits_during(driver, gaussian(4200, 5, seed=2))[0] == labelled


def test_a_count_that_is_mostly_zero_does_not_rise_unseen():
    random, window = np.random.default_rng(0), gaussian(1024, 30)
    window[:, 0] = random.poisson(0.05, 1024)
    for mean, steady in [(0.05, True), (0.25, False)]:
        rows, steadiness = gaussian(1024, 30, seed=1), Steadiness.at_refit(window, np.zeros(9))
        rows[:, 0] = random.poisson(mean, 1024)
        steadiness.observe(rows)
        assert steadiness.verdict(np.zeros(9)) == steady


def test_a_lasting_change_after_a_steady_time_becomes_the_baseline_as_soon_as_ever():
    driver = mature_driver()
    flagged = driver.feed(gaussian(16_000, 5, seed=1) + 6)[1]
    assert flagged[:3000].mean() > 0.95
    assert driver.count("baseline_changes") == 1
    assert flagged[8000:].mean() < 0.015


def test_batches_and_a_restore_change_nothing_while_it_is_steady():
    whole, cut, rows = mature_driver(), mature_driver(), gaussian(20_000, 5, seed=1)
    cut.snapshot()
    pieces = []
    for piece in np.split(rows, [1, 4095, 5000, 13_000]):
        pieces.append(cut.feed(piece)[0])
        cut.restart()
    assert np.array_equal(np.concatenate(pieces), whole.feed(rows)[0])
