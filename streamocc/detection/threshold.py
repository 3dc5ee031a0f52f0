"""The score that normal events pass at a given rate, found among events that aren't all normal."""

import math
from collections.abc import Callable

import msgspec
import numpy as np

from streamocc.arrays import Array, Floats, Ints

_REMEMBERED = 8192
_BULK = 0.12  # the largest share of anomalies that the rule withstands
_SHARES = 0.4, 0.11, 0.03
_MIN_WIDENING, _MAX_WIDENING = 0.95, 2.0
_ROUNDS = 8
_MIN_EVIDENCE = 4
_RAREST_KNOWN = 0.003  # dropping anomalies takes a few normal scores too
_TIE_MARGIN, _TIED_REACH = 3.0, 15.0
SHORT_SPELL = 32  # normal scores come in runs too
_HELD = np.dtype([("owner", "<i8"), ("place", "<i8"), ("score", "<f8"), ("emitted", "<f8")])


class RecentScores(msgspec.Struct):
    scores: list[Floats] = []

    def add(self, scores: Floats) -> None:
        self.scores.append(scores)

    def latest(self, count: int) -> Floats:
        """It also drops what is too old to remember."""
        self.scores = [np.concatenate(self.scores)[-_REMEMBERED:]]
        return self.scores[0][-count:]

    def passed_at(self, *rates: float) -> list[float]:
        normal = _without_anomalies(np.sort(self.latest(_REMEMBERED))[::-1])
        return [_threshold(normal, rate) for rate in rates]


class SpellScores(msgspec.Struct):
    """The scores of a spell count as normal only once it has ended, and only if it was short."""

    pieces: list[Array] = []  # as bytes

    def add(self, owners: Ints, places: Ints, scores: Floats, emitted: Floats) -> None:
        """Each owner has one spell at a time. `places` count from 1 in each spell."""
        held = np.empty(len(owners), _HELD)
        held["owner"], held["place"] = owners, places
        held["score"], held["emitted"] = scores, emitted
        self.pieces.append(held.view(np.uint8))

    def release(self, lengths: Callable[[Ints], Ints]) -> Array:
        """`lengths` tells how long each owner's spell is by now, or 0 if it has none."""
        if not self.pieces:
            return np.empty(0, _HELD)
        held = np.concatenate(self.pieces).view(_HELD)
        order = np.argsort(held["owner"], kind="stable")
        owners, places = held["owner"][order], held["place"][order]
        latest = np.append(owners[1:] != owners[:-1], True)
        ends = np.flatnonzero(latest | np.append(places[1:] <= places[:-1], True))
        last = np.empty(len(held), np.int64)  # of each score's spell
        last[order] = ends[np.searchsorted(ends, np.arange(len(held)))]
        now = lengths(held["owner"])
        going = latest[last] & (now >= places[last])
        short = np.where(going, now, places[last]) <= SHORT_SPELL
        waiting = held[short & going][-_REMEMBERED:]
        self.pieces = [waiting.view(np.uint8)] if len(waiting) else []
        return np.asarray(held[short & ~going])


def _without_anomalies(ranked: Floats) -> Floats:
    """Drop the scores that lie beyond any tail that the rest could have.

    It starts from the bulk and lets scores back in, so anomalies never get to widen the tail.
    """
    dropped, tied = int(_BULK * len(ranked)), _tied(ranked)
    for _ in range(_ROUNDS):
        rest = ranked[dropped:]
        middle, high, top = (_passed_by(rest, share) for share in _SHARES)
        # Each share is 3.6 times the next, so three more such strides reach 1 in 1,000.
        widening = min(max((top - high) / max(high - middle, 1e-9), _MIN_WIDENING), _MAX_WIDENING)
        reach = top + (top - high) * (widening + widening**2 + widening**3)
        reach = max(reach, _TIED_REACH) if tied else reach
        dropped, before = min(int(np.count_nonzero(ranked > reach)), dropped), dropped
        if dropped == before:
            break
    return ranked[dropped:]


def _threshold(normal: Floats, rate: float) -> float:
    """Past the last few scores, each halving of the rate takes one more stride."""
    known = max(rate, _RAREST_KNOWN, _MIN_EVIDENCE / len(normal))
    threshold = _passed_by(normal, known)
    stride = (threshold - _passed_by(normal, min(8 * known, 0.9))) / 3
    threshold += stride * math.log2(known / rate)
    # Tied scores move together at each refit, and must not cross the threshold together.
    return threshold + _TIE_MARGIN * _tied(normal)


def _tied(ranked: Floats) -> bool:
    """Whether the scores take only a few values, so that they have no tail to judge by."""
    return bool(np.count_nonzero(ranked[1:] != ranked[:-1]) < 0.02 * len(ranked))


def _passed_by(ranked: Floats, share: float) -> float:
    return float(ranked[min(int(share * len(ranked)), len(ranked) - 1)])
