"""One small SVDD for each slot, all in the same arrays."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Floats, Ints, compiled
from streamocc.models.kernels import KERNELS, Kernel, KernelName, kernel_matrix, typical_distance
from streamocc.models.svdd import remoteness, sphere_weights

_SHARPNESS = 0.5
TOLERANCE = 1e-3
MIN_DISTANCE = 2.0  # scaled features that vary at all lie at least this far apart


class Spheres(NamedTuple):
    vectors: Floats  # slots × features × support vectors
    alpha: Floats
    counts: Ints
    gammas: Floats
    shape: int

    @classmethod
    def empty(cls, slots: int, width: int, size: int, kernel: KernelName) -> Self:
        vectors, alpha = np.zeros((slots, width, size)), np.zeros((slots, size))
        shape = KERNELS.index(kernel)
        return cls(vectors, alpha, np.zeros(slots, np.int64), np.zeros(slots), shape)

    def fit(self, slots: Ints, windows: Floats, nu: float) -> None:
        """`windows` is slots × rows × features, the most remote rows first."""
        rows = spaced(windows, self.alpha.shape[1])
        distances = typical_distance(KERNELS[self.shape], rows)
        self.gammas[slots] = _SHARPNESS / np.maximum(distances, MIN_DISTANCE)
        _fit(self, slots, rows, np.ascontiguousarray(rows.transpose(0, 2, 1)), nu)

    def score(self, slots: Ints, rows: Floats) -> Floats:
        return _score(self, slots, rows)


def spaced(windows: Floats, count: int) -> Floats:
    """At most `count` rows of each window, evenly spaced."""
    size = windows.shape[-2]
    count = min(count, size)
    return np.asarray(windows.take((2 * np.arange(count) + 1) * size // (2 * count), axis=-2))


@compiled
def _fit(spheres: Spheres, slots: Ints, rows: Floats, columns: Floats, nu: float) -> None:
    for place, slot in enumerate(slots):
        kernel = Kernel(spheres.shape, spheres.gammas[slot], 3)
        alpha = sphere_weights(kernel_matrix(kernel, rows[place], columns[place]), nu, TOLERANCE)
        count = 0
        for row in range(len(alpha)):
            if alpha[row] > 0:
                spheres.alpha[slot, count] = alpha[row]
                for feature in range(rows.shape[2]):
                    spheres.vectors[slot, feature, count] = rows[place, row, feature]
                count += 1
        spheres.counts[slot] = count


@compiled
def _score(spheres: Spheres, slots: Ints, rows: Floats) -> Floats:
    vectors, alpha, counts, gammas, shape = spheres
    scores, scratch = np.empty(len(rows)), np.empty(alpha.shape[1])
    for row, slot in enumerate(slots):
        kernel, weights = Kernel(shape, gammas[slot], 3), alpha[slot, : counts[slot]]
        scores[row] = remoteness(kernel, rows[row], vectors[slot], weights, scratch)
    return scores
