"""The recent past and the clock are used where they help, and only there."""

import numpy as np
import pytest

from tests.detection.streams import RATE, as_events, gaussian, wandering
from tests.driver import Driver

MINUTE, HOUR = 60_000, 3_600_000

DAYS = {
    "a wave": lambda hours: 100 - 50 * np.cos(2 * np.pi * hours / 24),
    "office hours": lambda hours: np.where(abs(hours % 24 - 12.99) < 4, 150, 50),
}


@pytest.mark.parametrize("interval", [MINUTE, 5 * MINUTE, HOUR])
@pytest.mark.parametrize("shape", DAYS)
def test_d16_the_midday_level_flags_at_three_in_the_morning(shape, interval):
    hours = np.arange(0, 14 * 24 + 3, interval / HOUR)
    rows = DAYS[shape](hours)[:, None] + 3 * gaussian(len(hours), 1)
    driver = Driver(interval=interval)
    _, flagged = driver.feed(rows)
    late = flagged[-len(rows) // 3 :]
    assert late.sum() < 3 * RATE * len(late) + 3
    results = driver.send(as_events([[150]] * 3))
    assert all(result["anomaly"] for result in results)
    assert results[0]["explanation"][0]["expected"] == pytest.approx(DAYS[shape](3), abs=10)
    assert "fields: judged by the time of day: x0" in driver.notices


def test_a_weekday_level_flags_on_a_quiet_day_of_the_week():
    hours = np.arange(0, 5 * 168 + 5 * 24 + 12, 0.25)
    rows = np.where(hours % 168 < 120, DAYS["a wave"](hours), 50)[:, None] + gaussian(len(hours), 1)
    driver = Driver(interval=HOUR // 4)
    _, flagged = driver.feed(rows)
    assert flagged[-4 * 168 :].mean() < 4 * RATE
    assert driver.feed([[150]] * 3)[1].all()


def test_a_step_within_the_usual_range_flags_where_values_move_slowly():
    rows = wandering(6000, 1, memory=0.99)
    other_side = -np.sign(rows[-1]) * max(1.5 - abs(rows[-1, 0]), 0.3)
    auto, off = Driver(), Driver("detector.recent_past=false")
    auto.feed(rows), off.feed(rows)
    (result,) = auto.send(as_events([other_side]))
    # It stepped from the last value, or from the last that was not unusual.
    assert result["explanation"][0]["expected"] in rows[-20:, 0]
    assert not off.feed([other_side])[1].any()


def test_independent_events_score_as_if_time_were_switched_off():
    rows = np.exp(gaussian(30_000, 8))
    auto, _ = Driver(interval=MINUTE).feed(rows)
    off, _ = Driver("detector.recent_past=false", "detector.cycle=none", interval=MINUTE).feed(rows)
    np.testing.assert_array_equal(auto, off)


@pytest.mark.parametrize("setting", ["recent_past=true", "cycle=day"])
def test_a_setting_overrules_the_data(setting):
    rows = gaussian(5000)
    forced, _ = Driver(f"detector.{setting}", interval=MINUTE).feed(rows)
    assert (forced != Driver(interval=MINUTE).feed(rows)[0])[-100:].all()


def test_one_wrong_clock_does_not_make_a_burst_last():
    driver = Driver(interval=0.1)
    driver.feed(gaussian(5000))
    times = np.full(9000, driver.now)
    times[[100, 200]] = 0, 7_258_118_400_000
    assert driver.feed(gaussian(9000, seed=1) + 8, ts=times)[1].all()


def test_a_lone_spike_flags_at_once_among_autocorrelated_features():
    rows, spikes = wandering(14_000, 10, memory=0.5), np.arange(6000, 14_000, 200)
    rows[spikes, 0] += 8
    assert Driver().feed(rows)[1][spikes].mean() > 0.95


def test_a_shift_stays_flagged_where_values_wander():
    driver, rows = Driver(), wandering(13_000, 3, memory=0.9)
    rows[10_000:, 0] += 6
    assert driver.feed(rows)[1][10_000:].mean() > 0.9
