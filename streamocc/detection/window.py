"""A sample of each slot's past. Events of an incident are held apart, unless it lasts."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import (
    Array,
    Bools,
    Bytes,
    Floats,
    Hashes,
    Ints,
    compiled,
    compiled_lean,
    look_ahead,
    quantiles,
)
from streamocc.config.detection import DetectorSettings
from streamocc.paging import WRITTEN

_RECORD = np.dtype(
    [
        ("offered", "<i8"),  # events since the baseline began, those held apart excepted
        ("filled", "<i8"),
        ("held", "<i8"),  # events since the spell of unusual events began
        ("pardons", "<i8"),
        ("heat", "<f8"),  # the recent share of unusual events
        ("per_day", "<f8"),
    ]
)
_MEAN_AGE = 32_768  # events
_SLOW_EVERY = 4  # one row in this many stays for a day, however fast events come
_DAY = 86_400_000
_LONG_ENOUGH = 3 * _DAY
_MIN_BASELINE = 64
_PARDONED_PART = 16  # false alarms are all extreme, so they get only this part of the rows
_HEAT_MEMORY, _HOT, _COOL = 16, 0.3, 0.1


class Windows(NamedTuple):
    """Reservoir sampling that stops slowing down, so that old rows fade at a steady rate."""

    records: Array
    rows: Floats  # slots × (capacity, then the rows held apart) × features
    times: Floats
    marks: Bytes
    capacity: int

    @classmethod
    def empty(cls, slots: int, width: int, capacity: int, held: int) -> Self:
        shape = slots, capacity + held
        rows, marks = np.zeros((*shape, width)), np.zeros(shape, np.uint8)
        return cls(np.zeros(slots, _RECORD), rows, np.zeros(shape), marks, capacity)

    def add(
        self, slots: Ints, times: Floats, values: Floats, unusual: Bools, draws: Hashes
    ) -> Ints:
        """Returns each event's place in a spell of unusual events, or 0 if it is in none."""
        return _add(self, slots, times, values, unusual, draws)

    def adopt_lasting(self, slots: Ints, settings: DetectorSettings) -> int:
        """Where a spell has lasted, its events become the window. Returns in how many slots."""
        adopted = 0
        for slot in slots[self.records["held"][slots] >= _MIN_BASELINE].tolist():
            record = self.records[slot]
            count = min(record["held"], self.rows.shape[1] - self.capacity)
            held = slice(self.capacity, self.capacity + count)
            span = _span(self.times[slot, held])
            many = record["held"] >= min(settings.baseline_events, record["offered"])
            brief = span < settings.baseline_time  # false where events have no times
            if not brief and (many or span >= _LONG_ENOUGH):
                self.rows[slot, :count] = self.rows[slot, held]
                self.times[slot, :count] = self.times[slot, held]
                self.marks[slot, :count] = WRITTEN
                record["filled"], record["offered"] = count, record["held"]
                record["held"] = record["heat"] = 0
                adopted += 1
        return adopted

    def measure_pace(self, slots: Ints, size: int) -> Floats:
        """Events a day, judging by the first `size` rows; NaN if they have no times."""
        fast = np.flatnonzero(np.arange(size) % _SLOW_EVERY)
        span = np.maximum(_span(self.times[slots[:, None], fast]), 1)
        events = np.minimum(self.records["offered"][slots], 2 * _MEAN_AGE)
        pace: Floats = events * _DAY / span
        self.records["per_day"][slots] = np.nan_to_num(pace)
        return pace

    def amend(self, slots: Ints, times: Floats, values: Floats, normal: Bools) -> int:
        """Enter events known to be normal and remove the others. Returns how many rows changed."""
        return _amend(self, slots, times, values, normal)


def _span(times: Floats) -> Floats:
    """From first to last, judged by the middle ones, which a few wrong clocks can't move."""
    early, late = quantiles(times, 0.1, 0.9)
    return np.asarray((late - early) / 0.8)


@compiled
def _add(
    windows: Windows, slots: Ints, times: Floats, values: Floats, unusual: Bools, draws: Hashes
) -> Ints:
    spells, capacity = np.zeros(len(slots), np.int64), windows.capacity
    room = windows.rows.shape[1] - capacity
    for event, slot in enumerate(slots):
        look_ahead(windows.records, slots, event)
        record, draw = windows.records[slot], np.int64(draws[event] >> np.uint64(1))
        record["heat"] += (unusual[event] - record["heat"]) / _HEAT_MEMORY
        if record["heat"] > (_COOL if record["held"] else _HOT):
            spells[event] = record["held"] = record["held"] + 1
            place = record["held"] - 1 if record["held"] <= room else draw % record["held"]
            place = capacity + place if place < room else -1
        else:
            record["held"], record["offered"] = 0, record["offered"] + 1
            place, age = draw % capacity, float(_MEAN_AGE)
            if place % _SLOW_EVERY == 0:
                age = max(age, record["per_day"])
            if record["filled"] < capacity:
                place, record["filled"] = record["filled"], record["filled"] + 1
            elif (draw >> 31) / 2**32 * min(record["offered"], age) >= capacity:
                place = -1
        if place >= 0:
            _put(windows, slot, place, times[event], values[event])
    return spells


@compiled
def _amend(windows: Windows, slots: Ints, times: Floats, values: Floats, normal: Bools) -> int:
    changed = 0
    for event, slot in enumerate(slots):
        record, rows = windows.records[slot], windows.rows[slot]
        place = _find(rows[: record["filled"]], windows.times[slot], values[event], times[event])
        if normal[event] and place < 0:
            record["pardons"] += 1
            place = record["pardons"] % max(record["filled"] // _PARDONED_PART, 1)
            _put(windows, slot, place, times[event], values[event])
            changed += 1
        elif not normal[event] and place >= 0 and record["filled"] > _MIN_BASELINE:
            last = record["filled"] = record["filled"] - 1
            _put(windows, slot, place, windows.times[slot, last], rows[last])
            changed += 1
    return changed


@compiled_lean
def _find(rows: Floats, times: Floats, row: Floats, time: float) -> int:
    """A missing value matches anything."""
    for place in range(len(rows)):
        feature = 0
        while feature < len(row) and not abs(rows[place, feature] - row[feature]) > 0:
            feature += 1
        if feature == len(row) and not abs(times[place] - time) > 0:
            return place
    return -1


@compiled_lean
def _put(windows: Windows, slot: int, place: int, time: float, row: Floats) -> None:
    windows.times[slot, place], windows.marks[slot, place] = time, WRITTEN
    for feature in range(len(row)):
        windows.rows[slot, place, feature] = row[feature]
