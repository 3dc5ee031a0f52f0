"""Where events resemble their neighbours, each is judged like the labelled ones that it repeats.

There a few incidents supply all the labels, which is too little to generalise from. And a run of
false alarms is many copies of one row, which would distort a window.
"""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Array, Bools, Floats, Hashes
from streamocc.models.kernels import squared_gaps

_PLAIN = 1.0  # a score that low needs no precedent, and none takes a score below it
_REACH = 0.25  # of an event's distance from the usual
_RECURRENCE = 0.5  # anomalies repeat less faithfully than normal events do
_ROOM, _AT_ONCE = 256, 64  # for each class


class Precedents(msgspec.Struct, frozen=True):
    """Labelled events that stood out, the oldest first."""

    ids: Hashes
    points: Floats
    anomalous: Bools

    @classmethod
    def none(cls, width: int) -> Self:
        return cls(np.empty(0, np.uint64), np.empty((0, width + 1)), np.empty(0, bool))

    def without(self, ids: Hashes) -> "Precedents":
        kept = ~np.isin(self.ids, ids)
        return Precedents(self.ids[kept], self.points[kept], self.anomalous[kept])

    def extended(
        self, ids: Hashes, scaled: Array, scores: Floats, anomalous: Bools
    ) -> "Precedents":
        """Only a sample of the new ones enters, so that one long run doesn't oust the others."""
        classes = []
        for label in (False, True):
            old = self.anomalous == label
            new = np.flatnonzero((anomalous == label) & (scores > _PLAIN))
            new = new[:: len(new) // _AT_ONCE + 1]
            pairs = (
                (self.ids[old], ids[new]),
                (self.points[old], _points(scaled[new], scores[new])),
                (self.anomalous[old], anomalous[new]),
            )
            classes.append([np.concatenate(pair)[-_ROOM:] for pair in pairs])
        return Precedents(*map(np.concatenate, zip(*classes, strict=True)))

    def adjust(self, scaled: Array, scores: Floats, linked: Bools) -> Floats:
        """Repeating a normal event takes away all of a score's excess; an anomaly adds half."""
        rows = np.flatnonzero(linked & (scores > _PLAIN))
        points, bent = _points(scaled[rows], scores[rows]), np.arcsinh(scores[rows])
        lean = _RECURRENCE * self._likeness(points, True) - self._likeness(points, False)
        adjusted = scores.copy()
        adjusted[rows] = np.sinh(bent + lean * (bent - np.arcsinh(_PLAIN)))
        return adjusted

    def _likeness(self, points: Floats, label: bool) -> Floats:
        squares = squared_gaps(points, self.points[self.anomalous == label])
        return np.asarray(np.exp(-np.sqrt(squares / (points**2).sum(axis=1)) / _REACH))


def _points(scaled: Array, scores: Floats) -> Floats:
    """The score is a coordinate, since it also holds how suddenly the event came."""
    return np.column_stack([np.nan_to_num(scaled), scores])
