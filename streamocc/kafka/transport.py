"""What streamocc needs of a Kafka client, batch by batch.

Every call ends in bounded time. A failure is a BrokerError, after which a reader or a writer is fit
only to be closed, or a UserError when trying again can't help.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce
from operator import iadd, length_hint
from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Ints
from streamocc.errors import UnreadableError

TIMEOUT = 15.0  # seconds, for any one call
QUERY_TIMEOUT = 5.0  # for one try at a question that can be asked again
TRANSACTION_TIMEOUT_MS = 10_000  # a dead worker's open transaction delays its successor this long
POLL_RECORDS, POLL_BYTES = 20_000, 4 * 1024 * 1024  # with their results, about one commit
BATCH_BYTES = 512 * 1024
FETCH_BYTES = 8 * 1024 * 1024
FETCH_WAIT_MS = 500
METADATA_AGE_MS = 10_000
SCHEMA_HEADER = "__value_schema_id"

Headers = list[tuple[str, bytes]]


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class Edge(Enum):
    START = auto()
    COMMITTED_END = auto()  # where the first open transaction begins, if there is one
    END = auto()


@dataclass(frozen=True)
class Messages:
    """Committed records of one partition, in order."""

    offsets: Ints
    times: Ints
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    sizes: Ints  # key and value together
    epoch: int = -1  # the leader epoch of the last record fetched with these, if the broker tells
    schema_ids: Sequence[bytes | None] = ()  # each record's SCHEMA_HEADER; empty if none has one

    @classmethod
    def of(
        cls,
        offsets: Iterable[int],
        times: Iterable[int],
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
        epoch: int = -1,
        headers: Iterable[Headers | None] = (),
    ) -> Self:
        def column(numbers: Iterable[int]) -> Ints:
            return np.fromiter(numbers, np.int64, len(values))

        sizes = column(map(length_hint, keys)) + column(map(length_hint, values))  # 0 for None
        named = [dict(own).get(SCHEMA_HEADER) if own else None for own in headers]
        ids = named if any(named) else ()
        return cls(column(offsets), column(times), keys, values, sizes, epoch, ids)

    @classmethod
    def none(cls) -> Self:
        return cls.of([], [], [], [])

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice) -> "Messages":
        keys, values = self.keys[rows], self.values[rows]
        offsets, times, sizes = self.offsets[rows], self.times[rows], self.sizes[rows]
        return Messages(offsets, times, keys, values, sizes, self.epoch, self.schema_ids[rows])

    @classmethod
    def joined(cls, parts: Sequence["Messages"]) -> "Messages":
        if len(parts := [part for part in parts if len(part)] or [cls.none()]) == 1:
            return parts[0]
        named = any(part.schema_ids for part in parts)
        ids = (part.schema_ids or [None] * len(part) for part in parts if named)
        return Messages(
            np.concatenate([part.offsets for part in parts]),
            np.concatenate([part.times for part in parts]),
            reduce(iadd, (part.keys for part in parts), []),
            reduce(iadd, (part.values for part in parts), []),
            np.concatenate([part.sizes for part in parts]),
            parts[-1].epoch,
            reduce(iadd, ids, []),
        )

    @property
    def size(self) -> int:
        return int(self.sizes.sum())


class Outgoing(NamedTuple):
    """Records for one topic. With no partition named, each goes by the murmur2 hash of its key."""

    topic: str
    partition: int | None
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers] | None = None
    times: Sequence[int] | None = None


class Reader(ABC):
    """Reads committed records from given offsets. An offset that is gone is a BrokerError."""

    def __init__(self) -> None:
        self.reads_schema_ids = False  # looking at headers takes time
        self._next_poll = 16  # records
        self._unreadable: dict[Partition, str] = {}

    def _sized(self, polled: dict[Partition, Messages]) -> dict[Partition, Messages]:
        """Size the next poll by this one: the fetch limits count bytes before decompression."""
        if count := sum(map(len, polled.values())):
            size = sum(messages.size for messages in polled.values())
            fitting = POLL_BYTES * count // max(size, 1)
            self._next_poll = max(min(fitting, 32 * self._next_poll, POLL_RECORDS), 1)
        return polled

    @abstractmethod
    def read_from(self, partition: Partition, offset: int) -> None: ...

    @abstractmethod
    def pause(self, partition: Partition) -> None:
        """Until the next `read_from`."""

    @abstractmethod
    def poll(self, timeout: float) -> dict[Partition, Messages]:
        """Returns as soon as there is anything to return."""

    def poll_one(self, timeout: float) -> dict[Partition, Messages]:
        """One record at most."""
        self._next_poll = 1
        return self.poll(timeout)

    def position(self, partition: Partition) -> int:
        """The next offset to read. It moves past transaction markers and aborted records too.

        UnreadableError once a poll has met a batch that it can't unpack. That partition is then
        paused, and the others are read as before.
        """
        if why := self._unreadable.get(partition):
            raise UnreadableError(why)
        return self._position(partition)

    @abstractmethod
    def _position(self, partition: Partition) -> int: ...

    def _give_up(self, partition: Partition, offset: int, cause: str) -> None:
        self._unreadable[partition] = f"can't read {partition} at offset {offset}: {cause}"
        self.pause(partition)

    @abstractmethod
    def close(self) -> None: ...


@dataclass
class Membership:
    """It changes only during a poll. Each rebalance takes all partitions away, then deals anew."""

    assigned: frozenset[Partition] | None = None  # None during a rebalance
    deals: int = 0
    lost: bool = False  # the group went on without this member

    def deal(self, partitions: Collection[Partition]) -> None:
        self.assigned = frozenset(partitions)
        self.deals += 1

    def revoke(self, *, lost: bool) -> None:
        self.assigned = None
        self.lost |= lost


class Member(Reader):
    """A reader in the consumer group. Partitions come paused, after every rebalance."""

    membership: Membership

    @abstractmethod
    def committed(self, partition: Partition) -> int | None: ...

    @abstractmethod
    def commit(self, offsets: Mapping[Partition, int]) -> None: ...

    @abstractmethod
    def credentials(self) -> object:
        """Proof of membership in the generation of the last deal, which fences a transaction.

        A client that has dropped out forgets its generation between polls, and Kafka accepts a
        commit that names none. So this is never the client's word of the moment, unchecked.
        """


class Writer(ABC):
    @abstractmethod
    def send(self, records: Outgoing) -> None: ...

    @abstractmethod
    def flush(self) -> None:
        """Returns once every record sent is stored."""

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def send_offsets(self, member: Member, offsets: Mapping[Partition, int]) -> None:
        """Add these to the transaction, unless the member has been replaced.

        An AbortedError comes only a few times in a row.
        """

    @abstractmethod
    def commit(self) -> None:
        """After an error, the transaction may or may not have been committed."""

    @abstractmethod
    def abort(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
