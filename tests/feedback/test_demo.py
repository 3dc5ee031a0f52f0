"""The demo's stream, with no broker."""

import json

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from streamocc.demo.shuttle import LABEL_DELAY, messages
from tests.detection.streams import flags
from tests.driver import Driver

TICK = 250  # events


def first_and_last(*overrides):
    """Precision, recall and F1 before any label has come, and over the last quarter."""
    (events, labels), driver, results = messages(), Driver(*overrides), []
    for first in range(0, len(events), TICK):
        results += driver.send(events[first : first + TICK])
        if first >= LABEL_DELAY:
            driver.label(labels[first - LABEL_DELAY :][:TICK])
    truth, flagged = np.array([json.loads(label)["label"] for label in labels]), flags(results)
    return [
        np.array(precision_recall_fscore_support(truth[rows], flagged[rows], average="binary")[:3])
        for rows in (slice(256, LABEL_DELAY), slice(-len(events) // 4, None))
    ]


def test_precision_and_recall_rise_because_of_the_labels():
    first, last = first_and_last()
    assert (last > first + 0.2).all()
    assert (last >= 0.9).all()
    assert (last > first_and_last("feedback.enabled=false")[1] + 0.2).all()
