"""Features on one scale, which a wild value can't distort."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    compiled,
    compiled_lean,
    count_known,
    look_ahead,
    squared_lengths,
)
from streamocc.config.detection import InputSettings
from streamocc.detection.features import Features

_SCALE = np.dtype([("centre", "<f8"), ("gain", "<f8"), ("knee", "<f8")])
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MIN_VALUES = 16
_WILD = 10.0  # times the 90th percentile of the deviations
_ROUTINE, _SWITCH_SPREAD = 0.01, 0.4
SET_ASIDE = 0.2  # the share of a window that its scale is fitted without
_ROUNDS = 1
_KNEE, _WANDERING_KNEE = 3.5, 1.0
_LIGHT_TAIL = 3.6  # mean deviations to the 99th percentile; a Gaussian has 3.2
_CONSTANT_SPREAD = 1e-3  # of the constant's size


class Scales(NamedTuple):
    """z = knee × asinh((x − median) / (knee × mean absolute deviation)).

    That is linear up to the knee and logarithmic after. Where a feature wanders and has a heavy
    tail, large deviations are common and the knee comes early. A feature with too few values has
    no centre, and counts for nothing.
    """

    records: Array  # slots × features
    quiet: Floats  # features × 2: the open range of deviations that the user wants ignored
    categorical: Bools

    @classmethod
    def empty(cls, slots: int, features: Features, settings: InputSettings) -> Self:
        quiet = []
        for name, kind in zip(features.names, features.kinds, strict=True):
            field = settings.field(name)
            direction, least = field.direction, field.min_deviation
            if kind == "category":
                direction, least = "up", 0.0
            quiet.append(
                (-np.inf if direction == "up" else -least, np.inf if direction == "down" else least)
            )
        return cls(np.zeros((slots, len(quiet)), _SCALE), np.array(quiet), features.categorical)

    def apply(self, slots: Ints, rows: Floats) -> Floats:
        """NaN where a value is missing or ignored."""
        return _apply(self.records, self.quiet, slots, rows)

    def fit(self, slots: Ints, windows: Floats, wandering: Bools) -> Floats:
        """Fit, drop the most remote rows, and fit again, so that anomalies don't set the scale.

        `windows` is slots × rows × features. Returns them scaled, the most remote first.
        """
        count, size, width = windows.shape
        centre, spread, least, reach = _locate(windows)
        wandering = wandering & ~(reach < _LIGHT_TAIL * spread)
        constant = np.where(np.abs(centre) > 0, np.abs(centre), 1.0) * _CONSTANT_SPREAD
        spread = np.where(spread > 0, spread, np.maximum(constant, 1e-100))
        least = np.where(self.categorical, 1.0, least)  # a category's surprise is in nats
        knee = np.where(wandering & ~self.categorical, _WANDERING_KNEE, _KNEE)
        self.records["knee"][slots] = knee
        rows = windows.reshape(-1, width)
        for done in range(_ROUNDS + 1):
            spread = np.maximum(spread, least)
            self.records["centre"][slots], self.records["gain"][slots] = centre, 1 / (knee * spread)
            scaled = self.apply(np.repeat(slots, size), rows)
            remoteness = squared_lengths(scaled).reshape(count, size)
            order = (
                np.argsort(-remoteness, axis=1, kind="stable") + size * np.arange(count)[:, None]
            )
            if done < _ROUNDS:
                closer, narrower, *_ = _locate(rows.take(order[:, int(size * SET_ASIDE) :], axis=0))
                centre = np.where(np.isnan(closer), centre, closer)
                spread = np.where(narrower > 0, narrower, spread)
        return np.asarray(scaled.take(order, axis=0))


def _locate(windows: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The median, the mean deviation, the least spread that makes sense, and the 99th percentile
    of the deviations."""
    columns = windows.mT.copy()
    columns.sort()
    facts = _describe(columns.reshape(-1, columns.shape[-1])).reshape(-1, *columns.shape[:-1])
    centre, known, moved, usual, step, total, reach = facts
    varied, counted = moved >= 3, np.maximum(known, 1)
    # Where switches are usually all off, one that is routinely on would flag whenever it is.
    switches = (step == usual) & (moved >= _ROUTINE * known)
    all_off = (1 - switches * moved / counted).prod(axis=-1, keepdims=True)
    least = np.where(switches, _SWITCH_SPREAD * all_off * step, 0.0)
    return (
        np.where(known >= _MIN_VALUES, centre, np.nan),
        np.where(varied, total / counted, 0.0),
        np.where(varied, least, 0.0),
        reach,
    )


@compiled
def _describe(columns: Floats) -> Floats:
    """Of each sorted column: its median; how many values it has, and how many are off the median;
    the 90th percentile and the least of those deviations; their sum, with wild ones tamed; and the
    99th percentile of all."""
    facts, deviations = np.zeros((7, len(columns))), np.zeros(columns.shape[1] + 1)
    for place, column in enumerate(columns):
        known = count_known(column)
        centre, low, high, moved, total = column[known // 2], 0, known - 1, 0, 0.0
        for rank in range(known):  # the largest deviation left is always at one end
            below, above = centre - column[low], column[high] - centre
            deviations[rank] = max(below, above)
            low, high = low + (below > above), high - (below <= above)
            moved += deviations[rank] > 1e-13 * abs(centre) + 1e-100
        usual = deviations[(moved + 9) // 10]
        for rank in range(known):
            total += min(deviations[rank], _WILD * usual)
        step = deviations[max(moved - 1, 0)]
        reach = deviations[known - 1 - int(0.99 * known)] if known else np.nan
        found = centre, float(known), float(moved), usual, step, total, reach
        for fact, value in enumerate(found):
            facts[fact, place] = value
    return facts


@compiled
def _apply(records: Array, quiet: Floats, slots: Ints, rows: Floats) -> Floats:
    scaled, knees = np.empty(rows.shape), np.empty(rows.shape)
    for row, slot in enumerate(slots):
        look_ahead(records, slots, row)
        for feature in range(rows.shape[1]):
            scale = records[slot, feature]
            deviation = rows[row, feature] - scale["centre"]
            # As two comparisons, one would be a branch on the sign, which can't be predicted.
            ignored = max(quiet[feature, 0] - deviation, deviation - quiet[feature, 1]) < 0
            scaled[row, feature] = np.nan if ignored else deviation * scale["gain"]
            knees[row, feature] = scale["knee"]
    _bend(scaled.reshape(-1), knees.reshape(-1))
    return scaled


@compiled_lean
def _bend(values: Floats, knees: Floats) -> None:
    for place in range(len(values)):
        values[place] = knees[place] * asinh(values[place])


@compiled_lean
def asinh(x: float) -> float:
    """To within 1e-7, in plain arithmetic, which vectorises where the C library's doesn't."""
    size = abs(x) if abs(x) < 1e150 else 1e150
    bits = np.float64(size + math.sqrt(size * size + 1)).view(np.int64)
    # The argument of the logarithm is 2^power × fraction, with the fraction from √½ to √2.
    power = (bits - _ROOT_HALF_BITS) >> 52
    fraction = np.int64(bits - (power << 52)).view(np.float64)
    t = (fraction - 1) / (fraction + 1)
    series = 2 * t * (1 + t * t * (1 / 3 + t * t * (1 / 5 + t * t / 7)))
    return x if np.isnan(x) else math.copysign(np.int32(power) * math.log(2) + series, x)
