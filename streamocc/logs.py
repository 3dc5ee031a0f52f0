"""The log: one line a record, on standard error."""

import logging
import time
from collections import Counter

_LONGEST = 2000
_THROTTLE_SECONDS = 30


def printable(text: str) -> str:
    r"""Text from users' data can't start a new line or steer the terminal.

    >>> printable("a\x1b[2J\n")
    'a\\x1b[2J\\n'
    """
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:_LONGEST])
    return shown if len(text) <= _LONGEST else f"{shown}…"


class _Formatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return printable(super().formatMessage(record))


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
        if record.created - self._passed_at.get(key, 0) < _THROTTLE_SECONDS:
            self._held[key] += 1
            return False
        self._passed_at[key] = record.created
        if held := self._held.pop(key, 0):
            record.msg = f"{record.msg} (and {held} more like it since the last)"
        return True


def start_logging(handler: logging.Handler | None = None, *, timed: bool = False) -> None:
    handler = handler or logging.StreamHandler()
    layout = "%(asctime)s %(levelname)s %(message)s" if timed else "%(message)s"
    handler.setFormatter(_Formatter(layout, "%Y-%m-%dT%H:%M:%SZ"))
    handler.addFilter(_Throttle())
    logger = logging.getLogger("streamocc")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
