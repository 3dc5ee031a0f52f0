"""Undoes the features' correlations, so that a broken one stands out and a gap can be filled."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Floats, Ints, compiled, compiled_lean

_GROUP = 64  # features are whitened in groups, so that the cost stays linear in their number
_MIN_SHRINKAGE = 0.05
_SWEEPS = 4


class Whitening(NamedTuple):
    matrices: Floats  # slots × features × the features of the same group
    gains: Floats  # brings each slot's whitened rows to a mean squared length of 1

    @classmethod
    def empty(cls, slots: int, width: int) -> Self:
        return cls(np.zeros((slots, width, min(width, _GROUP))), np.zeros(slots))

    def apply(self, slots: Ints, scaled: Floats) -> tuple[Floats, Floats]:
        """The rows filled in, and the rows whitened.

        Each NaN in `scaled` is filled with the likeliest value, given the other features.
        """
        filled = scaled.copy()
        return filled, _apply(self.matrices, self.gains, slots, filled)

    def blame(self, slots: Ints, scaled: Floats, white: Floats) -> Floats:
        """Each feature's part in the squared length of its row, plain and whitened together."""
        strains = scaled * _pull_all(self.matrices, slots, white) / self.gains[slots, None]
        return np.fmax(scaled**2 + np.maximum(strains, 0), 0)

    def fit(self, slots: Ints, windows: Floats) -> None:
        """`windows` is slots × rows × features, scaled."""
        windows = np.nan_to_num(windows)
        size, lengths = windows.shape[1], np.zeros(len(slots))
        for first in range(0, windows.shape[2], _GROUP):
            rows = windows[:, :, first : first + _GROUP]
            width = rows.shape[2]
            columns = np.ascontiguousarray(rows.transpose(0, 2, 1))
            columns = columns - columns.mean(axis=2, keepdims=True)
            columns /= np.maximum(np.sqrt((columns**2).sum(axis=2, keepdims=True)), 1e-6)
            shrinkage = max(_MIN_SHRINKAGE, width / (width + size))
            correlation = (1 - shrinkage) * (columns @ columns.transpose(0, 2, 1))
            correlation[:, np.arange(width), np.arange(width)] = 1.0
            matrices = np.linalg.inv(np.linalg.cholesky(correlation)).transpose(0, 2, 1).copy()
            self.matrices[slots, first : first + width, :width] = matrices
            lengths += ((rows @ matrices) ** 2).reshape(len(slots), -1).mean(axis=1) * width
        self.gains[slots] = 1 / np.sqrt(np.maximum(lengths, 1.0))


@compiled
def _apply(matrices: Floats, gains: Floats, slots: Ints, scaled: Floats) -> Floats:
    white = np.zeros(scaled.shape)
    width, missing = scaled.shape[1], np.empty(scaled.shape[1], np.int64)
    for row, slot in enumerate(slots):
        gaps = 0
        for feature in range(width):
            if np.isnan(scaled[row, feature]):
                scaled[row, feature], missing[gaps] = 0.0, feature
                gaps += 1
            _push(matrices, slot, feature, white, row, scaled[row, feature])
        # Coordinate descent on the whitened length, over the missing features alone.
        for turn in range(_SWEEPS * gaps if gaps > 1 else gaps):
            feature = missing[turn % gaps]
            stiffness = 0.0
            for place in range(matrices.shape[2]):
                stiffness += matrices[slot, feature, place] ** 2
            step = -_pull(matrices, slot, feature, white, row) / stiffness
            scaled[row, feature] += step
            _push(matrices, slot, feature, white, row, step)
        for feature in range(width):
            white[row, feature] *= gains[slot]
    return white


@compiled
def _pull_all(matrices: Floats, slots: Ints, white: Floats) -> Floats:
    pulls = np.empty(white.shape)
    for row, slot in enumerate(slots):
        for feature in range(white.shape[1]):
            pulls[row, feature] = _pull(matrices, slot, feature, white, row)
    return pulls


@compiled_lean
def _push(
    matrices: Floats, slot: int, feature: int, white: Floats, row: int, amount: float
) -> None:
    group, weights = white[row, feature - feature % _GROUP :], matrices[slot, feature]
    for other in range(min(len(group), len(weights))):
        group[other] += amount * weights[other]


@compiled_lean
def _pull(matrices: Floats, slot: int, feature: int, white: Floats, row: int) -> float:
    group, weights, total = white[row, feature:], matrices[slot, feature, feature % _GROUP :], 0.0
    for other in range(min(len(group), len(weights))):
        total += group[other] * weights[other]
    return total
