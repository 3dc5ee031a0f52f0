"""What a message's value holds: JSON, or something that the schema registry explains."""

from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from streamocc.config import Settings
from streamocc.errors import UserError
from streamocc.formats.json_text import UnusableError
from streamocc.kafka.transport import Messages
from streamocc.records import Reason, Rejection

if TYPE_CHECKING:
    from streamocc.formats.registry import Registry

_ID_BYTES = {0: 5, 1: 17}  # by the first byte: a number follows it, or a GUID
_NO_REGISTRY = "the message is framed for a schema registry: set schema_registry.url"


def registry_of(settings: Settings) -> "Registry | None":
    if not settings.schema_registry.url:
        return None
    try:
        from streamocc.formats.registry import open_registry
    except ImportError as error:
        raise UserError("schema_registry needs the extra: pip install 'streamocc[avro]'") from error
    return open_registry(settings.schema_registry)


def fetch_schemas(messages: Messages, settings: Settings, topic: str) -> None:
    """Raises RegistryError if these messages can't be read just now."""
    if registry := registry_of(settings):
        registry.prepare(topic, sorted({schema for _, schema, _ in _framed(messages)}))


def to_json(
    messages: Messages, settings: Settings, topic: str | None = None
) -> tuple[Sequence[bytes | None], list[Rejection]]:
    """A message that is rejected here comes out empty. By default they are events."""
    if not (framed := _framed(messages)):
        return messages.values, []
    registry, values, rejections = registry_of(settings), list(messages.values), []
    topic = topic or settings.topics.events
    for row, schema, whole in framed:
        try:
            if not registry:
                raise UnusableError(Reason.UNKNOWN_SCHEMA, _NO_REGISTRY)
            values[row] = registry.to_json(topic, schema, whole[len(schema) :])
        except UnusableError as error:
            values[row] = b""
            rejections.append(Rejection(int(messages.offsets[row]), *error.args))
    return values, rejections


def _framed(messages: Messages) -> list[tuple[int, bytes, bytes]]:
    """For each message that names a schema: its row, that id, and the id with all that follows."""
    values = messages.values
    if messages.schema_ids:
        pairs = zip(messages.schema_ids, values, strict=True)
        values = [value if value is None else (named or b"") + value for named, value in pairs]
    if _ID_BYTES.keys().isdisjoint(map(itemgetter(0), filter(None, values))):
        return []
    return [
        (row, value[: _ID_BYTES[value[0]]], value)
        for row, value in enumerate(values)
        if value and value[0] in _ID_BYTES
    ]


def first_reasons(rejections: list[Rejection]) -> list[Rejection]:
    """Of several rejections of a message, the first says why."""
    return sorted({each.offset: each for each in reversed(rejections)}.values())
