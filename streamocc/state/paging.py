"""Saves large arrays at a cost that follows what changed in them."""

from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.arrays import Array, Bytes, Ints
from streamocc.state.conversion import Picks, converted
from streamocc.state.packing import Changes, Draft, Parts, pack, page, part

_UNUSED, _IN_BASE, _IN_EDITS, DIRTY = range(4)
_PAGE_BYTES = 2**21
_MAX_EDITED = 0.25  # of a page's rows: past that, one new base is cheaper than growing edits


class Tracked(NamedTuple):
    """An array whose leading axes are those of `flags`. Whoever writes a row flags it DIRTY."""

    values: Array
    flags: Bytes


class _Index(msgspec.Struct):
    rows_per_key: int
    row_bytes: int
    pages: list[int]


class _Rows(msgspec.Struct):
    places: Ints
    values: Array


class PagedArray:
    """Saves each page of rows as a base and the rows edited since.

    What it loads may have another type or shape: see `converted`.
    """

    def __init__(self, name: str, tracked: Tracked, padding: float = 0.0) -> None:
        self._name, self._padding = name, padding
        values, flags = self.tracked = tracked
        self._flags = flags.reshape(-1)
        self._rows = values.reshape(flags.size, *values.shape[flags.ndim :])
        self._index = _Index(flags.size // len(flags), values.nbytes // flags.size, [])
        self._page = max(_PAGE_BYTES // max(self._index.row_bytes, 1), 1)

    def save(self, keys: int | None = None) -> Changes:
        """A page has changed if it isn't as it was at the last call, or when it was loaded.

        If only the first `keys` can be in use, the flags of the others take no time or memory.
        """
        flags = self._flags[: keys and keys * self._index.rows_per_key]
        highest = np.maximum.reduceat(flags, np.arange(0, len(flags), self._page))
        pages = np.flatnonzero(highest).tolist()
        changes: Changes = {}
        for number in pages:
            own = self._flags[number * self._page :][: self._page]
            anew, edited = False, bool(highest[number] == DIRTY)
            if edited:
                used, edits = own != _UNUSED, own >= _IN_EDITS
                anew = bool(np.count_nonzero(edits) > _MAX_EDITED * np.count_nonzero(used))
                anew |= number not in self._index.pages
                own[used if anew else edits] = _IN_BASE if anew else _IN_EDITS
            name, packer = f"{self._name}/{number}", partial(self._pack, number)
            changes[name] = Draft(partial(packer, _IN_BASE), anew)
            changes[f"{name}/edits"] = Draft(partial(packer, _IN_EDITS), edited)
        self._index.pages = pages
        return changes | {self._name: pack(self._index)}

    def load(self, saved: Parts) -> None:
        index, per_key = part(saved, self._name, _Index), self._index.rows_per_key
        alike = (index.rows_per_key, index.row_bytes) == (per_key, self._index.row_bytes)
        dtype, shape = self._rows.dtype, self._rows.shape[1:]
        for number in index.pages:
            for suffix, flag in ("", _IN_BASE), ("/edits", _IN_EDITS):
                rows = page(saved, f"{self._name}/{number}{suffix}", _Rows)
                keys, within = np.divmod(rows.places, index.rows_per_key)
                kept = (within < per_key) & (keys * per_key < len(self._flags))
                places = (keys * per_key + within)[kept]
                self._rows[places] = converted(
                    rows.values[kept], dtype, *shape, padding=self._padding
                )
                alike &= bool(kept.all()) and (rows.values.dtype, rows.values.shape[1:]) == (
                    dtype,
                    shape,
                )
                self._flags[places] = flag
        if alike:
            self._index.pages = index.pages
        else:
            self._flags[self._flags != _UNUSED] = DIRTY

    def inherit(self, former: "PagedArray", picks: Picks) -> None:
        """Copy the rows that are in use, as far as they have a place."""
        used = np.flatnonzero(former._flags[: len(self._flags)])
        dtype, shape = self._rows.dtype, self._rows.shape[1:]
        for first in range(0, len(used), self._page):
            rows = former._rows[places := used[first : first + self._page]]
            self._rows[places] = converted(rows, dtype, *shape, padding=self._padding, picks=picks)
        self._flags[used] = DIRTY

    def copy_keys(self, other: "PagedArray", theirs: Ints, ours: Ints) -> None:
        """Along the first axis, from an array of the same type. Only rows in use take memory."""
        (values, flags), (their_values, their_flags) = self.tracked, other.tracked
        self.vacate(ours)
        place, *rows = np.nonzero(their_flags[theirs])
        target = ours[place], *rows
        values[target], flags[target] = their_values[theirs[place], *rows], DIRTY

    def truncate(self, keys: int) -> None:
        """The rows of further keys are no longer saved. The page that had some needs a new base."""
        end = keys * self._index.rows_per_key
        if len(used := np.flatnonzero(self._flags[end:])):
            self._flags[end + used] = _UNUSED
            last = self._flags[end // self._page * self._page : end]
            last[last != _UNUSED] = DIRTY

    def vacate(self, keys: Ints) -> None:
        values, flags = self.tracked
        place, *rows = np.nonzero(flags[keys])
        used = keys[place], *rows
        values[used], flags[used] = np.zeros((), values.dtype), DIRTY

    def _pack(self, number: int, least: int) -> bytes:
        """The rows of a page that have at least this flag."""
        start = number * self._page
        places = start + np.flatnonzero(self._flags[start : start + self._page] >= least)
        return pack(_Rows(places, self._rows.take(places, axis=0)))
