"""Early labels, where several partitions hear the same ones.

To one task, every other's labels look early. So no task keeps them. The feed holds the latest once
for all, and hands a task those that meet one of its events. They are saved as offsets alone, and a
new owner reads them from the labels topic again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Array, Bools, Hashes, Ints
from streamocc.labels.join import EARLY_CAPACITY, Join
from streamocc.labels.ring import ROW, find_all, holds, new_ring, refill, size
from streamocc.records import Events, Labels

_LEAST_ROOM = 65_536
_PARTITION, _OFFSET = range(2)  # the tags of a row


class Window(msgspec.Struct, frozen=True, array_like=True):
    """The labels that can still meet a later event of a task: those from `first` to its cursor.

    It moves in leaps, at points that the order of the records alone decides.
    """

    first: dict[int, int]  # an offset for each labels partition; one that has none is whole
    next: dict[int, int]  # where it will begin after the next leap
    heard: int = 0  # records since `next`

    @property
    def room(self) -> int:
        """How many records can be heard before it leaps."""
        return max(EARLY_CAPACITY - self.heard, 1)

    def after(self, count: int, reached: dict[int, int]) -> Self:
        if count < self.room:
            return msgspec.structs.replace(self, heard=self.heard + count)
        return type(self)(dict(self.next), reached)


class LabelIndex:
    """The labels that have been fetched, by their event's id."""

    def __init__(self) -> None:
        self._ring = new_ring(_LEAST_ROOM, tags=2)
        self._held: dict[int, range] = {}  # each partition's offsets
        self._needed: dict[int, int] = {}

    def require(self, partition: int, first: int) -> int:
        """It is to hold this partition from `first` on. Returns the offset that it needs next."""
        self._needed[partition] = first
        if not self.reaches(partition, first):
            if self._held.get(partition):
                self._keep(self._tags[:, _PARTITION] != partition, 0)
            self._held[partition] = range(first, first)
        return self._held[partition].stop

    def reaches(self, partition: int, first: int) -> bool:
        held = self._held.get(partition)
        return held is not None and held.start <= first <= held.stop

    def covers(self, window: Window, ends: Mapping[int, int]) -> bool:
        """Whether it has been given all of this window, which has these ends."""
        given = window.first | {n: own.stop for n, own in self._held.items()}
        return all(given.get(number, 0) >= end for number, end in ends.items())

    def add(self, partition: int, decoded: Array, fetched: int) -> None:
        """What it lacks of a stream's labels, which end at `fetched`."""
        if fetched <= (held := self._held[partition]).stop:
            return
        decoded = decoded[np.searchsorted(decoded["offset"], held.stop) :]
        decoded = decoded[decoded["usable"] & (decoded["reach"][:, 0] == 0)]
        if size(self._ring) + len(decoded) > len(self._ring.rows):
            self._keep(~_below(self._tags, self._needed), len(decoded))
            self._held = {n: range(self._needed[n], own.stop) for n, own in self._held.items()}
        rows = np.zeros(len(decoded), ROW)
        rows["id"], rows["time"] = decoded["id"], decoded["time"]
        tags = np.column_stack([np.full(len(decoded), partition), decoded["offset"]])
        refill(self._ring, rows, decoded["anomalous"].astype(np.int64), tags)
        self._held[partition] = range(self._held[partition].start, fetched)

    def names(self, ids: Hashes) -> Bools:
        return holds(self._ring, ids, 0)

    def find(self, ids: Hashes) -> tuple[Labels, Ints]:
        """The labels of these events, the oldest first, and the partition and offset of each."""
        return self._ordered(find_all(self._ring, ids))

    def between(self, first: Mapping[int, int], end: Mapping[int, int]) -> Labels:
        """The labels at these offsets, the oldest first."""
        inside = _below(self._tags, end) & ~_below(self._tags, first)
        return self._ordered(np.flatnonzero(inside))[0]

    def _ordered(self, slots: Ints) -> tuple[Labels, Ints]:
        ring = self._ring
        slots = slots[np.lexsort([*ring.tags[slots].T[::-1], ring.rows["time"][slots]])]
        rows, unplaced = ring.rows[slots], np.zeros(len(slots), np.int64)
        return Labels(rows["id"], rows["time"], ring.marks[slots] > 0, unplaced), ring.tags[slots]

    @property
    def _tags(self) -> Ints:
        return self._ring.tags[: size(self._ring)]

    def _keep(self, wanted: Bools, room: int) -> None:
        former, slots = self._ring, np.flatnonzero(wanted)
        self._ring = new_ring(len(slots) + max(len(slots) // 2, room, _LEAST_ROOM), tags=2)
        refill(self._ring, former.rows.take(slots), former.marks[slots], former.tags[slots])


@dataclass(frozen=True)
class Sieve:
    """Picks one task's own from the labels of one input, and from the window before it."""

    labels: LabelIndex
    first: dict[int, int]  # where the window begins
    then: dict[int, int]  # and where it will after this input
    start: dict[int, int]  # where the input's labels begin
    places: Ints  # the partition and the offset of each of those
    before: Ints  # and its place among the events
    missed_before: int | None = None  # events up to this offset came while the window was offline

    def __call__(self, join: Join, batches: Sequence[Events], labels: Labels) -> Labels:
        """Of `labels`, those that meet their event; and each early one, just ahead of its event."""
        own = self._pick(join, batches, labels)
        if self.missed_before is None:
            return own
        window = self.labels.between(self.first, self.start)
        missed = window[join.has_missed(window)]
        missed.before[:] = self.missed_before
        return Labels.joined([missed, own])

    def _pick(self, join: Join, batches: Sequence[Events], labels: Labels) -> Labels:
        own = join.remembers(labels.ids)
        own[labels.wide] = True
        ids, offsets = self._newcomers(join, batches)
        if not len(ids):
            return labels[own]
        events = np.searchsorted(ids, labels.ids).clip(max=len(ids) - 1)
        own |= (ids[events] == labels.ids) & (offsets[events] < labels.before)
        found, places = self.labels.find(ids)
        found.before[:] = offsets[np.searchsorted(ids, found.ids)]
        early = ~_below(places, self.first) & (self._heard_before(places) <= found.before)
        both = Labels.joined([labels[own], found[early]])
        return both[both.before.argsort(kind="stable")]

    @property
    def leaps(self) -> bool:
        return self.then is not self.first

    def leap(self, join: Join, now: int) -> None:
        """After the input: tell the join of the labels that leave the window, if any do."""
        if self.leaps:
            gone = self.labels.between(self.first, self.then)
            join.push_out(gone.ids, gone.arrivals, now)

    def _newcomers(self, join: Join, batches: Sequence[Events]) -> tuple[Hashes, Ints]:
        """The rising ids that a label names and that no earlier event had, with their offsets."""
        ids = np.concatenate([np.empty(0, np.uint64), *(each.ids.hashes for each in batches)])
        if not len(rows := np.flatnonzero(self.labels.names(ids))):
            return ids[:0], rows
        rows = rows[~join.holds(ids[rows])]
        ids, firsts = np.unique(ids[rows], return_index=True)
        return ids, np.concatenate([each.offsets for each in batches])[rows[firsts]]

    def _heard_before(self, places: Ints) -> Ints:
        """For the labels at these places, the offset of the first event that follows."""
        before = np.where(_below(places, self.start), -1, np.iinfo(np.int64).max)
        width = 1 + max(self.start)
        sought, heard = (p[:, _OFFSET] * width + p[:, _PARTITION] for p in (places, self.places))
        _, ours, theirs = np.intersect1d(sought, heard, assume_unique=True, return_indices=True)
        before[ours] = self.before[theirs]
        return before


def _below(places: Ints, offsets: Mapping[int, int]) -> Bools:
    """Whether each lies before its partition's offset. None does in a partition that has none."""
    table = np.zeros(2 + max(offsets, default=0), np.int64)
    table[list(offsets)] = list(offsets.values())
    return np.asarray(places[:, _OFFSET] < table.take(places[:, _PARTITION], mode="clip"))
