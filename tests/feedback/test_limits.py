"""Labels reach no further than what they show."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from tests.driver import Driver
from tests.feedback.test_scenarios import taught


@pytest.mark.parametrize("features", [7, 10, 20])
def test_l7_labels_for_one_cluster_spare_others_in_many_features(features):
    driver, random, axes = Driver(), np.random.default_rng(0), 8 * np.eye(features)

    def flagged(centre, spacing):
        rows = random.normal(size=(1000, features))
        rows[::spacing] += centre
        return driver.feed(rows)[1][::spacing].mean()

    driver.feed(random.normal(size=(6000, features)))
    assert flagged(axes[1] + axes[0], 20) > 0.9
    driver.label([{"id": number, "label": 0} for number in range(6000, 7000, 20)])
    driver.feed(random.normal(size=(1100, features)))
    assert flagged(axes[1] + axes[0], 40) < 0.1
    assert flagged(axes[1] - axes[0], 40) == 1
    assert flagged(axes[-1], 40) > 0.9


@pytest.mark.parametrize(
    ("features", "share", "count", "reviewed_only", "seed"),
    [
        *((3, 0.01, 12_000, True, seed) for seed in (1, 3)),
        *((10, 0.05, 8000, False, seed) for seed in (1, 3)),
        *((10, 0.05, 8000, True, seed) for seed in range(30)),
        (3, 0.05, 12_000, True, 29),  # a few audits happen to be anomalies where the SVM expects
        (6, 0.05, 20_000, True, 107),  # the labels happen to agree with the one-class scores
    ],
)
def test_l8_rare_random_labels_do_no_harm(features, share, count, reviewed_only, seed):
    random = np.random.default_rng(seed)
    anomalous = random.random(count) < share
    rows = random.normal(size=(count, features)) * np.where(anomalous, 3, 1)[:, None]
    labels = random.random(count) < share
    misled, _ = taught(Driver(), rows, labels, reviewed_only=reviewed_only)
    alone, _ = taught(Driver("feedback.enabled=false"), rows, labels)
    without = average_precision_score(anomalous, alone)
    assert average_precision_score(anomalous, misled) > without - 0.02


@pytest.mark.parametrize("seed", [1, 2])
def test_l9_labels_for_a_blatant_kind_do_not_hide_a_milder_one(seed):
    driver, random = Driver(), np.random.default_rng(seed)
    anomalous, rows = random.random(15_000) < 0.02, random.normal(size=(15_000, 10))
    rows[anomalous, 0] += 12
    taught(driver, rows, anomalous)
    rows = random.normal(size=(2000, 10))
    rows[::40, 1] += 8
    assert driver.feed(rows)[1][::40].mean() >= 0.9
