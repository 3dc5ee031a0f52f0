"""How well scores rank anomalies, over every threshold."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Bools, Floats


class Curve(NamedTuple):
    """For each distinct score, from the highest down: the counts at or above it."""

    scores: Floats
    tp: Floats
    fp: Floats

    @classmethod
    def of(cls, scores: Floats, anomalous: Bools) -> Self:
        distinct, ranks = np.unique(-scores, return_inverse=True)
        tp = np.bincount(ranks, anomalous, len(distinct)).cumsum().astype(float)
        fp = np.bincount(ranks, ~anomalous, len(distinct)).cumsum().astype(float)
        return cls(-distinct, tp, fp)

    @property
    def roc_auc(self) -> float:
        if not (self.tp.any() and self.fp.any()):
            return math.nan
        area = np.trapezoid(np.append(0, self.tp), np.append(0, self.fp))
        return float(area / (self.tp[-1] * self.fp[-1]))

    @property
    def average_precision(self) -> float:
        if not self.tp.any():
            return math.nan
        precision = self.tp / (self.tp + self.fp)
        return float(np.diff(self.tp, prepend=0) @ precision / self.tp[-1])
