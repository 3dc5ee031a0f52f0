"""The one order in which a task meets its events and the labels: by record time, events first."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.arrays import Ints
from streamocc.feed.early import LabelIndex, Sieve, Window
from streamocc.feed.stream import DECODED, LabelStream, Stream
from streamocc.feed.traffic import Traffic
from streamocc.kafka.transport import Messages, Partition
from streamocc.records import Labels, Rejection

_NO_LIMIT = 2**63 - 1


class Cursor(msgspec.Struct, frozen=True):
    """How far a task has come: the next offset of its events, and of each labels partition."""

    events: int
    labels: dict[int, int]
    clock: int = 0  # the latest record time so far
    labels_id: str | None = None  # of the topic that those offsets belong to
    last_event: tuple[int, int] | None = None  # its offset, and a leader epoch no less than its own
    early: Window | None = None  # if other partitions hear the same labels


class Refusal(NamedTuple):
    """A message that can't be used."""

    source: Partition
    key: bytes | None
    value: bytes | None
    rejection: Rejection
    schema_id: bytes | None = None  # from its header


class Input(NamedTuple):
    """What a task is to take next, and where it will then be."""

    messages: Messages
    labels: Labels
    bad_labels: list[Refusal]
    cursor: Cursor
    traffic: Traffic | None = None  # without it, the task has the whole of a review budget
    sieve: Sieve | None = None  # without it, the task keeps early labels itself


def refusals(source: Partition, messages: Messages, rejections: list[Rejection]) -> list[Refusal]:
    ordered = sorted(rejections)
    rows = np.searchsorted(messages.offsets, [each.offset for each in ordered]).tolist()
    ids = messages.schema_ids
    return [
        Refusal(
            source, messages.keys[row], messages.values[row], rejection, ids[row] if ids else None
        )
        for row, rejection in zip(rows, ordered, strict=True)
    ]


class LabelQueue:
    """The fetched records of some labels partitions, put in order once for all who hear them.

    A record never overtakes an earlier one of its partition, and ties go by stream, after the
    events. A rank says both: the latest time so far × `width`, plus the stream's place.
    """

    def __init__(self, streams: Sequence[LabelStream]) -> None:
        self.streams, self.width = streams, 1 + len(streams)
        self.numbers = [stream.partition.number for stream in streams]
        self._progress = [(stream.fetched, stream.lagging) for stream in streams]
        each = [
            np.maximum.accumulate(stream.messages.times) * self.width + place
            for place, stream in enumerate(streams, 1)
        ]
        lagging = (own for stream, own in zip(streams, each, strict=True) if stream.lagging)
        self._limit = min((int(own[-1]) if len(own) else -1 for own in lagging), default=_NO_LIMIT)
        self._fetched = np.array([stream.fetched for stream in streams], np.int64)
        self._lagging = np.array([stream.lagging for stream in streams], bool)
        self._lasts = np.array([s.messages.offsets[-1] if s.messages else -1 for s in streams], int)
        nexts = (np.append(s.messages.offsets, s.fetched)[1:] for s in streams)
        ranks = np.concatenate([self._fetched[:0], *each])
        order = ranks.argsort(kind="stable")
        self.ranks = ranks[order]
        self.homes = self.ranks % self.width - 1
        self._nexts = np.concatenate([ranks[:0], *nexts])[order]
        decoded = np.concatenate([np.empty(0, DECODED), *(s.decoded for s in streams)])
        self.decoded = decoded.take(order)
        self._offsets = self.decoded["offset"].copy()

    @property
    def current(self) -> bool:
        return self._progress == [(stream.fetched, stream.lagging) for stream in self.streams]

    def heard_by(self, cursor: Cursor) -> bool:
        """Whether it holds nothing past this cursor."""
        return all(s.fetched <= cursor.labels[s.partition.number] for s in self.streams)

    def limit(self, starts: Ints) -> int:
        """No record that is still to be fetched can come before one of this rank."""
        awaits_early_ones = (starts > self._fetched)[self._lagging].any()
        return -1 if awaits_early_ones else self._limit

    def unheard(self, starts: Ints, limit: int) -> Ints:
        """The rows from these offsets on, and up to this rank."""
        count = np.searchsorted(self.ranks, limit, "right")
        return np.flatnonzero(self._offsets[:count] >= starts[self.homes[:count]])

    def ends(self, starts: Ints, rows: Ints) -> Ints:
        ends = np.where(starts > self._lasts, np.maximum(starts, self._fetched), starts)
        np.maximum.at(ends, self.homes[rows], self._nexts[rows])
        return ends

    def refusals(self, starts: Ints, ends: Ints) -> list[Refusal]:
        refused = []
        for stream, start, end in zip(self.streams, starts, ends, strict=True):
            if rejections := [each for each in stream.rejections if start <= each.offset < end]:
                refused += refusals(stream.partition, stream.messages, rejections)
        return refused


def merge(
    events: Stream, labels: LabelQueue, index: LabelIndex, cursor: Cursor, most: int
) -> Input:
    """What no record still to be fetched could come before, up to `most` events.

    Only a partition with known lag holds the others back, so quiet labels never stall scoring.
    """
    first, window = events.row_of(cursor.events), cursor.early
    starts = np.array([cursor.labels[number] for number in labels.numbers], np.int64)
    ranks = np.maximum.accumulate(events.messages.times[first:]) * labels.width
    limit = labels.limit(starts)
    if max(events.fetched, cursor.events) < events.end:
        limit = min(limit, int(ranks[-1]) if len(ranks) else -1)
    rows = labels.unheard(starts, min(limit, int(ranks[most])) if len(ranks) > most else limit)
    if window and len(rows) >= window.room:
        rows = rows[: window.room]
        limit = int(labels.ranks[rows[-1]])
    ranks = ranks[: min(int(np.searchsorted(ranks, limit, "right")), most)]

    messages = events.messages[first : first + len(ranks)]
    end, ends = max(cursor.events, events.offset_of(first + len(ranks))), labels.ends(starts, rows)
    reached = cursor.labels | dict(zip(labels.numbers, ends.tolist(), strict=True))
    latest = max(ranks.max(initial=0), labels.ranks[rows[-1:]].max(initial=0)) // labels.width
    last = (int(messages.offsets[-1]), messages.epoch) if messages else cursor.last_event
    then = window and window.after(len(rows), reached)
    moved = Cursor(end, reached, max(cursor.clock, int(latest)), cursor.labels_id, last, then)

    usable = rows[labels.decoded["usable"][rows]]
    decoded = labels.decoded.take(usable)
    before = np.append(messages.offsets, end)[np.searchsorted(ranks, labels.ranks[usable])]
    reaches = decoded["reach"] if decoded["reach"][:, 0].any() else None
    ids, arrivals, anomalous = (decoded[name].copy() for name in ("id", "time", "anomalous"))
    heard = Labels(ids, arrivals, anomalous, before, reaches)
    bad_labels = labels.refusals(starts, ends) if len(usable) < len(rows) else []
    if not (window and then):
        return Input(messages, heard, bad_labels, moved)
    places = np.column_stack(
        [np.array(labels.numbers, int)[labels.homes[usable]], decoded["offset"]]
    )
    sieve = Sieve(index, window.first, then.first, cursor.labels, places, before)
    return Input(messages, heard, bad_labels, moved, sieve=sieve)
