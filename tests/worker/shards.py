"""Shards with a state topic in a dictionary."""

from collections import Counter

from streamocc.feed.merge import Cursor
from streamocc.kafka.state_log import StateLog
from streamocc.kafka.topics import Layout
from streamocc.kafka.transport import Partition
from streamocc.task import Task
from streamocc.worker.journal import Steps
from streamocc.worker.place import Place
from streamocc.worker.shard import Shard
from tests.driver import START


class Owner:
    """Commits as a worker does. `written` counts keys and values of state; `noted`, of notes."""

    def __init__(self, settings, number=0, partitions=1):
        self.settings, self.number, self.layout = settings, number, Layout(partitions, partitions)
        self.topic, self.counts = {}, Counter()
        self.written = self.noted = self.entries = 0
        self.restart()

    def restart(self):
        log, task = StateLog(fenced=True), Task(self.settings)
        place = Place(self.settings.kafka.group_id, "events", "i" * 22, "labels", Cursor(0, {}), 0)
        if saved := log.load(self.topic):
            steps = Steps(saved, "state", place.group)
            assert task.restore(saved.parts, steps).damage == saved.damage == []
            place = steps.place
        self.shard = Shard(Partition("events", self.number), task, log, place)

    def commit(self, taken, now=START):
        """Returns the results and the alerts."""
        if taken and self.shard.passes_over(taken, now):
            taken = None
        snapshot = self.shard.wants_snapshot(now, last=False)
        if not (taken or snapshot or self.shard.overdue(now)):
            return []
        outbox = self.shard.advance(taken, self.layout, now, snapshot=snapshot)
        for records in *(outbox.parts or ()), *outbox.state:
            for key, value in zip(records.keys, records.values, strict=True):
                self.written += (size := len(key) + len(value or b""))
                self.noted += size * key.startswith(b"~")
                self.entries += bool(value and b"/journal/" in key)
                self.topic[key.decode()] = value
                if value is None:
                    del self.topic[key.decode()]
        counts = self.shard.task.activity.take().counts
        self.counts.update({(family.name, value): n for (family, value), n in counts.items()})
        return [value for records in outbox.outputs for value in records.values]
