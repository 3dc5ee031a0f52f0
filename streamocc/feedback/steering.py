"""Moves the threshold towards the user's objective, in bounded steps."""

import math

import numpy as np

from streamocc.config.detection import ThresholdSettings
from streamocc.evaluation.curves import Curve
from streamocc.feedback.ledger import informative

_MAX_STEP, _MIN_STEP = 0.25, 0.03  # in asinh(score): a step changes a high score by 28% at most
_MIN_ANOMALIES = 5
_MIN_LIFT = 2.0


def target(curve: Curve, complete: bool, goal: ThresholdSettings, default: float) -> float | None:
    """Where labels put the threshold, or None while they don't suffice.

    `complete` says whether the curve stands for unflagged events too.
    """
    if np.count_nonzero(np.diff(curve.tp, prepend=0)) < min(_MIN_ANOMALIES, len(curve.tp) // 2 + 1):
        return None
    if complete:
        # Under many wrong labels, flagging nearly everything can have the best F score.
        precisions = curve.precision_at(curve.scores[[curve.best(goal), -1]])
        futile = goal.objective in ("f1", "f_beta") and precisions[0] < _MIN_LIFT * precisions[1]
        return curve.threshold(goal) if informative(curve) and not futile else None
    # Labels for flags alone say nothing of recall, nor of any lower threshold.
    knowable = goal.objective in ("recall", "cost") and not goal.min_recall
    return max(curve.threshold(goal), default) if knowable else None


def step(current: float, wanted: float) -> float:
    gap = math.asinh(wanted) - math.asinh(current)
    if abs(gap) < _MIN_STEP:
        return current
    return math.sinh(math.asinh(current) + min(max(gap, -_MAX_STEP), _MAX_STEP))
