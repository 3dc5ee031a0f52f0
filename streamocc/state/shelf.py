"""Numbered arrays that come and go, so that their memory does too."""

from functools import partial

import numpy as np

from streamocc.arrays import Array
from streamocc.state.conversion import Picks, converted
from streamocc.state.packing import Changes, Draft, Parts, pack, page, part


class Shelf:
    """An array is saved once. To change one, `put` another in its place."""

    def __init__(self, name: str, dtype: np.dtype[np.void]) -> None:
        self.arrays: dict[int, Array] = {}
        self._name, self._dtype = name, dtype
        self._saved: set[int] = set()

    def put(self, number: int, rows: Array) -> None:
        self.arrays[number] = rows
        self._saved.discard(number)

    def save(self) -> Changes:
        changes: Changes = {
            f"{self._name}/{number}": Draft(partial(pack, rows), number not in self._saved)
            for number, rows in self.arrays.items()
        }
        self._saved = set(self.arrays)
        return changes | {self._name: pack(list(self.arrays))}

    def load(self, saved: Parts) -> None:
        for number in part(saved, self._name, list[int]):
            rows = page(saved, f"{self._name}/{number}", Array)
            self.arrays[number] = converted(rows, self._dtype)
            if rows.dtype == self._dtype:
                self._saved.add(number)

    def inherit(self, former: "Shelf", picks: Picks) -> None:
        """`former` is emptied as this fills, so the two never take twice the memory."""
        for number in list(former.arrays):
            self.put(number, converted(former.arrays.pop(number), self._dtype, picks=picks))
