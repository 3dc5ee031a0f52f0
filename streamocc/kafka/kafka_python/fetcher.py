"""Has kafka-python hand over a fetch as columns, with no Python step for each record.

As it comes, it also fails on a control batch that compaction has emptied, limits a poll by records
and not by bytes, keeps old polls in memory, and doesn't say which partition holds a batch that it
can't unpack.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaTimeoutError

from streamocc.kafka.kafka_python.batches import MALFORMED, STEP_BYTES, Batches
from streamocc.kafka.kafka_python.records import read_runs
from streamocc.kafka.transport import POLL_BYTES, Messages

_REMEDY = "To go on without it, delete the records up to its end with kafka-delete-records.sh"


class _Fetched:
    """One partition's share of a fetch. It stands in for kafka-python's PartitionRecords."""

    def __init__(
        self,
        offset: int,
        partition: TopicPartition,
        records: Any,
        *,
        aborted_transactions: list[Any] | None,
        check_crcs: bool,
        on_drain: Callable[["_Fetched"], None],
        **_unused: Any,
    ) -> None:
        self.topic_partition, self.next_fetch_offset, self.leader_epoch = partition, offset, -1
        self.bytes_read = self.records_read = 0
        self.room = POLL_BYTES
        self.failure: Exception | None = None  # once every record before it has been taken
        self._batches = Batches(records, aborted_transactions or (), check_crcs=check_crcs)
        self._runs, self._on_drain = self._batches.runs(), on_drain
        self._held = Messages.none()
        self._epochs: list[tuple[int, int]] = []  # the first offset and the epoch of each run held
        self._error: Exception | None = None
        self._spent = self._drained = False

    def __bool__(self) -> bool:
        return not self._drained

    def drain(self) -> None:
        if not self._drained:
            self._drained, self._held = True, Messages.none()
            self._on_drain(self)

    def take(self, most: int) -> list[Messages]:
        """The record that fills `room` is the last."""
        if not self._held:
            self._unpack(most)
        count = min(most, int(self._held.sizes.cumsum().searchsorted(self.room)) + 1)
        taken, self._held = self._held[:count], self._held[count:]
        self.bytes_read += taken.size + len(taken)
        self.records_read += len(taken)
        if taken:
            last = int(taken.offsets[-1])
            epoch = next(epoch for start, epoch in reversed(self._epochs) if start <= last)
            taken = replace(taken, epoch=epoch)
            self.next_fetch_offset, self.leader_epoch = last + 1, epoch
        if self._spent and not self._held:
            if self._batches.end > self.next_fetch_offset:
                self.next_fetch_offset, self.leader_epoch = self._batches.end, self._batches.epoch
            self.failure = self._error
            self.drain()
        return [taken] if taken else []

    def _unpack(self, records: int) -> None:
        runs, size = [], STEP_BYTES
        try:
            for run in self._runs:
                runs.append(run)
                records, size = records - run.records, size - len(run.data)
                if records < 0 or size <= 0:
                    break
            else:
                self._spent = True
        except Exception as error:  # each codec has errors of its own
            self._spent, self._error = True, error
        found, sound = read_runs(runs)
        self._epochs = [(run.first_offset, run.epoch) for run in runs]
        if not sound:
            self._spent, self._error, self._batches.end = True, ValueError(MALFORMED), -1
        # A fetch begins with a whole batch, wherever in that its offset lies.
        self._held = found[int(found.offsets.searchsorted(self.next_fetch_offset)) :]


class MendedFetcher(Fetcher):  # type: ignore[misc]
    """With it, a poll returns lists of Messages, which together hold about `room` bytes at most.

    `failures` gains the partition, the offset and the cause of each batch that is unreadable.
    """

    PartitionRecords = _Fetched
    failures: list[tuple[TopicPartition, int, str]]
    room: int

    @property
    def answered(self) -> bool:
        """Whether the answer to a fetch, or the rest of one, waits for a poll."""
        return bool(self._completed_fetches or self._next_partition_records)

    async def _clean_done_fetch_futures(self) -> None:
        """A poll that found no fetch left to wait for would sleep, though its answer is here."""
        if not self._completed_fetches:
            await super()._clean_done_fetch_futures()

    def _append(self, drained: Any, part: _Fetched, most: int, update: bool) -> int:
        part.room, size, count = self.room, part.bytes_read, part.records_read
        super()._append(drained, part, most, update)
        if part.failure:
            self._subscriptions.pause(part.topic_partition)
            cause = f"{part.failure}. {_REMEDY}"
            self.failures.append((part.topic_partition, part.next_fetch_offset, cause))
        self.room -= part.bytes_read - size
        return part.records_read - count if self.room > 0 else most  # which ends the poll


class _Network:
    """A wait that times out leaves its error in a reference cycle. The error's traceback would
    keep every caller's frame, and the records in it, until the next garbage collection.
    """

    def __init__(self, network: Any) -> None:
        self._network = network

    def __getattr__(self, name: str) -> Any:
        return getattr(self._network, name)

    def run(self, *arguments: Any) -> Any:
        try:
            return self._network.run(*arguments)
        except KafkaTimeoutError as error:
            error.__traceback__ = None
            raise KafkaTimeoutError(*error.args) from None


def mend_fetcher(consumer: KafkaConsumer) -> MendedFetcher:
    fetcher: MendedFetcher = consumer._fetcher
    fetcher.__class__ = MendedFetcher
    fetcher.failures = []
    fetcher._net = _Network(fetcher._net)
    return fetcher
