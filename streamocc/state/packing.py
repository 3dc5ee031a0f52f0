"""State records to bytes and back: msgpack, with arrays as (type, shape, bytes). No pickle."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np

from streamocc.errors import DamagedStateError

Record = TypeVar("Record")

_FEW = 16
_BY_PLANE = "planes"  # every item's first byte, then every second: a quarter smaller, compressed

Parts = Mapping[str, bytes]
"""Saved state, as named parts."""


class Spendable(Mapping[str, bytes]):
    """Parts that are loaded just once, so a page's memory can go as soon as it has been."""

    @abstractmethod
    def take(self, name: str) -> bytes:
        """The part, which it then no longer has."""


@dataclass(frozen=True)
class Draft:
    """A part that is packed only when `bytes` asks, so that a snapshot is never whole in memory.

    It is void once the state has changed again.
    """

    pack: Callable[[], bytes]
    changed: bool  # since the last snapshot, or since it was loaded

    def __bytes__(self) -> bytes:
        return self.pack()


Changes = dict[str, bytes | Draft]
"""Every part of the state. One that is packed already counts as changed."""


def is_changed(part: bytes | Draft) -> bool:
    return isinstance(part, bytes) or part.changed


def pack(record: object) -> bytes:
    return msgspec.msgpack.encode(record, enc_hook=_from_numpy)


def unpack(packed: bytes, kind: type[Record]) -> Record:
    try:
        return msgspec.msgpack.decode(packed, type=kind, dec_hook=_to_array)
    except msgspec.DecodeError as error:
        raise DamagedStateError(str(error)) from error


def part(saved: Parts, name: str, kind: type[Record]) -> Record:
    if name not in saved:
        raise DamagedStateError(f"the part {name!r} is missing or damaged")
    return unpack(saved[name], kind)


def page(saved: Parts, name: str, kind: type[Record]) -> Record:
    """As `part`, for one that is large and that nobody will ask for again."""
    if isinstance(saved, Spendable) and name in saved:
        return unpack(saved.take(name), kind)
    return part(saved, name, kind)


def _from_numpy(value: object) -> object:
    if isinstance(value, np.ndarray):
        dtype = value.dtype.descr if value.dtype.names else value.dtype.str
        content = value.ravel().view(np.uint8)
        # Doubles are mostly the users' decimals, which repeat as wholes.
        if value.size < _FEW or value.itemsize <= 1 or value.dtype == np.float64:
            return dtype, value.shape, content.data
        return dtype, value.shape, content.reshape(value.size, -1).T.tobytes(), _BY_PLANE
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(type(value))


def _to_array(_kind: type, packed: Any) -> object:
    described, shape, content, *order = packed
    dtype = np.dtype(_to_type(described))
    if order != [_BY_PLANE]:
        return np.frombuffer(content, dtype).reshape(shape).copy()
    planes = np.frombuffer(content, np.uint8).reshape(dtype.itemsize, -1)
    return np.frombuffer(planes.T.copy().data, dtype).reshape(shape)


def _to_type(described: Any) -> Any:
    """numpy wants each field as a tuple, and msgpack gives lists."""
    if isinstance(described, str):
        return described
    return [(name, _to_type(kind), *shape) for name, kind, *shape in described]
