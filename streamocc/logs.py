"""The log: one line a record, on standard error."""

import logging
import time

_LONGEST = 2000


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


def start_logging(handler: logging.Handler | None = None, *, timed: bool = False) -> None:
    handler = handler or logging.StreamHandler()
    layout = "%(asctime)s %(levelname)s %(message)s" if timed else "%(message)s"
    handler.setFormatter(_Formatter(layout, "%Y-%m-%dT%H:%M:%SZ"))
    logger = logging.getLogger("streamocc")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
