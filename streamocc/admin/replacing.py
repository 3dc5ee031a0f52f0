"""Puts a file's models in the place of a stopped group's, in all partitions or in none."""

import logging
import time
import uuid
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from streamocc.admin.export import Exporter
from streamocc.admin.group_state import GroupState, Held
from streamocc.config import Settings
from streamocc.errors import BrokerError, UserError
from streamocc.kafka.cluster import Cluster
from streamocc.kafka.transport import Member, Outgoing, Partition, Writer
from streamocc.portable.carrying import Present, carry
from streamocc.portable.placement import Name, Placement
from streamocc.portable.reading import StateFile
from streamocc.portable.writing import StateWriter, private_file
from streamocc.task_state import TaskState
from streamocc.worker.abandoned import Abandoned
from streamocc.worker.budget import Budget
from streamocc.worker.commit import Committer
from streamocc.worker.outlets import Outlets
from streamocc.worker.place import Place
from streamocc.worker.shard import Outbox, own_parts, to_state_topic

log = logging.getLogger(__name__)

_JOIN_SECONDS = 60
_LEFT_OUT = "partition %d was learned with other settings than the first, so %s lacks its models"


def replace_models(cluster: Cluster, settings: Settings, file: StateFile, undo: Path) -> None:
    """`settings` are those that the group is to run with. Its present models go to `undo`.

    The new parts mean nothing until one transaction writes every partition's manifest. That is
    made as the group's only member, so it fails if a worker has joined meanwhile.
    """
    file.require_fit(settings)
    group = GroupState(cluster, settings)
    require_stopped(cluster, settings)
    with ExitStack() as stack:
        with private_file(undo) as former:
            writer = stack.enter_context(closing(_transactional_writer(cluster, settings)))
            member = stack.enter_context(closing(cluster.member(settings.topics.events)))
            lock = _Lock(cluster, member, settings)
            committer = Committer(member, writer, Outlets(cluster), Budget(), Abandoned())
            exporter, outboxes, offsets = Exporter(StateWriter(former), group), [], {}
            for held in group:
                source = Partition(settings.topics.events, held.home.number)
                place = _place(held, settings, member.committed(source))
                parts, rest = _replaced(held, place, file, settings)
                if not exporter.add(held):  # which spends it
                    log.warning(_LEFT_OUT, held.home.number, undo)
                committer.store_parts(parts)
                outboxes.append(Outbox(state=rest))
                offsets[source] = place.cursor.events
                lock.renew()
            exporter.finish()
        try:
            committer.commit(outboxes, offsets)
        except KeyboardInterrupt:
            with suppress(BrokerError):  # or the next worker would wait for it to time out
                writer.abort()
            raise
        except BrokerError as error:
            raise UserError(
                f"{error}. Either all of the models are replaced or none: `streamocc state show` "
                f"tells which, and {undo} holds the former ones"
            ) from error


def require_stopped(cluster: Cluster, settings: Settings) -> None:
    if count := cluster.group_members():
        raise UserError(
            f"group {settings.kafka.group_id} has {count} running worker{'s' * (count > 1)}: stop "
            "them first. One that was killed counts until kafka.session_timeout has passed"
        )


def _place(held: Held, settings: Settings, committed: int | None) -> Place:
    """Where a worker would go on."""
    if not held.place or held.place.events_topic != settings.topics.events:
        raise UserError(
            f"partition {held.home.number} has no offset in topic {settings.topics.events}: "
            "let a worker take it over first"
        )
    return held.place.past_damage(committed) if held.saved.damage else held.place


def _replaced(
    held: Held, place: Place, file: StateFile, settings: Settings
) -> tuple[list[Outgoing], list[Outgoing]]:
    """The parts of its snapshot, and the stages that follow."""
    number, state, offset = held.home.number, held.task.state, place.cursor.events
    placement = Placement(held.home, _active_keys(state))
    learned, about = carry(file, settings, placement, Present(state, offset))
    log.info("partition %d stays at offset %d, and gets %s", number, offset, about)
    own = own_parts(replace(place, replaced_from=file.contents.origin), settings)
    snapshot = held.log.snapshot({**learned, **state.save_lasting(), **own})
    parts, stages = ([to_state_topic(each, settings, number) for each in some] for some in snapshot)
    return parts, stages


def _active_keys(state: TaskState) -> set[Name]:
    keys = set[Name]()
    for stages in state.groups.stages:
        slots = np.arange(1, stages.keys.used + 1)
        keys.update(stages.alerter.names.of(slots[~stages.resting.keys[slots]]))
    return keys


def _transactional_writer(cluster: Cluster, settings: Settings) -> Writer:
    try:
        return cluster.writer(f"{settings.kafka.group_id}-{uuid.uuid4()}")
    except BrokerError as error:
        remedy = "without transactions, start a new group from detector.initial_state instead"
        raise UserError(f"{error}: {remedy}") from error


class _Lock:
    """Holds every partition of a group, as its only member."""

    def __init__(self, cluster: Cluster, member: Member, settings: Settings) -> None:
        self._member, self._group = member, settings.kafka.group_id
        deadline = time.monotonic() + _JOIN_SECONDS
        partitions = cluster.partition_count(settings.topics.events)
        if not partitions:
            raise UserError(f"there is no topic {settings.topics.events} (topics.events)")
        while len(member.membership.assigned or ()) < partitions:
            if time.monotonic() > deadline:
                raise BrokerError(f"could not join group {self._group}")
            member.poll(0.1)
            self._require(member.membership.assigned is None or cluster.group_members() == 1)
        self._deals = member.membership.deals

    def renew(self) -> None:
        self._member.poll(0)
        membership = self._member.membership
        self._require(membership.assigned is not None and membership.deals == self._deals)

    def _require(self, alone: bool) -> None:
        if not alone:
            raise UserError(f"a worker has joined group {self._group}, so nothing is changed")
