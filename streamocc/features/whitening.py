"""Undoes the features' correlations, so that a broken one stands out and a gap can be filled."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Bools, Floats, Ints, compiled, compiled_lean, look_ahead
from streamocc.models.kernels import LINEAR, compare, padded
from streamocc.state.paging import DIRTY, Tracked
from streamocc.state.store import Store

_GROUP = 64  # features are whitened in groups, so that the cost stays linear in their number
_MIN_SHRINKAGE = 0.05
_SWEEPS = 4


class Whitening(NamedTuple):
    """A linear map for each slot, under which its window has a mean squared length of 1."""

    matrices: Tracked  # slots × features × the features of the same group
    gains: Tracked

    @classmethod
    def declare(cls, store: Store, width: int) -> Self:
        own = store.stage("whitening", version=1)
        matrices = own.per_fit("matrices", np.float32, width, padded(min(width, _GROUP)))
        return cls(matrices, own.per_fit("gains", float))

    def apply(self, slots: Ints, scaled: Floats) -> tuple[Floats, Floats]:
        """The rows filled in, and the rows whitened.

        Each NaN in `scaled` is filled with the likeliest value, given the other features.
        """
        filled = scaled.copy()
        return filled, _apply(self.matrices.values, self.gains.values, slots, filled)

    def strains(self, slots: Ints, scaled: Floats, white: Floats, wanted: Bools) -> Floats:
        """Each feature's part in the squared length of its whitened row; 0 if it isn't wanted."""
        strains = np.zeros(scaled.shape)
        _strain(self.matrices.values, self.gains.values, slots, scaled, white, wanted, strains)
        return strains

    def fit(self, slots: Ints, windows: Floats) -> None:
        """`windows` is slots × rows × features, scaled, with no NaN."""
        size, lengths = windows.shape[1], np.zeros(len(slots))
        for first in range(0, windows.shape[2], _GROUP):
            rows = windows[:, :, first : first + _GROUP]
            width, means = rows.shape[2], np.full((1, size), 1 / size) @ rows
            centred = rows - means
            scatter = centred.mT @ centred
            norms = np.maximum(np.sqrt(scatter.diagonal(axis1=1, axis2=2)), 1e-6)[:, None]
            shrinkage = max(_MIN_SHRINKAGE, width / (width + size))
            correlation = (1 - shrinkage) * scatter / (norms * norms.mT)
            correlation[:, np.arange(width), np.arange(width)] = 1.0
            matrices = np.linalg.inv(np.linalg.cholesky(correlation)).mT
            self.matrices.values[slots, first : first + width, :width] = matrices
            moments = scatter / size + means.mT * means
            lengths += (matrices * (moments @ matrices)).sum(axis=(1, 2))
        self.gains.values[slots] = 1 / np.sqrt(np.maximum(lengths, 1.0))
        self.matrices.flags[slots] = self.gains.flags[slots] = DIRTY


@compiled
def _apply(matrices: Array, gains: Floats, slots: Ints, scaled: Floats) -> Floats:
    white, products = np.empty(scaled.shape), np.empty(matrices.shape[2], matrices.dtype)
    width, missing = scaled.shape[1], np.empty(scaled.shape[1], np.int64)
    for row, slot in enumerate(slots):
        look_ahead(matrices, slots, row)
        gaps = 0
        for feature in range(width):
            if np.isnan(scaled[row, feature]):
                scaled[row, feature], missing[gaps] = 0.0, feature
                gaps += 1
        for first in range(0, width, _GROUP):
            group = scaled[row, first : first + _GROUP]
            compare(LINEAR, group, matrices[slot, first:], products)
            for place in range(len(group)):
                white[row, first + place] = products[place]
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


@compiled_lean
def _strain(
    matrices: Array,
    gains: Floats,
    slots: Ints,
    scaled: Floats,
    white: Floats,
    wanted: Bools,
    strains: Floats,
) -> None:
    for row, slot in enumerate(slots):
        for feature in range(white.shape[1] if wanted[row] else 0):
            pull = _pull(matrices, slot, feature, white, row) / gains[slot]
            strain = scaled[row, feature] * pull
            strains[row, feature] = strain if strain > 0 else 0.0


@compiled_lean
def _push(matrices: Array, slot: int, feature: int, white: Floats, row: int, amount: float) -> None:
    group, weights = white[row, feature - feature % _GROUP :], matrices[slot, feature]
    for other in range(min(len(group), len(weights))):
        group[other] += amount * weights[other]


@compiled_lean
def _pull(matrices: Array, slot: int, feature: int, white: Floats, row: int) -> float:
    group, weights, total = white[row, feature:], matrices[slot, feature, feature % _GROUP :], 0.0
    for other in range(min(len(group), len(weights))):
        total += group[other] * weights[other]
    return total
