"""What labels teach, and what they must not."""

import numpy as np
import pandas as pd
import pytest
from river import datasets
from sklearn.metrics import average_precision_score, f1_score

from streamocc.formats.columns import to_events
from streamocc.replay.late_labels import Delay, LateLabels
from tests.detection.streams import RATE, as_events, flags, gaussian, wandering
from tests.driver import Driver
from tests.streams import synthetic


def subtle(count, seed=0, share=0.03):
    """Anomalies lie 3σ up in two of six features: only labels make them easy to tell."""
    anomalous = np.random.default_rng(seed + 100).random(count) < share
    return gaussian(count, 6, seed) + np.outer(anomalous, [3, 3, 0, 0, 0, 0]), anomalous


def taught(driver, rows, labels, delay=500, reviewed_only=False):
    """Scores and flags, with each label heard `delay` events late. NaN is no label."""
    columns = {f"x{n}": column for n, column in enumerate(rows.T)}
    events, _ = to_events(columns, *driver.advance(len(rows)), "", driver.settings.input)
    late = LateLabels(driver.task, Delay(delay, timed=False), reviewed_only=reviewed_only)
    made = [output.step.decisions for output in late.process(events, np.asarray(labels, float))]
    scores = np.concatenate([each.scores for each in made])
    return np.nan_to_num(scores, nan=-9), np.concatenate([each.flagged for each in made])


@pytest.mark.parametrize("reviewed_only", [False, True])
def test_labels_improve_the_ranking_and_the_flags(reviewed_only):
    (rows, anomalous), driver, late = subtle(20_000), Driver(), slice(10_000, None)
    before = taught(Driver("feedback.enabled=false"), rows, anomalous)
    after = taught(driver, rows, anomalous, reviewed_only=reviewed_only)
    for measure, column in (average_precision_score, 0), (f1_score, 1):
        was, now = (measure(anomalous[late], each[column][late]) for each in (before, after))
        assert now > was + 0.08
    assert set(driver.send(as_events(rows[:1]))[0]["scores"]) == {"ocsvm", "svdd", "svm"}


def test_with_feedback_off_labels_change_nothing():
    rows, anomalous = subtle(6000)
    scores, flagged = taught(Driver("feedback.enabled=false"), rows, anomalous)
    plain, plain_flags = Driver().feed(rows)
    assert (scores[256:] == plain[256:]).all()
    assert (flagged == plain_flags).all()


@pytest.mark.parametrize("delay", [1, 700])
def test_no_label_influences_a_result_before_it_arrives(delay):
    rows, anomalous = subtle(6000)
    honest = taught(Driver(), rows, anomalous, delay)
    for first in (1500, 2915, 4000):
        altered = taught(Driver(), rows, anomalous ^ (np.arange(6000) >= first), delay)
        differs = (honest[0] != altered[0]) | (honest[1] != altered[1])
        assert differs.any()
        assert differs.argmax() > first + delay


def test_polls_and_restarts_change_nothing():
    rows, anomalous = subtle(5000, share=0.06)
    events, random = as_events(rows, id=range(5000)), np.random.default_rng(0)
    whole, polled, results, expected = Driver(), Driver(), [], []
    polled.snapshot()
    for first in range(0, 5000, 64):
        batch, cut = events[first : first + 64], random.integers(64)
        expected += whole.send(batch)
        results += polled.send(batch[:cut]) + polled.send(batch[cut:])
        labels = [{"id": n, "label": int(anomalous[n])} for n in range(max(first - 64, 0), first)]
        whole.label(labels)
        polled.label(labels[:cut])
        if random.random() < 0.3:
            polled.snapshot()
        if random.random() < 0.2:
            polled.restart()
        polled.label(labels[cut:])
    assert results == expected
    assert "svm" in results[-1]["scores"]
    assert polled.count("threshold_moves", "down") == whole.count("threshold_moves", "down") > 0


