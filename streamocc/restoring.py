"""Loads a snapshot of any released format into a task's state, and says what had to be left."""

from typing import NamedTuple

from streamocc.activity import Activity, Counted
from streamocc.errors import DamagedStateError
from streamocc.features.census import Census
from streamocc.format1.importer import import_detector, is_format_1
from streamocc.format1.waiting import upgrade_join
from streamocc.group import Progress
from streamocc.labels.scoreboard import Scoreboard
from streamocc.stages import ENTITIES, model_settings
from streamocc.state.packing import Parts, part
from streamocc.task_state import TaskState

RECOVERIES = Counted(
    "recoveries",
    "Times that a partition had to go on without some of its saved state or its input.",
    "cause",
    ("damaged_state", "missing_state", "newer_state", "changed_settings", "offsets_gone"),
)


class Restored(NamedTuple):
    """What came of loading a snapshot."""

    learning: bool  # the models were kept, so they are to learn the journal's events
    damage: list[DamagedStateError]
    changed: list[str]  # the settings that made the models void
    entities: bool = False  # they were kept, even if the models weren't

    def report(self, activity: Activity) -> None:
        if damage := self.damage:
            activity.count(RECOVERIES, value="damaged_state")
            activity.say(
                f"damaged state: {damage[0]} ({len(damage)} in all). What it held starts afresh, "
                "and the rest is restored"
            )
        if self.changed:
            activity.count(RECOVERIES, value="changed_settings")
            activity.say(
                f"{' and '.join(self.changed)} changed, so the models warm up again. "
                "The waiting events and the confusion matrix are kept"
            )


def load_snapshot(state: TaskState, saved: Parts) -> Restored:
    """`state` must be new. What is damaged, or void under today's settings, starts afresh.

    State that a later release has written raises NewerStateError.
    """
    damage, entities = _load_lasting(state, saved), False
    try:
        before = part(saved, "model_settings", dict[str, str])
        now = model_settings(state.settings)
        changed = [name for name in now | before if before.get(name) != now.get(name)]
        if entities := ENTITIES not in changed:
            damage += _load_entities(state, saved)
        if changed:
            return Restored(False, damage, changed, entities)
        if is_format_1(saved):
            _import_learned(state, saved)
        else:
            state.declare_learned(saved)
    except DamagedStateError as error:
        state.declare_learned(None)
        return Restored(False, [*damage, error], [], entities)
    damage += [error for stages in state.groups.stages for error in stages.damage]
    return Restored(True, damage, [], entities)


def load_learned(state: TaskState, saved: Parts) -> None:
    """From parts of today's format that fit the settings. Any damage is raised."""
    state.declare_entities(saved)
    state.declare_learned(saved)
    for error in (error for stages in state.groups.stages for error in stages.damage):
        raise error


def _load_lasting(state: TaskState, saved: Parts) -> list[DamagedStateError]:
    hearing, released = state.hearing, is_format_1(saved)
    labels = state.settings.labels
    damage = hearing.join.load(upgrade_join(saved, labels.even_chance) if released else saved)
    if released:
        hearing.join.forget_snapshot()
    try:
        board = part(saved, "scoreboard", Scoreboard)
        board = board.with_even_weights(labels.even_chance) if released else board
        hearing.scoreboard = board.under(labels)
    except DamagedStateError as error:
        damage.append(error)
    try:
        state.declare_lasting(None if released else saved)
    except DamagedStateError as error:
        damage.append(error)
        state.declare_lasting(None)
    return damage


def _load_entities(state: TaskState, saved: Parts) -> list[DamagedStateError]:
    try:
        state.declare_entities(saved)
    except DamagedStateError as error:
        state.declare_entities(None)
        return [error]
    return []


def _import_learned(state: TaskState, saved: Parts) -> None:
    warm_up, seen, stages = import_detector(saved, state.settings, state.activity)
    census = Census.of(stages.schema, seen) if stages else None
    progress = Progress(warm_up=warm_up, census=census, seen=seen)
    state.groups.adopt(progress, stages, keyed=bool(state.settings.input.key))
