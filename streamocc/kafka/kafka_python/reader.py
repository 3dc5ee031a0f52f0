"""Consumers."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition

from streamocc.config.cluster import KafkaSettings
from streamocc.errors import BrokerError
from streamocc.kafka import transport
from streamocc.kafka.kafka_python.client import TIMEOUT_MS, bounded, open_client, translated
from streamocc.kafka.kafka_python.fetcher import mend_fetcher
from streamocc.kafka.transport import POLL_BYTES, Member, Membership, Messages, Partition, Reader

_JOIN_POLL_MS = 1500
_TOP_UP_SECONDS = 0.025


class KafkaPythonReader(Reader):
    def __init__(self, settings: KafkaSettings, **group: Any) -> None:
        super().__init__()
        self._consumer = open_client(
            KafkaConsumer,
            settings,
            **group,
            auto_offset_reset="none",
            enable_auto_commit=False,
            isolation_level="read_committed",
            fetch_max_bytes=transport.FETCH_BYTES,
            max_partition_fetch_bytes=POLL_BYTES,
            fetch_max_wait_ms=transport.FETCH_WAIT_MS,
            metrics_enabled=False,
        )
        self._fetcher = mend_fetcher(self._consumer)
        self._polled_at = time.monotonic()

    def read_from(self, partition: Partition, offset: int) -> None:
        target = TopicPartition(*partition)
        if target not in self._consumer.assignment():
            self._consumer.assign([*self._consumer.assignment(), target])
        self._consumer.seek(target, offset)
        self._consumer.resume(target)

    def pause(self, partition: Partition) -> None:
        self._consumer.pause(TopicPartition(*partition))

    def poll(self, timeout: float) -> dict[Partition, Messages]:
        """The client keeps just one fetch ahead, and sent it at the last poll. So an answer that is
        here lacks all that has come since, which would wait for one more commit. The next is worth
        a short wait to a member, and to any caller with time to spare."""
        parts, self._fetcher.room = defaultdict[Partition, list[Messages]](list), POLL_BYTES
        stale, away = self._fetcher.answered, time.monotonic() - self._polled_at
        count = self._gather(parts, timeout, self._next_poll)
        small = 0 < 2 * count < self._next_poll and 2 * self._fetcher.room > POLL_BYTES
        if stale and small and (timeout or isinstance(self, Member)):
            self._gather(parts, min(away / 4, _TOP_UP_SECONDS), self._next_poll - count)
        self._polled_at = time.monotonic()
        while self._fetcher.failures:
            at, offset, cause = self._fetcher.failures.pop()
            self._give_up(Partition(*at), offset, cause)
        return self._sized({source: Messages.joined(own) for source, own in parts.items()})

    def _gather(self, parts: dict[Partition, list[Messages]], timeout: float, most: int) -> int:
        with translated("read"):
            polled = self._consumer.poll(int(timeout * 1000), most)
            if polled and not self._fetcher.answered and not self._fetcher.in_flight_fetches():
                self._fetcher.send_fetches()  # kafka-python does so only if it hasn't had to wait
        for at, found in polled.items():
            parts[Partition(*at)] += found
        return sum(len(messages) for found in polled.values() for messages in found)

    def _position(self, partition: Partition) -> int:
        with translated(f"find the position in {partition}"):
            # Given any time, it would wait for every offline partition to have a leader again.
            position: int | None = self._consumer.position(TopicPartition(*partition), 0)
        if position is None:
            raise BrokerError(f"could not find the position in {partition}")
        return position

    def close(self) -> None:
        with suppress(BrokerError):
            bounded("close", lambda: self._consumer.close(autocommit=False, timeout_ms=1000), 2)


class KafkaPythonMember(KafkaPythonReader, Member):
    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        super().__init__(
            settings,
            group_id=settings.group_id,
            session_timeout_ms=settings.session_timeout,
            heartbeat_interval_ms=settings.heartbeat_interval,
            max_poll_interval_ms=settings.max_poll_interval,
        )
        self.membership = Membership()
        self._consumer.subscribe([topic], listener=_Listener(self._consumer, self.membership))

    def poll(self, timeout: float) -> dict[Partition, Messages]:
        deals = self.membership.deals
        polled = super().poll(timeout) if self.membership.assigned is not None else {}
        if self.membership.assigned is None or self.membership.deals != deals:
            self._unreadable.clear()
        # kafka-python throws away a join that ends between two polls, so stay inside a long one.
        deadline = time.monotonic() + 2 * _JOIN_POLL_MS / 1000
        while self.membership.assigned is None and time.monotonic() < deadline:
            super().poll(_JOIN_POLL_MS / 1000)
        return polled

    def committed(self, partition: Partition) -> int | None:
        with translated("read the group's offsets"):
            offset: int | None = self._consumer.committed(
                TopicPartition(*partition), timeout_ms=TIMEOUT_MS
            )
        return offset

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        with translated("commit offsets"):
            self._consumer.commit(to_offsets(offsets), timeout_ms=TIMEOUT_MS)

    def credentials(self) -> object:
        proof = self._consumer.group_metadata()
        if proof.generation_id < 0 or not proof.member_id:
            raise BrokerError("the group went on without this worker")
        return proof


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """It runs on the client's I/O thread, where nothing may block."""

    def __init__(self, consumer: KafkaConsumer, membership: Membership) -> None:
        self._consumer = consumer
        self._membership = membership

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)  # or poll() raises for want of a position
        self._membership.deal([Partition(*partition) for partition in assigned])

    def on_partitions_revoked(self, _revoked: object) -> None:
        self._membership.revoke(lost=False)

    def on_partitions_lost(self, _lost: object) -> None:
        self._membership.revoke(lost=True)


def to_offsets(offsets: Mapping[Partition, int]) -> dict[TopicPartition, OffsetAndMetadata]:
    return {TopicPartition(*where): OffsetAndMetadata(at) for where, at in offsets.items()}
