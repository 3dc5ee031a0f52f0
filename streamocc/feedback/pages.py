"""A page of events that wait for labels: its rows, and how to write and find them."""

from typing import NamedTuple

import numpy as np

from streamocc.arrays import Array, Bools, Floats, Hashes, Ints, compiled_lean
from streamocc.features.compact import COMPACT, compact

MOST_ROWS = 32_768  # so that a place fits in two bytes
INDEX_BYTES = 4  # for each row


def row_type(scaled: int, values: int) -> np.dtype[np.void]:
    """For so many features of each sort. Those of entities have no value but the scaled one."""
    return np.dtype(
        [
            ("id", "<u8"),
            ("key", "<u4"),  # half of its hash
            ("score", "<f4"),  # before feedback
            ("emitted", COMPACT),
            ("scaled", COMPACT, (scaled,)),
            ("values", COMPACT, (values,)),
            ("flagged", "?"),
            ("audited", "?"),
            ("autocorrelated", "?"),
        ]
    )


class Scored(NamedTuple):
    """What is kept of some events."""

    ids: Hashes
    keys: Hashes
    scores: Floats  # before feedback
    emitted: Floats
    scaled: Floats  # × features, against the key's baseline of the time
    values: Floats  # × features, as they came
    flagged: Bools
    audited: Bools
    autocorrelated: Bools


class Index:
    """A page's rows by id. It is built when a label first needs it, and is never saved."""

    def __init__(self, room: int) -> None:
        self._places, self._count = np.zeros(2 * room, np.uint16), 0

    def find(self, rows: Array, ids: Hashes) -> Ints:
        """The place of the last row with each id, or −1. `rows` may have grown since last time."""
        places = np.empty(len(ids), np.int64)
        _find(self._places, rows["id"], self._count, ids, places)
        self._count = len(rows)
        return places


@compiled_lean
def _find(table: Array, known: Hashes, indexed: int, ids: Hashes, places: Ints) -> None:
    for row in range(indexed, len(known)):
        table[_probe(table, known, known[row])] = row + 1
    for label in range(len(ids)):
        places[label] = np.int64(table[_probe(table, known, ids[label])]) - 1


@compiled_lean
def _probe(table: Array, known: Hashes, id_hash: np.uint64) -> int:
    slot = np.int64(np.uint64(np.uint32(id_hash)) * np.uint64(len(table)) >> np.uint64(32))
    while table[slot] and known[table[slot] - 1] != id_hash:
        slot = slot + 1 if slot + 1 < len(table) else np.int64(0)
    return int(slot)


@compiled_lean
def write(rows: Array, scored: Scored, first: int) -> None:
    """Fill `rows` with these events, from `first` on."""
    for place in range(len(rows)):
        row, event = rows[place], first + place
        row["id"], row["key"] = scored.ids[event], scored.keys[event]
        row["score"], row["emitted"] = scored.scores[event], compact(scored.emitted[event])
        row["flagged"], row["audited"] = scored.flagged[event], scored.audited[event]
        row["autocorrelated"] = scored.autocorrelated[event]
        for column in range(scored.scaled.shape[1]):
            row["scaled"][column] = compact(scored.scaled[event, column])
        for column in range(scored.values.shape[1]):
            row["values"][column] = compact(scored.values[event, column])
