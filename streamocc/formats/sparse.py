"""Events that came out of envelopes, where each kind has only a few of the batch's fields."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from copy import copy
from functools import reduce
from itertools import chain, compress, count, repeat
from operator import attrgetter, iadd
from typing import Any

import msgspec
import numpy as np

from streamocc.arrays import Array, Bools, Bytes, Floats, Ints
from streamocc.formats.values import ABSENT, NOT_PLAIN, mark_nulls, plain_numbers, to_cells
from streamocc.records import WORD, Cell, Texts

_NUMERIC = frozenset([int, float, bool])


class Series(msgspec.Struct, frozen=True, gc=False):
    """What an envelope says of an event, besides its fields."""

    kind: str | None = None
    key: str | None = None
    counters: tuple[str, ...] = ()


class Sparse(MutableMapping[str, Any]):
    """Flat objects of one envelope, as columns. They cost by their values, not by their cells."""

    def __init__(
        self, objects: Sequence[dict[str, Any]], series: Sequence[Series], envelope: str
    ) -> None:
        self._objects, self._series, self.envelope = objects, series, envelope
        # Few objects differ in their names, so names are looked up once for each set of them.
        self._shapes = defaultdict[tuple[str, ...], int](count().__next__)
        self._shape_of = np.fromiter(map(self._shapes.__getitem__, map(tuple, objects)), np.int64)
        self._names = dict.fromkeys(chain.from_iterable(self._shapes))
        self._set: dict[str, Any] = {}  # whole columns, which outrank the objects' own values

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        if name in self._set:
            return self._set[name]
        return list(map(dict.get, self._objects, repeat(name), repeat(ABSENT)))

    def __setitem__(self, name: str, column: Any) -> None:
        self._names[name], self._set[name] = None, column

    def __delitem__(self, name: str) -> None:
        del self._names[name]

    def renamed(self, names: Mapping[str, str]) -> "Sparse":
        twin = copy(self)
        twin._names, twin._set = dict(self._names), dict(self._set)
        moved = (old for old, new in names.items() if old != new and old in self)
        twin.update({names[old]: twin.pop(old) for old in moved})
        return twin

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @property
    def kinds(self) -> Texts | None:
        return self._each("kind")

    @property
    def keys_given(self) -> Texts | None:
        return self._each("key")

    def _each(self, part: str) -> Texts | None:
        """An envelope gives it to all of its events, or to none."""
        texts = list(map(attrgetter(part), self._series))
        return None if texts[0] is None else Texts.of(texts)

    def counters(self, fields: Sequence[str]) -> Bools | None:
        each = list(map(attrgetter("counters"), self._series))
        distinct = {names: place for place, names in enumerate(set(each))}
        if not any(distinct):
            return None
        rows = np.array([[name in names for name in fields] for names in distinct], bool)
        return rows[list(map(distinct.__getitem__, each))]

    def table(self, fields: Sequence[str]) -> tuple[Floats, Bytes, Array]:
        """The values, cells and words of `Events`."""
        objects, words = self._objects, list[bytes]()
        values = np.full((len(objects), len(fields)), np.nan)
        cells = np.full(values.shape, Cell.ABSENT.value, np.uint8)
        places = {name: place for place, name in enumerate(fields)}
        for name in [name for name in self._set if name in places]:
            place = places.pop(name)
            values[:, place], cells[:, place] = _mixed_cells(list(self._set[name]), words)
        columns, rows = self._spots(places)
        spots = columns + rows * len(fields)
        raw: list[Any] = reduce(iadd, map(dict.values, objects), [])
        if not (used := columns >= 0).all():
            raw, spots = list(compress(raw, used.tolist())), spots[used]
        values.ravel()[spots], cells.ravel()[spots] = _mixed_cells(raw, words)
        return values, cells, np.array(words, WORD)

    def _spots(self, places: Mapping[str, int]) -> tuple[Ints, Ints]:
        """The column, or -1, and the row of each of the objects' values in turn."""
        names = chain.from_iterable(self._shapes)
        columns = np.fromiter(map(places.get, names, repeat(-1)), np.int64)
        widths = np.fromiter(map(len, self._shapes), np.int64)
        own = widths[self._shape_of]
        shifts = widths.cumsum()[self._shape_of] - own.cumsum()
        return columns[np.arange(own.sum()) + shifts.repeat(own)], np.arange(len(own)).repeat(own)


def _mixed_cells(raw: list[Any], words: list[bytes]) -> tuple[Floats, Bytes]:
    """`to_cells`, at the speed of plain numbers for those that are."""
    numbers, cells = np.empty(len(raw)), np.zeros(len(raw), np.uint8)
    others = np.ones(len(raw), bool)
    try:
        numbers[:], others[:] = plain_numbers(raw), False
    except NOT_PLAIN:
        plain = list(map(_NUMERIC.__contains__, map(type, raw)))
        with suppress(*NOT_PLAIN):  # a whole number that is too large for a float
            mask = np.array(plain, bool)
            numbers[mask], others = plain_numbers(list(compress(raw, plain))), ~mask
        numbers[others], cells[others] = to_cells(list(compress(raw, others.tolist())), words)
    mark_nulls(numbers, cells)
    return numbers, cells
