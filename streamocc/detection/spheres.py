"""One small SVDD for each slot, all in the same arrays."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Floats, Ints, compiled, look_ahead
from streamocc.models.kernels import (
    KERNELS,
    Kernel,
    KernelName,
    kernel_matrix,
    lay_out,
    typical_distance,
)
from streamocc.models.svdd import remoteness, sphere_weights

_SHARPNESS = 0.5
TOLERANCE = 1e-3
MIN_DISTANCE = 2.0  # scaled features that vary at all lie at least this far apart


class Spheres(NamedTuple):
    columns: Array  # for each slot, its support vectors and their weights, as `lay_out` has them
    counts: Ints
    gammas: Floats
    shape: int

    @classmethod
    def empty(cls, slots: int, width: int, size: int, kernel: KernelName) -> Self:
        columns = np.zeros((slots, width + 1, size), np.float32)
        return cls(columns, np.zeros(slots, np.int64), np.zeros(slots), KERNELS.index(kernel))

    def fit(self, slots: Ints, windows: Floats, nu: float) -> None:
        """`windows` is slots × rows × features, the most remote rows first."""
        rows = spaced(windows, self.columns.shape[2])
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
        support = alpha > 0
        spheres.counts[slot] = lay_out(rows[place][support], alpha[support], spheres.columns[slot])


@compiled
def _score(spheres: Spheres, slots: Ints, rows: Floats) -> Floats:
    columns, counts, gammas, shape = spheres
    scores, terms = np.empty(len(rows)), np.empty(columns.shape[2], columns.dtype)
    for row, slot in enumerate(slots):
        look_ahead(columns, slots, row)
        kernel = Kernel(shape, gammas[slot], 3)
        scores[row] = remoteness(kernel, rows[row], columns[slot], terms[: counts[slot]])
    return scores
