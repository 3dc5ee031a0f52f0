"""The order of a commit."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import zip_longest

from streamocc.errors import AbortedError, BrokerError
from streamocc.kafka.transport import Member, Outgoing, Partition, Writer
from streamocc.worker.abandoned import Abandoned
from streamocc.worker.budget import Budget
from streamocc.worker.outlets import Outlets
from streamocc.worker.shard import Outbox


class Committer:
    """`abandoned` is None for a writer without transactions."""

    def __init__(
        self,
        member: Member,
        writer: Writer,
        outlets: Outlets,
        budget: Budget,
        abandoned: Abandoned | None,
    ) -> None:
        self._member, self._writer, self._outlets = member, writer, outlets
        self._budget, self._abandoned = budget, abandoned

    def settle(self) -> None:
        """End what earlier commits have left open, which a restore would wait for."""
        if self._abandoned:
            self._abandoned.abort(self._writer, self._outlets)

    def store_parts(self, parts: Iterable[Outgoing]) -> None:
        """Parts mean nothing until a manifest names them, so however large a snapshot is, they can
        go ahead in transactions that are small enough to finish."""
        for some in self._in_slices(parts):
            self._store([some], {})

    def commit(self, outboxes: Collection[Outbox], offsets: Mapping[Partition, int]) -> None:
        """A snapshot's parts; then results, alerts and dead letters; the state; the offsets."""
        self.store_parts(part for outbox in outboxes for part in outbox.parts or ())
        outputs = [records for outbox in outboxes for records in outbox.outputs]
        stages = zip_longest(*(outbox.state for outbox in outboxes))
        everything = [outputs, *([each for each in stage if each] for stage in stages)]
        while True:
            with suppress(AbortedError):
                return self._store(everything, offsets)

    def _store(self, stages: list[list[Outgoing]], offsets: Mapping[Partition, int]) -> None:
        started = time.monotonic()
        stages = [[records for records in stage if records.values] for stage in stages]
        batches = [records for stage in stages for records in stage]
        if self._abandoned:
            self._transact(batches, offsets, self._abandoned)
        else:
            # A crash in between can repeat a result, but the state never speaks of one unstored.
            for stage in stages:
                self._write(stage)
            if offsets:
                self._member.commit(offsets)
        size = sum(sum(map(len, filter(None, records.values))) for records in batches)
        self._budget.took(time.monotonic() - started, size)

    def _transact(
        self, batches: list[Outgoing], offsets: Mapping[Partition, int], abandoned: Abandoned
    ) -> None:
        """Every record is stored before the offsets are sent, which is the step that fences.
        So a transaction that can still commit lies below the end that the next owner reads up to.
        """
        self.settle()
        self._writer.begin()
        try:
            self._write(batches)
            if offsets:
                self._writer.send_offsets(self._member, offsets)
        except BrokerError:
            abandoned.add(batches)
            raise
        self._writer.commit()

    def _write(self, batches: list[Outgoing]) -> None:
        for records in batches:
            self._writer.send(records)
        self._writer.flush()

    def _in_slices(self, batches: Iterable[Outgoing]) -> Iterator[list[Outgoing]]:
        some: list[Outgoing] = []
        size = 0
        for batch in batches:
            for key, value in zip(batch.keys, batch.values, strict=True):
                if some and size + len(value or b"") > self._budget.bytes:
                    yield some
                    some, size = [], 0
                some.append(batch._replace(keys=[key], values=[value]))
                size += len(value or b"")
        if some:
            yield some
