"""The order of a commit."""

from collections.abc import Collection, Mapping
from itertools import zip_longest

from streamocc.kafka.transport import Member, Partition, Writer
from streamocc.worker.shard import Outbox


def commit(
    outboxes: Collection[Outbox],
    offsets: Mapping[Partition, int],
    member: Member,
    writer: Writer,
    *,
    transactional: bool,
) -> None:
    """Results and dead letters, then the state, then the group's offsets.

    Without a transaction each stage is stored before the next is sent. A crash in between can
    repeat a result, but the state never speaks of a result that wasn't stored.

    With one, every record is stored before the offsets are sent, which is the step that fences. So
    a transaction that can still commit lies below the end that the next owner reads up to.
    """
    outputs = [records for outbox in outboxes for records in outbox.outputs]
    if transactional:
        writer.begin()
    for stage in [outputs, *zip_longest(*(outbox.state for outbox in outboxes))]:
        for records in stage:
            if records and records.values:
                writer.send(records)
        if not transactional:
            writer.flush()
    if transactional:
        writer.flush()
        writer.commit(member, offsets)
    else:
        member.commit(offsets)
