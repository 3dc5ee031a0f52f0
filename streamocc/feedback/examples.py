"""The labelled events that the SVM and suppression learn from."""

from enum import IntEnum

import numpy as np

from streamocc.arrays import Array, Hashes, Ints
from streamocc.features.compact import expanded
from streamocc.state.paging import DIRTY
from streamocc.state.store import Stage


class Kind(IntEnum):
    """What an example was when its label came. Zero is an empty place."""

    ANOMALY = 1
    FALSE_ALARM = 2  # its one-class score was above the threshold
    HARD = 3  # another normal event, inside the SVM's margin or on its wrong side
    EASY = 4


# Under-sampling. A fit takes time with the square of the sum, and scoring with the sum itself.
ROOM = {Kind.ANOMALY: 256, Kind.FALSE_ALARM: 128, Kind.HARD: 256, Kind.EASY: 128}


def example_type(width: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("id", "<u8"),
            ("key", "<u4"),  # half of its hash
            ("seen", "<i8"),  # events before its label took effect
            ("score", "<f4"),  # before feedback
            ("autocorrelated", "?"),
            ("kind", "u1"),
            ("scaled", "<f4", (width,)),  # 0 where a value is missing
        ]
    )


class Examples:
    """The latest examples of each kind. One kind never pushes out another."""

    def __init__(self, stage: Stage, width: int) -> None:
        self.dtype = example_type(width)
        self._table = stage.table("examples", self.dtype, sum(ROOM.values()))

    def file(self, waited: Array, kinds: Ints, seen: int) -> None:
        """Add events that waited for their labels."""
        examples = np.empty(len(waited), self.dtype)
        for name in "id", "key", "score", "autocorrelated":
            examples[name] = waited[name]
        scaled = expanded(waited["scaled"])
        examples["scaled"] = np.where(np.isnan(scaled), 0, scaled)
        examples["kind"], examples["seen"] = kinds, seen
        self.add(examples)

    def all(self) -> Array:
        """A copy, with the oldest of each kind first."""
        rows = self._table.values
        return rows.compress(rows["kind"] > 0)

    def add(self, examples: Array) -> None:
        both = np.concatenate([self.all(), examples])
        latest = [np.flatnonzero(both["kind"] == kind.value)[-n:] for kind, n in ROOM.items()]
        self._keep(both.take(np.concatenate(latest)))

    def withdraw(self, ids: Hashes) -> None:
        examples = self.all()
        self._keep(examples.compress(~np.isin(examples["id"], ids)))

    def _keep(self, examples: Array) -> None:
        rows, flags = self._table
        flags[: max(len(examples), np.count_nonzero(rows["kind"]))] = DIRTY
        rows[: len(examples)], rows["kind"][len(examples) :] = examples, 0
