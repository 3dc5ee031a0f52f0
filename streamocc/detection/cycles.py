"""Each feature's usual level by hour of the day and of the week, used where it predicts well."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import (
    Array,
    Bytes,
    Floats,
    Ints,
    compiled,
    compiled_lean,
    look_ahead,
    quantiles,
)
from streamocc.paging import WRITTEN

PERIODS = {"none": 0, "day": 24, "week": 168}

_HOUR, _DAY, _WEEK = 3_600_000, 24, 168
_RHYTHM = np.dtype(
    [
        ("period", "u1"),
        ("low", "<f4"),  # values are clipped, so that a wild one can't spoil its hour
        ("high", "<f4"),
        ("sum", "<f8"),  # of the hour under way
        ("count", "<i4"),
        ("hours", "<i4"),
        ("mean", "<f4"),
        ("steps", "<f4"),
        # How far each forecast of an hour's mean was off, beside the next simpler forecast.
        ("trials", "<i4", 2),
        ("error", "<f4", 2),
        ("rival_error", "<f4", 2),
    ]
)
_WILD = 50  # times the window's range
_MEMORY = 4  # periods
_MIN_TRIALS = np.array([20, 96])
_MAX_ERROR = 0.8  # as a share of the rival's


class Cycles(NamedTuple):
    rhythms: Array  # slots × features
    hours: Ints  # the hour under way in each slot
    levels: Array  # slots × (24 + 168) hours × features
    marks: Bytes

    @classmethod
    def empty(cls, slots: int, width: int) -> Self:
        levels = np.zeros((slots, _DAY + _WEEK, width), np.float32)
        rhythms, hours = np.zeros((slots, width), _RHYTHM), np.zeros(slots, np.int64)
        return cls(rhythms, hours, levels, np.zeros(levels.shape[:2], np.uint8))

    def follow(self, slots: Ints, times: Floats, values: Floats, learn: bool) -> Floats:
        """The level that each value's time leads one to expect: 0 where no cycle is in use."""
        return _follow(self, slots, times, values, learn)

    def bound(self, slots: Ints, columns: Floats) -> None:
        """`columns` is slots × features × rows."""
        low, high = quantiles(columns, 0.02, 0.98).clip(-1e30, 1e30)
        margin = np.where(high > low, _WILD * (high - low), 1e30)
        self.rhythms["low"][slots], self.rhythms["high"][slots] = low - margin, high + margin

    def review(self, slots: Ints, choice: str) -> None:
        rhythms = self.rhythms[slots]
        proven = rhythms["error"] < _MAX_ERROR * rhythms["rival_error"]
        proven &= rhythms["trials"] >= _MIN_TRIALS
        best = np.where(proven[..., 1], _WEEK, _DAY * proven[..., 0])
        self.rhythms["period"][slots] = PERIODS.get(choice, best) * (rhythms["hours"] >= _DAY)


@compiled
def _follow(cycles: Cycles, slots: Ints, times: Floats, values: Floats, learn: bool) -> Floats:
    rhythms, hours, levels, _ = cycles
    expected = np.zeros(values.shape)
    for event, slot in enumerate(slots):
        look_ahead(rhythms, slots, event)
        timed = not np.isnan(times[event])
        clock = times[event] / _HOUR if timed else hours[slot] + 0.5
        hour = int(np.floor(clock))
        # A step far back ends the hour too, or one timestamp in the future would stop the clock.
        if learn and not hours[slot] - _DAY <= hour <= hours[slot]:
            _close_hour(cycles, slot)
            hours[slot] = hour
        current = learn and timed and hour == hours[slot]
        for feature in range(values.shape[1]):
            value, rhythm = values[event, feature], rhythms[slot, feature]
            if rhythm["period"]:
                own = levels[slot, :, feature]
                expected[event, feature] = _expect(own, rhythm, clock, value, learn)
            if current and rhythm["low"] < rhythm["high"] and not np.isnan(value):
                rhythm["sum"] += min(max(value, rhythm["low"]), rhythm["high"])
                rhythm["count"] += 1
    return expected


@compiled_lean
def _expect(levels: Array, rhythm: np.void, clock: float, value: float, learn: bool) -> float:
    """From hour to hour a level may glide or step. Whichever has been nearer the mark is used."""
    hour = int(np.floor(clock - 0.5))
    before = _level(levels, rhythm, hour, rhythm["period"])
    after = _level(levels, rhythm, hour + 1, rhythm["period"])
    progress = clock - 0.5 - hour
    gliding, stepping = before + (after - before) * progress, before if progress < 0.5 else after
    expected = stepping if rhythm["steps"] > 0 else gliding
    if learn and not np.isnan(value):
        rhythm["steps"] += (abs(value - gliding) - abs(value - stepping) - rhythm["steps"]) / 4096
    return expected


@compiled_lean
def _level(levels: Array, rhythm: np.void, hour: int, period: int) -> float:
    if period == _WEEK and not np.isnan(levels[_DAY + hour % _WEEK]):
        return float(np.float64(levels[_DAY + hour % _WEEK]))
    daily = levels[hour % _DAY]
    return float(np.float64(rhythm["mean"] if np.isnan(daily) else daily))


@compiled_lean
def _close_hour(cycles: Cycles, slot: int) -> None:
    hour = cycles.hours[slot]
    for feature in range(cycles.rhythms.shape[1]):
        rhythm, levels = cycles.rhythms[slot, feature], cycles.levels[slot, :, feature]
        if not rhythm["count"]:
            continue
        if not rhythm["hours"]:
            for place in range(len(levels)):
                levels[place], cycles.marks[slot, place] = np.nan, WRITTEN
        mean, rival = rhythm["sum"] / rhythm["count"], rhythm["mean"]
        rhythm["sum"], rhythm["count"], rhythm["hours"] = 0.0, 0, rhythm["hours"] + 1
        rhythm["mean"] += (mean - rival) / min(rhythm["hours"], _MEMORY * _DAY)
        for cycle, period in enumerate((_DAY, _WEEK)):
            place = cycle * _DAY + hour % period
            forecast, levels[place], cycles.marks[slot, place] = levels[place], mean, WRITTEN
            if np.isnan(forecast):
                continue
            rhythm["trials"][cycle] += 1
            pace = 1 / min(rhythm["trials"][cycle], 2 * _WEEK)
            errors, rival_errors = rhythm["error"], rhythm["rival_error"]
            # An incident must neither discredit the cycle nor become tomorrow's expectation.
            most = 10 * rival_errors[0] if rhythm["period"] else np.inf
            errors[cycle] += pace * (min(abs(mean - forecast), most) - errors[cycle])
            rival_errors[cycle] += pace * (min(abs(mean - rival), most) - rival_errors[cycle])
            step = min(max(mean - forecast, -3 * errors[cycle]), 3 * errors[cycle])
            levels[place] = forecast + step / min(2 + rhythm["trials"][cycle] // period, _MEMORY)
            rival = forecast
