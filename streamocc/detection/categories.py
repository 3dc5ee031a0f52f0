"""A category becomes a number: how surprising it is, given what its field has held lately."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Floats, Hashes, Ints, compiled_lean, scramble
from streamocc.detection.features import Features, Table
from streamocc.records import WORD

_PARTS = WORD.itemsize // 8
_ENTRY = np.dtype([("hash", "<u8"), ("count", "<f4")])
_FIELD = np.dtype([("total", "<f4"), ("top", "<f4")])
_WAYS = 8
_HALVED_AT = 65_536
_UNSEEN = 0.25  # the count that a value has before it is seen


class Categories(NamedTuple):
    """Counts in a table of fixed size, where a new value takes the place of a rare one."""

    entries: Array  # slots × categorical features × places
    fields: Array
    leaders: Hashes  # the commonest word of each field, in 64-bit parts
    usual: Array  # the leaders as of the last refit
    columns: Ints

    @classmethod
    def empty(cls, slots: int, features: Features, places: int) -> Self:
        shape = slots, len(features.categories)
        return cls(
            np.zeros((*shape, places), _ENTRY),
            np.zeros(shape, _FIELD),
            np.zeros((*shape, _PARTS), np.uint64),
            np.zeros(shape, WORD),
            features.categories,
        )

    def encode(self, slots: Ints, table: Table, learn: bool) -> Floats:
        """The table's values, with −log of its frequency in the place of each category."""
        if not len(self.columns):
            return table.values
        values, words = table.values.copy(), table.words.view(np.uint64).reshape(-1, _PARTS)
        hashes = scramble(scramble(words ^ scramble(np.arange(_PARTS))).sum(axis=1))
        state = self.entries, self.fields, self.leaders
        _encode(*state, self.columns, slots, values, words, hashes, learn)
        return values

    def review(self, slots: Ints) -> None:
        self.usual[slots] = self.leaders[slots].view(WORD)[..., 0]


@compiled_lean
def _encode(
    entries: Array,
    fields: Array,
    leaders: Hashes,
    columns: Ints,
    slots: Ints,
    values: Floats,
    words: Hashes,
    hashes: Hashes,
    learn: bool,
) -> None:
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
            if not learn:
                continue
            entry["hash"], entry["count"] = hashes[word], count + 1
            if count + 1 > field["top"]:
                field["top"] = count + 1
                for part in range(_PARTS):
                    leaders[slot, place, part] = words[word, part]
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
