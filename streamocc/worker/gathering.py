"""Joins small steps into the large ones that a single batch would have given.

Each step costs a restore as much as a hundred events, and the journal as much as ten.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from streamocc.arrays import Array
from streamocc.records import Cell, Decisions, Events, Labels, Step, Texts

_MOST_FIELDS = 256  # that steps with different ones are joined up to


def gathered(steps: Sequence[Step], even_chance: float) -> list[Step]:
    """The steps must be compact. `even_chance` is that of an audit where a step names none."""
    return [run[0] if len(run) == 1 else _joined(run, even_chance) for run in _runs(steps)]


def _runs(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """A run goes on until something changes for the events that follow."""
    run, fields, forms = list[Step](), set[str](), set[tuple[bool | None, ...]]()
    for step in steps:
        each = [step.offered or step.events, *filter(None, [step.raw])]
        own = {field for events in each for field in events.fields}
        shapes = {(events is step.raw, *_form(events)) for events in each if len(events)}
        too_wide = own and fields and own != fields and len(own | fields) > _MOST_FIELDS
        both = forms | shapes
        if too_wide or len(both) > len({raw for raw, *_ in both}):
            yield run
            run, fields, forms = [], set(), set()
        run.append(step)
        fields, forms = fields | own, forms | shapes
        if step.ends_block or len(step.labels.wide):
            yield run
            run, fields, forms = [], set(), set()
    if run:
        yield run


def _form(events: Events) -> Iterator[bool]:
    """Which of the columns it lacks that have no blank value."""
    columns = events.keys, events.kinds, events.entities, events.allowances
    return (column is None for column in columns)


def _joined(steps: list[Step], even_chance: float) -> Step:
    rejected = any(step.offered for step in steps)
    raw = [step.raw for step in steps if step.raw]
    return Step(
        _events([step.events for step in steps]),
        Labels.joined([step.labels for step in steps if len(step.labels)]),
        _decisions([step.decisions for step in steps if len(step.events)], even_chance),
        [alert for step in steps for alert in step.alerts],
        _events([step.offered or step.events for step in steps]) if rejected else None,
        _events(raw) if raw else None,
        steps[-1].ends_block,
    )


def _decisions(parts: list[Decisions], even_chance: float) -> Decisions:
    if not parts:
        return Decisions.none()
    lengths = [len(part.scores) for part in parts]
    return Decisions(
        scores=np.concatenate([part.scores for part in parts]),
        flagged=np.concatenate([part.flagged for part in parts]),
        audited=np.concatenate([part.audited for part in parts]),
        incidents=_column([part.incidents for part in parts], [0] * len(parts)),
        ignored=_column([part.ignored for part in parts], lengths),
        groups=_column([part.groups for part in parts], lengths),
        tags=_column([part.tags for part in parts], lengths),
        chances=_column([part.chances for part in parts], lengths, even_chance),
    )


def _events(parts: list[Events]) -> Events:
    if len(parts := [part for part in parts if len(part)] or parts[:1]) == 1:
        return parts[0]
    lengths, ids = [len(part) for part in parts], _texts([part.ids for part in parts])
    fields = tuple(dict.fromkeys(chain.from_iterable(part.fields for part in parts)))
    places, shape = (
        {field: place for place, field in enumerate(fields)},
        (sum(lengths), len(fields)),
    )
    values, cells = np.full(shape, np.nan), np.full(shape, Cell.ABSENT.value, np.uint8)
    counters = np.zeros(shape, bool) if any(part.counters is not None for part in parts) else None
    words, renamed = np.unique(np.concatenate([part.words for part in parts]), return_inverse=True)
    first = 0
    for part in parts:
        columns = slice(None) if part.fields == fields else [places[name] for name in part.fields]
        own, spots = part.values, (slice(first, first + len(part)), columns)
        if len(part.words):
            own, texts = own.copy(), part.cells == Cell.TEXT.value
            own[texts], renamed = renamed[own[texts].astype(np.int64)], renamed[len(part.words) :]
        values[spots], cells[spots] = own, part.cells
        if counters is not None and part.counters is not None:
            counters[spots] = part.counters
        first += len(part)
    assert ids
    return Events(
        offsets=np.concatenate([part.offsets for part in parts]),
        arrivals=np.concatenate([part.arrivals for part in parts]),
        ids=ids,
        times=np.concatenate([part.times for part in parts]),
        fields=fields,
        values=values,
        cells=cells,
        words=words,
        keys=_texts([part.keys for part in parts]),
        kinds=_texts([part.kinds for part in parts]),
        counters=counters,
        adrift=_column([part.adrift for part in parts], lengths),
        entities=_column([part.entities for part in parts], lengths),
        allowances=_column([part.allowances for part in parts], lengths),
    )


def _texts(parts: Sequence[Texts | None]) -> Texts | None:
    if not (present := list(filter(None, parts))):
        return None
    sizes, counts = [len(part.buffer) for part in present], [len(part.starts) for part in present]
    shifts = np.repeat(np.cumsum([0, *sizes[:-1]]), counts)
    return Texts(
        np.concatenate([part.buffer for part in present]),
        np.concatenate([part.starts for part in present]) + shifts,
        np.concatenate([part.ends for part in present]) + shifts,
    )


def _column(parts: Sequence[Array | None], lengths: list[int], blank: float = 0) -> Array | None:
    if (like := next((part for part in parts if part is not None), None)) is None:
        return None
    return np.concatenate(
        [
            np.full((length, *like.shape[1:]), blank, like.dtype) if part is None else part
            for part, length in zip(parts, lengths, strict=True)
        ]
    )
