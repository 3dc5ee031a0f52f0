"""Event times, as people write them, to milliseconds since 1970."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from streamocc.arrays import Floats, Ints
from streamocc.records import NO_TIME

_YEAR_5138 = 1e11  # in seconds; the same number of milliseconds is 1973


def from_numbers(numbers: Floats) -> Ints:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size.

    >>> from_numbers(np.array([1767225600, 1767225600000, 1767225600e9])).tolist()
    [1767225600000, 1767225600000, 1767225600000]
    """
    usable = np.abs(numbers) < _YEAR_5138 * 1e9
    numbers = np.where(usable, numbers, 0.0)
    thousands = np.searchsorted(_YEAR_5138 * np.array([1, 1e3, 1e6]), np.abs(numbers), "right")
    milliseconds = np.rint(numbers * 1000.0 ** (1 - thousands)).astype(np.int64)
    return np.where(usable, milliseconds, NO_TIME)


def from_texts(texts: Sequence[object]) -> Ints:
    """ISO 8601. A time with no zone is UTC."""
    return np.array([_from_text(text) for text in texts], np.int64)


def _from_text(text: object) -> int:
    try:
        moment = datetime.fromisoformat(str(text).strip())
    except ValueError:
        return NO_TIME
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
