"""A column of ids or keys, with no Python object for each."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from streamocc.arrays import Bools, Bytes, Floats, Hashes, Ints, compiled, scramble, scrambled

_NEWLINE = ord("\n")

Selection = slice | Bools | Ints

PLACEHOLDERS = frozenset([b"na", b"n/a", b"#n/a", b"null", b"none", b"-", b"?"])
"""In any letter case, these stand for a missing number. In a category they are values."""


class Texts(msgspec.Struct, frozen=True, dict=True):
    """A column of strings and whole numbers, as JSON literals in one buffer."""

    buffer: Bytes
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, values: Sequence[str | int | None]) -> Self:
        return cls._from_lines(np.frombuffer(msgspec.json.Encoder().encode_lines(values), np.uint8))

    @classmethod
    def _from_lines(cls, buffer: Bytes) -> Self:
        bounds = _line_bounds(buffer)
        return cls(buffer, bounds[:-1], bounds[1:])

    def __getitem__(self, rows: Selection) -> "Texts":
        return Texts(self.buffer, self.starts[rows], self.ends[rows])

    def compact(self) -> "Texts":
        """A copy whose buffer holds these values alone."""
        return self._from_lines(_gather(self.buffer, self.starts, self.ends))

    def tolist(self) -> list[Any]:
        lines = _gather(self.buffer, self.starts, self.ends)
        return msgspec.json.Decoder().decode_lines(lines.data)

    @cached_property
    def hashes(self) -> Hashes:
        """64 bits for each value, the same for 17 and "17"."""
        return _hash_unquoted(self.buffer, self.starts, self.ends)

    @cached_property
    def draws(self) -> Floats:
        """A random number from 0 to 1 for each value, which follows from the value alone."""
        return scramble(self.hashes) / 2.0**64


@compiled
def _line_bounds(buffer: Bytes) -> Ints:
    lines = 0
    for byte in buffer:
        lines += byte == _NEWLINE
    bounds, lines = np.zeros(lines + 2, np.int64), 0
    for position, byte in enumerate(buffer):
        bounds[lines + 1] = position + 1
        lines += byte == _NEWLINE
    return bounds[:-1]


@compiled
def _gather(buffer: Bytes, starts: Ints, ends: Ints) -> Bytes:
    gathered = np.empty((ends - starts).sum(), np.uint8)
    size = 0
    for row in range(len(starts)):
        for position in range(starts[row], ends[row]):
            gathered[size] = buffer[position]
            size += 1
    return gathered


@compiled
def _hash_unquoted(buffer: Bytes, starts: Ints, ends: Ints) -> Hashes:
    """FNV-1a, scrambled. Saved state holds these hashes, so the function is part of its format."""
    hashes = np.empty(len(starts), np.uint64)
    for row in range(len(starts)):
        quotes = int(buffer[starts[row]] == ord('"'))
        digest = np.uint64(0xCBF29CE484222325)
        for position in range(starts[row] + quotes, ends[row] - 1 - quotes):
            digest = (digest ^ np.uint64(buffer[position])) * np.uint64(0x100000001B3)
        hashes[row] = scrambled(digest)
    return hashes
