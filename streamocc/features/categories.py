"""A category becomes a number: how surprising it is, given what its field has held lately."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Bools, Floats, Hashes, Ints, compiled_lean, scramble
from streamocc.features.schema import Schema, Table
from streamocc.records import WORD
from streamocc.state.store import Store

_PARTS = WORD.itemsize // 8
_ENTRY = np.dtype([("hash", "<u8"), ("count", "<f4")])
_FIELD = np.dtype([("total", "<f4"), ("top", "<f4")])
_WAYS = 8  # places that a value may take: one cache line or two
_HALVED_AT = 65_536  # counts, so that old habits fade
_UNSEEN = 0.25  # the count that a value has before it is seen


class Categories(NamedTuple):
    """Counts each slot's values in a table of fixed size. A new one takes a rare one's place."""

    entries: Array  # slots × categorical features × places
    fields: Array
    modes: Hashes  # the commonest word of each field, in 64-bit parts
    columns: Ints

    @classmethod
    def declare(cls, store: Store, schema: Schema, places: int) -> Self:
        own, count = store.stage("categories", version=1), len(schema.categories)
        return cls(
            own.per_key("entries", _ENTRY, count, places),
            own.per_key("fields", _FIELD, count),
            own.per_key("modes", np.uint64, count, _PARTS),
            schema.categories,
        )

    def encode(self, slots: Ints, table: Table, learn: Bools) -> tuple[Floats, Array]:
        """The table's values, with −log of its frequency in the place of each category, and the
        commonest word of each categorical feature before each event."""
        usual = np.zeros((len(slots), len(self.columns), _PARTS), np.uint64)
        values, words = table.values.copy(), table.words.view(np.uint64).reshape(-1, _PARTS)
        _encode(self, slots, values, usual, words, hash_words(table.words), learn)
        return values, usual.view(WORD)[..., 0]


def hash_words(words: Array) -> Hashes:
    parts = words.view(np.uint64).reshape(-1, _PARTS)
    return scramble(scramble(parts ^ scramble(np.arange(_PARTS))).sum(axis=1))


@compiled_lean
def _encode(
    state: Categories,
    slots: Ints,
    values: Floats,
    usual: Hashes,
    words: Hashes,
    hashes: Hashes,
    learn: Bools,
) -> None:
    entries, fields, modes, columns = state
    for event, slot in enumerate(slots):
        for place, column in enumerate(columns):
            if np.isnan(values[event, column]):
                continue
            word, field = int(values[event, column]), fields[slot, place]
            entry = entries[slot, place, _locate(entries[slot, place], hashes[word])]
            count = entry["count"] if entry["hash"] == hashes[word] else 0.0
            surprise = math.log((field["total"] + 1) / (count + _UNSEEN))
            # In steps, or the noise in the counts would rank common values against each other.
            values[event, column] = math.floor(4 * surprise) / 4
            for part in range(_PARTS):
                usual[event, place, part] = modes[slot, place, part]
            if not learn[event]:
                continue
            entry["hash"], entry["count"] = hashes[word], count + 1
            if count + 1 > field["top"]:
                field["top"] = count + 1
                for part in range(_PARTS):
                    modes[slot, place, part] = words[word, part]
            field["total"] += 1
            if field["total"] >= _HALVED_AT:
                field["total"], field["top"] = field["total"] / 2, field["top"] / 2
                for other in range(entries.shape[2]):
                    entries[slot, place, other]["count"] /= 2


@compiled_lean
def _locate(entries: Array, word: np.uint64) -> int:
    """The word's place, or else that of the rarest word in its bucket."""
    rarest = first = int(np.int64(word % np.uint64(len(entries) // _WAYS))) * _WAYS
    for place in range(first, first + _WAYS):
        if entries[place]["hash"] == word:
            return place
        if entries[place]["count"] < entries[rarest]["count"]:
            rarest = place
    return rarest
