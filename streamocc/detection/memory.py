"""The recent past, for streams in which an event resembles the one before it.

There a sudden step is evidence, and so is a run of high scores. Elsewhere scores pass unchanged.
"""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Bools, Floats, Ints, compiled_lean, look_ahead
from streamocc.detection.scaling import asinh

_TRAIL = np.dtype(
    [
        ("last", "<f8"),
        ("calm", "<f8"),  # the last value of an event that was not unusual
        ("step", "<f8"),  # the usual size of a step
        ("count", "<i4"),
        # The side of the median that values are on: sums since the last refit moved the median.
        ("side", "i1"),
        ("sides", "<i4"),
        ("sum", "<i4"),
        ("squares", "<i4"),
        ("products", "<i4"),
        ("variance", "<f4"),  # pooled over refits
        ("covariance", "<f4"),  # of each side with the one before
        ("linked", "?"),
    ]
)
_RECORD = np.dtype(
    [("active", "?"), ("count", "<i8"), ("mean", "<f8"), ("spread", "<f8"), ("smooth", "<f8")]
)
_HORIZON, _POOLED = 1024, 4096  # events
_MIN_STEPS = 16
_MAX_STEP = 1000  # times the usual
_MIN_AUTOCORRELATION = 0.15
_SMOOTHING = 4  # events
_CARRY = 4.0  # a run lifts an event's score to at most this many times its own evidence
_STEP_KNEE, _RUN_KNEE, _SPIKE_KNEE = 2.0, 8.0, 2.0


class Recall(NamedTuple):
    scores: Floats
    blame: Floats  # each feature's part in the step
    origins: Floats  # where each feature stepped from
    active: Bools


class Memories(NamedTuple):
    records: Array
    trails: Array  # slots × features

    @classmethod
    def empty(cls, slots: int, width: int) -> Self:
        return cls(np.zeros(slots, _RECORD), np.zeros((slots, width), _TRAIL))

    def active(self, slots: Ints) -> Bools:
        active: Bools = self.records["active"][slots]
        return active

    def review(self, slots: Ints, choice: bool | None) -> None:
        trails = self.trails[slots]
        chance = trails["sum"] ** 2 / np.maximum(trails["sides"], 1)
        kept = _POOLED / (_POOLED + trails["sides"])
        trails["variance"] = kept * trails["variance"] + trails["squares"] - chance
        trails["covariance"] = kept * trails["covariance"] + trails["products"] - chance
        trails["sides"] = trails["sum"] = trails["squares"] = trails["products"] = 0
        variance = np.maximum(trails["variance"], 1)
        proven = trails["covariance"] > _MIN_AUTOCORRELATION * variance + 3.5 * np.sqrt(variance)
        trails["linked"] = proven if choice is None else choice
        self.trails[slots], self.records["active"][slots] = trails, trails["linked"].any(axis=1)

    def recall(
        self, slots: Ints, rows: Floats, scaled: Floats, scores: Floats, level: float, learn: bool
    ) -> Recall:
        """`scaled` is NaN where a value doesn't count. A score above `level` is unusual."""
        recall = Recall(
            scores.copy(), np.zeros(rows.shape), np.zeros(rows.shape), self.active(slots)
        )
        _recall(self, slots, rows, scaled, recall, level, learn)
        return recall


@compiled_lean
def _recall(
    memories: Memories,
    slots: Ints,
    rows: Floats,
    scaled: Floats,
    recall: Recall,
    level: float,
    learn: bool,
) -> None:
    records, trails = memories
    scores, blame, origins, active = recall
    for event, slot in enumerate(slots):
        look_ahead(trails, slots, event)
        calm, energy = scores[event] <= level, 0.0
        for feature in range(rows.shape[1]):
            if np.isnan(scaled[event, feature]):
                continue
            value, trail = rows[event, feature], trails[slot, feature]
            # The return from a spike is no step.
            returned = abs(value - trail["calm"]) < abs(value - trail["last"])
            origins[event, feature] = trail["calm"] if returned else trail["last"]
            step = abs(value - origins[event, feature])
            if active[event] and trail["count"] > _MIN_STEPS and step > 0:
                size = step / (trail["step"] + step / _MAX_STEP)
                blame[event, feature] = (_STEP_KNEE * asinh(size / _STEP_KNEE)) ** 2
                energy += blame[event, feature]
            if learn:
                _track(trail, value, step, scaled[event, feature], calm)
        if active[event]:
            scores[event] = _blend(records[slot], scores[event], energy, learn)


@compiled_lean
def _track(trail: np.void, value: float, step: float, scaled: float, calm: bool) -> None:
    trail["last"] = value
    if not calm:
        return
    trail["calm"], trail["count"] = value, min(trail["count"] + 1, _HORIZON)
    if trail["count"] > 1:
        trail["step"] += (step - trail["step"]) / trail["count"]
    side = (scaled > 0) - (scaled < 0)
    trail["sides"] += 1
    trail["sum"] += side
    trail["squares"] += side * side
    trail["products"] += side * trail["side"]
    trail["side"] = side


@compiled_lean
def _blend(record: np.void, score: float, energy: float, learn: bool) -> float:
    """The mean of recent evidence, but a spike counts at once and a normal event ends a run."""
    excess, spread = energy - record["mean"], max(record["spread"], 0.5)
    evidence = score + (excess / (1.5 * spread) if record["count"] > _MIN_STEPS else 0.0)
    # Bent first, so that how long a run lasts counts for more than one huge event in it.
    bent = _RUN_KNEE * asinh(evidence / _RUN_KNEE)
    smooth = record["smooth"] + (bent - record["smooth"]) / _SMOOTHING
    smooth = min(smooth, 1 + _CARRY * max(evidence, 0.0))
    if learn:
        record["count"], record["smooth"] = min(record["count"] + 1, _HORIZON), smooth
        if record["count"] > _MIN_STEPS:
            excess = min(excess, 10 * spread)
        record["mean"] += excess / record["count"]
        record["spread"] += (abs(excess) - record["spread"]) / record["count"]
    return float(max(smooth, _SPIKE_KNEE * asinh(evidence / _SPIKE_KNEE)))
