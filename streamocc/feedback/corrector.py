"""A two-class SVM that learns where the one-class score is wrong, and by how much.

Far from every labelled event it adds nothing, so what has never been labelled still flags.
"""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Array, Bools, Floats, Hashes
from streamocc.models.kernels import Kernel, squared_gaps
from streamocc.models.svm import Svm

_NEUTRAL = float(np.arcsinh(3.0))  # the one-class score that is on neither side of the margin
_SLOPE = 0.6
_MAX_CORRECTION = 6.0
_BEYOND = (0.05, 0.2), (-_MAX_CORRECTION, 0.25)
_STRAYS = 4
_REACH, _MIN_REACH = 2.0, 0.5  # times the spacing of the hard normal examples
_ORDINARY = 2.0
_PLAIN = 1.0  # a score too low to need a label nearby
_PEERS, _MIN_ALIKE, _ALIKE_SHARE, _ALIKE_COSINE = 64, 8, 0.3, 0.8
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

    def clustered(self, scaled: Array, threshold: float) -> Bools:
        """Which events stand out in the same way as a good part of the latest false alarms."""
        peers = _directions(self.scaled[~self.anomalous & (self.scores > threshold)][-_PEERS:])
        alike = (_directions(scaled) @ peers.T > _ALIKE_COSINE).sum(axis=1)
        return np.asarray(alike >= max(_MIN_ALIKE, _ALIKE_SHARE * len(peers)))


class Corrector(msgspec.Struct, frozen=True):
    relevance: Floats
    svm: Svm
    ceiling: float  # in asinh(score): how high labelled normal events go
    pardoned: Floats  # the hard examples that were labelled normal
    reach: float  # how far from those a score may be lowered

    @classmethod
    def fit(cls, examples: Examples) -> Self:
        inputs, anomalous = _inputs(examples.scaled, examples.scores), examples.anomalous
        relevance = _relevance(inputs, anomalous)
        rows = (inputs * relevance).astype(np.float32)  # twice as quick to score with
        kernel = Kernel.for_rows("laplacian", rows, _SHARPNESS)
        kernel = kernel._replace(gamma=min(kernel.gamma, _SHARPNESS))
        imbalance = max((~anomalous).sum() / max(anomalous.sum(), 1), 1)
        costs = _COST * np.where(anomalous, imbalance**_BALANCE, 1.0)
        prior = margins(examples.scores)
        svm = Svm.fit(rows, anomalous, costs, kernel, prior, _TOLERANCE)
        highest = np.sort(np.append(examples.scores[~anomalous], [0.0] * _STRAYS))[-_STRAYS]
        ceiling = max(float(np.arcsinh(highest)), _NEUTRAL)
        pardoned = _excess(examples.scaled[~anomalous & examples.hard])
        return cls(relevance, svm, ceiling, pardoned, max(_REACH * _spacing(pardoned), _MIN_REACH))

    def correct(self, scaled: Array, scores: Floats) -> Floats:
        """The scores, on the same scale, as the labels would have them."""
        inputs = _inputs(scaled, scores)
        corrections = self.svm.score(inputs * self.relevance) / _SLOPE
        # No label vouches for an event that is more remote than any labelled normal one.
        least = np.interp(inputs[:, -1] - self.ceiling, *_BEYOND)
        corrections = np.minimum(np.maximum(corrections, least), _MAX_CORRECTION)
        # Nor for one unlike them all, which a kernel that is wide in many features still reaches.
        lowered = np.flatnonzero((corrections < 0) & (scores > _PLAIN))
        vouched = squared_gaps(_excess(scaled[lowered]), self.pardoned) <= self.reach**2
        corrections[lowered[~vouched]] = 0.0
        return np.sinh(inputs[:, -1] + corrections)


def _excess(scaled: Array) -> Floats:
    """How far each feature is outside its ordinary range, where differences are only noise."""
    features = np.nan_to_num(scaled).astype(float)
    return np.asarray(features - features.clip(-_ORDINARY, _ORDINARY))


def _spacing(rows: Floats) -> float:
    """The distance within which nine rows in ten have a neighbour."""
    if len(rows) < 2:
        return 0.0
    norms = (rows**2).sum(axis=1)
    squares = norms[:, None] + norms - 2 * rows @ rows.T
    np.fill_diagonal(squares, np.inf)
    return float(np.sqrt(max(np.quantile(squares.min(axis=1), 0.9), 0.0)))


def _directions(scaled: Array) -> Floats:
    """Unit vectors, after cubing, so that many ordinary features don't drown the remote ones."""
    cubes = np.nan_to_num(scaled).astype(float) ** 3
    return np.asarray(cubes / np.maximum(np.linalg.norm(cubes, axis=1, keepdims=True), 1e-9))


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
