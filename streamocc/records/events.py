"""Decoded events, and the reasons that a message is none."""

from collections.abc import Collection
from enum import IntEnum, StrEnum
from typing import NamedTuple, Self

import msgspec
import numpy as np

from streamocc.arrays import Array, Bools, Bytes, Floats, Hashes, Ints, scramble
from streamocc.records.background import Background
from streamocc.records.texts import Selection, Texts

NO_TIME = -(2**63)
WORD = np.dtype("S64")


class Cell(IntEnum):
    """What an event holds in a field."""

    NUMBER = 0
    ABSENT = 1
    NULL = 2  # also NaN
    TEXT = 3


def mostly_numbers(numbers: Collection[object], texts: Collection[object]) -> bool:
    """One word among varied numbers is a placeholder, however common it is."""
    return len(texts) <= len(numbers) or (len(set(texts)) == 1 and len(set(numbers)) >= 16)


class Events(msgspec.Struct, frozen=True):
    """Decoded events of one partition, in order."""

    offsets: Ints  # in a file, row numbers. The events of one message share its offset
    arrivals: Ints  # Kafka record times, in milliseconds
    ids: Texts
    times: Ints  # the events' own times, in milliseconds, or NO_TIME
    fields: tuple[str, ...]
    values: Floats  # events × fields; a number, a text's place in `words`, or NaN
    cells: Bytes  # events × fields, each a Cell
    words: Array  # each a WORD, in UTF-8
    keys: Texts | None = None
    kinds: Texts | None = None  # a measurement, a metric, a table: each has fields of its own
    counters: Bools | None = None  # events × fields: the sender says that it only ever adds up
    adrift: Bools | None = None  # it has no Kafka key, so its series may be in other partitions too
    entities: Hashes | None = None  # events × `input.entities`; 0 where an event names none
    background: Background | None = None  # what a task knows of those. It is never saved
    allowances: Ints | None = None  # cases for the partition on its day, unless it has them all

    @classmethod
    def none(cls) -> Self:
        ints, table = np.empty(0, np.int64), np.empty((0, 0))
        return cls(
            ints, ints, Texts.of([]), ints, (), table, table.astype(np.uint8), np.empty(0, WORD)
        )

    def __len__(self) -> int:
        return len(self.offsets)

    def compact(self) -> "Events":
        """A copy that shares no buffer with other events, fit to be saved."""
        narrow = self.narrowed()
        values, words = narrow.values, self.words
        if len(words):
            values, texts = values.copy(), narrow.cells == Cell.TEXT.value
            used, values[texts] = np.unique(values[texts].astype(np.int64), return_inverse=True)
            words = words[used]
        ids, keys = self.ids.compact(), self.keys.compact() if self.keys else None
        kinds = self.kinds.compact() if self.kinds else None
        return msgspec.structs.replace(
            narrow, ids=ids, values=values, words=words, keys=keys, kinds=kinds, background=None
        )

    def narrowed(self, rows: Ints | None = None) -> "Events":
        """These rows, or all, without the fields that none of them has."""
        cells = self.cells if rows is None else self.cells[rows]
        if not cells.any() or (held := (cells != Cell.ABSENT.value).any(axis=0)).all():
            return self if rows is None else self[rows]
        columns, rows = np.flatnonzero(held), np.arange(len(self)) if rows is None else rows
        spots = np.ix_(rows, columns)
        bare = msgspec.structs.replace(
            self, values=self.values[:, :0], cells=self.cells[:, :0], counters=None
        )
        return msgspec.structs.replace(
            bare[rows],
            fields=tuple(self.fields[column] for column in columns.tolist()),
            values=self.values[spots],
            cells=self.cells[spots],
            counters=None if self.counters is None else self.counters[spots],
        )

    def luck(self) -> Floats:
        """From 0 to 1: an event is audited if its chance is higher. It follows the id, so it is the
        same in a file and in a topic."""
        return self.ids.draws

    def tags(self) -> Ints | None:
        """What a label needs to find their entities: see `Decisions`."""
        if self.entities is None or not self.background:
            return None
        return np.column_stack([self.background.times, self.entities.astype(np.int64)])

    def allowed_as(self, others: "Events") -> "Events":
        """With the allowances of those with the same offsets, for rows that other events closed."""
        if others.allowances is None:
            return self
        places = np.searchsorted(others.offsets, self.offsets)
        return msgspec.structs.replace(self, allowances=others.allowances.take(places, mode="clip"))

    def key_hashes(self) -> Hashes:
        return self.keys.hashes if self.keys else np.zeros(len(self), np.uint64)

    def model_hashes(self) -> Hashes:
        """A key has a model for each kind of its events."""
        keys = self.key_hashes()
        return keys ^ scramble(self.kinds.hashes) if self.kinds else keys

    def __getitem__(self, rows: Selection) -> "Events":
        return Events(
            self.offsets[rows],
            self.arrivals[rows],
            self.ids[rows],
            self.times[rows],
            self.fields,
            self.values[rows],
            self.cells[rows],
            self.words,
            self.keys[rows] if self.keys else None,
            self.kinds[rows] if self.kinds else None,
            None if self.counters is None else self.counters[rows],
            None if self.adrift is None else self.adrift[rows],
            None if self.entities is None else self.entities[rows],
            self.background[rows] if self.background else None,
            None if self.allowances is None else self.allowances[rows],
        )


class Reason(StrEnum):
    """Why a message can't be used."""

    EMPTY = "empty"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    TOO_MANY_FIELDS = "too_many_fields"
    TOO_MANY_EVENTS = "too_many_events"
    INVALID_JSON = "invalid_json"
    INVALID_AVRO = "invalid_avro"
    INVALID_PROTOBUF = "invalid_protobuf"
    INVALID_ENVELOPE = "invalid_envelope"
    UNKNOWN_SCHEMA = "unknown_schema"
    NOT_AN_OBJECT = "not_an_object"
    INVALID_ID = "invalid_id"
    INVALID_LABEL = "invalid_label"
    NO_FEATURES = "no_features"
    TOO_MANY_KINDS = "too_many_kinds"
    NO_TIME = "no_time"


class Rejection(NamedTuple):
    offset: int
    reason: Reason
    detail: str
