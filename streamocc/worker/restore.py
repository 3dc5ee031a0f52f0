"""Takes over a partition from the state topic. Each recovery is said and counted."""

import logging
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from streamocc.config import Settings
from streamocc.config.scoring import differences, with_scoring
from streamocc.errors import BrokerError, UserError
from streamocc.feed.merge import Cursor
from streamocc.feed.warm_start import find_placement
from streamocc.kafka.cluster import Cluster
from streamocc.kafka.state_log import Saved, StateLog
from streamocc.kafka.transport import Edge, Partition
from streamocc.portable.starting import start_on_topic
from streamocc.restoring import RECOVERIES
from streamocc.state.packing import unpack
from streamocc.task import Task
from streamocc.worker.counters import RESTORES
from streamocc.worker.journal import Steps
from streamocc.worker.place import Place
from streamocc.worker.resumption import Resumption
from streamocc.worker.shard import Shard, saved_scoring
from streamocc.worker.stored import read_records

log = logging.getLogger(__name__)

_TAIL = 8  # offsets: enough to see past the markers to the last record


class Restorer:
    """`pulse(progressed)` is called all along, and may raise to call the restore off."""

    def __init__(
        self, cluster: Cluster, settings: Settings, number: int, pulse: Callable[[bool], None]
    ) -> None:
        self._cluster, self._settings = cluster, settings
        self._source = Partition(settings.topics.events, number)
        self._state = Partition(settings.state_topic, number)
        self._read = partial(read_records, cluster, self._state, pulse)

    def restore(self, committed: int | None, former: Shard | None) -> Shard:
        """`former` is the shard from before a rebalance: it stands if nobody has written since."""
        self._require_leaders()
        if former and former.log.wrote_last(*self._read(_TAIL)):
            return former
        started, state_log = time.monotonic(), StateLog(fenced=self._settings.kafka.transactional)
        saved = state_log.load(self._read()[0])
        task, place = self._load(saved, committed) if saved else self._begin(state_log, committed)
        resumption = Resumption(self._cluster, self._settings, self._source, task.activity)
        place = resumption.place(place, committed)
        task.activity.count(RESTORES)
        log.info(
            "%s: %s at offset %d, with %d waiting events, in %.1f s",
            *(self._source, "restored" if saved else "starting", place.cursor.events),
            *(len(task.join), time.monotonic() - started),
        )
        warm = bool(not saved and self._settings.detector.initial_state)
        return Shard(self._source, task, state_log, place, warm=warm)

    def _require_leaders(self) -> None:
        """Fail at once: waiting here would keep a thread from the other partitions."""
        needed = {self._source, self._state}
        if silent := needed - self._cluster.known_offsets(needed, Edge.END).keys():
            raise BrokerError(f"{min(silent)} is offline")

    def _begin(self, state_log: StateLog, committed: int | None) -> tuple[Task, Place | None]:
        settings, topics = self._settings, self._settings.topics
        placement = find_placement(self._cluster, settings, self._source)
        task, place = start_on_topic(settings, placement), None
        if committed:
            learning = "from the initial state" if settings.detector.initial_state else "afresh"
            task.activity.count(RECOVERIES, value="missing_state")
            task.activity.say(
                f"{self._state} holds no state, so learning starts {learning} at the group's "
                f"offset, {committed}"
            )
        elif state_log.start:
            cursor = unpack(state_log.start, Cursor)
            place = Place(settings.kafka.group_id, topics.events, None, topics.labels, cursor, 0)
        return task, place

    def _load(self, saved: Saved, committed: int | None) -> tuple[Task, Place | None]:
        task = Task(self._settings)
        steps = Steps(saved, self._state.topic, self._settings.kafka.group_id)
        restored, place = task.restore(saved.parts, steps), steps.place
        if place and place.replaced_from:
            self._greet(task, saved, place.replaced_from, restored.changed)
            place = replace(place, replaced_from=None)
        if saved.damage:
            task.activity.counts[RECOVERIES, "damaged_state"] = 1
            task.activity.say(f"in {self._state}, {saved.damage[0]}; going on with what is whole")
            place = place and place.past_damage(committed)
        return task, place

    def _greet(self, task: Task, saved: Saved, origin: str, voiding: list[str]) -> None:
        """Models that were just put in place must not be lost to the config that they replaced."""
        if voiding:
            raise UserError(
                f"the models that were put in place, from {origin}, need another value of "
                f"{voiding[0]}: start the workers with the config that `streamocc state` named"
            )
        theirs = with_scoring(self._settings, saved_scoring(saved.parts) or {})
        names = ", ".join(differences(self._settings, theirs))
        others = f"; they were meant to run with other settings: {names}" if names else ""
        task.activity.say(f"the models are now those from {origin}{others}")
