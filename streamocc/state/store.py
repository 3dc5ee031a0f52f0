"""Stages declare their state here. Saving, loading and accounting follow from the declarations."""

from collections.abc import Collection
from typing import NamedTuple, TypeVar, cast

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from streamocc.arrays import Array, Ints, lazy_zeros
from streamocc.errors import NewerStateError
from streamocc.state.conversion import Picks
from streamocc.state.packing import Changes, Draft, Parts, pack, part
from streamocc.state.paging import DIRTY, PagedArray, Tracked
from streamocc.state.shelf import Shelf

Record = TypeVar("Record", bound=msgspec.Struct)


class Former(NamedTuple):
    """A store that a new one takes over from, when the features have changed."""

    store: "Store"
    picks: Picks
    void: tuple[str, ...] = ()  # stages that start afresh


class Store:
    """The state of some stages that stand or fall together, with a slot for each key.

    With `saved`, each declaration comes back as it was saved, or raises DamagedStateError. One
    that is new starts empty, and one that is no longer made is dropped. With a `Former`, each comes
    back as that store holds it, in today's shape.
    """

    def __init__(self, name: str, saved: Parts | Former | None = None, slots: int = 1) -> None:
        self.name, self.slots = name, slots
        self._former = None
        if isinstance(saved, Former):
            self._former, saved = saved, None
            self._former.store._flag_touched()
        self._saved = saved or {}
        self._saved_versions = {} if saved is None else part(saved, name, dict[str, int])
        self._versions: dict[str, int] = {}
        self._records: dict[str, msgspec.Struct] = {}
        self._last_packed: dict[str, bytes] = {}
        self._arrays: dict[str, PagedArray] = {}
        self._shelves: dict[str, Shelf] = {}
        self._per_key: list[Tracked] = []
        self._sparse: list[PagedArray] = []
        self._slotted: list[str] = []  # the arrays whose first axis is the slots
        self._momentary: list[tuple[Array, float]] = []
        self._touched = np.zeros(slots, bool)

    def stage(self, name: str, version: int) -> "Stage":
        """Raise `version` when the meaning of the stage's state changes, so that an older worker
        leaves it alone. Fields may be added and dropped without that."""
        name = f"{self.name}/{name}"
        for declared, found in self._saved_versions.items():
            if declared.startswith(f"{name}/") and found > version:
                raise NewerStateError(
                    f"{name} is of version {found}, and this worker reads {version}"
                )
        former = self._former
        void = former and name.removeprefix(f"{self.name}/") in former.void
        return Stage(self, name, version, None if void else former)

    def loaded(self) -> None:
        """Every declaration has been made, so the saved bytes can go."""
        self._saved, self._saved_versions, self._former = {}, {}, None

    @property
    def nbytes(self) -> int:
        """The arrays' memory once every slot is in use. It is taken only as keys come."""
        return sum(array.nbytes for paged in self._arrays.values() for array in paged.tracked)

    def touch(self, slots: Ints | int) -> None:
        """The `per_key` state of these slots is about to change."""
        self._touched[slots] = True

    def clear(self, slots: Ints) -> None:
        """These slots pass to other keys."""
        self.touch(slots)
        for values, _ in self._per_key:
            values.reshape(self.slots, -1).view(np.uint8)[slots] = 0
        for paged in self._sparse:
            paged.vacate(slots)

    def interrupt(self, slots: Ints) -> None:
        """These keys' next events don't follow on from their last."""
        self.touch(slots)
        for values, blank in self._momentary:
            values[slots] = blank

    def copy_keys(
        self, other: "Store", theirs: Ints, ours: Ints, stages: tuple[str, ...] = ()
    ) -> None:
        """What these stages, or all, hold of some keys in a store that declares them alike."""
        for store in self, other:
            store._flag_touched()
        for name in self._slotted:
            if not stages or name.split("/")[1] in stages:
                self._arrays[name].copy_keys(other._arrays[other._own(name)], theirs, ours)

    def truncate(self, slots: int) -> None:
        """No slot from this one on is saved any more."""
        self._flag_touched()
        for name in self._slotted:
            self._arrays[name].truncate(slots)

    def copy_rows(
        self, other: "Store", length: int, theirs: Ints, ours: Ints, without: Collection[str]
    ) -> None:
        """The same for the tables of this length, which a stage addresses by slots of its own."""
        for name, paged in self._arrays.items():
            if len(paged.tracked.flags) == length and name.rpartition("/")[2] not in without:
                paged.copy_keys(other._arrays[other._own(name)], theirs, ours)

    def save(self, *, only_touched: bool = False) -> Changes:
        """The caller must keep it: the next call says what has changed since.

        If no slot is written that has never been touched, `only_touched` skips the spare ones.
        """
        self._flag_touched()
        packed = {name: pack(record) for name, record in self._records.items()}
        before, self._last_packed = self._last_packed, packed
        changes: Changes = {n: Draft(p.__bytes__, p != before.get(n)) for n, p in packed.items()}
        reach = self._reach() if only_touched else None
        for name, paged in self._arrays.items():
            changes |= paged.save(reach if name in self._slotted else None)
        for shelf in self._shelves.values():
            changes |= shelf.save()
        return changes | {self.name: pack(self._versions)}

    def _reach(self) -> int | None:
        """No slot from this one on has ever been touched."""
        ends = (int(np.flatnonzero(flags).max(initial=0)) + 1 for _, flags in self._per_key)
        return max(ends, default=None)

    def _own(self, name: str) -> str:
        """This store's name for what another has declared."""
        return f"{self.name}/{name.partition('/')[2]}"

    def _flag_touched(self) -> None:
        for _, flags in self._per_key:
            flags[self._touched] = DIRTY
        self._touched[:] = False

    def _is_saved(self, name: str, version: int) -> bool:
        self._versions[name] = version
        return name in self._saved_versions


