"""False alarms that keep coming back in the same form stop flagging."""

from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Array, Floats, Hashes
from streamocc.feedback.examples import ROOM, Kind
from streamocc.models.kernels import squared_gaps

PLAIN = 1.0  # the score of the baseline's 85th percentile, up to which nothing stands out

_NOISE = 2.0  # scaled, about 1.7σ: within that, a feature's value tells nothing
_REACH = 0.35  # of an event's excess: it spans a cluster 1σ wide at 8σ, even among 20 features
_HEADROOM = 1.25  # times a cluster's highest score, which one repeat in 17 would pass by chance
_FLOOR = 0.5  # times their median: at the same level, a lasting outage scores less than a blip
_MIN_CLUSTER = 16  # with fewer, scattered false alarms form clusters by chance
MANY_KEYS = 8  # a cluster of fewer keys may be their own habit, and a fault on any other
ANY_KEY = 0  # also the key of events that have none
_PURITY = 0.55  # a cluster has about 0.9, and an even scatter about a third


class Suppression(msgspec.Struct, frozen=True, dict=True):
    """The false alarms that form clusters.

    Wrong labels also call flags false, but those are scattered, or lie among confirmed anomalies.
    So a false alarm counts only if most labelled flags within twice its reach are false alarms
    within its reach.
    """

    points: Floats  # their excess
    keys: Array  # whose events each point suppresses
    scores: Floats

    @classmethod
    def fit(cls, examples: Array) -> Self | None:
        """None if there is no cluster."""
        false = examples.compress(examples["kind"] == Kind.FALSE_ALARM)
        alarms, keys = excess(false["scaled"]), false["key"]
        if len(alarms) < _MIN_CLUSTER:
            return None
        true = examples.compress(examples["kind"] == Kind.ANOMALY)
        weights = np.ones(len(false) + len(true))
        if len(true) == ROOM[Kind.ANOMALY]:  # they stand for the older ones that they pushed out
            ages = examples["seen"].max() + 1 - np.array([false["seen"][0], true["seen"][0]])
            weights[len(false) :] = max(ages[0] / ages[1], 1)
        others = np.vstack([alarms, excess(true["scaled"])])
        sizes = (alarms**2).sum(axis=1, keepdims=True)
        squares = sizes + (others**2).sum(axis=1) - 2 * alarms @ others.T
        near = squares[:, : len(alarms)] < _REACH**2 * sizes
        around = (squares < (2 * _REACH) ** 2 * sizes) @ weights
        clustered = near.sum(axis=1) >= np.maximum(_MIN_CLUSTER, _PURITY * around)
        if not clustered.any():
            return None
        among = near[clustered] @ (keys[:, None] == np.unique(keys))
        keys = np.where(among.sum(axis=1) >= MANY_KEYS, ANY_KEY, keys[clustered])
        return cls(alarms[clustered], keys, false["score"][clustered].astype(float))

    def apply(self, keys: Hashes, scaled: Array, scores: Floats) -> Floats:
        """An event within reach of a cluster, that scores alike, gets a plain score instead."""
        high, lowered, keys = np.flatnonzero(scores > PLAIN), scores.copy(), keys.astype(np.uint32)
        for key in {ANY_KEY, *keys[high].tolist()}.intersection(self._clusters):
            lowest, highest, members = self._clusters[key]
            rows = high if key == ANY_KEY else high[keys[high] == key]
            if not len(rows := rows[(scores[rows] > lowest) & (scores[rows] < highest)]):
                continue
            points = excess(scaled[rows])
            gaps = squared_gaps(points, members)
            rows = rows[gaps < _REACH**2 * (points**2).sum(axis=1)]
            lowered[rows] = PLAIN * scores[rows] / (1 + scores[rows])
        return lowered

    @cached_property
    def _clusters(self) -> dict[int, tuple[float, float, Floats]]:
        """By key: the scores between which an event is alike, and the points."""
        clusters = {}
        for key in set(self.keys.tolist()):
            scores = self.scores[own := self.keys == key]
            clusters[key] = _FLOOR * np.median(scores), _HEADROOM * scores.max(), self.points[own]
        return clusters


def excess(scaled: Array) -> Floats:
    """How far each feature is outside its ordinary range."""
    features = scaled.astype(float)
    return np.asarray(np.copysign(np.fmax(np.abs(features) - _NOISE, 0.0), features))
