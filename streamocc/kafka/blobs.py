"""A blob of state as Kafka records: one frame, cut into chunks."""

from collections.abc import Iterator, Mapping
from itertools import count, takewhile

from streamocc.state.frames import checked, frame, unframe
from streamocc.state.packing import Spendable

CHUNK_BYTES = 900_000

Values = Mapping[str, bytes | memoryview]
"""Live records by key."""


def to_chunks(name: str, blob: bytes) -> dict[str, bytes]:
    """Records by key: `name#0`, `name#1` and so on."""
    framed = frame(blob)
    starts = range(0, len(framed), CHUNK_BYTES)
    return {f"{name}#{n}": framed[start : start + CHUNK_BYTES] for n, start in enumerate(starts)}


def name_of(key: str) -> str:
    return key.rpartition("#")[0]


def from_chunks(name: str, records: Values) -> bytes:
    return unframe(name, b"".join(_chunks(name, records)))


class Blobs(Spendable):
    """They stay compressed, and each is unpacked only while somebody asks for it."""

    def __init__(self) -> None:
        self._chunks: dict[str, list[bytes | memoryview]] = {}

    def add(self, name: str, stored_as: str, records: Values) -> None:
        """Raises DamagedStateError unless it is whole."""
        checked(stored_as, b"".join(chunks := _chunks(stored_as, records)))
        self._chunks[name] = chunks

    @property
    def nbytes(self) -> int:
        return sum(len(chunk) for chunks in self._chunks.values() for chunk in chunks)

    def take(self, name: str) -> bytes:
        return unframe(name, b"".join(self._chunks.pop(name)))

    def __getitem__(self, name: str) -> bytes:
        return unframe(name, b"".join(self._chunks[name]))

    def __contains__(self, name: object) -> bool:
        return name in self._chunks

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._chunks))

    def __len__(self) -> int:
        return len(self._chunks)


def _chunks(name: str, records: Values) -> list[bytes | memoryview]:
    keys = takewhile(records.__contains__, (f"{name}#{n}" for n in count()))
    return [records[key] for key in keys]