class Stage:
    """Where one stage declares its state. Arrays start as zeros, which must mean "nothing yet"."""

    def __init__(self, store: Store, name: str, version: int, former: Former | None) -> None:
        self._store, self._name, self._version = store, name, version
        self._former = former

    def record(self, name: str, empty: Record) -> Record:
        """State of the whole partition, which the stage changes in place."""
        store, name = self._store, f"{self._name}/{name}"
        saved = store._is_saved(name, self._version)
        if self._former:
            empty = cast(Record, self._former.store._records[self._former.store._own(name)])
        store._records[name] = record = part(store._saved, name, type(empty)) if saved else empty
        return record

    def per_key(self, name: str, dtype: DTypeLike, *shape: int, padding: float = 0.0) -> Array:
        """slots × `shape`, which any event of a key may change."""
        tracked = self._by_slot(name, dtype, (), shape, padding).tracked
        self._store._per_key.append(tracked)
        return tracked.values

    def per_fit(self, name: str, dtype: DTypeLike, *shape: int) -> Tracked:
        """slots × `shape`, written whole and seldom. A new key finds the last one's values."""
        return self._by_slot(name, dtype, (), shape, 0.0).tracked

    def per_row(
        self, name: str, dtype: DTypeLike, rows: int, *shape: int, padding: float = 0.0
    ) -> Tracked:
        """slots × `rows` × `shape`, of which few rows change at a time."""
        paged = self._by_slot(name, dtype, (rows,), shape, padding)
        self._store._sparse.append(paged)
        return paged.tracked

    def momentary(self, values: Array, blank: float = 0) -> None:
        """This `per_key` array, or field of one, tells of a key's last few events and not of its
        habits. It takes this value when saved state meets events of another time."""
        self._store._momentary.append((values, blank))

    def table(self, name: str, dtype: DTypeLike, rows: int, *shape: int) -> Tracked:
        """`rows` × `shape`, for the whole partition."""
        return self._array(name, dtype, (rows,), shape, 0.0)

    def shelf(self, name: str, dtype: np.dtype[np.void]) -> Shelf:
        """Arrays of any number and length, for the whole partition. The stage bounds them."""
        store, name = self._store, f"{self._name}/{name}"
        store._shelves[name] = shelf = Shelf(name, dtype)
        if store._is_saved(name, self._version):
            shelf.load(store._saved)
        elif self._former:
            former = self._former.store
            shelf.inherit(former._shelves[former._own(name)], self._former.picks)
        return shelf

    def _by_slot(
        self,
        name: str,
        dtype: DTypeLike,
        rows: tuple[int, ...],
        shape: tuple[int, ...],
        padding: float,
    ) -> PagedArray:
        store = self._store
        self._array(name, dtype, (store.slots, *rows), shape, padding)
        store._slotted.append(f"{self._name}/{name}")
        return store._arrays[store._slotted[-1]]

    def _array(
        self,
        name: str,
        dtype: DTypeLike,
        rows: tuple[int, ...],
        shape: tuple[int, ...],
        padding: float,
    ) -> Tracked:
        store, name = self._store, f"{self._name}/{name}"
        tracked = Tracked(lazy_zeros(rows + shape, dtype), lazy_zeros(rows, np.uint8))
        store._arrays[name] = paged = PagedArray(name, tracked, padding)
        if store._is_saved(name, self._version):
            paged.load(store._saved)
        elif self._former:
            former = self._former.store
            paged.inherit(former._arrays[former._own(name)], self._former.picks)
        return tracked
