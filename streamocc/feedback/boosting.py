"""Boosted trees that learn where the one-class score is wrong, a few trees at a time."""

import msgspec
import numpy as np
from scipy.special import expit

from streamocc.activity import Activity, Counted
from streamocc.arrays import Array, Bools, Floats
from streamocc.features.compact import expanded
from streamocc.feedback.reservoir import Reservoir
from streamocc.models.trees import Trees

TREES_GROWN = Counted("trees_grown", "Boosted trees that were grown on labelled events.")

_TREES, _ROUNDS = 64, 8  # in all, and at the end of one block
_SLOPE = 1.0  # log odds for each unit of asinh(score). At 2, the trees spend themselves undoing it
_EVEN = 5.0  # the score that stands for even odds: about a usual threshold
_MIN_ANOMALIES = 64  # with fewer, trees add nothing to the SVM
_EMPHASIS, _LEAST = 8.0, 1 / 64  # a normal event's importance: times its error, and at least
_MIN_ERROR, _ERROR_SHARE = 2.0, 0.01  # of the anomalies in hand: less hardly changes the trees
_REST_SHARE, _MAX_REST = 1 / 16, 8192  # of the events so far: new trees take milliseconds
_IDLE = 4  # times as long a rest while they take no part


class Boosting(msgspec.Struct):
    """A rolling ensemble: the oldest trees make way for new ones, which mend what the rest get
    wrong on today's examples. So no block waits for a whole fit."""

    trees: Trees = msgspec.field(default_factory=Trees)
    error: float = 0.0  # summed over the labels since the last trees were grown
    last_growth: int = 0  # events

    def lift(self, scaled: Array, values: Array, scores: Floats) -> Floats:
        """What the trees add to asinh(score)."""
        return self.trees.score(_inputs(scaled, values, scores)) / _SLOPE

    def offer(self, reservoir: Reservoir, rows: Array, anomalous: Bools, lifts: Floats) -> None:
        """`lifts` are from trees that had not seen these labels, or NaN."""
        errors = np.abs(anomalous - expit(_odds(rows["score"]) + _SLOPE * np.nan_to_num(lifts)))
        reservoir.add(rows, anomalous, np.where(anomalous, 1, (_EMPHASIS * errors).clip(_LEAST, 1)))
        self.error += float(errors.sum())

    def due(self, reservoir: Reservoir, seen: int, *, in_use: bool) -> bool:
        if len(self.trees) < _TREES:
            return reservoir.anomalies >= _MIN_ANOMALIES
        rest = min(_REST_SHARE * seen, _MAX_REST) * (1 if in_use else _IDLE)
        rested = seen - self.last_growth >= rest
        return rested and self.error >= max(_MIN_ERROR, _ERROR_SHARE * reservoir.anomalies)

    def grow(self, reservoir: Reservoir, seen: int, activity: Activity) -> None:
        rows, weights = reservoir.sample()
        if not len(rows):
            return
        inputs = _inputs(expanded(rows["scaled"]), expanded(rows["values"]), rows["score"])
        self.trees = self.trees.latest(_TREES - _ROUNDS).boosted(
            inputs, rows["anomalous"], weights, _odds(rows["score"]), _ROUNDS, seen % 2**32
        )
        self.error, self.last_growth = 0.0, seen
        activity.count(TREES_GROWN, _ROUNDS)


def _odds(scores: Array) -> Floats:
    return np.asarray(_SLOPE * (np.arcsinh(scores, dtype=float) - np.arcsinh(_EVEN)))


def _inputs(scaled: Array, values: Array, scores: Array) -> Array:
    """Scales drift with the baseline, so a rule such as a limit on amounts needs the values."""
    return np.column_stack([scores, scaled, values])
