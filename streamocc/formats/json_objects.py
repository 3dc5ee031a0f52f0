"""JSON messages to columns, with nested fields under dotted names."""

from collections.abc import Collection, Iterable, Iterator, MutableMapping, Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamocc.arrays import Ints
from streamocc.config.detection import MAX_FIELDS
from streamocc.formats.json_shapes import (
    IrregularError,
    Layout,
    Shape,
    Suspects,
    layout_of,
    widened,
)
from streamocc.formats.json_text import MAX_DEPTH, TOO_DEEP, Fields, UnusableError, parse_object
from streamocc.formats.values import ABSENT, MAX_NAME_LENGTH
from streamocc.records import Reason, Rejection

_WORTH_A_SHAPE = 4  # messages
_MAX_WIDENINGS = 8
_SCALARS = frozenset([str, int, float, bool, type(None)])
_TOO_MANY = f"the message has more than {MAX_FIELDS} fields: list the ones to use in input.features"


class Table(NamedTuple):
    rows: Ints  # which of the messages
    columns: MutableMapping[str, Any]  # each a list


class JsonReader:
    """Reads every field, or only those that are `wanted`."""

    def __init__(self, max_bytes: int, wanted: Collection[str] | None) -> None:
        self._max_bytes = max_bytes
        self._wanted = None if wanted is None else _with_parents(wanted)

    def read(
        self, messages: Sequence[bytes | None], offsets: Ints
    ) -> tuple[list[Table], list[Rejection]]:
        """Each message is in one table or one rejection, whatever its neighbours hold."""
        with suppress(IrregularError):
            return self.read_alike(messages, offsets)
        objects, rows, rejections = [], [], []
        for row, message in enumerate(messages):
            try:
                objects.append(self._read_one(message))
                rows.append(row)
            except UnusableError as error:
                rejections.append(Rejection(int(offsets[row]), *error.args))
        return list(self._tables(objects, np.array(rows, np.int64))), rejections

    def tabulate(self, objects: Sequence[Any], exact: Collection[str | None]) -> list[Table]:
        """For mappings that are decoded already. One that can't be used is a ValueError.

        The `exact` fields are names, so their numbers are never rounded.
        """
        if len(objects) >= _WORTH_A_SHAPE:
            with suppress(IrregularError, msgspec.ValidationError):
                table = self._tabulate_alike(objects)
                names = (column for name, column in table.columns.items() if name in exact)
                if float not in map(type, chain.from_iterable(names)):  # it may have been a Decimal
                    return [table]
        flats: list[Fields] = [{} for _ in objects]
        for fields, flat in zip(objects, flats, strict=True):
            self._flatten(fields.items(), "", 1, flat)
        return list(self._tables(flats, np.arange(len(flats))))

    def flat(self, fields: Fields) -> Fields:
        """With dotted names; the very same dictionary, if it can be. Raises UnusableError."""
        if (
            self._wanted is None
            and len(fields) <= MAX_FIELDS
            and _SCALARS.issuperset(map(type, fields.values()))
            and len("".join(fields)) <= MAX_NAME_LENGTH
        ):
            return fields
        flat: Fields = {}
        self._flatten(fields.items(), "", 1, flat)
        return flat

    def _tabulate_alike(self, objects: Sequence[Any]) -> Table:
        self._flatten(objects[0].items(), "", 1, {})  # for its limits
        layout = layout_of(widened(Shape(False, ()), dict(objects[0]), MAX_DEPTH))
        structs = msgspec.convert(objects, list[layout.struct])  # type: ignore[name-defined]
        return self._table(layout, structs, np.arange(len(objects)))

    def _table(self, layout: Layout, structs: list[Any], rows: Ints) -> Table:
        columns = layout.columns(structs)
        return Table(rows, {name: columns[name] for name in self._chosen(columns)})

    def read_alike(
        self,
        messages: Sequence[bytes | None],
        offsets: Ints,
        suspects: Suspects | None = None,
    ) -> tuple[list[Table], list[Rejection]]:
        """The usual batch, whose messages fit one shape. Each that doesn't fit yet widens it.

        Any other is an IrregularError, and so is one that may hold any of the `suspects`.
        """
        sizes = list(map(len, filter(None, messages)))
        if len(sizes) < _WORTH_A_SHAPE or max(sizes) > self._max_bytes:
            raise IrregularError
        shape: Shape | None = Shape(False, ())
        for _ in range(_MAX_WIDENINGS):
            layout = layout_of(shape)
            if len(layout.names) * len(messages) > sum(sizes):  # most cells would be empty
                raise IrregularError
            objects, rejections, misfit = self._decode(layout, messages, suspects)
            if misfit is not None:
                shape = widened(shape, parse_object(misfit), MAX_DEPTH)
                if suspects and shape and suspects.may_fit(shape):
                    raise IrregularError
                continue
            rows = np.arange(len(messages))
            rows = np.delete(rows, list(rejections)) if rejections else rows
            refused = [Rejection(int(offsets[row]), *why) for row, why in rejections.items()]
            return [self._table(layout, objects, rows)] if objects else [], refused
        raise IrregularError

    def _decode(
        self, layout: Layout, messages: Sequence[bytes | None], suspects: Suspects | None
    ) -> tuple[list[Any], dict[int, tuple[Any, ...]], bytes | None]:
        """Objects and rejections by row, up to the first usable message that doesn't fit."""
        objects: list[Any] = []
        rejections: dict[int, tuple[Any, ...]] = {}
        remaining = iter(messages)
        while True:
            with suppress(TypeError, ValueError, msgspec.DecodeError):
                objects.extend(map(layout.decode, remaining))
                return objects, rejections, None
            row = len(objects) + len(rejections)
            try:
                self._read_one(messages[row])
                # NaN and the like: it may fit once it is plain JSON.
                objects.append(
                    layout.decode(msgspec.json.encode(parse_object(messages[row] or b"")))
                )
            except UnusableError as error:
                if suspects and suspects.may_explain(messages[row], error.args[0]):
                    raise IrregularError from error
                rejections[row] = error.args
            except msgspec.ValidationError:
                return objects, rejections, messages[row]

    def _read_one(self, message: bytes | None) -> Fields:
        return self.flat(parse_object(self.within_limit(message)))

    def within_limit(self, message: bytes | None) -> bytes:
        if not message:
            raise UnusableError(Reason.EMPTY, "the message is empty or a tombstone")
        if len(message) > self._max_bytes:
            detail = f"{len(message)} bytes is more than input.max_message_bytes"
            raise UnusableError(Reason.TOO_LARGE, detail)
        return message

    def _flatten(self, items: Any, prefix: str, depth: int, flat: Fields) -> None:
        if depth > MAX_DEPTH:
            raise UnusableError(Reason.TOO_DEEP, TOO_DEEP)
        for key, value in items:
            name = f"{prefix}{key}"
            if self._wanted is not None and name not in self._wanted:
                continue
            if len(name) > MAX_NAME_LENGTH:
                detail = f"a field's name is longer than {MAX_NAME_LENGTH} characters"
                raise UnusableError(Reason.TOO_LARGE, detail)
            if isinstance(value, dict):
                self._flatten(value.items(), f"{name}.", depth + 1, flat)
            elif isinstance(value, (list, tuple)):
                self._flatten(enumerate(value), f"{name}.", depth + 1, flat)
            elif len(flat) == MAX_FIELDS:
                raise UnusableError(Reason.TOO_MANY_FIELDS, _TOO_MANY)
            else:
                flat[name] = value

    def _chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self._wanted is None or name in self._wanted]

    def _tables(self, objects: list[Fields], rows: Ints) -> Iterator[Table]:
        """Objects that share few fields go in separate tables, or most cells would be empty."""
        if not objects:
            return
        names = self._chosen(dict.fromkeys(chain.from_iterable(objects)))
        if len(names) * len(objects) > 8 * sum(map(len, objects)) + 4096:
            half = len(objects) // 2
            yield from self._tables(objects[:half], rows[:half])
            yield from self._tables(objects[half:], rows[half:])
            return
        columns = {n: list(map(dict.get, objects, repeat(n), repeat(ABSENT))) for n in names}
        yield Table(rows, columns)


def _with_parents(names: Collection[str]) -> frozenset[str]:
    paths = [name.split(".") for name in names]
    return frozenset(".".join(path[: end + 1]) for path in paths for end in range(len(path)))
