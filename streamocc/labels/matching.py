"""The compiled loop of the join: it takes events and labels one by one, in their merged order."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streamocc.arrays import Array, Floats, Ints, compiled_lean
from streamocc.labels.ring import (
    LOOK_AHEAD,
    ROW,
    Ring,
    append,
    expect,
    find,
    find_earlier,
    set_mark,
    size,
    tag,
)

EARLY_LIFETIME = 3_600_000
UNLABELLED, IGNORED = 0, 3  # marks that are no label
TRACED = 64  # the id of one evicted event in this many is remembered


class Fate(IntEnum):
    """What became of a label that met its event; then of events and of labels that met none."""

    MATCHED = 0
    EARLY = 1
    CORRECTED = 2
    REPEATED = 3
    TOO_LATE = 4
    TOO_EARLY = 5
    WARMING_UP = 6
    IGNORED = 7
    ASSUMED = 8
    EVICTED = 9
    EVENT_EVICTED = 10
    PUSHED_OUT = 11
    COVERED = 12  # by the label of an incident or a span


_JUDGED = [(n, ROW[n]) for n in ("id", "time", "score", "flagged", "audited", "group", "chance")]
VERDICT = np.dtype(
    [
        ("event", _JUDGED),
        ("anomalous", "?"),
        ("arrival", "<i8"),
        ("corrects", "?"),  # the event had the opposite label, which came at `first_arrival`
        ("first_arrival", "<i8"),
    ]
)


class Tables(NamedTuple):
    recent: Ring
    kept: Ring  # flagged and audited events that the cap has pushed out of `recent`
    early: Ring  # labels that have met no event
    gone: Ring  # a sample of the evicted events
    flags: Ring  # flagged events with their incident for an id, and their own id for a mark


class Rules(NamedTuple):
    horizon: int
    assume_normal: bool
    unsettled: Ints  # no row of `recent`, or of `kept`, before this one is still without a label


class Ledger(NamedTuple):
    verdicts: Array
    filled: Ints
    fates: Ints
    tags: Ints  # of each verdict's event


def to_marks(arrivals: Ints, anomalous: Array) -> Ints:
    """A label as one number: 4 × its arrival, plus 1 for normal or 2 for an anomaly."""
    marks: Ints = 4 * arrivals + 1 + anomalous
    return marks


def to_verdict(marks: Ints) -> Floats:
    """1 for an anomaly, 0 for normal, and NaN for a mark that is no label."""
    return np.asarray(np.array([np.nan, 0.0, 1.0, np.nan])[marks % 4])


@compiled_lean
def interleave(
    tables: Tables,
    rules: Rules,
    events: Array,
    given: Ints,
    tags: Ints,
    labels: Array,
    marks: Ints,
    places: Ints,
    ledger: Ledger,
    progress: Ints,
) -> bool:
    """Label i comes before event `places[i]`. `progress` counts the events and labels taken.

    `given` is the mark that each event has from its incident or a span.

    Returns False if the ledger has filled up: empty it and call again.
    """
    while progress[0] < len(events) or progress[1] < len(labels):
        event, label = progress
        is_label = label < len(labels) and places[label] <= event
        if rules.assume_normal:
            now = labels[label]["time"] if is_label else events[event]["time"]
            _settle(tables.kept, 1, now, rules, ledger)
            _settle(tables.recent, 0, now, rules, ledger)
        if ledger.filled[0] == len(ledger.verdicts):
            return False
        if is_label:
            _hear(tables, labels[label], marks[label], rules.horizon, ledger)
        else:
            coming = events[min(event + LOOK_AHEAD, len(events) - 1)]["id"]
            expect(tables.recent, coming)
            expect(tables.early, coming)
            _make_room(tables, ledger)
            ignored = given[event] == IGNORED
            number = append(tables.recent, events[event], IGNORED if ignored else UNLABELLED)
            tag(tables.recent, number, tags[event])
            _claim(tables, number, ledger)
            if given[event] and tables.recent.marks[number % len(tables.recent.rows)] == UNLABELLED:
                judge(tables.recent, number, given[event], Fate.COVERED, ledger)
        progress[int(is_label)] += 1
    return True


@compiled_lean
def readmit(tables: Tables, ledger: Ledger, rows: Array, marks: Ints, tags: Ints) -> None:
    """Saved events come back by the same rules, in case the cap has been lowered."""
    for position in range(len(rows)):
        _make_room(tables, ledger)
        tag(tables.recent, append(tables.recent, rows[position], marks[position]), tags[position])


@compiled_lean
def _settle(ring: Ring, which: int, now: int, rules: Rules, ledger: Ledger) -> None:
    """Events that have reached the horizon with no label are taken to be normal."""
    for number in range(max(rules.unsettled[which], ring.span[0]), ring.span[1]):
        slot = number % len(ring.rows)
        if ring.marks[slot] == UNLABELLED and not np.isnan(ring.rows[slot]["score"]):
            due = ring.rows[slot]["time"] + rules.horizon
            if now <= due or ledger.filled[0] == len(ledger.verdicts):
                return
            judge(ring, number, 4 * due + 1, Fate.ASSUMED, ledger)
        rules.unsettled[which] = number + 1


@compiled_lean
def _make_room(tables: Tables, ledger: Ledger) -> None:
    recent, kept, _, gone, _ = tables
    if size(recent) < len(recent.rows):
        return
    slot = recent.span[0] % len(recent.rows)
    oldest, mark = recent.rows[slot], recent.marks[slot]
    # An id that is in `kept` already has to be superseded there by its later event.
    if oldest["flagged"] or oldest["audited"] or find(kept, oldest["id"]) >= 0:
        if size(kept) == len(kept.rows):
            _evict(kept, gone, ledger)
        tag(kept, append(kept, oldest, mark), recent.tags[slot])
    else:
        _evict(recent, gone, ledger)


@compiled_lean
def _evict(ring: Ring, gone: Ring, ledger: Ledger) -> None:
    slot = ring.span[0] % len(ring.rows)
    ledger.fates[Fate.EVICTED.value] += ring.marks[slot] == UNLABELLED
    if _traced(ring.rows[slot]["id"]):
        append(gone, ring.rows[slot], UNLABELLED)


@compiled_lean
def _traced(id_hash: np.uint64) -> bool:
    # By the middle bits, which have no part in choosing buckets.
    return bool((id_hash >> np.uint64(32)) % np.uint64(TRACED) == 0)


@compiled_lean
def _claim(tables: Tables, number: int, ledger: Ledger) -> None:
    """A new event takes the labels that came ahead of it. The newest of them counts."""
    recent, _, early, _, _ = tables
    event, verdict = recent.rows[number % len(recent.rows)], UNLABELLED
    waiting = find(early, event["id"])
    while waiting >= 0:
        mark = early.marks[waiting % len(early.rows)]
        if mark == UNLABELLED:  # an earlier event of this id took it, and those before it
            return
        if event["time"] - mark // 4 > EARLY_LIFETIME:
            ledger.fates[Fate.TOO_EARLY.value] += 1
        elif verdict == UNLABELLED:
            judge(recent, number, mark, Fate.EARLY, ledger)
            verdict = mark % 4
        else:
            fate = Fate.REPEATED if mark % 4 == verdict else Fate.CORRECTED
            ledger.fates[fate.value] += 1
        set_mark(early, waiting, UNLABELLED)
        waiting = find_earlier(early, waiting)


@compiled_lean
def _hear(tables: Tables, label: np.void, mark: int, horizon: int, ledger: Ledger) -> None:
    for ring in (tables.recent, tables.kept):
        number = find(ring, label["id"])
        if number < 0:
            continue
        if label["time"] - ring.rows[number % len(ring.rows)]["time"] > horizon:
            ledger.fates[Fate.TOO_LATE.value] += 1
        else:
            judge(ring, number, mark, Fate.MATCHED, ledger)
        return
    if _traced(label["id"]) and find(tables.gone, label["id"]) >= 0:
        ledger.fates[Fate.EVENT_EVICTED.value] += TRACED
    early = tables.early
    if size(early) == len(early.rows):
        oldest = early.marks[early.span[0] % len(early.rows)]
        if oldest != UNLABELLED and label["time"] - oldest // 4 <= EARLY_LIFETIME:
            ledger.fates[Fate.PUSHED_OUT.value] += 1
    append(early, label, mark)


@compiled_lean
def judge(ring: Ring, number: int, mark: int, fate: Fate, ledger: Ledger) -> None:
    slot = number % len(ring.rows)
    event, previous = ring.rows[slot], ring.marks[slot]
    covered = fate == Fate.COVERED
    if previous == IGNORED:
        fate = Fate.IGNORED
    elif np.isnan(event["score"]):
        fate = Fate.WARMING_UP
    elif previous % 4 == mark % 4:
        fate = Fate.REPEATED
    else:
        verdict = ledger.verdicts[ledger.filled[0]]
        for place, value in enumerate(ring.tags[slot]):
            ledger.tags[ledger.filled[0], place] = value
        ledger.filled[0] += 1
        judged = verdict["event"]
        judged["id"], judged["time"], judged["score"] = event["id"], event["time"], event["score"]
        judged["flagged"], judged["audited"] = event["flagged"], event["audited"]
        judged["group"], verdict["anomalous"] = event["group"], mark % 4 == 2
        judged["chance"], verdict["arrival"] = event["chance"], mark // 4
        if previous != UNLABELLED:
            fate = Fate.COVERED if covered else Fate.CORRECTED
            verdict["corrects"] = True
            verdict["first_arrival"] = previous // 4
        set_mark(ring, number, mark)
    ledger.fates[fate.value] += fate == Fate.COVERED or not covered
