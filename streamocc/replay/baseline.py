"""The plain rule that a detector has to beat: the largest |z| among an event's numbers."""

from collections.abc import Hashable, Sequence

import numpy as np

from streamocc.arrays import Bools, Floats, Hashes, Ints, compiled
from streamocc.config.detection import MAX_FIELDS
from streamocc.records import Cell, Events

SIGMAS = 3.0

_MEMORY = 16_384  # events
_MAX_KEYS = 10_000
_LARGEST = 1e30


class Baseline:
    """Each key has a running mean and variance of each field. Keys past the cap share one."""

    def __init__(self) -> None:
        self._keys: dict[Hashable, int] = {}
        self._fields: dict[Hashable, int] = {}
        self._moments = np.zeros((1, 1, 3))  # keys × fields × (count, mean, variance)

    def score(self, events: Events, keys: Hashes) -> Floats:
        if (keys == keys[0]).all():
            slots = _places(self._keys, keys[:1].tolist(), _MAX_KEYS).repeat(len(keys))
        else:
            slots = _places(self._keys, keys.tolist(), _MAX_KEYS)
        columns = _places(self._fields, events.fields, MAX_FIELDS)
        (rows, width, _), needed = self._moments.shape, len(self._keys) + 1
        if needed > rows or len(self._fields) >= width:
            more = (0, needed * (needed > rows)), (0, len(self._fields) + 1 - width), (0, 0)
            self._moments = np.pad(self._moments, more)
        numeric = (events.cells == Cell.NUMBER.value) & (columns > 0)
        return _largest_z(self._moments, slots, columns, events.values, numeric)


def _places(known: dict[Hashable, int], names: Sequence[Hashable], cap: int) -> Ints:
    """Names are numbered from 1 as they appear. Past the cap, each is 0."""
    for name in dict.fromkeys(names):
        if name not in known and len(known) < cap:
            known[name] = len(known) + 1
    return np.array([known.get(name, 0) for name in names], np.int64)


@compiled
def _largest_z(
    moments: Floats, slots: Ints, columns: Ints, values: Floats, numeric: Bools
) -> Floats:
    squares = np.zeros(len(slots))
    for row, slot in enumerate(slots):
        for field, column in enumerate(columns):
            if not numeric[row, field]:
                continue
            count = min(moments[slot, column, 0] + 1, _MEMORY)
            variance = moments[slot, column, 2]
            gap = min(max(values[row, field], -_LARGEST), _LARGEST) - moments[slot, column, 1]
            if count > 1:
                squares[row] = max(squares[row], gap * gap / (variance or 1.0))
            weight = 1 / count
            moments[slot, column, 0] = count
            moments[slot, column, 1] += weight * gap
            moments[slot, column, 2] = (1 - weight) * (variance + weight * gap * gap)
    return np.minimum(np.sqrt(squares), _LARGEST)
