"""river's linear one-class SVM, on a Nyström map so that it can enclose the data."""

import math
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Self

import msgspec
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from river import anomaly, optim

from streamocc.arrays import Array, Floats, compiled
from streamocc.models.kernels import Kernel, comparable, expand_rows, laid_out
from streamocc.models.svdd import Svdd

_JITTER = 1e-4
# It follows a change within about eight steps. With a quick intercept too, the two would oscillate.
_LEARNING_RATE, _INTERCEPT_RATE = 0.5, 0.02
_FLOOR = 0.1  # of ρ: where w·φ(x) is no more than the map's own error, the distance decides


class OnlineSvm(msgspec.Struct, dict=True, tag="ocsvm"):
    """A hyperplane w·φ(x) = ρ, where φ(x) = `projection` × k(`landmarks`, x).

    `weights` and `intercept` mirror river's estimator, which can be rebuilt from them exactly.
    """

    kernel: Kernel
    landmarks: Array
    projection: Floats
    nu: float
    weights: Floats
    intercept: float

    @classmethod
    def seeded(cls, sphere: Svdd, landmarks: Floats, nu: float) -> Self:
        """Start at the sphere's solution, which with an RBF kernel is the one-class SVM's too."""
        landmarks, projection = _nystroem(sphere.kernel, landmarks)
        pull = sphere.kernel.matrix(landmarks, sphere.support_vectors) @ sphere.alpha
        centre = projection @ pull
        rho = (1.0 + sphere.squared_centre_norm - sphere.squared_radius) / 2
        # river penalises ν/4 ‖w‖², so its optimum is twice the centre. Its ρ is 1 − intercept.
        return cls(sphere.kernel, landmarks, projection, nu, 2 * centre, 1.0 - 2 * rho)

    def carried(self, kernel: Kernel, landmarks: Floats, nu: float) -> "OnlineSvm":
        """The same function on a new map: it keeps its value at each of the new landmarks."""
        landmarks, projection = _nystroem(kernel, landmarks)
        values = self.kernel.matrix(landmarks, self.landmarks) @ (self.weights @ self.projection)
        return OnlineSvm(kernel, landmarks, projection, nu, projection @ values, self.intercept)

    def learn(self, rows: Floats) -> None:
        """Take one gradient step."""
        mapped = self.kernel.matrix(rows, self.landmarks) @ self.projection.T
        columns = _columns(len(self.weights))
        frame = pd.DataFrame(mapped, columns=columns, copy=False)
        self._estimator.learn_many(nw.from_native(frame))  # or river wraps it twice, slowly
        learned = self._estimator.weights
        self.weights = np.array([learned[name] for name in columns.tolist()])
        self.intercept = float(self._estimator.intercept)
        self.__dict__.pop("_expansion", None)

    def score(self, rows: Floats) -> Floats:
        """About log(ρ / w·φ(x)), so 0 on the boundary. It never saturates."""
        rho = max(1.0 - self.intercept, _JITTER)
        return _score(self.kernel, comparable(rows, self.landmarks), self._expansion, rho)

    @cached_property
    def _expansion(self) -> Array:
        return laid_out(self.landmarks, self.weights @ self.projection)

    @cached_property
    def _estimator(self) -> anomaly.OneClassSVM:
        estimator = anomaly.OneClassSVM(
            nu=self.nu,
            optimizer=optim.SGD(_LEARNING_RATE),
            intercept_lr=_INTERCEPT_RATE,
            initializer=_GivenWeights(self.weights.tolist()),
        )
        estimator.intercept = self.intercept
        return estimator


@compiled
def _score(kernel: Kernel, rows: Floats, columns: Array, rho: float) -> Floats:
    factors, scores = expand_rows(kernel, rows, columns)
    for row, factor in enumerate(factors):
        scores[row] -= math.log((max(factor, 0.0) / rho + _FLOOR) / (1 + _FLOOR))
    return scores


@cache
def _columns(count: int) -> "pd.Index[str]":
    return pd.Index([str(number) for number in range(count)], dtype=object)


def _nystroem(kernel: Kernel, landmarks: Floats) -> tuple[Array, Floats]:
    single: Array = landmarks.astype(np.float32)  # which is then the precision of the scores
    gram = kernel.matrix(single, single) + _JITTER * np.eye(len(single))
    return single, np.linalg.inv(np.linalg.cholesky(gram))


class _GivenWeights(optim.base.Initializer):
    """river has no setter for weights, but it asks an initializer for each in column order."""

    def __init__(self, weights: Iterable[float]) -> None:
        self.weights = iter(weights)

    def __call__(self, shape: int = 1) -> float:
        return next(self.weights)