def test_confirmed_anomalies_leave_the_window_and_false_alarms_join_it():
    driver, rows = Driver(), gaussian(30_000)
    rows[900] = 50
    driver.feed(rows[:1000])
    window = driver.task.detector._learner.scorer.own.windows.rows[0, :1024]
    assert (window == 50).any()
    driver.label([{"id": 900, "label": 1}])
    driver.feed(rows[1000:])
    driver.feed([[70, 70]])
    assert not np.isin(window, (50, 70)).any()
    driver.label([{"id": 30_000, "label": 0}])
    driver.feed(gaussian(1024, seed=1))
    assert (window == 70).any()
    assert driver.count("window_edits") == 2


def test_l5_labels_for_flags_alone_do_not_make_the_threshold_run_away():
    (rows, anomalous), driver, thresholds = subtle(60_000), Driver(), []
    for first in range(0, len(rows), 1000):
        _, flagged = driver.feed(rows[first : first + 1000])
        numbers = (first + np.flatnonzero(flagged)).tolist()
        driver.label([{"id": n, "label": int(anomalous[n])} for n in numbers])
        thresholds.append(driver.task.gauges()["threshold"])
    assert max(thresholds[5:]) < 2 * min(thresholds[5:])
    _, flagged = driver.feed(rows[:10_000])
    assert flagged[anomalous[:10_000]].mean() > 0.5
    assert flagged[~anomalous[:10_000]].mean() < 2 * RATE


@pytest.mark.parametrize("fraud_labelled", [False, True])
@pytest.mark.parametrize("spacing", [1, 40], ids=["in a burst", "scattered"])
def test_l7_a_cluster_labelled_normal_stops_flagging(spacing, fraud_labelled):
    driver, harmless, fraud = Driver(), np.array([7, 7]), np.array([-7, 7])
    driver.feed(gaussian(5000))
    for centre, label in [(harmless, 0), (fraud, 1)][: 1 + fraud_labelled]:
        rows, first = gaussian(50 * spacing, seed=1), driver.offset
        rows[::spacing] = centre + 0.3 * rows[::spacing]
        assert driver.feed(rows)[1][::spacing].all()
        driver.label([{"id": first + n * spacing, "label": label} for n in range(50)])
    driver.feed(gaussian(1024, seed=2))
    rows = gaussian(2000, seed=3)
    rows[::40], rows[20::40] = harmless + 0.3 * rows[::40], fraud + 0.3 * rows[20::40]
    _, flagged = driver.feed(rows)
    assert flagged[::40].mean() < 0.1
    assert flagged[20::40].all()


@pytest.mark.parametrize("seed", [0, 1, 2, 43, 68])  # in 0, 43 and 68 luck favours the SVM
@pytest.mark.parametrize("wrong", [0.1, 0.5], ids=["a tenth wrong", "random"])
def test_l8_bad_labels_do_no_harm(wrong, seed):
    random = np.random.default_rng(seed)
    anomalous = random.random(20_000) < 0.02
    rows = gaussian(20_000, 6, seed + 10) * np.where(anomalous, 3, 1)[:, None]
    labels = anomalous ^ (random.random(len(rows)) < wrong)
    misled, flagged = taught(Driver(), rows, labels)
    alone, _ = taught(Driver("feedback.enabled=false"), rows, labels)
    without = average_precision_score(anomalous, alone)
    assert average_precision_score(anomalous, misled) > without - 0.02
    assert flagged.mean() < 0.1


@pytest.mark.parametrize(
    "new_kind", [[0, 0, 0, 0, 0, 8], [-6, -6, 0, 0, 0, 0], [0, 0, 5, -5, 5, 0]]
)
def test_l9_a_new_kind_of_anomaly_flags(new_kind):
    driver = Driver()
    taught(driver, *subtle(20_000))
    assert driver.task.gauges()["svm_in_use"]
    assert flags(driver.send(as_events(new_kind + 0.5 * gaussian(20, 6)))).all()


def test_an_svm_is_not_trusted_for_knowing_the_rest_of_an_incident():
    rows, anomalous = wandering(20_000, 6), np.zeros(20_000, bool)
    anomalous[5000:5400] = True
    driver = Driver()
    taught(driver, rows + 2.0 * anomalous[:, None], anomalous, delay=1000)
    assert driver.count("svm_fits")
    assert not driver.task.gauges()["svm_in_use"]


