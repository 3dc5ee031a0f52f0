"""Joins labels to the decisions that were emitted, whichever of the two comes first."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Array, Ints, compiled
from streamocc.config.labels import LabelSettings
from streamocc.errors import DamagedStateError
from streamocc.evaluation.ring import (
    ROW,
    Ring,
    append,
    find,
    load_ring,
    new_ring,
    save_ring,
    set_mark,
    size,
)
from streamocc.packing import Changes, Parts
from streamocc.records import Decisions, Events, Labels

# An early label looks just like one for another partition's event, so few are kept, and briefly.
_EARLY_CAPACITY = 131_072
_EARLY_LIFETIME = 3_600_000

_UNLABELLED = 0  # any other mark is 4 × the label's arrival + 1 for normal, or + 2 for an anomaly


class Fate(IntEnum):
    """What became of a label that met its event."""

    MATCHED = 0
    EARLY = 1
    CORRECTED = 2
    REPEATED = 3
    TOO_LATE = 4
    WARMING_UP = 5


FATES = Counted(
    "labels",
    "Labels that met their event, by what became of them.",
    "fate",
    tuple(fate.name.lower() for fate in Fate),
)

VERDICT = np.dtype(
    [
        ("event", ROW),
        ("anomalous", "?"),
        ("arrival", "<i8"),
        ("corrects", "?"),  # the event had the opposite label, which came at `first_arrival`
        ("first_arrival", "<i8"),
    ]
)


class _Tables(NamedTuple):
    recent: Ring
    kept: Ring  # flagged and audited events that the cap has pushed out of `recent`
    early: Ring


class _Ledger(NamedTuple):
    verdicts: Array
    filled: Ints
    fates: Ints


class Join:
    def __init__(self, settings: LabelSettings, activity: Activity) -> None:
        self._horizon = settings.horizon
        self._activity = activity
        capacities = settings.max_waiting, settings.max_waiting // 4, _EARLY_CAPACITY
        self._tables = _Tables(*map(new_ring, capacities))

    def __len__(self) -> int:
        return size(self._tables.recent) + size(self._tables.kept)

    def load(self, saved: Parts) -> list[DamagedStateError]:
        rings = self._tables._asdict().items()
        return [error for name, ring in rings for error in load_ring(ring, f"join/{name}", saved)]

    def snapshot(self) -> Changes:
        changes: Changes = {}
        for name, ring in self._tables._asdict().items():
            changes |= save_ring(ring, f"join/{name}")
        return changes

    def process(self, events: Events, decisions: Decisions, labels: Labels) -> Array:
        """Returns a VERDICT for each label that is an event's first, or that corrects its last."""
        emitted = np.zeros(len(events), ROW)
        emitted["id"], emitted["time"] = events.ids.hashes(), events.arrivals
        emitted["score"] = decisions.scores.clip(-1e38, 1e38)
        emitted["flagged"], emitted["audited"] = decisions.flagged, decisions.audited
        heard = np.zeros(len(labels), ROW)
        heard["id"], heard["time"] = labels.ids, labels.arrivals
        marks = 4 * labels.arrivals + 1 + labels.anomalous
        places = np.searchsorted(events.offsets, labels.before)

        ledger = _Ledger(
            np.zeros(len(events) + len(labels), VERDICT),
            np.zeros(1, np.int64),
            np.zeros(len(Fate), np.int64),
        )
        _interleave(self._tables, emitted, heard, marks, places, self._horizon, ledger)
        for name, count in zip(FATES.values, ledger.fates, strict=True):
            self._activity.count(FATES, count, name)
        return ledger.verdicts[: ledger.filled[0]]


@compiled
def _interleave(
    tables: _Tables,
    events: Array,
    labels: Array,
    marks: Ints,
    places: Ints,
    horizon: int,
    ledger: _Ledger,
) -> None:
    label = 0
    for event in range(len(events) + 1):
        while label < len(labels) and places[label] <= event:
            _hear(tables, labels[label], marks[label], horizon, ledger)
            label += 1
        if event < len(events):
            _admit(tables, events[event], ledger)


@compiled
def _admit(tables: _Tables, event: np.void, ledger: _Ledger) -> None:
    recent, kept, early = tables
    if size(recent) == len(recent.rows):
        slot = recent.span[0] % len(recent.rows)
        oldest = recent.rows[slot]
        # An id that is in `kept` already has to be superseded there by its later event.
        if oldest["flagged"] or oldest["audited"] or find(kept, oldest["id"]) >= 0:
            append(kept, oldest, recent.marks[slot])
    number = append(recent, event, _UNLABELLED)

    waiting = find(early, event["id"])
    if waiting >= 0:
        slot = waiting % len(early.rows)
        mark = early.marks[slot]
        if mark != _UNLABELLED and event["time"] - early.rows[slot]["time"] <= _EARLY_LIFETIME:
            _judge(recent, number, mark, Fate.EARLY, ledger)
        set_mark(early, waiting, _UNLABELLED)


@compiled
def _hear(tables: _Tables, label: np.void, mark: int, horizon: int, ledger: _Ledger) -> None:
    for ring in (tables.recent, tables.kept):
        number = find(ring, label["id"])
        if number < 0:
            continue
        if label["time"] - ring.rows[number % len(ring.rows)]["time"] > horizon:
            ledger.fates[Fate.TOO_LATE.value] += 1
        else:
            _judge(ring, number, mark, Fate.MATCHED, ledger)
        return
    append(tables.early, label, mark)


@compiled
def _judge(ring: Ring, number: int, mark: int, fate: Fate, ledger: _Ledger) -> None:
    slot = number % len(ring.rows)
    event, previous = ring.rows[slot], ring.marks[slot]
    if np.isnan(event["score"]):
        fate = Fate.WARMING_UP
    elif previous % 4 == mark % 4:
        fate = Fate.REPEATED
    else:
        verdict = ledger.verdicts[ledger.filled[0]]
        ledger.filled[0] += 1
        verdict["event"] = event
        verdict["anomalous"] = mark % 4 == 2
        verdict["arrival"] = mark // 4
        if previous != _UNLABELLED:
            fate = Fate.CORRECTED
            verdict["corrects"] = True
            verdict["first_arrival"] = previous // 4
        set_mark(ring, number, mark)
    ledger.fates[fate.value] += 1
