"""What is learned as normal, and what isn't. All of it holds under the default settings."""

import numpy as np
import pytest

from streamocc.models import deep_svdd
from tests.detection.streams import RATE, as_events, flags, gaussian, usual, wandering
from tests.driver import Driver


@pytest.mark.parametrize(
    "setting",
    [f"models={names}" for names in ("[ocsvm, svdd]", "ocsvm", "svdd", "deep_svdd")]
    + [f"detector.kernel={name}" for name in ("laplacian", "polynomial", "linear")],
)
def test_d1_points_far_out_flag_in_every_direction(setting):
    driver = Driver(*["models=svdd"] * ("kernel" in setting), setting)
    driver.feed(gaussian(5000))
    angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    _, flagged = driver.feed(8 * np.column_stack([np.cos(angles), np.sin(angles)]))
    assert flagged.all()


@pytest.mark.parametrize("features", [2, 10])
def test_d2_a_broken_correlation_flags_and_is_named(features):
    rows = gaussian(5000, features)
    rows[:, 1] = 0.99 * rows[:, 0] + np.sqrt(1 - 0.99**2) * rows[:, 1]
    driver = Driver()
    driver.feed(rows)
    others = [0.0] * (features - 2)
    along, across = driver.send(as_events([[1.5, 1.5, *others], [1.5, -1.5, *others]]))
    assert (along["anomaly"], across["anomaly"]) == (False, True)
    assert {cause["feature"] for cause in across["explanation"][:2]} == {"x0", "x1"}


CLEAN = {
    "gaussian": lambda rows, _: rows,
    "log-normal": lambda rows, _: np.exp(rows),
    "two clusters": lambda rows, random: rows + 10 * (random.random((len(rows), 1)) < 0.3),
    "heavy tails": lambda rows, random: random.standard_t(3, rows.shape),
    "counts": lambda rows, random: random.poisson(4, rows.shape),
    "a rare switch": lambda rows, random: np.c_[rows, random.random(len(rows)) < 0.05],
    "one feature": lambda rows, _: rows[:, :1],
    "wandering": lambda rows, _: wandering(*rows.shape),
}


@pytest.mark.parametrize(
    ("shape", "nu"),
    [(shape, 0.5) for shape in CLEAN]
    + [(shape, nu) for shape in [*CLEAN][:3] for nu in (0.05, 0.9)],
)
def test_d3_clean_events_flag_at_the_false_alarm_rate(shape, nu):
    rows = CLEAN[shape](gaussian(100_000, 3), np.random.default_rng(1))
    _, flagged = Driver(f"detector.nu={nu}").feed(rows)
    assert usual(flagged), flagged.mean()


@pytest.mark.parametrize("rate", [0.0005, 0.05])
def test_d3_holds_for_other_rates(rate):
    _, flagged = Driver(f"threshold.false_alarm_rate={rate}").feed(gaussian(100_000, 3))
    assert rate / 2 < flagged.mean() < rate * 2


@pytest.mark.parametrize("share", [0.02, 0.08])
def test_the_false_alarm_rate_is_no_cap_on_flags(share):
    random = np.random.default_rng(1)
    anomalous = random.random(30_000) < share
    rows = gaussian(30_000, 5) + anomalous[:, None] * random.choice([-5, 5], (30_000, 5))
    _, flagged = Driver().feed(rows)
    assert flagged[anomalous].mean() > 0.95
    assert usual(flagged[~anomalous])


@pytest.mark.parametrize("interval", [1000, 0.1])
def test_d4_a_burst_stays_flagged_and_flags_again(interval):
    driver, attack = Driver(interval=interval), [5, -4] + 0.01 * gaussian(500, seed=1)
    for seed, calm in enumerate([5000, 3000]):
        driver.feed(gaussian(calm, seed=seed))
        _, flagged = driver.feed(attack)
        assert flagged.mean() >= 0.9
        assert flagged[-100:].mean() >= 0.9


@pytest.mark.parametrize("before", [5000, 20_000])
def test_d5_a_lasting_shift_is_one_incident_and_then_the_baseline(before):
    driver = Driver()
    driver.feed(gaussian(before))
    results = driver.send(as_events(gaussian(10_000, seed=1) + np.array([6, 0])))
    assert flags(results[:3000]).mean() > 0.9
    assert len({result["incident"] for result in results[:3000] if result["anomaly"]}) == 1
    assert driver.count("baseline_changes") == 1
    assert any("new baseline" in notice for notice in driver.notices)
    _, flagged = driver.feed(gaussian(10_000, seed=2) + np.array([6, 0]))
    assert usual(flagged), flagged.mean()
    assert driver.feed([[0, 0]])[1].all()


def test_d5_the_same_shift_within_a_second_stays_flagged():
    driver = Driver(interval=0.1)
    driver.feed(gaussian(20_000))
    _, flagged = driver.feed(gaussian(10_000, seed=1) + np.array([6, 0]))
    assert flagged[-1000:].mean() > 0.9
    assert driver.count("baseline_changes") == 0


@pytest.mark.parametrize("interval", [1000, 0.1])
def test_d6_slow_drift_raises_no_alarms_and_hides_no_spikes(interval):
    rows, spikes = gaussian(200_000), np.arange(5000, 200_000, 5000)
    rows[:, 0] += np.linspace(0, 10, len(rows))
    rows[spikes, np.arange(len(spikes)) % 2] += 8
    _, flagged = Driver(interval=interval).feed(rows)
    assert flagged.mean() < 3 * RATE
    assert flagged[spikes].mean() > 0.95


@pytest.mark.parametrize("make", [gaussian, wandering])
def test_d7_a_normal_event_between_two_anomalies_does_not_flag(make):
    driver, rows = Driver(), make(5000)
    driver.feed(rows)
    _, flagged = driver.feed(rows[-1] + [[8, 0], [0.1, 0], [1e9, 0], [0, 0.1]])
    assert flagged.tolist() == [True, False, True, False]


@pytest.mark.parametrize("models", ["[ocsvm, svdd]", "deep_svdd"])
def test_d14_identical_rows_are_counted_and_far_still_outscores_near(models):
    driver = Driver(f"models={models}")
    _, flagged = driver.feed(np.full((1000, 3), 7.0))
    scores, _ = driver.feed([[7, 7, 7], [7, 7.1, 7], [7, 700, 7]])
    assert not flagged.any()
    assert np.isfinite(scores).all()
    assert scores[0] < scores[1] < scores[2]
    assert driver.count("degenerate_refits", "identical_rows") > 0


@pytest.mark.parametrize("healthy", [0, 1000], ids=["from the start", "later"])
def test_d14_a_collapsed_deep_svdd_is_refused(monkeypatch, healthy):
    driver, rows = Driver("models=deep_svdd"), gaussian(3000)
    driver.send(as_events(rows[:healthy]))
    monkeypatch.setattr(deep_svdd, "train", lambda layers, *_: [0 * layer for layer in layers])
    driver.feed(rows[healthy:])
    assert driver.count("degenerate_refits", "collapsed") > 0
    assert driver.feed([[0, 0], [8, 0]])[1].tolist() == [False, True]


def test_scores_keep_growing_with_distance():
    driver = Driver()
    driver.feed(gaussian(3000))
    scores, _ = driver.feed([[10.0**power, 0] for power in (0, 1, 2, 6, 12, 39, 90)])
    assert np.isfinite(scores).all()
    assert (np.diff(scores) > 0).all()
