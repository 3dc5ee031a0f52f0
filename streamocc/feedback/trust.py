"""The SVM may do what it has proved, and no more."""

from enum import Flag, auto

import numpy as np

from streamocc.arrays import Bools, Floats

_LIFT, _SPREAD = 0.5, 4.0  # a nominee passes the threshold by at most the first


class Trust(Flag):
    """Short of `FULL`, it leaves alone the events that resemble their neighbours."""

    NONE = 0
    PARDONS = auto()  # it lowers scores
    NOMINATES = auto()  # it lifts its suspects just over the threshold, so that they get labels
    FULL = auto()

    def apply(self, plain: Floats, corrected: Floats, linked: Bools, threshold: float) -> Floats:
        if self is Trust.FULL:
            return corrected
        scores = np.minimum(plain, corrected) if Trust.PARDONS in self else plain
        if Trust.NOMINATES in self:
            lifted = threshold + _LIFT * np.tanh(np.arcsinh(corrected - threshold) / _SPREAD)
            scores = np.where(corrected > threshold, np.maximum(scores, lifted), scores)
        return np.where(linked, plain, scores)
