"""Saves large arrays at a cost that follows what changed in them."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamocc.arrays import Array, Bytes, Ints
from streamocc.errors import DamagedStateError
from streamocc.packing import Changes, Parts, pack, part

_UNUSED, _IN_BASE, _IN_EDITS, WRITTEN = range(4)
_PAGE_BYTES = 2**21
_MAX_EDITED = 0.25


class _Rows(msgspec.Struct):
    places: Ints
    contents: list[Bytes]


class Sheet:
    """Arrays whose leading axes are those of `marks`. Whoever writes a row marks it WRITTEN.

    Each page of rows is saved as a base and the rows edited since, until those are too many.
    """

    def __init__(self, name: str, marks: Bytes, arrays: Sequence[Array]) -> None:
        self._name, self._marks, self._arrays = name, marks, arrays
        self.nbytes = marks.nbytes + sum(array.nbytes for array in arrays)
        self._page = max(_PAGE_BYTES * marks.size // self.nbytes, 1)
        self._pages: list[int] = []

    def save(self) -> Changes:
        marks = self._marks.reshape(-1)
        highest = np.maximum.reduceat(marks, np.arange(0, len(marks), self._page))
        pages = np.flatnonzero(highest).tolist()
        changes: Changes = {self._name: pack(pages)}
        for page in pages:
            base = edits = None
            if highest[page] == WRITTEN:
                start = page * self._page
                own = marks[start : start + self._page]
                used, edited = np.flatnonzero(own), np.flatnonzero(own >= _IN_EDITS)
                if len(edited) > _MAX_EDITED * len(used) or page not in self._pages:
                    base, edited, own[used] = self._pack(start + used), edited[:0], _IN_BASE
                edits, own[edited] = self._pack(start + edited), _IN_EDITS
            changes |= {f"{self._name}/{page}": base, f"{self._name}/{page}/edits": edits}
        self._pages = pages
        return changes

    def load(self, saved: Parts) -> None:
        """Rows past the end of today's arrays are dropped."""
        marks = self._marks.reshape(-1)
        self._pages = part(saved, self._name, list[int])
        for page in self._pages:
            for suffix, mark in ("", _IN_BASE), ("/edits", _IN_EDITS):
                rows = part(saved, f"{self._name}/{page}{suffix}", _Rows)
                kept = np.searchsorted(rows.places, len(marks))
                for table, content in zip(self._tables(), rows.contents, strict=True):
                    if content.shape[1] != table.shape[1]:
                        raise DamagedStateError(f"the part {self._name!r} has the wrong shape")
                    table[rows.places[:kept]] = content[:kept]
                marks[rows.places[:kept]] = mark if kept == len(rows.places) else WRITTEN

    def _pack(self, places: Ints) -> bytes:
        return pack(_Rows(places, [table.take(places, axis=0) for table in self._tables()]))

    def _tables(self) -> list[Bytes]:
        return [a.reshape(self._marks.size, -1).view(np.uint8) for a in self._arrays if a.size]
