"""A long spell of unusual events doesn't lift the threshold."""

import numpy as np
import pytest

from streamocc.detection.threshold import SpellScores
from tests.detection.streams import gaussian
from tests.driver import Driver


# After 5,090 events, the threshold is set while the attack is still a short spell.
@pytest.mark.parametrize("before", [5000, 5090])
@pytest.mark.parametrize(("features", "size"), [(2, 4), (5, 6), (10, 8)])
def test_d4_a_moderate_attack_stays_flagged_and_flags_again(features, size, before):
    driver, random = Driver(), np.random.default_rng(103)
    for calm in (before, 3000):
        driver.feed(random.normal(size=(calm, features)))
        attack = size * np.eye(features)[0] + 0.02 * random.normal(size=(500, features))
        _, flagged = driver.feed(attack)
        assert min(flagged.mean(), flagged[-100:].mean()) >= 0.9


def test_only_short_spells_that_have_ended_are_released():
    held, lengths = SpellScores(), np.array([0, 0, 3])
    for owner, length, score in [(0, 40, 1), (1, 5, 2), (0, 4, 3), (2, 3, 4)]:
        scores = np.full(length, score)
        held.add(np.full(length, owner), 1 + np.arange(length), scores, scores)
    assert held.release(lengths.take)["score"].tolist() == [2] * 5 + [3] * 4
    lengths[2] = 0
    assert held.release(lengths.take)["score"].tolist() == [4] * 3


@pytest.mark.parametrize("keys", [0, 3])
def test_polls_and_restarts_within_spells_change_nothing(keys):
    rows, hosts = gaussian(6000), np.arange(6000) % max(keys, 1)
    for first, length in [(2030, 40), (3000, 12), (3320, 30), (4090, 200), (5110, 14)]:
        rows[first : first + length, 0] += 4
    whole, polled = (Driver(*["input.key=host"] * bool(keys)) for _ in range(2))
    whole.feed(rows, host=hosts)
    for first in range(0, 6000, 29):
        polled.feed(rows[first : first + 29], host=hosts[first : first + 29])
        if first in (2059, 3306, 4089, 5104):
            polled.snapshot()
            polled.restart()
    one, other = (each.task.detector._learner.progress.recent for each in (whole, polled))
    assert np.array_equal(np.concatenate(one.scores), np.concatenate(other.scores))
