"""The events of opened messages as tables, with the fields that the settings name put in place."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from streamocc.arrays import Bools, Ints
from streamocc.config.detection import InputSettings
from streamocc.formats.envelopes.envelope import Envelope, Item
from streamocc.formats.json_objects import Table
from streamocc.formats.json_text import Fields
from streamocc.formats.sparse import Series, Sparse
from streamocc.formats.values import ABSENT

_SCALARS = frozenset([int, float, str, bool])
_CELLS_A_VALUE, _SPARE_CELLS, _MOST_CELLS = 64, 2**17, 2**21


def tabulate(
    envelope: Envelope,
    messages: Sequence[list[Item]],
    rows: Ints,
    offsets: Ints,
    id_prefix: str,
    settings: InputSettings,
) -> Iterator[Table]:
    """`messages` are at these `rows` of `offsets`."""
    counts = np.fromiter(map(len, messages), np.int64, len(messages))
    if not counts.any():
        return
    objects, series, times, abouts = zip(*chain.from_iterable(messages), strict=True)
    rows, numbered = rows.repeat(counts), (counts > 1).repeat(counts) | envelope.always_numbered
    for part, columns in _split(objects, series, rows, 0, envelope.name):
        columns = columns.renamed(envelope.aliases)
        _add_named(columns, abouts[part], envelope)
        _fill(columns, settings.timestamp, times[part])
        if numbered[part].any():
            _fill(columns, settings.id, _ids(offsets[rows[part]], numbered[part], id_prefix))
        yield Table(rows[part], columns)


def _ids(offsets: Ints, numbered: Bools, prefix: str) -> list[str | None]:
    places = np.arange(len(offsets)) - np.searchsorted(offsets, offsets)
    origins = zip(offsets.tolist(), places.tolist(), numbered.tolist(), strict=True)
    return [f"{prefix}{offset}#{place}" if needed else None for offset, place, needed in origins]


def _add_named(columns: Sparse, abouts: Sequence[Fields], envelope: Envelope) -> None:
    """A name that is none of the event's own fields is looked for in the rest of its message."""
    parts = set[str]().union(*abouts)
    for name, paths in envelope.paths.items():
        for path in paths:
            if path.partition(".")[0] in parts:
                _fill(columns, name, [_find(about, path) for about in abouts])


def _fill(columns: Sparse, name: str, values: Sequence[Any]) -> None:
    """Wherever an event has no value of its own."""
    types = set(map(type, values))
    if types.isdisjoint(_SCALARS):
        return
    if name not in columns and types <= _SCALARS:
        columns[name] = list(values)
        return
    pairs = zip(columns.get(name, repeat(ABSENT)), values, strict=False)
    columns[name] = [
        value if own in (ABSENT, None, "") and type(value) in _SCALARS else own
        for own, value in pairs
    ]


def _find(tree: Any, path: str) -> Any:
    """The last name of a path may have dots of its own, as OpenTelemetry's attributes do."""
    while type(tree) is dict:
        if path in tree:
            return tree[path]
        name, _, path = path.partition(".")
        tree = tree.get(name)
    return None


def _split(
    objects: Sequence[Fields], series: Sequence[Series], rows: Ints, first: int, envelope: str
) -> Iterator[tuple[slice, Sparse]]:
    """Between messages, and only where the table would be huge or nearly all empty."""
    columns = Sparse(objects, series, envelope)
    room = min(_CELLS_A_VALUE * sum(map(len, objects)) + _SPARE_CELLS, _MOST_CELLS)
    if len(columns) * len(objects) <= room or rows[0] == rows[-1]:
        yield slice(first, first + len(rows)), columns
        return
    half = int(np.searchsorted(rows, max(rows[len(rows) // 2], rows[0] + 1)))
    yield from _split(objects[:half], series[:half], rows[:half], first, envelope)
    yield from _split(objects[half:], series[half:], rows[half:], first + half, envelope)
