"""Counters become rates. A number is taken for a counter while it hardly ever falls."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Bools, Floats, Ints, compiled_lean, look_ahead
from streamocc.detection.features import Features, Table

_TREND = np.dtype(
    [
        ("last", "<f8"),
        ("time", "<f8"),
        ("rises", "<f4"),
        ("falls", "<f4"),
        ("begun", "?"),
        ("counter", "?"),
    ]
)
_RISES_PER_FALL = 24
_MEMORY = 1024


class Rates(NamedTuple):
    trends: Array  # slots × features
    declared: Bools
    undecided: Bools

    @classmethod
    def empty(cls, slots: int, features: Features) -> Self:
        trends = np.zeros((slots, len(features.names)), _TREND)
        return cls(trends, features.of_kind("counter"), features.of_kind("auto"))

    def convert(self, slots: Ints, table: Table, learn: bool) -> Table:
        """The rise per second, or per event where events come faster than that or have no time."""
        values = table.values.copy()
        _convert(self.trends, self.declared, slots, table.times, values, learn)
        return Table(values, table.times, table.words)

    def review(self, slots: Ints) -> Bools:
        """Decide afresh which features are counters. Returns those whose meaning has changed."""
        rises, falls = self.trends["rises"][slots], self.trends["falls"][slots]
        counters = self.undecided & (rises >= _RISES_PER_FALL * (falls + 1))
        changed: Bools = counters != self.trends["counter"][slots]
        self.trends["counter"][slots] = counters
        fading = _MEMORY / np.maximum(rises + falls, _MEMORY)
        self.trends["rises"][slots], self.trends["falls"][slots] = rises * fading, falls * fading
        return changed


def rates_of(times: Floats, counts: Floats) -> Floats:
    """Each row is the history of one counter."""
    rates, slots = counts.reshape(-1, 1).copy(), np.repeat(np.arange(len(counts)), counts.shape[1])
    _convert(
        np.zeros((len(counts), 1), _TREND), np.ones(1, bool), slots, times.ravel(), rates, True
    )
    return rates.reshape(counts.shape)


@compiled_lean
def _convert(
    trends: Array, declared: Bools, slots: Ints, times: Floats, values: Floats, learn: bool
) -> None:
    for event in range(len(slots)):
        look_ahead(trends, slots, event)
        for feature in range(values.shape[1]):
            value, trend = values[event, feature], trends[slots[event], feature]
            if np.isnan(value):
                continue
            rise = value - trend["last"] if trend["begun"] else np.nan
            if trend["counter"] or declared[feature]:
                seconds = (times[event] - trend["time"]) / 1000
                # Single precision hides the rounding of a difference. A fall is a restart.
                rate = np.float32(min(rise / seconds if seconds > 1 else rise, 1e38))
                values[event, feature] = rate if rise >= 0 else np.nan
            if learn:
                trend["rises"] += rise > 0
                trend["falls"] += (rise < 0) | (value < 0)
                trend["last"], trend["time"], trend["begun"] = value, times[event], True
