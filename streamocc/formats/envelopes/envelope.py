"""What every envelope provides."""

from collections.abc import Callable, Hashable
from typing import Any, ClassVar

from streamocc.activity import Activity, Counted
from streamocc.config.detection import MAX_FIELDS, InputSettings
from streamocc.formats.json_objects import JsonReader
from streamocc.formats.json_text import Fields, UnusableError
from streamocc.formats.sparse import Series
from streamocc.records import Reason

SKIPPED = Counted(
    "skipped_events",
    "Events that need no result: left out by input.where, deleted rows, and ones with no value.",
    "reason",
    ("filtered", "deleted", "no_value"),
)

MAX_CELLS = 8_000_000

_REMEMBERED, _AN_ENTRY = 2**26, 400  # about, in bytes
_NOTHING: Fields = {}

Item = tuple[Fields, Series, Any, Fields]
"""An event: its flat fields, its series, its time, and the rest of what its message says."""


class Envelope:
    """Finds the events in one producer's messages.

    What it finds in a message depends on that message alone, so never on batches or restarts.
    """

    name: ClassVar[str]
    summary: ClassVar[str]  # for the log: what becomes of a message
    expected: ClassVar[str]  # for a dead letter: what a message should have been
    signs: ClassVar[tuple[str, ...]] = ()  # each of its JSON messages has all the paths of one
    opening: ClassVar[bytes | None] = None  # of the JSON objects that `from_bytes` may want
    tag_sections: ClassVar[tuple[str, ...]] = ()  # a tag may be named without its section
    prefixes: tuple[str, ...] = ()  # a field may be named with these, as in the message
    wrapper: ClassVar[str] = ""  # and any other part of the message, with this
    always_numbered: ClassVar[bool] = False  # a message's only event has `#0` in its id too

    def __init__(self, settings: InputSettings, activity: Activity) -> None:
        self._settings, self._activity = settings, activity
        self.aliases = {
            name.removeprefix(prefix): name
            for name in settings.named
            for prefix in self.prefixes
            if name.startswith(prefix)
        }
        self.paths = {  # where else in a message each named field may be
            name: [
                name.removeprefix(self.wrapper),
                *(f"{section}.{name}" for section in self.tag_sections if name in settings.tags),
            ]
            for name in settings.named
            if name not in self.aliases.values()
        }
        self._parts = {path.partition(".")[0] for own in self.paths.values() for path in own}
        wanted = settings.features and (*settings.named, *self.aliases)
        self._flat = JsonReader(settings.max_message_bytes, wanted).flat
        self._said: set[str] = set()

    def from_bytes(self, message: bytes) -> list[Item] | None:
        """The events of a message in a syntax of its own, or None. Raises UnusableError."""
        return None

    def from_json(self, message: Any) -> list[Item] | None:
        """The events of a parsed message, or None if it isn't this envelope's."""
        raise NotImplementedError

    def say_once(self, notice: str) -> None:
        if notice not in self._said and len(self._said) < 32:
            self._said.add(notice)
            self._activity.say(notice)

    def _about(self, message: Fields) -> Fields:
        """Nothing, unless a setting may want it. To keep and later free it costs a fifth more."""
        return _NOTHING if self._parts.isdisjoint(message) else message

    def _check_count(self, count: int) -> None:
        if count > (most := self._settings.max_message_events):
            detail = f"the message holds more than {most:,} events (input.max_message_events)"
            raise UnusableError(Reason.TOO_MANY_EVENTS, detail)

    def _invalid(self, problem: str) -> UnusableError:
        return UnusableError(Reason.INVALID_ENVELOPE, problem)


def check_cells(events: int, fields: int) -> None:
    """A message's events share one table."""
    if fields > MAX_FIELDS or events * fields > MAX_CELLS:
        detail = (
            f"the message's {events:,} events have {fields:,} fields among them, which is over "
            f"{MAX_FIELDS:,}, or over {MAX_CELLS:,} when multiplied: send smaller batches"
        )
        raise UnusableError(Reason.TOO_MANY_FIELDS, detail)


class Memo(dict[Hashable, Any]):
    """Results by their arguments, in bounded memory. A hit costs no Python call."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make, self._size = make, 0

    def __missing__(self, argument: Hashable) -> Any:
        self._size += len(repr(argument)) + _AN_ENTRY
        if self._size > _REMEMBERED:
            self.clear()
            self._size = 0
        made = self[argument] = self._make(argument)
        return made
