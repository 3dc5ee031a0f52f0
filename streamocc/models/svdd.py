"""Support vector data description (Tax and Duin, 2004), solved exactly."""

import math
from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Array, Floats, compiled, compiled_lean
from streamocc.models.kernels import LAPLACIAN, Kernel, comparable, expand_row, self_similarity
from streamocc.models.solver import solve


class Svdd(msgspec.Struct, frozen=True):
    """The smallest sphere in the kernel's space that leaves at most a share ν of rows outside.

    >>> square = np.array([[0.0, 0.0], [0.0, 8.0], [6.0, 0.0], [6.0, 8.0], [3.0, 3.0]])
    >>> round(Svdd.fit(square, Kernel.named("linear"), nu=0.1).radius, 6)
    5.0
    """

    kernel: Kernel
    support_vectors: Floats
    alpha: Floats
    squared_centre_norm: float
    squared_radius: float

    @classmethod
    def fit(cls, rows: Floats, kernel: Kernel, nu: float, tolerance: float = 1e-8) -> Self:
        gram = kernel.matrix(rows, rows)
        alpha = sphere_weights(gram, nu, tolerance)
        pull = gram @ alpha
        centre_norm = float(alpha @ pull)
        distances = gram.diagonal() - 2.0 * pull + centre_norm
        # Rows below the cap lie inside the sphere or on it; rows with any weight, on it or outside.
        below = alpha < 1.0 / (nu * len(rows))
        outer = distances[alpha > 0].min()
        inner = distances[below].max() if below.any() else outer
        return cls(kernel, rows[alpha > 0], alpha[alpha > 0], centre_norm, float(inner + outer) / 2)

    @property
    def radius(self) -> float:
        return math.sqrt(max(self.squared_radius, 0.0))

    def score(self, rows: Floats) -> Floats:
        """`remoteness` for each row."""
        columns = np.vstack([self.support_vectors.T, self.alpha]).astype(float, order="C")
        return _score(self.kernel, comparable(rows, self.support_vectors), columns)

    def squared_distance(self, rows: Floats) -> Floats:
        """From the centre, in the kernel's space. Beyond `squared_radius` a row is outside."""
        scores = self.score(rows)
        radial = self.kernel.shape <= LAPLACIAN
        return (1.0 - 2.0 * np.exp(-scores) if radial else scores) + self.squared_centre_norm


@compiled
def sphere_weights(gram: Floats, nu: float, tolerance: float) -> Floats:
    """α. The search starts with all weight on the first rows, so put remote rows first."""
    count = len(gram)
    alpha, linear = np.empty(count), np.empty(count)
    lower, upper = np.empty(count), np.empty(count)
    for row in range(count):
        lower[row], upper[row] = 0.0, 1.0 / (nu * count)
        alpha[row] = min(max(1.0 - upper[row] * row, 0.0), upper[row])
        linear[row] = -gram[row, row] / 2
    solve(gram, linear, alpha, lower, upper, tolerance)
    return alpha


@compiled_lean
def remoteness(kernel: Kernel, row: Floats, columns: Array, terms: Array) -> float:
    """Orders rows as their distance from the centre does, and never saturates.

    For a radial kernel it is −log Σ αᵢ k(x, xᵢ); otherwise the squared distance, less a constant.
    """
    factor, gap = expand_row(kernel, row, columns, terms)
    if kernel.shape <= LAPLACIAN:
        return gap - math.log(factor)
    return self_similarity(kernel, row) - 2.0 * factor


@compiled
def _score(kernel: Kernel, rows: Floats, columns: Floats) -> Floats:
    scores, terms = np.empty(len(rows)), np.empty(columns.shape[1])
    for row in range(len(rows)):
        scores[row] = remoteness(kernel, rows[row], columns, terms)
    return scores