@pytest.mark.parametrize(
    ("setting", "measure", "low", "high"),
    [
        ("min_precision=0.95", "precision", 0.9, 0.99),
        ("min_recall=0.98", "recall", 0.95, 0.998),
        ("miss_cost=30", "recall", 0.93, 1),
        ("beta=0.25", "precision", 0.92, 1),
        ("false_alarm_rate=0.05", "false alarms", 0.025, 0.1),
    ],
)
def test_the_threshold_follows_the_objective(setting, measure, low, high):
    rows, anomalous = subtle(40_000)
    _, flagged = taught(Driver(f"threshold.{setting}"), rows, anomalous)
    flagged, anomalous = flagged[15_000:], anomalous[15_000:]
    shares = {"precision": anomalous[flagged], "recall": flagged[anomalous]}
    assert low <= shares.get(measure, flagged[~anomalous]).mean() <= high


@pytest.mark.parametrize("seed", [1, 7])
def test_a_pinned_rate_holds_when_the_svm_joins(seed):
    driver, (events, truth) = Driver("threshold.false_alarm_rate=0.2"), synthetic(1000, seed)
    driver.send(events)
    driver.label([{"id": name, "label": label} for name, label in truth.items()])
    events, truth = synthetic(4000, seed + 1)
    flagged, normal = flags(driver.send(events)), np.array(list(truth.values())) == 0
    assert driver.task.gauges()["svm_in_use"]
    assert flagged[normal].mean() == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_low_pinned_rate_holds_in_the_tail_that_the_svm_draws_out(seed):
    (rows, anomalous), driver = subtle(40_000, seed), Driver("threshold.false_alarm_rate=0.001")
    _, flagged = taught(driver, rows, anomalous, delay=1000)
    assert 0.0005 < flagged[~anomalous].mean() < 0.0015
    assert flagged[anomalous].mean() > 0.7


@pytest.mark.parametrize("loss", ["switched off", "damaged"])
def test_a_pinned_rate_holds_when_a_restart_loses_the_svm(loss):
    pinned = "threshold.false_alarm_rate=0.1"
    driver = Driver(pinned)
    taught(driver, *subtle(20_000))
    assert driver.task.gauges()["svm_in_use"]
    driver.snapshot()
    if loss == "damaged":
        del driver.saved["feedback"]
    driver.restart(pinned, f"feedback.enabled={loss == 'damaged'}")
    assert 0.05 < driver.feed(gaussian(2048, 6, 5))[1].mean() < 0.15


def test_the_threshold_moves_in_bounded_steps_that_are_logged_and_counted():
    driver = Driver("threshold.miss_cost=1000")
    taught(driver, *subtle(10_000))
    moves = [notice.split()[-3::2] for notice in driver.said() if "move the threshold" in notice]
    steps = np.diff(np.arcsinh(np.array(moves, float)))
    assert np.abs(steps).max() == pytest.approx(0.25, abs=0.01)
    assert driver.count("threshold_moves", "down") == (steps < 0).sum() > 2


def test_a_fixed_threshold_stays_and_a_new_one_keeps_the_models():
    driver = Driver("threshold.fixed=4.5")
    scores, flagged = taught(driver, *subtle(6000))
    assert (flagged == (scores > 4.5)).all()
    driver.snapshot()
    driver.restart("threshold.fixed=2")
    (result,) = driver.send(as_events(gaussian(1, 6)))
    assert (result["threshold"], "svm" in result["scores"]) == (2, True)


def test_a_corrected_label_is_unlearned():
    driver, rows = Driver(), gaussian(9000)
    rows[3000::50] = 7 + 0.1 * rows[3000::50]
    driver.feed(rows[:6000])
    for label in (0, 1):
        driver.label([{"id": number, "label": label} for number in range(3000, 6000, 50)])
        driver.feed(gaussian(2048, seed=1))
        assert driver.feed([[7, 7]])[1].tolist() == [label]


def test_rivers_shuttle_ends_with_a_high_f1_though_labels_are_thousands_of_events_late():
    frame = pd.DataFrame([event | {"label": label} for event, label in datasets.Shuttle()])
    anomalous = frame.pop("label").to_numpy()
    _, flagged = taught(Driver(), frame.to_numpy(), anomalous, delay=5000)
    assert f1_score(anomalous[15_000:], flagged[15_000:]) > 0.95
