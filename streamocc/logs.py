"""The log: one line a record, on standard error."""

import json
import logging
import sys
import time
from collections import Counter

_TIME = "%Y-%m-%dT%H:%M:%SZ"
_LONGEST = 2000
_THROTTLE_SECONDS = 30


def printable(text: str) -> str:
    r"""Text from users' data can't start a new line or steer the terminal.

    >>> printable("a\x1b[2J\n")
    'a\\x1b[2J\\n'
    """
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:_LONGEST])
    return shown if len(text) <= _LONGEST else f"{shown}…"


class _Text(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return printable(super().formatMessage(record))


class _Json(_Text):
    """`extra={"facts": {...}}` become fields of their own."""

    def __init__(self, detector: str) -> None:
        super().__init__()
        self._detector = detector

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "time": self.formatTime(record, _TIME),
                "level": record.levelname.lower(),
                "message": super().format(record),
                "detector": self._detector,
                **getattr(record, "facts", {}),
            }
        )


class _Throttle(logging.Filter):
    """Of the records with the same `extra={"throttle": key}`, passes one every half minute."""

    def __init__(self) -> None:
        super().__init__()
        self._passed_at: dict[object, float] = {}
        self._held: Counter[object] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        key = getattr(record, "throttle", None)
        if key is None:
            return True
        self._held[key] += getattr(record, "stands_for", 1)
        if record.created - self._passed_at.get(key, 0) < _THROTTLE_SECONDS:
            return False
        self._passed_at[key] = record.created
        if others := self._held.pop(key) - 1:
            record.msg = f"{record.msg} (and {others} more like it)"
        return True


def start_logging(handler: logging.Handler | None = None) -> None:
    """Bare messages, for a command that a person is watching."""
    _install(handler or logging.StreamHandler(), _Text())


def start_service_logging(layout: str, detector: str) -> None:
    """`layout` is json, text, or auto: text on a terminal and JSON elsewhere."""
    as_text = layout == "text" or (layout == "auto" and sys.stderr.isatty())
    text = _Text("%(asctime)s %(levelname)s %(message)s", _TIME)
    _install(logging.StreamHandler(), text if as_text else _Json(detector))


def _install(handler: logging.Handler, formatter: logging.Formatter) -> None:
    handler.setFormatter(formatter)
    handler.addFilter(_Throttle())
    logger = logging.getLogger("streamocc")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
