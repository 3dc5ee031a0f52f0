"""A sample of each key's normal events. `admission` decides what enters it."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import (
    Array,
    Floats,
    Ints,
    compiled_lean,
    quantiles,
)
from streamocc.config.detection import DetectorSettings
from streamocc.features.schema import Schema
from streamocc.state.paging import DIRTY, Tracked
from streamocc.state.store import Store

BATCH = 32  # a key's events are admitted or quarantined so many at a time
SPARE = 48  # rows of the quarantine's sample, and of the former baseline
MIN_EVENTS = 64  # for a baseline
_WINDOW, _KEY_WINDOW = 1024, 288  # rows: without keys, and with them

_KEY = np.dtype(
    [
        ("seen", "<i8"),
        ("offered", "<i8"),  # events that the window is a sample of
        ("filled", "<i4"),
        ("former_filled", "<i4"),
        ("next_refit", "<i8"),
        ("fitted", "?"),
        ("series", "?"),  # as of its last batch
        ("unusual", "u1"),  # events of the batch under way
        ("streak", "<i4"),  # batches in a row that didn't fit
        ("progress", "<f4"),  # at 1, a change has lasted
        ("quarantined", "<i8"),  # events since `progress` was 0
        ("times", "<f8", 3),  # of the last events: their median is proof against one wrong clock
        ("time", "<f8"),  # at the end of the last batch
        ("since", "<f8"),  # a time within the change that brought the baseline about
        ("former_since", "<f8"),
        ("ticking", "<i8"),  # events during which the clock moved
        ("stalled", "<i8"),  # events since it last did
    ]
)
_FEATURE = np.dtype(
    [
        ("origin", "<f8"),  # rows hold differences from it, so single precision is enough
        ("low", "<f4"),  # the middle 80% of the window
        ("high", "<f4"),
        ("former_low", "<f4"),
        ("former_high", "<f4"),
        ("progress", "<f4"),
    ]
)
_MEAN_AGE = 32_768  # events, of a full window's rows
_REMOTE = 1000.0  # ranges from the origin, beyond which single precision would blur the rows


class Baselines(NamedTuple):
    """Each key's window, its last batch, a sample of its quarantine, and its former baseline."""

    keys: Array
    features: Array  # slots × features
    recent: Tracked  # slots × BATCH × features
    rows: Tracked  # slots × (the window, the quarantine's sample, the former baseline) × features
    keyed: bool
    capacity: int
    lasting_events: int
    lasting_time: int

    @classmethod
    def declare(cls, store: Store, schema: Schema, settings: DetectorSettings) -> Self:
        own, width = store.stage("baselines", version=1), len(schema)
        capacity = _KEY_WINDOW if schema.keyed else _WINDOW
        return cls(
            own.per_key("keys", _KEY),
            own.per_key("features", _FEATURE, width),
            own.per_row("recent", np.float32, BATCH, width, padding=np.nan),
            own.per_row("rows", np.float32, capacity + 2 * SPARE, width, padding=np.nan),
            schema.keyed,
            capacity,
            settings.baseline_events,
            settings.baseline_time,
        )

    def window(self, slots: Ints, places: Ints) -> Floats:
        """The rows at these places. The two broadcast together."""
        rows: Floats = self.rows.values[slots, places] + self.features["origin"][slots]
        return rows

    def disown(self, slots: Ints, start: int, end: int) -> Ints:
        """Undo what this span has done to these baselines, short of taking out single rows.

        Returns the slots whose former baseline is back, and which are due for a refit.
        """
        keys = self.keys
        present, former, latest = (
            (keys[name][slots] >= start) & (keys[name][slots] <= end)
            for name in ("since", "former_since", "time")
        )
        keys["former_filled"][slots[former]] = 0
        undone = slots[present & (keys["former_filled"][slots] > 0)]
        calmed = np.union1d(slots[latest], undone)
        keys["progress"][calmed] = keys["quarantined"][calmed] = keys["streak"][calmed] = 0
        self.features["progress"][calmed] = 0
        rows, flags = self.rows
        rows[undone, :SPARE], flags[undone, :SPARE] = rows[undone, self.capacity + SPARE :], DIRTY
        keys["filled"][undone] = keys["offered"][undone] = keys["former_filled"][undone]
        keys["since"][undone], keys["former_filled"][undone] = keys["former_since"][undone], 0
        keys["next_refit"][undone] = keys["seen"][undone]
        keys["unusual"][undone] = BATCH  # the batch under way was judged by the wrong baseline
        return undone

    def describe(self, slots: Ints, size: int) -> None:
        """At a refit on the first `size` rows: note the range that batches are compared with."""
        features = self.features
        low, high = quantiles(self.rows.values[slots, :size].mT.astype(float), 0.1, 0.9)
        features["low"][slots], features["high"][slots] = low, high
        for place, column in np.argwhere(np.abs(low) > _REMOTE * (high - low)).tolist():
            _move_origin(self, slots[place], column)

    def fill_in(self, slots: Ints, size: int) -> None:
        """Before a refit: a field that has lately become regular would take long to enter an old
        window, so its latest values stand in, and the window renews itself sooner."""
        recent, rows = self.recent.values, self.rows.values
        if not (missing := np.isnan(rows[slots, :size])).any():
            return
        lately, before = 1 - np.isnan(recent[slots]).mean(axis=1), 1 - missing.mean(axis=1)
        for place, column in np.argwhere((lately > 0.75) & (before < lately / 2)).tolist():
            slot = slots[place]
            values, gaps = recent[slot, :, column], np.isnan(rows[slot, :size, column])
            rows[slot, :size, column][gaps] = np.resize(values[~np.isnan(values)], gaps.sum())
            self.rows.flags[slot, :size], self.keys["offered"][slot] = DIRTY, size


