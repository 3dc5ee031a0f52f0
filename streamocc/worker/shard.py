"""A partition that this worker owns: its task, its place in the topics, and its saved state."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, starmap

import msgspec
import numpy as np

from streamocc.arrays import Ints
from streamocc.config import Settings
from streamocc.config.loading import Tree
from streamocc.config.scoring import scoring_settings
from streamocc.errors import DamagedStateError
from streamocc.feed.merge import Input
from streamocc.feed.scoring import score
from streamocc.formats.encoding import emitted, encode_alerts, encode_results
from streamocc.formats.envelopes.reader import MessageReader
from streamocc.kafka.state_log import Records, StateLog
from streamocc.kafka.topics import Layout
from streamocc.kafka.transport import Outgoing, Partition
from streamocc.records import Events, Step
from streamocc.state.packing import Changes, Parts, pack, part
from streamocc.task import Task
from streamocc.worker import counters
from streamocc.worker.dead_letters import dead_letters
from streamocc.worker.journal import Journal
from streamocc.worker.place import PLACE, Place
from streamocc.worker.snapshots import Snapshots

_SETTINGS = "settings"  # the part of a snapshot that holds those that it was learned under
_NO_OFFSETS = np.empty(0, np.int64)
_UNSAVED_MS = 600_000  # for which its place among the labels of others may go unsaved


@dataclass
class Outbox:
    """What one partition adds to a commit."""

    outputs: list[Outgoing] = field(default_factory=list)
    parts: Iterator[Outgoing] | None = None  # of a snapshot, each packed when it is asked for
    state: list[Outgoing] = field(default_factory=list)  # in stages
    arrivals: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    steps: list[Step] = field(default_factory=list)


class Shard:
    """It runs ahead of what is committed, so after a failed commit it must be thrown away.

    One that is `warm` started from a file, which may change. It is to take no input before its
    first snapshot is stored, so that every result follows from state that Kafka holds.
    """

    def __init__(
        self, source: Partition, task: Task, log: StateLog, place: Place, *, warm: bool = False
    ) -> None:
        self._warm = warm
        self.source, self.task, self.log, self.place = source, task, log, place
        self._reader = MessageReader(
            task.settings.input, task.activity, in_changes=place.in_changes
        )
        self.snapshots = Snapshots(task.settings.worker.snapshot_interval)
        self._journal = Journal(log, task.settings.labels.even_chance, source.number)
        self._unsaved_since: int | None = None
        self.yields = 0  # bytes of results a message, if the latest held several events each

    @property
    def takes_input(self) -> bool:
        return not self._warm or self.snapshots.taken_at is not None

    def wants_snapshot(self, now: int, *, last: bool) -> bool:
        unsaved = bool(self._journal.work) or self._unsaved_since is not None
        return self.snapshots.due(now, self._journal.work) or (last and unsaved)

    def overdue(self, now: int) -> bool:
        """Whether it is to advance even with no input, to save its place."""
        return self._unsaved_since is not None and now - self._unsaved_since >= _UNSAVED_MS

    def passes_over(self, taken: Input, now: int) -> bool:
        """Takes the input if it holds only others' labels, which is worth no commit."""
        sieve, still = taken.sieve, taken.cursor.events == self.place.cursor.events
        if not (sieve and still) or sieve.leaps or self._answers_for_labels:
            return False
        if len(sieve(self.task.join, [], taken.labels)):
            return False
        self._move(taken, now)
        self._unsaved_since = self._unsaved_since or now
        return True

    def advance(self, taken: Input | None, layout: Layout, now: int, *, snapshot: bool) -> Outbox:
        outbox, self._unsaved_since = Outbox(), None
        outbox.steps = self._process(taken, layout, now, outbox) if taken else []
        if snapshot:
            changes = self.task.snapshot() | own_parts(self.place, self.task.settings)
            parts, stages = self.log.snapshot(changes)
            self._journal.clear()
            self.snapshots.begin(now)
            self.task.activity.count(counters.SNAPSHOTS)
            outbox.parts = (self._stored(part, snapshot=True) for part in parts)
        else:
            stages = [self._journal.add(self.place, outbox.steps)]
        outbox.state = [self._stored(stage, snapshot=snapshot) for stage in stages]
        return outbox

    @property
    def _answers_for_labels(self) -> bool:
        """Of all the tasks that hear a label, one does."""
        return self.source.number == 0 or self.task.settings.labels.copartitioned

    def _stored(self, records: Records, *, snapshot: bool) -> Outgoing:
        size = sum(len(value or b"") for value in records.values())
        self.snapshots.stored(size, snapshot=snapshot)
        self.task.activity.count(counters.STATE_BYTES, size, "snapshot" if snapshot else "journal")
        return to_state_topic(records, self.task.settings, self.source.number)

    def _process(self, taken: Input, layout: Layout, now: int, outbox: Outbox) -> list[Step]:
        settings, count = self.task.settings, self.task.activity.count
        outputs, refused = score(self.task, self._reader, self.source, taken, layout.events)
        for refusal in refused:
            count(counters.REJECTED_EVENTS, value=refusal.rejection.reason)
        if self._answers_for_labels:
            count(counters.WIDE_LABELS_HEARD, wide := len(taken.labels.wide))
            count(counters.LABELS_HEARD, len(taken.labels) - wide)
            for refusal in taken.bad_labels:
                count(counters.REJECTED_LABELS, value=refusal.rejection.reason)
            refused = refused + taken.bad_labels
        if refused:
            outbox.outputs.append(dead_letters(settings.topics.dead_letter, refused))

        written = [
            emitted(results, step.decisions.audited, settings.results)
            for step, results, *_ in outputs
            if results
        ]
        values = list(chain.from_iterable(starmap(encode_results, written)))
        if read := len(taken.messages):
            self.yields = sum(map(len, values)) // read if len(values) > read else 0
        scores = np.concatenate([output.step.decisions.scores for output in outputs])
        self.task.activity.observe(counters.SCORES, scores[~np.isnan(scores)])
        offsets = np.concatenate([_NO_OFFSETS, *(each.events.offsets for each, _ in written)])
        rows = np.searchsorted(taken.messages.offsets, offsets)
        keys = taken.messages.keys
        if settings.input.interval:  # the message that closed a row has nothing to do with it
            keys = [key for each, _ in written for key in _own_keys(each.events)]
        elif not np.array_equal(offsets, taken.messages.offsets):
            keys = [keys[row] for row in rows.tolist()]
        partition = self.source.number if layout.results == layout.events else None
        outbox.outputs.append(Outgoing(settings.topics.results, partition, keys, values))
        outbox.arrivals = taken.messages.times[rows]
        if settings.topics.alerts and (alerts := [a for output in outputs for a in output.alerts]):
            incidents = [alert.incident.encode() for alert in alerts]
            records = Outgoing(settings.topics.alerts, None, incidents, encode_alerts(alerts))
            outbox.outputs.append(records)

        self._move(taken, now)
        self.snapshots.read(taken.messages.size)
        return [output.step for output in outputs]

    def _move(self, taken: Input, now: int) -> None:
        set_at = now if taken.cursor.clock > self.place.cursor.clock else self.place.clock_set_at
        self.place = msgspec.structs.replace(
            self.place, cursor=taken.cursor, clock_set_at=set_at, in_changes=self._reader.in_changes
        )


def own_parts(place: Place, settings: Settings) -> Changes:
    """What a snapshot holds beside its task's state."""
    return {PLACE: pack(place), _SETTINGS: pack(scoring_settings(settings))}


def saved_scoring(saved: Parts) -> Tree | None:
    """The settings in a snapshot. Format 1 has none."""
    with suppress(DamagedStateError):
        return part(saved, _SETTINGS, Tree)
    return None


def to_state_topic(records: Records, settings: Settings, number: int) -> Outgoing:
    keys = [key.encode() for key in records]
    return Outgoing(settings.state_topic, number, keys, list(records.values()))


def _own_keys(rows: Events) -> list[bytes | None]:
    names = rows.keys.tolist() if rows.keys else [None] * len(rows)
    return [None if name is None else str(name).encode() for name in names]
