"""A group's state as it was last committed. Reading it joins no group and writes nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from streamocc.config import Settings
from streamocc.config.scoring import with_scoring
from streamocc.errors import DamagedStateError, NewerStateError, UserError
from streamocc.format1.importer import is_format_1
from streamocc.kafka.cluster import Cluster
from streamocc.kafka.state_log import Saved, StateLog
from streamocc.kafka.transport import Partition
from streamocc.portable.contents import Home
from streamocc.restoring import Restored
from streamocc.state.frames import VERSION
from streamocc.task import Task
from streamocc.worker.journal import Steps
from streamocc.worker.place import Place
from streamocc.worker.shard import saved_scoring
from streamocc.worker.stored import read_records

_READS = 3  # compaction can take a part away from under a reader, while a worker replaces it


class Held(NamedTuple):
    """One partition, restored under the settings that it was saved with."""

    home: Home
    task: Task
    log: StateLog
    place: Place | None  # None if it has no state
    saved: Saved
    restored: Restored

    @property
    def offset(self) -> int | None:
        return self.place.cursor.events if self.place else None

    @property
    def format(self) -> int:
        return 1 if is_format_1(self.saved.parts) else VERSION

    @property
    def damage(self) -> list[DamagedStateError]:
        return self.saved.damage + self.restored.damage


class GroupState:
    """Format 1 holds no settings. There `settings` have to be those of the workers, and with
    `own_settings_only` it is refused."""

    def __init__(
        self, cluster: Cluster, settings: Settings, *, own_settings_only: bool = False
    ) -> None:
        self._own_settings_only = own_settings_only
        self._cluster, self.settings = cluster, settings
        self.name = f"group {settings.kafka.group_id}"
        self.partitions = cluster.partition_count(settings.state_topic)
        if not self.partitions:
            raise UserError(
                f"{self.name} has no state: there is no topic {settings.state_topic} "
                "(kafka.group_id, topics.state)"
            )

    def __iter__(self) -> Iterator[Held]:
        """One at a time, as each may be large."""
        return map(self._read, range(self.partitions))

    def _read(self, number: int) -> Held:
        partition = Partition(self.settings.state_topic, number)
        try:
            for _ in range(_READS):
                held = self._restore(partition)
                if held.place and not held.saved.damage:
                    break
        except NewerStateError as error:
            raise UserError(f"{partition} needs a later streamocc: {error}") from error
        if changed := held.restored.changed:
            raise UserError(
                f"{self.name} runs with another value of {changed[0]}: "
                "give the config that its workers have"
            )
        return held

    def _restore(self, partition: Partition) -> Held:
        settings, log = self.settings, StateLog(fenced=self.settings.kafka.transactional)
        saved = log.load(read_records(self._cluster, partition, lambda _: None)[0])
        place, restored = None, Restored(False, [], [])
        if saved and (scoring := saved_scoring(saved.parts)) is not None:
            try:
                settings = with_scoring(settings, scoring)
            except UserError as error:
                raise NewerStateError(str(error)) from error
        elif saved and is_format_1(saved.parts) and self._own_settings_only:
            raise UserError(f"{self.name} is in format 1: run it with this version first")
        task = Task(settings)
        if saved:
            steps = Steps(saved, partition.topic, settings.kafka.group_id)
            restored, place = task.restore(saved.parts, steps), steps.place
        topic = place.events_topic if place else settings.topics.events
        home = Home(
            topic, partition.number, self._cluster.partition_count(topic) or self.partitions
        )
        return Held(home, task, log, place, saved or Saved.none(), restored)
