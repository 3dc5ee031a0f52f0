"""The features, and how they are taken from events."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from streamocc.activity import Activity, Counted
from streamocc.arrays import Array, Bools, Bytes, Floats, Ints
from streamocc.config.detection import InputSettings, Kind
from streamocc.records import NO_TIME, PLACEHOLDERS, WORD, Cell, Events, Selection
from streamocc.state.conversion import Picks

VALUES = Counted(
    "unused_values",
    "Values that did not reach the models: missing or invalid (both imputed), or in a new field.",
    "reason",
    ("missing", "invalid", "unknown_field"),
)

_LARGEST = 1e100  # squares and sums of anything larger could overflow
_LONGEST_PLACEHOLDER = max(map(len, PLACEHOLDERS))


class Table(NamedTuple):
    """Events as features. NaN is a missing value; a category is a place in `words`."""

    values: Floats
    times: Floats
    words: Array
    counters: Bools | None = None  # the values that their sender calls cumulative

    def rows(self, rows: Selection) -> "Table":
        counters = None if self.counters is None else self.counters[rows]
        return Table(self.values[rows], self.times[rows], self.words, counters)


class Schema(msgspec.Struct, frozen=True, dict=True):
    """Which fields are features, in the order of a Table's columns, and of what kind.

    The kind `auto` is a number that becomes a counter if it only ever rises. An optional field is a
    category in which null is a value. If its kind is `auto`, it has been empty so far.
    """

    names: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    ignored: tuple[str, ...] = ()
    keyed: bool = False  # whether the events have keys
    optional: tuple[str, ...] = ()
    maps: tuple[str, ...] = ()  # how the names of their entries begin

    def __len__(self) -> int:
        return len(self.names)

    def dead_bands(self, settings: InputSettings) -> Floats:
        """features × 2: the open range of deviations that count for nothing."""
        bands = []
        for name, categorical in zip(self.names, self.categorical, strict=True):
            field = settings.field(name)
            side, least = ("up", 0) if categorical else (field.direction, field.min_deviation)
            bands.append((-np.inf if side == "up" else -least, np.inf if side == "down" else least))
        return np.array(bands, float)

    def of_kind(self, kind: Kind) -> Bools:
        return np.array([each == kind for each in self.kinds], bool)

    @cached_property
    def nullable(self) -> Bools:
        return np.array([name in self.optional for name in self.names], bool)

    @cached_property
    def empty(self) -> Bools:
        return self.nullable & self.of_kind("auto")

    @cached_property
    def categorical(self) -> Bools:
        return self.of_kind("category") | self.nullable

    @cached_property
    def categories(self) -> Ints:
        return np.flatnonzero(self.categorical)

    @cached_property
    def used(self) -> frozenset[str]:
        return frozenset(self.names)

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.names + self.ignored)

    def without(self, names: Collection[str]) -> "Schema":
        kept = [name not in names for name in self.names]
        return msgspec.structs.replace(
            self,
            names=tuple(compress(self.names, kept)),
            kinds=tuple(compress(self.kinds, kept)),
            ignored=tuple(name for name in self.ignored if name not in names),
            optional=tuple(name for name in self.optional if name not in names),
        )

    def lasting(self, later: "Schema") -> Bools:
        """The features that keep their meaning in a later schema, where they come first."""
        theirs = dict(zip(later.names, later.categorical.tolist(), strict=True))
        own = zip(self.names, self.categorical.tolist(), strict=True)
        return np.array([theirs.get(name) == categorical for name, categorical in own], bool)

    def steps_to(self, later: "Schema") -> Iterator[tuple["Schema", Picks]]:
        """How state gets there. Features are added and then dropped, so that each step changes the
        length of every axis that it bears on."""
        lasting = self.lasting(later)
        kept = int(lasting.sum())
        if tuple(compress(self.names, lasting)) != later.names[:kept]:
            yield from self._rearranged(later, lasting)
            return
        if lasting.all():
            yield later, {}
            return
        categorical = np.append(self.categorical, later.categorical[kept:])
        if len(later) > kept:
            kinds = tuple[Kind, ...]("category" if each else "auto" for each in categorical)
            yield Schema(self.names + later.names[kept:], kinds, keyed=self.keyed), {}
        lasting = np.append(lasting, np.ones(len(later) - kept, bool))
        axes = (axis for axis in (lasting, lasting[categorical]) if not axis.all())
        yield later, {(len(axis), int(axis.sum())): np.flatnonzero(axis) for axis in axes}

    def _rearranged(self, other: "Schema", lasting: Bools) -> Iterator[tuple["Schema", Picks]]:
        """Into another partition's order. Two spare features make sure that both axes shrink."""
        places = {self.names[place]: place for place in np.flatnonzero(lasting).tolist()}
        new = [place for place, name in enumerate(other.names) if name not in places]
        places |= {other.names[place]: at for at, place in enumerate(new, len(self))}
        categorical = np.concatenate([self.categorical, other.categorical[new], [False, True]])
        kinds = tuple[Kind, ...]("category" if each else "auto" for each in categorical)
        names = (*self.names, *(other.names[place] for place in new), "", "")
        yield Schema(names, kinds, keyed=self.keyed), {}
        order = np.array([places[name] for name in other.names])
        among = (categorical.cumsum() - 1)[order[other.categorical]]
        yield other, {(len(names), len(order)): order, (int(categorical.sum()), len(among)): among}

    def cells(self, events: Events) -> Bytes:
        return _arranged(events.cells, events.fields, self.names, Cell.ABSENT)

    def texts(self, events: Events, cells: Bytes) -> Bools:
        """Which of the features' `cells` hold a text that is no placeholder."""
        if not (texts := np.equal(cells, Cell.TEXT.value)).any():
            return texts
        return worded(events.words, _arranged(events.values, events.fields, self.names, 0), texts)

    def usable(self, events: Events) -> Bools:
        if not np.count_nonzero(cells := self.cells(events)):
            return np.ones(len(events), bool)
        held = (cells == Cell.NUMBER.value) | ((cells == Cell.TEXT.value) & self.categorical)
        return np.asarray(held.any(axis=1))

    def table(self, events: Events, activity: Activity) -> Table:
        values, cells = select(events, self.names)
        if not self.known.issuperset(events.fields):
            new = [place for place, name in enumerate(events.fields) if name not in self.known]
            activity.count(VALUES, (events.cells[:, new] != Cell.ABSENT).sum(), "unknown_field")
        if np.count_nonzero(cells):
            texts = cells == Cell.TEXT.value
            stray = texts & ~self.categorical
            invalid = np.count_nonzero(worded(events.words, values, stray))
            values[stray] = np.nan
            missing = (cells != Cell.NUMBER.value) & ~texts & (self.empty | ~self.nullable)
            activity.count(VALUES, invalid, "invalid")
            activity.count(VALUES, np.count_nonzero(missing | stray) - invalid, "missing")
        words = self._spell(events.words, values, cells) if len(self.categories) else events.words
        counters = events.counters
        if counters is not None:
            counters = _arranged(counters, events.fields, self.names, False)
        times = np.where(events.times == NO_TIME, np.nan, events.times)
        return Table(values, times, words, counters)

    def _spell(self, words: Array, values: Floats, cells: Bytes) -> Array:
        """Give the categories' numbers and nulls a place among the words."""
        numbers = cells == Cell.NUMBER.value
        if len(words) > len(values):  # most are of other fields or other events
            texts = (cells == Cell.TEXT.value) & self.categorical
            places, used = pd.factorize(values[texts].astype(np.int64))
            values[texts], words = places, words[used]
        if self.optional:
            values[np.isnan(values) & self.nullable] = len(words)
            values[numbers & self.empty] = np.nan
        numbers &= self.categorical & ~self.empty
        distinct, places = np.unique(values[numbers], return_inverse=True)
        values[numbers] = len(words) + 1 + places
        spelled = [repr(number).removesuffix(".0") for number in distinct.tolist()]
        return np.concatenate([words, np.array(["null", *spelled], WORD)])


def select(events: Events, names: Sequence[str]) -> tuple[Floats, Bytes]:
    """The values and cells of these fields, in this order."""
    values = _arranged(events.values, events.fields, names, np.nan)
    cells = _arranged(events.cells, events.fields, names, Cell.ABSENT)
    return np.minimum(np.maximum(values, -_LARGEST, order="C"), _LARGEST), cells


def worded(words: Array, values: Floats, texts: Bools) -> Bools:
    """Those of these text cells that hold more than a placeholder, such as n/a."""
    if not texts.any():
        return texts
    short = np.flatnonzero(words.view(np.uint8)[_LONGEST_PLACEHOLDER :: WORD.itemsize] == 0)
    if not (blanks := [place for place in short.tolist() if words[place].lower() in PLACEHOLDERS]):
        return texts
    return texts & ~np.isin(values, blanks)


def _arranged(table: Array, fields: Sequence[str], names: Sequence[str], absent: float) -> Array:
    if fields == names:
        return table
    places = {name: place for place, name in enumerate(fields)}
    padded = np.concatenate([table, np.full((len(table), 1), absent, table.dtype)], axis=1)
    return padded.take(np.array([places.get(name, -1) for name in names], int), axis=1)
