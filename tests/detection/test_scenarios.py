"""Ways in which detectors fail their users. All hold under the default settings."""

import numpy as np
import pytest

from tests.driver import Driver


def gaussian(count, features=2, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features))


@pytest.mark.parametrize("models", ["[ocsvm, svdd]", "[ocsvm]", "[svdd]"])
def test_d1_points_far_out_flag_in_every_direction(models):
    driver = Driver(f"models={models}")
    driver.feed(gaussian(5000))
    angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    _, flagged = driver.feed(8 * np.column_stack([np.cos(angles), np.sin(angles)]))
    assert flagged.all()


@pytest.mark.parametrize("nu", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("shape", ["gaussian", "log-normal", "two clusters"])
def test_d3_clean_events_flag_at_the_false_alarm_rate(shape, nu):
    rows = gaussian(100_000, 3)
    if shape == "log-normal":
        rows = np.exp(rows)
    if shape == "two clusters":
        rows += 10 * (np.random.default_rng(1).random((len(rows), 1)) < 0.3)
    _, flagged = Driver(f"detector.nu={nu}").feed(rows)
    assert 0.005 / 2 < flagged.mean() < 0.005 * 2


@pytest.mark.parametrize("place", [10, 1000], ids=["during warm-up", "after it"])
def test_d9_odd_values_are_counted_and_blind_nothing(place):
    events = [{"a": a, "b": b, "late": None} for a, b in gaussian(6000).tolist()]
    for row, odd in enumerate([float("nan"), float("inf"), None, "abc", 1e12, 1e39], place):
        events[row]["a"] = odd
    for event, (late,) in zip(events[2000:], gaussian(4000, 1, seed=1).tolist(), strict=True):
        event["late"] = late
    driver = Driver()
    results = driver.send(events)

    assert len(results) == len(events)
    assert np.isfinite([result["score"] for result in results[256:]]).all()
    assert driver.count("unused_values", "invalid") == 1
    assert driver.count("unused_values", "missing") == 3 + 2000
    if place > 256:
        assert [result["anomaly"] for result in results[place + 4 : place + 6]] == [True, True]
    usual = {"a": 0, "b": 0, "late": 0}
    probes = driver.send([usual, usual | {"a": 8}, usual | {"late": 8}])
    assert [result["anomaly"] for result in probes] == [False, True, True]
