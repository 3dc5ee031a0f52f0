"""Debezium's change events, with or without Kafka Connect's `schema`."""

import re
from base64 import b64decode
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from streamocc.formats.envelopes.envelope import SKIPPED, Envelope, Item
from streamocc.formats.json_text import Fields, parse
from streamocc.formats.keys import key_text
from streamocc.formats.sparse import Series

_WITH_A_ROW, _WITHOUT = ("c", "u", "r"), ("d", "t", "m")  # create, update, read; delete and others
_ROWS_CHECKED, _CHECKED_EVERY = 1000, 61  # for decimals with no scale
_OBJECT = msgspec.json.Decoder(dict)
_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_PADDED_BASE64 = re.compile(r"([A-Za-z0-9+/]{4}){0,3}([A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{3}=)")


class _Column(msgspec.Struct):
    field: str | None = None
    name: str | None = None
    parameters: dict[str, Any] | None = None
    fields: "list[_Column] | None" = None


class _WithSchema(msgspec.Struct):
    schema: msgspec.Raw


class Debezium(Envelope):
    name = "debezium"
    summary = "the row in `after` is the event; deletes and their tombstones are skipped"
    expected = "a Debezium change with `op`, `source` and `after`"
    signs = "op source", "payload.op"
    wrapper = "payload."
    opening = b'{"schema"'
    prefixes = "after.", "payload.after."

    _head = b"\0"  # how the last message with a schema began
    _head_scales: dict[str, Any] | None = None
    _rows = 0

    def from_bytes(self, message: bytes) -> list[Item] | None:
        """The schema is most of a message, so it is parsed only when it changes."""
        if not message.startswith(self.opening):
            return None
        try:
            if not message.startswith(self._head):
                schema = bytes(msgspec.json.decode(message, type=_WithSchema).schema)
                self._head_scales = _scales(schema)
                self._head = b'{"schema":%b,"payload":' % schema
            if not (message.startswith(self._head) and message.endswith(b"}")):
                return None
            change = _OBJECT.decode(message[len(self._head) : -1])
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None
        return None if self._head_scales is None else self._change(change, self._head_scales)

    def from_json(self, message: Any) -> list[Item] | None:
        if type(message) is not dict:
            return None
        if type(message.get("payload")) is dict and "schema" in message:
            return self._change(message["payload"], _scales(msgspec.json.encode(message["schema"])))
        return self._change(message, None)

    def _change(self, change: Fields, scales: dict[str, Any] | None) -> list[Item] | None:
        source, operation = change.get("source"), change.get("op")
        if type(source) is not dict or not ("after" in change or "before" in change):
            return None
        if operation in _WITHOUT:
            self._activity.count(SKIPPED, value="deleted")
            return []
        if operation not in _WITH_A_ROW:
            return None
        row = change.get("after")
        row = parse(row.encode()) if type(row) is str else row  # as MongoDB's connector writes it
        if type(row) is not dict:
            raise self._invalid("the change has no row in `after`")
        for name, scale in (scales or {}).items():
            if type(row.get(name)) is str:
                row[name] = _decimal(row[name], scale)
        if (fields := self._flat(row)) is not row and any(map(_has_scale, row.values())):
            own = {n: _decimal(v["value"], v["scale"]) for n, v in row.items() if _has_scale(v)}
            fields = self._flat(row | own)
        self._rows += 1
        if scales is None and (self._rows < _ROWS_CHECKED or not self._rows % _CHECKED_EVERY):
            self._advise(row)
        table = source.get("table") or source.get("collection")
        try:
            series = _series(source.get("db"), source.get("schema"), table)
        except TypeError:
            raise self._invalid("the names in the change's `source` are not text") from None
        return [(fields, series, source.get("ts_ms") or change.get("ts_ms"), self._about(change))]

    def _advise(self, row: Fields) -> None:
        for name, value in row.items():
            if type(value) is str and _PADDED_BASE64.fullmatch(value):
                self.say_once(
                    f"column {name[:64]} looks like a decimal in base64, whose scale only a schema "
                    "tells, so it is no number here: set the connector's decimal.handling.mode to "
                    "double"
                )


def _has_scale(value: object) -> bool:
    return type(value) is dict and value.keys() == {"scale", "value"}


@lru_cache(maxsize=4096)
def _series(*place: Any) -> Series:
    return Series(key_text(".".join(filter(None, place)) or "table", ()))


@lru_cache(maxsize=256)
def _scales(schema: bytes) -> dict[str, Any] | None:
    """Of the row's decimal columns. None if there is no schema to tell."""
    try:
        parts = msgspec.json.decode(schema.decode(), type=_Column).fields or []
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    columns = [column for part in parts if part.field == "after" for column in part.fields or []]
    return {str(c.field): (c.parameters or {}).get("scale") for c in columns if c.name == _DECIMAL}


def _decimal(encoded: Any, scale: Any) -> Any:
    """A big-endian two's complement, in base64. A whole one stays exact, as it may be an id."""
    try:
        unscaled = int.from_bytes(b64decode(encoded[:512], validate=True), signed=True)
        return float(Decimal(unscaled).scaleb(-int(scale))) if int(scale) else unscaled
    except (TypeError, ValueError, KeyError, ArithmeticError):
        return encoded
