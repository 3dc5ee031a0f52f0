"""Joins labels to the decisions that were emitted, whichever of the two comes first."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Array, Bools, Hashes, Ints, compiled
from streamocc.config.labels import LabelSettings
from streamocc.errors import DamagedStateError
from streamocc.labels import matching
from streamocc.labels.covering import Zones, cover_flags, cover_span
from streamocc.labels.matching import (
    EARLY_LIFETIME,
    IGNORED,
    TRACED,
    VERDICT,
    Fate,
    Ledger,
    Rules,
    Tables,
    interleave,
    readmit,
    to_marks,
)
from streamocc.labels.ring import (
    ROW,
    extend,
    find,
    find_all,
    holds,
    load_ring,
    new_ring,
    refill,
    save_ring,
    size,
)
from streamocc.labels.standing import Standing, mark_of
from streamocc.records import NO_TIME, Decisions, Events, Labels, Scope, WideLabel
from streamocc.state.conversion import converted
from streamocc.state.packing import Changes, Parts

# An early label looks just like one for another partition's event, so only so many are kept.
EARLY_CAPACITY = 131_072
_KEPT = 4  # flags and audits have this part of the cap again
_TRACED_CAPS = 4  # evicted events are traced until this many times the cap have followed them
_MOST_FLAGS = 500_000  # that can be found by their incident
_VERDICTS_AT_ONCE = 16_384  # of a span, which may cover millions

FATES = Counted(
    "labels",
    "Labels that met their event, by what became of them.",
    "fate",
    tuple(fate.name.lower() for fate in Fate if fate < Fate.ASSUMED),
)
UNLABELLED = Counted(
    "unlabelled_events",
    "Events that stopped waiting: assumed normal at the horizon, or evicted by the cap.",
    "fate",
    (Fate.ASSUMED.name.lower(), Fate.EVICTED.name.lower()),
)
UNMATCHED = Counted(
    "unmatched_labels",
    "Labels that came after the cap evicted their event (estimated from a sample), "
    "or that were pushed out while they could still wait for it.",
    "cause",
    (Fate.EVENT_EVICTED.name.lower(), Fate.PUSHED_OUT.name.lower()),
)
COVERED = Counted("covered_events", "Events that their incident or a span gave a new label.")
_FAMILIES = {value: family for family in (FATES, UNLABELLED, UNMATCHED) for value in family.values}


class Join:
    """Each event keeps so many `tags`, and `on_tags` hears of them with each of its verdicts."""

    def __init__(self, settings: LabelSettings, activity: Activity, tags: int = 0) -> None:
        self._activity, self._tags = activity, tags
        self.on_tags: Callable[[Array, Ints], None] | None = None
        cap, self._even_chance = settings.max_waiting, settings.even_chance
        others = EARLY_CAPACITY, _TRACED_CAPS * cap // TRACED + 1, min(2 * cap, _MOST_FLAGS)
        self._tables = Tables(
            new_ring(cap, tags), new_ring(cap // _KEPT, tags), *map(new_ring, others)
        )
        self._zoned = [(ring, Zones.of(ring)) for ring in (self._tables.kept, self._tables.recent)]
        self._rules = Rules(
            settings.horizon, settings.unlabelled == "normal", np.zeros(2, np.int64)
        )

    def __len__(self) -> int:
        return size(self._tables.recent) + size(self._tables.kept)

    @property
    def unmet(self) -> int:
        """It rises by one for each label that finds no event waiting."""
        return int(self._tables.early.span[1])

    def load(self, saved: Parts) -> list[DamagedStateError]:
        recent, kept, early, gone, flags = self._tables
        ledger = self._ledger(0)
        return [
            *load_ring(early, "join/early", saved, partial(refill, early)),
            *load_ring(flags, "join/flags", saved, partial(refill, flags)),
            *load_ring(gone, "join/gone", saved, partial(refill, gone)),
            *load_ring(kept, "join/kept", saved, partial(refill, kept)),
            *load_ring(recent, "join/recent", saved, partial(readmit, self._tables, ledger)),
        ]

    def forget_snapshot(self) -> None:
        """The next one is to hold every page."""
        for ring in self._tables:
            ring.span[2] = 0

    def snapshot(self) -> Changes:
        changes: Changes = {}
        for name, ring in self._tables._asdict().items():
            changes |= save_ring(ring, f"join/{name}")
        return changes

    def awaits(self, ids: Hashes, now: int) -> Bools:
        """Whether a label with each id would meet its event now, within the horizon."""
        return self.holds(ids, now - self._rules.horizon)

    def holds(self, ids: Hashes, since: int = NO_TIME) -> Bools:
        """Whether an event with each id waits."""
        return holds(self._tables.recent, ids, since) | holds(self._tables.kept, ids, since)

    def remembers(self, ids: Hashes) -> Bools:
        """The same, or it is among the evicted ones that are traced."""
        return self.holds(ids) | holds(self._tables.gone, ids, NO_TIME)

    def has_missed(self, labels: Labels) -> Bools:
        """Whether each would have been early for a scored event that waits with no label."""
        return _missed(self._tables, labels.ids, labels.arrivals)

    def push_out(self, ids: Hashes, arrivals: Ints, now: int) -> None:
        """These labels, which the caller has kept in its stead, wait for their events no longer."""
        lost = ~self.holds(ids[now - arrivals <= EARLY_LIFETIME])
        self._activity.count(UNMATCHED, np.count_nonzero(lost), Fate.PUSHED_OUT.name.lower())

    def knows_incident(self, incident: int) -> bool:
        return bool(find(self._tables.flags, np.uint64(incident)) >= 0)

    def process(
        self, events: Events, decisions: Decisions, labels: Labels, standing: Standing
    ) -> Array:
        """Returns a VERDICT for each label that is an event's first, or that corrects its last.

        Each of `labels` names an event.
        """
        emitted = np.zeros(len(events), ROW)
        emitted["id"], emitted["time"] = events.ids.hashes, events.arrivals
        emitted["key"], emitted["own_time"] = events.key_hashes(), events.times
        emitted["score"] = decisions.scores.clip(-1e38, 1e38)
        emitted["flagged"], emitted["audited"] = decisions.flagged, decisions.audited
        emitted["group"] = 0 if decisions.groups is None else decisions.groups
        emitted["chance"] = self._even_chance if decisions.chances is None else decisions.chances
        if decisions.incidents is not None and len(flags := emitted.compress(decisions.flagged)):
            ids, flags["id"] = flags["id"].astype(np.int64), decisions.incidents
            extend(self._tables.flags, flags, ids)
        given = _given(events, decisions, standing)
        tags = np.empty((len(events), 0), np.int64) if decisions.tags is None else decisions.tags
        own = emitted, given, converted(tags, np.int64, self._tags)
        heard = np.zeros(len(labels), ROW)
        heard["id"], heard["time"] = labels.ids, labels.arrivals
        marks = to_marks(labels.arrivals, labels.anomalous)
        places = events.offsets.searchsorted(labels.before)

        verdicts, finished, progress = [], False, np.zeros(2, np.int64)
        while not finished:
            ledger = self._ledger(2 * (len(events) + len(labels)) + 16)
            finished = interleave(
                self._tables, self._rules, *own, heard, marks, places, ledger, progress
            )
            verdicts.append(self._close(ledger))
        return verdicts[0] if len(verdicts) == 1 else np.concatenate(verdicts)

    def cover(self, label: WideLabel) -> Iterator[Array]:
        """The VERDICTs of the waiting events that it covers, the oldest first, in batches."""
        mark, horizon, named = mark_of(label), self._rules.horizon, np.uint64(label.id)
        if label.scope == Scope.INCIDENT:
            slots = find_all(self._tables.flags, np.array([named]))[::-1].copy()
            ledger = self._ledger(len(slots))
            cover_flags(self._tables, slots, mark, horizon, ledger)
            yield self._close(ledger)
            return
        for ring, zones in self._zoned:
            number, times, room = int(ring.span[0]), (label.start, label.end), 1024
            while number < ring.span[1]:
                ledger, room = self._ledger(room), _VERDICTS_AT_ONCE
                number = cover_span(ring, zones, named, times, mark, horizon, ledger, number)
                yield self._close(ledger)

    def _close(self, ledger: Ledger) -> Array:
        for fate in map(Fate, ledger.fates.nonzero()[0].tolist()):
            name = fate.name.lower()
            family, value = (COVERED, "") if fate is Fate.COVERED else (_FAMILIES[name], name)
            self._activity.count(family, ledger.fates[fate], value)
        verdicts = ledger.verdicts[: ledger.filled[0]]
        if self.on_tags and len(verdicts):
            self.on_tags(verdicts, ledger.tags[: len(verdicts)])
        return verdicts

    def _ledger(self, room: int) -> Ledger:
        counts = np.zeros(1, np.int64), np.zeros(len(Fate), np.int64)
        return Ledger(np.zeros(room, VERDICT), *counts, np.empty((room, self._tags), np.int64))


def tag_bytes(tags: int, settings: LabelSettings) -> int:
    """What so many tags for each event may come to take."""
    return 8 * tags * (settings.max_waiting + settings.max_waiting // _KEPT)


@compiled
def _missed(tables: Tables, ids: Hashes, arrivals: Ints) -> Bools:
    missed = np.zeros(len(ids), np.bool_)
    for place in range(len(ids)):
        ring = tables.recent if find(tables.recent, ids[place]) >= 0 else tables.kept
        number = find(ring, ids[place])
        if number >= 0 and ring.marks[number % len(ring.rows)] == matching.UNLABELLED:
            event = ring.rows[number % len(ring.rows)]
            in_time = event["time"] - arrivals[place] <= EARLY_LIFETIME
            missed[place] = in_time and not np.isnan(event["score"])
    return missed


def _given(events: Events, decisions: Decisions, standing: Standing) -> Ints:
    """A label that was ahead of its event counts from when the event came."""
    marks = standing.marks(events.key_hashes(), events.times, decisions.each_incident())
    if marks.any():
        marks = np.maximum(marks, 4 * events.arrivals + marks % 4) * (marks != 0)
    return marks if decisions.ignored is None else np.where(decisions.ignored, IGNORED, marks)
