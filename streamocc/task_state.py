"""What a task holds between events, and the parts that it is saved in."""

from typing import Literal

from streamocc.activity import Activity
from streamocc.alerting.announcements import Announcements
from streamocc.config import Settings
from streamocc.entities.stage import Entities
from streamocc.groups import Groups
from streamocc.hearing import Hearing
from streamocc.intervals.rows import for_rows
from streamocc.intervals.stage import Intervals
from streamocc.stages import model_settings
from streamocc.state.packing import Changes, Parts, pack
from streamocc.state.store import Store


class TaskState:
    """It starts empty. What is learned and what lasts are each loaded, or lost, on their own.

    A `declare_` method loads `saved`, or starts afresh without it. After a DamagedStateError, call
    it again with None.
    """

    def __init__(self, settings: Settings, activity: Activity) -> None:
        self.settings, self.activity = settings, activity
        self.hearing = Hearing(settings, activity)
        self.declare_lasting(None)
        self.declare_entities(None)
        self.declare_learned(None)

    def declare_lasting(self, saved: Parts | None) -> None:
        """What stands even when the models start afresh."""
        self._lasting = Store("lasting", saved)
        self.announcements = Announcements(self._lasting)
        self.hearing.declare(self._lasting)
        self._lasting.loaded()

    def declare_entities(self, saved: Parts | None) -> None:
        self.entities = None
        if self.settings.input.entities:
            self.entities = Entities(self.settings, self.activity, saved)
            self.hearing.join.on_tags = self.entities.shares.hear

    def declare_learned(self, saved: Parts | None) -> None:
        settings, activity = self.settings, self.activity
        self.intervals = Intervals(settings, activity, saved) if settings.input.interval else None
        self.groups = Groups(for_rows(settings), activity, saved)

    def save(self) -> Changes:
        """The caller must keep it: the next call says what has changed since."""
        return self._save_learned() | self.save_lasting()

    def save_lasting(self) -> Changes:
        scoreboard: Changes = {"scoreboard": pack(self.hearing.scoreboard)}
        return scoreboard | self._lasting.save() | self.hearing.join.snapshot()

    def whole(self) -> Parts:
        """Every part. It may be called again and again, but never between calls of `save`."""
        return {name: bytes(part) for name, part in self.save().items()}

    def learned(self) -> Parts:
        """Every part of what is learned. The same holds."""
        return {name: bytes(part) for name, part in self._save_learned().items()}

    def take(self, other: "TaskState", name: Literal["intervals", "entities"]) -> None:
        """In the place of its own."""
        setattr(self, name, getattr(other, name))

    def _save_learned(self) -> Changes:
        changes: Changes = {"model_settings": pack(model_settings(self.settings))}
        for stage in self.intervals, self.entities, self.groups:
            changes |= stage.save() if stage else {}
        return changes
