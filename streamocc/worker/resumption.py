"""Where a partition goes on, in topics that may have changed since its place was saved.

Only proof of a new topic, which is a new id, sends it back over records that it has met.
"""

from contextlib import closing, suppress

from msgspec.structs import replace

from streamocc.activity import Activity
from streamocc.config import Settings
from streamocc.errors import UnreadableError
from streamocc.feed.merge import Cursor
from streamocc.kafka.cluster import Cluster, Offsets
from streamocc.kafka.transport import Edge, Partition
from streamocc.kafka.truncation import first_replaced
from streamocc.restoring import RECOVERIES
from streamocc.worker.place import Place

_START = -1


class Resumption:
    """Each recovery is said and counted in `activity`."""

    def __init__(
        self, cluster: Cluster, settings: Settings, source: Partition, activity: Activity
    ) -> None:
        self._cluster, self._source, self._activity = cluster, source, activity
        self._group, self._labels = settings.kafka.group_id, settings.topics.labels

    def place(self, saved: Place | None, committed: int | None) -> Place:
        topic, offset = self._source.topic, committed or _START
        place = saved or Place(self._group, topic, None, self._labels, Cursor(offset, {}), 0)
        if place.events_topic != topic:
            self._recover(
                "changed_settings",
                f"topics.events was {place.events_topic}; what was learned is kept",
            )
            cursor = replace(place.cursor, events=offset, last_event=None)
            place = replace(place, events_topic=topic, events_id=None, cursor=cursor)
        if place.labels_topic != self._labels:
            cursor = replace(place.cursor, labels={}, labels_id=None, early=None)
            place = replace(place, labels_topic=self._labels, cursor=cursor)
        place = self._in_events(place)
        return replace(place, cursor=self._in_labels(place.cursor))

    def _in_events(self, place: Place) -> Place:
        source = self._source
        topic_id, anew = self._identify(source.topic, place.events_id)
        starts, ends = (self._cluster.offsets([source], edge) for edge in (Edge.START, Edge.END))
        cursor = replace(place.cursor, events=_START, last_event=None) if anew else place.cursor
        offset = self._first_replaced(cursor, starts[source])
        if offset is None:
            offset = self._within(source, cursor.events, starts, ends)
        else:
            self._recover(
                "offsets_gone",
                f"{source} lost its records from offset {offset} on, and holds new ones there. "
                "Going on with those, with what was learned",
            )
        return replace(place, events_id=topic_id, cursor=replace(cursor, events=offset))

    def _first_replaced(self, cursor: Cursor, start: int) -> int | None:
        last, epoch = cursor.last_event or (0, -1)
        if epoch < 0:
            return None
        end = self._cluster.offsets([self._source], Edge.COMMITTED_END)[self._source]
        passed = range(start, min(cursor.events, end))
        with closing(self._cluster.reader()) as reader, suppress(UnreadableError):
            return first_replaced(reader, self._source, passed, last, epoch)
        return None

    def _in_labels(self, cursor: Cursor) -> Cursor:
        """Offsets in a partition that is missing or offline stand, as it may come back."""
        if not (self._labels and cursor.labels):
            return cursor
        topic_id, anew = self._identify(self._labels, cursor.labels_id)
        labels = {} if anew else dict(cursor.labels)
        there = [Partition(self._labels, n) for n in self._cluster.replicas(self._labels)]
        wanted = [each for each in there if each.number in labels]
        starts, ends = (self._cluster.known_offsets(wanted, at) for at in (Edge.START, Edge.END))
        for each in starts.keys() & ends.keys():
            labels[each.number] = self._within(each, labels[each.number], starts, ends)
        went_back = any(labels.get(n, _START) < offset for n, offset in cursor.labels.items())
        early = None if went_back else cursor.early
        return replace(cursor, labels=labels, labels_id=topic_id, early=early)

    def _identify(self, topic: str, saved_id: str | None) -> tuple[str | None, bool]:
        """The topic's id as far as it is known, and whether the topic is a new one."""
        topic_id = self._cluster.topic_id(topic) or saved_id
        if anew := saved_id not in (None, topic_id):
            self._recover(
                "offsets_gone", f"topic {topic} was deleted. Its successor is read from its start"
            )
        return topic_id, anew

    def _within(self, partition: Partition, offset: int, starts: Offsets, ends: Offsets) -> int:
        """The nearest offset that the partition holds."""
        start, end = starts[partition], ends[partition]
        nearest = min(max(offset, start), end)
        if offset not in (nearest, _START):
            self._recover(
                "offsets_gone",
                f"offset {offset} of {partition} is gone: it holds {start} to {end}. "
                f"Going on from {nearest}, with what was learned",
            )
        return nearest

    def _recover(self, cause: str, notice: str) -> None:
        self._activity.count(RECOVERIES, value=cause)
        self._activity.say(notice)
