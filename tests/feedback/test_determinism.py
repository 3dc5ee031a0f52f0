"""Labels take effect at fixed points, and at no others."""

import numpy as np
import pytest

from streamocc.formats.columns import to_events
from streamocc.records import Labels, Texts
from tests.detection.streams import as_events
from tests.driver import START, Driver
from tests.feedback.teaching import label, subtle, taught


def test_with_feedback_off_labels_change_nothing():
    rows, anomalous = subtle(6000)
    scores, flagged = taught(Driver("feedback.enabled=false"), rows, anomalous)
    plain, plain_flags = Driver().feed(rows)
    assert (scores[256:] == plain[256:]).all()
    assert (flagged == plain_flags).all()


@pytest.mark.parametrize(
    ("delay", "normal", "reviewed_only"),
    [(1, 0, False), (700, 0, False), (700, 0, True), (700, np.nan, False)],
    ids=["at once", "late", "flags and audits", "chargebacks"],
)
def test_no_label_influences_a_result_before_it_arrives(delay, normal, reviewed_only):
    def run(anomalous):
        driver = Driver()
        return driver, taught(driver, rows, np.where(anomalous, 1, normal), delay, reviewed_only)

    rows, anomalous = subtle(6000, share=0.06)
    driver, honest = run(anomalous)
    assert driver.count("svm_fits")
    assert driver.count("trees_grown")
    for first in (1500, 2915, 4000):
        _, altered = run(anomalous ^ (np.arange(6000) >= first))
        differs = (honest[0] != altered[0]) | (honest[1] != altered[1])
        assert differs.any()
        assert differs.argmax() > first + delay


@pytest.mark.parametrize("objective", ["f1", "false_alarm_rate"])
def test_polls_peeks_and_restarts_change_nothing(objective):
    rows, anomalous = subtle(5000, share=0.06)
    events, random = as_events(rows, id=range(5000)), np.random.default_rng(0)
    whole, polled = (Driver(f"threshold.objective={objective}") for _ in range(2))
    results, expected = [], []
    polled.snapshot()
    for first in range(0, 5000, 64):
        batch, cut = events[first : first + 64], random.integers(64)
        expected += whole.send(batch)
        results += polled.send(batch[:cut]) + polled.send(batch[cut:])
        polled.task.peek(polled.journal[-1].events)
        numbers = np.arange(max(first - 64, 0), first)
        label(whole, numbers, anomalous[numbers])
        label(polled, numbers[:cut], anomalous[numbers[:cut]])
        if random.random() < 0.3:
            polled.snapshot()
        if random.random() < 0.2:
            polled.restart()
        label(polled, numbers[cut:], anomalous[numbers[cut:]])
    assert results == expected
    assert "svm" in results[-1]["scores"]
    assert polled.count("threshold_moves", "down") == whole.count("threshold_moves", "down")
    assert polled.count("feedback_labels", "threshold") == 0


def test_among_many_keys_labels_take_effect_within_a_round_however_they_are_batched():
    """A block is then four rounds long."""
    (rows, anomalous), hosts = subtle(14_000, share=0.06), np.arange(14_000) % 12

    places = np.repeat([8600, 12_600], 4000)
    numbers = places - 1 - np.arange(8000) % 4000
    ids = Texts.of(list(map(str, numbers))).hashes
    labels = Labels(ids, START + 1000 * places, anomalous[numbers], places)

    def run(size, labels):
        driver, scores = Driver("input.key=host"), []
        columns = {f"x{n}": column for n, column in enumerate(rows.T)} | {"host": hosts}
        events, _ = to_events(columns, *driver.advance(len(rows)), "", driver.settings.input)
        for first in range(0, len(rows), size):
            driver.snapshot()
            heard, labels = labels.split(first + size - 1)
            outputs = driver.process(events[first : first + size], heard)
            scores += [output.results.scores for output in outputs]
            driver.restart()
        return np.nan_to_num(np.concatenate(scores))

    whole = run(14_000, labels)
    assert 8600 < (whole != run(14_000, Labels.none())).argmax() <= 8600 + 1024
    assert (whole == run(875, labels)).all()


def test_labels_that_meet_no_event_change_nothing():
    """Of shared labels, a task is handed more such in a large batch than in a small one."""
    (rows, anomalous), hosts = subtle(12_000, share=0.06), np.arange(12_000) % 12

    def run(strays):
        numbers = [number for number in range(7000, 8700) if anomalous[number]]
        places = np.array([number + 50 for number in numbers] + strays)
        ids = Texts.of([*numbers, *["unknown"] * len(strays)]).hashes
        labels = Labels(ids, START + 1000 * places, np.ones(len(ids), bool), places)
        driver = Driver("input.key=host")
        columns = {f"x{n}": column for n, column in enumerate(rows.T)} | {"host": hosts}
        events, _ = to_events(columns, *driver.advance(len(rows)), "", driver.settings.input)
        return np.concatenate([each.results.scores for each in driver.process(events, labels)])

    np.testing.assert_array_equal(run([9700, 10_400]), run([]))