@compiled_lean
def is_due(key: np.void) -> bool:
    """For a refit."""
    return bool(key["seen"] >= max(key["next_refit"], MIN_EVENTS))


@compiled_lean
def _move_origin(state: Baselines, slot: int, column: int) -> None:
    feature = state.features[slot, column]
    shift = feature["low"]
    feature["origin"] += shift
    feature["low"], feature["high"] = 0.0, feature["high"] - shift
    feature["former_low"] -= shift
    feature["former_high"] -= shift
    for values, flags in state.recent, state.rows:
        for row in range(values.shape[1]):
            if flags[slot, row]:
                values[slot, row, column] -= shift
                flags[slot, row] = DIRTY


@compiled_lean
def sample(
    state: Baselines, slot: int, first: int, size: int, offered: int, filled: int, draw: np.uint64
) -> int:
    """Reservoir sampling that stops slowing down, so that old rows fade at a steady rate."""
    for row in range(BATCH):
        draw = draw * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        place = int(np.int64(draw >> np.uint64(33))) % min(max(offered + row + 1, size), _MEAN_AGE)
        place = filled + row if filled + row < size else place
        if place < size:
            _copy(state.recent.values, row, state.rows, first + place, slot)
    return offered + BATCH


@compiled_lean
def stand_in(state: Baselines, slot: int, column: int, draw: np.uint64) -> None:
    """Values from the window take the place of this feature's in the last batch."""
    first, filled = int(np.int64(draw >> np.uint64(33))), state.keys[slot]["filled"]
    for row in range(BATCH):
        place = (first + row) % filled
        state.recent.values[slot, row, column] = state.rows.values[slot, place, column]


@compiled_lean
def adopt(state: Baselines, slot: int, first: int, count: int) -> None:
    """The window becomes the former baseline. These rows and the last batch take its place."""
    key, rows, spare = state.keys[slot], state.rows, state.capacity
    for row in range(count):
        _copy(rows.values, first + row, rows, spare + row, slot)
    key["former_filled"] = min(key["filled"], SPARE)
    for row in range(key["former_filled"]):
        place = row * key["filled"] // key["former_filled"]
        _copy(rows.values, place, rows, spare + SPARE + row, slot)
    for row in range(count):
        _copy(rows.values, spare + row, rows, row, slot)
    for row in range(BATCH):
        _copy(state.recent.values, row, rows, count + row, slot)
    key["filled"] = count + BATCH
    key["offered"] = key["filled"]
    key["progress"] = key["quarantined"] = key["streak"] = 0
    key["next_refit"] = key["seen"]
    for column in range(state.features.shape[1]):
        feature = state.features[slot, column]
        feature["former_low"], feature["former_high"] = feature["low"], feature["high"]
        feature["progress"] = 0.0


@compiled_lean
def forget(state: Baselines, slot: int, column: int) -> None:
    """This feature has changed its meaning."""
    key = state.keys[slot]
    for values, flags in state.recent, state.rows:
        for row in range(values.shape[1]):
            if flags[slot, row]:
                values[slot, row, column], flags[slot, row] = np.nan, DIRTY
    state.features[slot, column]["origin"] = 0.0
    key["offered"] = key["filled"]
    key["next_refit"] = key["seen"] + 1


@compiled_lean
def _copy(source: Array, row: int, target: Tracked, place: int, slot: int) -> None:
    for column in range(source.shape[2]):
        target.values[slot, place, column] = source[slot, row, column]
    target.flags[slot, place] = DIRTY
