"""Fetches for several tasks at once, in bounded memory."""

import dataclasses
import itertools
import logging
import math
import sys
from collections.abc import Mapping

from msgspec.structs import replace

from streamocc.config import Settings
from streamocc.errors import RegistryError, UnreadableError
from streamocc.feed.early import LabelIndex, Window
from streamocc.feed.ends import Ends
from streamocc.feed.framing import fetch_schemas, registry_of
from streamocc.feed.labels_topic import LabelsTopic
from streamocc.feed.merge import Cursor, Input, LabelQueue, merge
from streamocc.feed.stream import NO_STOP, LabelStream, Stream
from streamocc.feed.traffic import Traffic
from streamocc.kafka.cluster import Cluster
from streamocc.kafka.transport import Edge, Messages, Partition, Reader

log = logging.getLogger(__name__)

_REFRESH_MS = 1000
_REGISTRY_RETRY_MS = 3000
_RESULT_BYTES = 200
_MOST_SPANS = 8
_BURST = 1000  # a poll this large may be the start of a backlog, so look at the ends again


class Feed:
    """The caller owns `events`, the reader of the events topic, which may be in a group.

    A partition that `stops` names is read up to that offset and no further. A task whose events
    are offline or unreadable, or that the caller names in `withheld`, rests: it takes nothing and
    holds back no other, and later goes on from its cursor. Labels that are offline come late.
    """

    def __init__(
        self,
        cluster: Cluster,
        events: Reader,
        settings: Settings,
        stops: Mapping[Partition, int] | None = None,
    ) -> None:
        registry = registry_of(settings)  # a missing extra is an error before the first message
        self._cluster = cluster
        self._events_reader = events
        self._labels_reader = cluster.reader()
        events.reads_schema_ids = self._labels_reader.reads_schema_ids = bool(registry)
        self._settings = settings
        self._stops = stops or {}
        self.events: dict[int, Stream] = {}
        self.labels: dict[int, LabelStream] = {}
        self.cursors: dict[int, Cursor] = {}
        self.withheld: set[int] = set()
        self.yields: dict[int, int] = {}  # bytes of results a message, where it holds many events
        self.unreadable: dict[Partition, UnreadableError] = {}
        self.refreshed_at = 0  # when the broker last answered
        self._rationed = False
        self.labels_topic = LabelsTopic(cluster, settings)
        self._ends, self._traffic = Ends(cluster), Traffic(cluster, settings.topics.events)
        self._polled: tuple[dict[Partition, Messages], int] = {}, 0
        self.awaiting_schemas: set[Partition] = set()
        self._retry_at = 0
        self._stale = True
        self._index = LabelIndex()
        self._blind: set[int] = set()  # tasks that took events while early labels were offline
        self._queues: dict[int | None, LabelQueue] = {}
        self._turn, self._turns = itertools.count(1), dict[int, int]()  # each task's last
        self._several = False  # the events topic has more than one partition

    def open(self, number: int, cursor: Cursor) -> None:
        """A labels partition that the cursor doesn't name is read from its start."""
        topics = self._settings.topics
        self._several = self._several or self._cluster.partition_count(topics.events) > 1
        self.cursors[number], self._turns[number] = cursor, 0
        for task, own in self.cursors.items():  # the topic may have grown since they were opened
            early = own.early or Window(own.labels, own.labels)
            self.cursors[task] = replace(own, early=early if self._shares_labels else None)
        self._stale = True

    def forget_all(self) -> None:
        """After a rebalance, which has paused every partition of the events."""
        self.events.clear()
        self.cursors.clear()
        self._queues.clear()
        self.awaiting_schemas.clear()
        self.unreadable = {
            p: e for p, e in self.unreadable.items() if p in self.labels_topic.starts
        }

    def pause_all(self) -> None:
        """Until the next `poll`."""
        for stream in self.events.values():
            stream.set_reading(False)

    def poll(self, timeout: float, now: int) -> None:
        """`now` is the wall clock, in milliseconds."""
        self._align_events()
        if self._stale or abs(now - self.refreshed_at) >= _REFRESH_MS:
            self._refresh(now)
        self._align_labels()
        if now >= self._retry_at:
            self._regulate()
        timeout = 0 if self._rationed else timeout
        awaiting_labels = any(each.lagging and each.reading for each in self.labels.values())
        labels = self._labels_reader.poll(timeout if awaiting_labels else 0) if self.labels else {}
        latest = max((cursor.clock for cursor in self.cursors.values()), default=0)
        for stream in self.labels.values():
            self._receive(stream, labels.get(stream.partition), now, latest)
            if self._shares_labels:
                self._index.add(stream.partition.number, stream.decoded, stream.fetched)
        events = self._events_reader.poll(0 if awaiting_labels or labels else timeout)
        self._stale = sum(map(len, [*labels.values(), *events.values()])) >= _BURST
        self._polled = events, now

    def refresh_ahead(self, now: int, span: int) -> None:
        """Ask the broker now what a poll would have to within `span` milliseconds."""
        if now + span - self.refreshed_at >= _REFRESH_MS:
            self._refresh(now)

    def take(self, budget: int = sys.maxsize) -> dict[int, Input]:
        """What each task is to take after a `poll`. Tasks with nothing to take are left out.

        Together their events come to about `budget` bytes at most, each counted with its result.
        """
        polled, now = self._polled
        for number, stream in self.events.items():
            self._receive(stream, polled.get(stream.partition), now, self.cursors[number].clock)
        self._queues = {own: queue for own, queue in self._queues.items() if queue.current}
        inputs, self._rationed = dict[int, Input](), False
        # Every batch has its price, so in a backlog the partitions take turns at large ones.
        for number in sorted(self.events, key=lambda n: (self.events[n].lagging, self._turns[n])):
            stream, cursor, queue = self.events[number], self.cursors[number], self._queue(number)
            covered = not cursor.early or self._index.covers(cursor.early, cursor.labels)
            owed = covered and number in self._blind
            # With no new event, labels can only be heard if no event is known to be on its way.
            idle = stream.fetched == cursor.events and (stream.lagging or queue.heard_by(cursor))
            if idle and not owed:
                continue
            count, each = len(stream.messages), self.yields.get(number) or _RESULT_BYTES
            size = stream.messages.size + each * count
            if size > budget and inputs:
                self._rationed = True
                continue
            most = math.ceil(count * budget / size) if size > budget else count
            taken = merge(stream, queue, self._index, cursor, most)._replace(traffic=self._traffic)
            self._rationed |= len(taken.messages) == most < count
            self._rationed |= bool(taken.sieve and taken.sieve.leaps)
            if taken.sieve and taken.messages and not covered:
                self._blind.add(number)
            elif taken.sieve and owed:
                self._blind.remove(number)
                sieve = dataclasses.replace(taken.sieve, missed_before=cursor.events)
                taken = taken._replace(sieve=sieve)
            if taken.cursor != cursor or owed:
                inputs[number], self.cursors[number] = taken, taken.cursor
                stream.drop_before(taken.cursor.events)
                budget = max(budget - taken.messages.size - each * len(taken.messages), 0)
                self._turns[number] = next(self._turn)
        return inputs

    @property
    def behind(self) -> bool:
        """Whether more is known to be waiting, here or at the broker."""
        streams = [*self.events.values(), *self.labels.values()]
        return self._stale or self._rationed or any(stream.lagging for stream in streams)

    @property
    def lag(self) -> int:
        return sum(max(self._end(self._source(n)) - c.events, 0) for n, c in self.cursors.items())

    @property
    def offline(self) -> set[Partition]:
        return self._ends.offline.union(self.labels_topic.unheard)

    def close(self) -> None:
        self._labels_reader.close()

    def _receive(self, stream: Stream, messages: Messages | None, now: int, latest: int) -> None:
        if messages:
            try:
                fetch_schemas(messages, self._settings, stream.partition.topic)
            except RegistryError as error:
                log.warning("waiting for the schema registry: %s", error, extra={"throttle": log})
                self.awaiting_schemas.add(stream.partition)
                self._retry_at = now + _REGISTRY_RETRY_MS
                stream.decline()
                return
            self.awaiting_schemas.discard(stream.partition)
        stream.receive(messages, now, latest)
        if stream.unreadable:
            self.unreadable[stream.partition] = stream.unreadable

    def _refresh(self, now: int) -> None:
        self.labels_topic.discover()
        answered = self._ends.refresh(
            [*map(self._source, self.cursors), *self.labels_topic.starts], now
        )
        for stream in [*self.events.values(), *self.labels.values()]:
            end = self._end(stream.partition)
            if stream.partition in self.unreadable or stream.partition in self._ends.offline:
                stream.end = stream.fetched
            # An end that kept moving might never be reached, and would hold the others for good.
            elif stream.partition in answered:
                stream.end = min(stream.end, end) if stream.lagging else end
        self.refreshed_at = now

    def _source(self, number: int) -> Partition:
        return Partition(self._settings.topics.events, number)

    def _end(self, partition: Partition) -> int:
        return self._stops.get(partition, self._ends[partition])

    def _align_events(self) -> None:
        """A task has a stream unless it rests."""
        for number, cursor in self.cursors.items():
            source, stream = self._source(number), self.events.get(number)
            spent = source in self.unreadable and not (stream and stream.messages)
            if not (spent or number in self.withheld or source in self._ends.offline):
                if not stream:
                    end = self._end(source)
                    self.events[number] = Stream(self._events_reader, source, cursor.events, end)
                    self._stale = True
            elif stream:
                self.events.pop(number).set_reading(False)
                self.awaiting_schemas.discard(source)

    @property
    def _shares_labels(self) -> bool:
        """Whether several partitions hear the same labels, on this worker or on others."""
        topic, own = self._settings.topics.labels, self._settings.labels.copartitioned
        return self._several and bool(topic) and not own

    def _queue(self, number: int) -> LabelQueue:
        """Of the labels that this task hears."""
        own = number if self._settings.labels.copartitioned else None
        if own not in self._queues:
            streams = [self.labels[n] for n in sorted(self.labels) if own in (n, None)]
            self._queues[own] = LabelQueue(streams)
        return self._queues[own]

    def _align_labels(self) -> None:
        """Hold each labels partition from where the slowest task that hears it stands."""
        for partition in self.labels_topic.starts:
            number, cursors = partition.number, []
            own = self._settings.labels.copartitioned
            for task in self.events.keys() & {number} if own else self.events:
                self.cursors[task] = self.labels_topic.entered(self.cursors[task], partition)
                cursors.append(self.cursors[task])
            stream, offset = self.labels.get(number), self._needed(partition, cursors)
            if stream and offset is not None and stream.first <= offset <= stream.fetched:
                stream.drop_before(offset)
                if not (partition in self.unreadable or partition in self._ends.offline):
                    furthest = max(cursor.labels[number] for cursor in cursors)
                    stream.end = max(stream.end, min(furthest, self._end(partition)))
                continue
            if stream or cursors:
                self._queues.clear()
            if stream:
                self.labels.pop(number).set_reading(False)
            if offset is not None and partition not in self.unreadable:
                end = 0 if partition in self._ends.offline else self._end(partition)
                self.labels[number] = LabelStream(
                    self._labels_reader, partition, offset, end, self._settings
                )

    def _needed(self, partition: Partition, cursors: list[Cursor]) -> int | None:
        """The first offset that has yet to be heard, or that the index lacks."""
        number = partition.number
        offset = min((cursor.labels[number] for cursor in cursors), default=None)
        if offset is None or not self._shares_labels:
            return offset
        first = min(cursor.early.first.get(number, 0) for cursor in cursors if cursor.early)
        starts = self.labels_topic.starts
        if not self._index.reaches(number, min(max(first, starts[partition]), offset)):
            starts |= self._cluster.known_offsets([partition], Edge.START)  # it may have moved
        return min(self._index.require(number, min(max(first, starts[partition]), offset)), offset)

    def _regulate(self) -> None:
        """Stop fetching what can't be used yet, unless that would leave nothing to wait for."""
        streams = [*self.events.values(), *self.labels.values()]
        for stream in streams:
            stream.stop = self._stops.get(stream.partition, NO_STOP)
        # Each task's events are fetched in long stretches, so shared labels must span several.
        spans = max(min(len(self.events), _MOST_SPANS) // max(len(self.labels), 1), 1)
        room = [each.has_room() for each in self.events.values()]
        room += [each.has_room(spans) for each in self.labels.values()]
        hopeful = any(free and stream.lagging for stream, free in zip(streams, room, strict=True))
        stuck = not (hopeful or self._rationed)
        for stream, free in zip(streams, room, strict=True):
            stream.set_reading(free or (stuck and stream.lagging))
