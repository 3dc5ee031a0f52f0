"""The RBF kernel. Each row is computed alone, because BLAS rounds by the shape of the batch."""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Floats, compiled


class Rbf(msgspec.Struct, frozen=True):
    """k(x, y) = exp(−γ‖x − y‖²)."""

    gamma: float

    @classmethod
    def for_rows(cls, rows: Floats) -> Self:
        """The kernel whose bandwidth is the median squared distance between distinct rows."""
        sample = rows[:128]
        distances = squared_distances(sample, sample)
        distinct = distances[distances > 1e-12]
        return cls(1.0 / float(np.median(distinct)) if len(distinct) else 1.0)

    def __call__(self, rows: Floats, points: Floats) -> Floats:
        return np.exp(-self.gamma * squared_distances(rows, points))

    def expand(self, rows: Floats, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Σ wⱼ k(x, pⱼ) for each row x, as `(factor, gap)`: the sum is factor × exp(−gap).

        `gap` is γ times the squared distance to the nearest point. Far from every point the sum
        itself underflows, while both of these keep their meaning.
        """
        exponents = squared_distances(rows, points)
        nearest = exponents.min(axis=1)
        exponents -= nearest[:, None]
        exponents *= -self.gamma
        return _weighted_sums(np.exp(exponents, out=exponents), weights), self.gamma * nearest


def squared_distances(rows: Floats, points: Floats) -> Floats:
    return _squared_distances(np.ascontiguousarray(rows), np.ascontiguousarray(points.T))


@compiled
def _squared_distances(rows: Floats, columns: Floats) -> Floats:
    distances = np.zeros((len(rows), columns.shape[1]))
    for row in range(len(rows)):
        total = distances[row]
        for feature in range(len(columns)):
            value, column = rows[row, feature], columns[feature]
            for point in range(len(column)):
                total[point] += (value - column[point]) ** 2
    return distances


@compiled
def _weighted_sums(matrix: Floats, weights: Floats) -> Floats:
    sums = np.empty(len(matrix))
    for row in range(len(matrix)):
        total = 0.0
        for column in range(len(weights)):
            total += matrix[row, column] * weights[column]
        sums[row] = total
    return sums
