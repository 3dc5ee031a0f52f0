"""A two-class SVM that learns where the one-class score is wrong, and by how much.

Far from every labelled event it adds nothing, so what has never been labelled still flags.
"""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Array, Bools, Floats, Hashes
from streamocc.models.kernels import Kernel
from streamocc.models.svm import Svm

_NEUTRAL = float(np.arcsinh(3.0))  # the one-class score that is on neither side of the margin
_SLOPE = 0.6
_MAX_CORRECTION = 6.0
_BEYOND = (0.05, 0.2), (-_MAX_CORRECTION, 0.25)
_STRAYS = 4
_COST = 3.0
_BALANCE = 0.5  # 1 would give both classes the same total weight
_SHARPNESS = 1.0
_MIN_RELEVANCE = 0.2
_TOLERANCE = 0.05
_ANOMALIES, _HARD_NORMALS, _EASY_NORMALS = 256, 384, 128


def margins(scores: Floats) -> Floats:
    return np.asarray(_SLOPE * (np.arcsinh(scores) - _NEUTRAL))


class Examples(msgspec.Struct, frozen=True):
    """Labelled events, the oldest first. The normal ones are under-sampled."""

    ids: Hashes
    scaled: Array
    scores: Floats
    anomalous: Bools
    hard: Bools  # inside the margin, or on its wrong side, when the label came

    @classmethod
    def none(cls, width: int) -> Self:
        rows, no = np.empty((0, width), np.float32), np.empty(0, bool)
        return cls(np.empty(0, np.uint64), rows, np.empty(0), no, no)

    def rows(self, rows: Bools | slice) -> "Examples":
        return Examples(*(column[rows] for column in msgspec.structs.astuple(self)))

    def extended(self, newer: "Examples") -> "Examples":
        columns = zip(*map(msgspec.structs.astuple, (self, newer)), strict=True)
        both = Examples(*map(np.concatenate, columns))
        kept = np.zeros(len(both.ids), bool)
        for group, room in (
            (both.anomalous, _ANOMALIES),
            (~both.anomalous & both.hard, _HARD_NORMALS),
            (~both.anomalous & ~both.hard, _EASY_NORMALS),
        ):
            kept[np.flatnonzero(group)[-room:]] = True
        return both.rows(kept)


class Corrector(msgspec.Struct, frozen=True):
    relevance: Floats
    svm: Svm
    ceiling: float  # in asinh(score): how high labelled normal events go

    @classmethod
    def fit(cls, examples: Examples) -> Self:
        inputs, anomalous = _inputs(examples.scaled, examples.scores), examples.anomalous
        relevance = _relevance(inputs, anomalous)
        rows = inputs * relevance
        kernel = Kernel.for_rows("laplacian", rows, _SHARPNESS)
        kernel = kernel._replace(gamma=min(kernel.gamma, _SHARPNESS))
        imbalance = max((~anomalous).sum() / max(anomalous.sum(), 1), 1)
        costs = _COST * np.where(anomalous, imbalance**_BALANCE, 1.0)
        prior = margins(examples.scores)
        svm = Svm.fit(rows, anomalous, costs, kernel, prior, _TOLERANCE)
        highest = np.sort(np.append(examples.scores[~anomalous], [0.0] * _STRAYS))[-_STRAYS]
        return cls(relevance, svm, max(float(np.arcsinh(highest)), _NEUTRAL))

    def correct(self, scaled: Array, scores: Floats) -> Floats:
        """The scores, on the same scale, as the labels would have them."""
        inputs = _inputs(scaled, scores)
        corrections = self.svm.score(inputs * self.relevance) / _SLOPE
        # No label vouches for an event that is more remote than any labelled normal one.
        least = np.interp(inputs[:, -1] - self.ceiling, *_BEYOND)
        return np.sinh(inputs[:, -1] + np.minimum(np.maximum(corrections, least), _MAX_CORRECTION))


def _inputs(scaled: Array, scores: Floats) -> Floats:
    """The score is an input too, which sets an event far beyond the labelled ones apart."""
    inputs = np.empty((len(scores), scaled.shape[1] + 1))
    inputs[:, :-1], inputs[:, -1] = scaled, scores
    inputs[np.isnan(inputs)] = 0.0
    return np.arcsinh(inputs, out=inputs)


def _relevance(inputs: Floats, anomalous: Bools) -> Floats:
    """Features count by how far the classes differ in them, in level or in size."""
    relevance = np.ones(inputs.shape[1])
    if min(anomalous.sum(), (~anomalous).sum()) >= 4:
        both = np.stack([inputs, np.abs(inputs)])
        gaps = np.abs(both[:, anomalous].mean(axis=1) - both[:, ~anomalous].mean(axis=1))
        gaps = (gaps / (both.std(axis=1) + 0.1)).max(axis=0) ** 2
        relevance = _MIN_RELEVANCE + (1 - _MIN_RELEVANCE) * gaps / max(gaps[:-1].max(), 1e-9)
    relevance[-1] = 1.0
    return relevance
