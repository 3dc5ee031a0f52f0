"""Each audit stands for as many events as it was drawn from. These are the sums of such weights."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Floats, Ints

SCORE_FLOORS = (-np.inf, 0, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15, 20, 50, 100)

_SQUARES = 2 * len(SCORE_FLOORS)
_COMPLAINTS = _SQUARES + 2
WEIGHT_CELLS = _COMPLAINTS + 1
_GRAIN = 2.0**-24  # sums of its multiples are exact, so they are the same in any order


class Weights(NamedTuple):
    """Of the labelled events that didn't flag."""

    audits: Floats  # score bucket × (normal, anomaly)
    squares: Floats  # of the audits' weights: normal, anomaly
    complaints: float  # anomalies that weren't audited, standing for those that were too

    @classmethod
    def of(cls, cells: Floats) -> Self:
        return cls(cells[:_SQUARES].reshape(-1, 2), cells[_SQUARES:-1], float(cells[-1]))

    @classmethod
    def even(cls, audits: Floats, complaints: float, chance: float) -> Self:
        """From counts, where every event had the same chance of an audit."""
        return cls(audits / chance, audits.sum(axis=0) / chance**2, complaints / (1 - chance or 1))

    def cells(self) -> Floats:
        return np.concatenate([self.audits.ravel(), self.squares, [self.complaints]])


def buckets_of(scores: Array) -> Ints:
    return np.searchsorted(SCORE_FLOORS, scores, "right") - 1


def weigh(events: Array, anomalous: Array) -> tuple[Ints, Ints, Floats]:
    """What labels add to `Weights`: for each amount, the row that it is of and its cell.

    `events` have a score, whether they were flagged and audited, and the chance of an audit.
    """
    audits = np.flatnonzero(events["audited"])
    complaints = np.flatnonzero(anomalous & ~(events["flagged"] | events["audited"]))
    drawn, passed = (events["chance"][rows].astype(float) for rows in (audits, complaints))
    missed = anomalous[audits]
    cells = 2 * buckets_of(events["score"][audits]) + missed, _SQUARES + missed
    amounts = np.concatenate([1 / drawn, 1 / drawn**2, 1 / np.where(passed < 1, 1 - passed, 1)])
    return (
        np.concatenate([audits, audits, complaints]),
        np.concatenate([*cells, np.full(len(complaints), _COMPLAINTS)]),
        np.rint(amounts / _GRAIN) * _GRAIN,
    )
