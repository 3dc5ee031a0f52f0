"""New tasks, which start from `detector.initial_state` if that is set."""

from collections.abc import Sequence
from pathlib import Path

from streamocc.config import Settings
from streamocc.errors import StateFileError
from streamocc.portable.carrying import carry
from streamocc.portable.contents import BOOKMARK, Bookmark, Home
from streamocc.portable.placement import Placement
from streamocc.portable.reading import StateFile
from streamocc.records import Events
from streamocc.restoring import load_learned
from streamocc.state.packing import part
from streamocc.task import Task
from streamocc.task_state import TaskState


def start_on_topic(settings: Settings, placement: Placement) -> Task:
    """It has the file's models, and none of its waiting events, counts or open alerts."""
    if not (path := settings.detector.initial_state):
        return Task(settings)
    with StateFile.open(path) as file:
        return _carried(file, settings, placement)


def start_on_rows(settings: Settings) -> tuple[Task, Bookmark]:
    """After a task that read rows too, it goes on exactly where that stopped."""
    if not (path := settings.detector.initial_state):
        return Task(settings), Bookmark()
    with StateFile.open(path) as file:
        parts = file.parts(file.contents.sections[0])
        if BOOKMARK not in parts:
            return _carried(file, settings, Placement(Home())), Bookmark()
        file.require_fit(settings)
        task = Task(settings)
        for error in task.restore(parts, []).damage:
            raise error
        return task, part(parts, BOOKMARK, Bookmark)


def require_usable(path: Path, settings: Settings) -> set[str]:
    """Raises whatever its first partition would. Returns its `known_fields`."""
    with StateFile.open(path) as file:
        file.require_fit(settings)
        return known_fields(file.learned(file.contents.sections[0], settings))


def known_fields(state: TaskState) -> set[str]:
    """The features of events that have no kind. A new kind finds its own."""
    groups = () if state.intervals else state.groups.each.values()
    plain = (each.stages for each in groups if each.progress.kind is None)
    return {name for stages in plain if stages for name in stages.schema.names}


def require_known_fields(fields: set[str], batches: Sequence[Events], settings: Settings) -> None:
    """Events that have none of the saved features would be rejected until their own had joined."""
    theirs = {name for events in batches if not events.kinds for name in events.fields}
    if fields and theirs and not fields & theirs:
        saved, given = (", ".join(sorted(names)[:5]) for names in (fields, theirs))
        raise StateFileError(
            f"{settings.detector.initial_state} doesn't fit the events: it was learned on fields "
            f"such as {saved}, and they have {given}"
        )


def _carried(file: StateFile, settings: Settings, placement: Placement) -> Task:
    task, (parts, about) = Task(settings), carry(file, settings, placement)
    load_learned(task.state, parts)
    task.activity.say(f"starting from {file.path}, with {about}")
    return task
