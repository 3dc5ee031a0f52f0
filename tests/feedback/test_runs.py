"""Labels on streams whose events resemble their neighbours."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from tests.detection.streams import as_events, gaussian, wandering
from tests.driver import Driver
from tests.feedback.test_scenarios import taught

JOB, FAULT = np.array([9.0, 9, 0, 0]), np.array([0.0, 0, 9, -9])


def with_a_recurring_job(count, seed=0):
    rows, running = wandering(count, 4, seed), np.arange(count) % 500 >= 495
    return rows + np.outer(running, JOB), running


def test_a_recurring_false_alarm_sinks_and_a_new_fault_still_flags():
    rows, running = with_a_recurring_job(16_000)
    rows[15_200:15_205] += FAULT
    driver, late = Driver(), running & (np.arange(16_000) > 12_000)
    scores, flagged = taught(driver, rows, np.zeros(16_000), reviewed_only=True)
    alone, flagged_alone = Driver().feed(rows)
    assert flagged_alone[late].all()
    assert scores[late].mean() < 0.6 * alone[late].mean()
    assert flagged[15_200:15_205].all()
    assert not driver.count("window_edits")
    assert driver.send(as_events([JOB]))[0]["scores"]["precedents"] < 0


def test_precedents_survive_restarts_and_a_corrected_label_withdraws_them():
    (rows, running), twins = with_a_recurring_job(8000), (Driver(), Driver())
    numbers, after = np.flatnonzero(running).tolist(), []
    for driver in twins:
        driver.feed(rows)
    for label in (0, 1):
        for driver in twins:
            driver.label([{"id": number, "label": label} for number in numbers])
            driver.feed(wandering(1024, 4, seed=1))
        twins[1].snapshot()
        twins[1].restart()
        kept, restored = (driver.send(as_events([JOB])) for driver in twins)
        assert kept == restored
        after.append(kept[0]["scores"]["precedents"])
    assert after[0] < 0 < after[1]


def test_anomalies_leave_the_window_once_they_are_rife():
    edits = []
    for length in (20, 400):
        anomalous, driver = np.arange(12_000) % 1000 < length, Driver()
        taught(driver, wandering(12_000, 4) + 1.5 * anomalous[:, None], anomalous)
        edits.append(driver.count("window_edits"))
    assert edits[0] < 10 < 200 < edits[1]


def test_one_blatant_incident_does_not_raise_the_threshold_over_a_milder_one():
    rows, anomalous = wandering(20_000, 4), np.zeros(20_000, bool)
    rows[::500] += 3.5 * gaussian(40, 4, seed=1)
    anomalous[9610:9690] = anomalous[15_610:15_690] = True
    rows[9610:9690] -= 40
    rows[15_610:15_690] += 0.6 * FAULT
    _, flagged = taught(Driver(), rows, anomalous)
    assert flagged[15_610:15_690].mean() > 0.9


@pytest.mark.parametrize("seed", [13, 19])
def test_l8_random_labels_set_no_precedents(seed):
    random = np.random.default_rng(seed)
    anomalous = random.random(8000) < 0.02
    rows = wandering(8000, 6, seed) + 3 * random.normal(size=(8000, 6)) * anomalous[:, None]
    misled, _ = taught(Driver(), rows, random.random(8000) < 0.05, reviewed_only=True)
    without = average_precision_score(anomalous, np.nan_to_num(Driver().feed(rows)[0], nan=-9))
    assert average_precision_score(anomalous, misled) > without - 0.02
