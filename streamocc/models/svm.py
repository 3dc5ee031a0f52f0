"""The two-class soft-margin SVM, on the kernels and the solver of SVDD."""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Array, Bools, Floats
from streamocc.models.kernels import Kernel
from streamocc.models.solver import solve


class Svm(msgspec.Struct, frozen=True):
    """f(x) = Σ wᵢ k(x, xᵢ) + b, positive for anomalies."""

    kernel: Kernel
    support_vectors: Array  # their precision is that of the scores
    weights: Floats
    bias: float

    @classmethod
    def fit(
        cls,
        rows: Array,
        anomalous: Bools,
        costs: Floats,
        kernel: Kernel,
        prior: Floats | None = None,
        tolerance: float = 1e-3,
    ) -> Self:
        """`costs` holds each row's C, which is how a class gets its weight.

        `prior` is another model's margin for each row. It then takes the place of the bias, and
        the SVM learns only what must be added to it: nothing, far from every labelled row.
        """
        count, signs = len(rows), np.where(anomalous, 1.0, -1.0)
        points = rows if prior is None else np.vstack([rows, np.zeros_like(rows[:1])])
        gram, linear = kernel.matrix(points, points), -signs
        lower, upper = np.minimum(signs * costs, 0.0), np.maximum(signs * costs, 0.0)
        if prior is not None:
            # One more weight, unbounded and with no effect, lifts the constraint Σw = 0.
            gram[count], gram[:, count], linear = 0.0, 0.0, np.append(prior - signs, 0.0)
            lower, upper = np.append(lower, -np.inf), np.append(upper, np.inf)
        weights = np.zeros(len(gram))
        solve(gram, linear, weights, lower, upper, tolerance)

        gradient = gram @ weights + linear
        bias = -(gradient[weights < upper].min() + gradient[weights > lower].max()) / 2
        support = np.flatnonzero(weights[:count])
        return cls(kernel, rows[support], weights[support], float(bias) if prior is None else 0.0)

    def score(self, rows: Floats) -> Floats:
        factor, gap = self.kernel.expand(rows, self.support_vectors, self.weights)
        return factor * np.exp(-gap) + self.bias
