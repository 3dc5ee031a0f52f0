"""What a state file or a group holds."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from streamocc.admin.expectations import KeyView, Probe
from streamocc.admin.group_state import GroupState
from streamocc.config.scoring import scoring_settings
from streamocc.errors import UserError
from streamocc.portable.contents import BOOKMARK
from streamocc.portable.reading import StateFile
from streamocc.records import Texts
from streamocc.state.frames import VERSION
from streamocc.task_state import TaskState


class PartitionView(msgspec.Struct):
    """What is None isn't held."""

    number: int
    format: int
    offset: int | None
    events: int
    keys: int
    bytes: int  # in a file as it is stored, and in a group before compression
    waiting_events: int | None = None
    open_alerts: int | None = None
    entities: int | None = None
    notes: list[str] = []


class Description(msgspec.Struct):
    """`fields` has the features of each kind of event, and `models` are of the key asked for."""

    name: str
    origin: str | None = None
    written_by: str | None = None
    written_at: int | None = None
    topic: str | None = None
    settings: dict[str, Any] = {}
    partitions: list[PartitionView] = []
    fields: dict[str, dict[str, str]] = {}
    models: dict[str, KeyView] = {}


def describe_file(file: StateFile, key: str | None) -> Description:
    contents, settings = file.contents, file.settings
    found = Description(str(file.path), contents.origin, contents.written_by, contents.written_at)
    found.settings = contents.settings
    for section in contents.sections:
        state, found.topic = file.learned(section, settings), section.home.topic
        size = sum(extent.length for extent in section.parts.values())
        view = PartitionView(section.home.number, VERSION, section.offset, 0, 0, size)
        if BOOKMARK in section.parts:
            view.notes.append("replay and the API go on from it exactly")
        _add(found, view, state, key)
    return _with_key(found, key)


def describe_group(group: GroupState, key: str | None) -> Description:
    found = Description(group.name)
    for held in group:
        task, size = held.task, held.saved.size
        view = PartitionView(held.home.number, held.format, held.offset, 0, 0, size)
        view.waiting_events, view.open_alerts = len(task.join), len(task.open_alerts())
        view.notes += [f"damaged: {error}" for error in held.damage[:1]]
        if held.place:
            found.topic, found.settings = held.home.topic, scoring_settings(task.settings)
        if held.place and held.place.replaced_from:
            view.notes.append(f"its models were just replaced, from {held.place.replaced_from}")
        _add(found, view, task.state, key)
    return _with_key(found, key)


def _add(found: Description, view: PartitionView, state: TaskState, key: str | None) -> None:
    groups = state.groups
    view.events, view.entities = groups.seen, state.entities.count if state.entities else None
    view.keys = sum(stages.keys.used for stages in groups.stages if stages.schema.keyed)
    view.notes += ["warming up"] * (not groups.stages)
    found.partitions.append(view)
    for group in groups.each.values():
        if stages := group.stages:
            schema, counters = stages.schema, stages.extractor.findings.counters
            kinds = np.where(schema.categorical, "category", "number")
            kinds[counters] = kinds[schema.of_kind("counter")] = "counter"
            fields = found.fields.setdefault(str(group.progress.kind or ""), {})
            fields.update(zip(schema.names, kinds.tolist(), strict=True))
            fields.update({name: "ignored" for name in schema.ignored if name not in fields})
    found.models.update(_models(state, view.number, key))


def _models(state: TaskState, partition: int, key: str | None) -> Iterator[tuple[str, KeyView]]:
    """Of this key; with none, of the events that have no key."""
    for number, group in state.groups.each.items():
        if not (stages := group.stages) or stages.schema.keyed != (key is not None):
            continue
        slots = [1] if key is None else stages.slots_of(int(Texts.of([key]).hashes[0])).tolist()
        for slot in slots:
            name = f"partition {partition}"
            if group.progress.kind is not None:
                name += f", events like {group.progress.kind} ({number}.{slot})"
            if stages.resting.keys[slot]:
                name += ", where it has had no event since its model was put there"
            yield name, Probe(group, stages, slot, state.entities).view()


def _with_key(found: Description, key: str | None) -> Description:
    if key is not None and not found.models:
        raise UserError(
            f"{found.name} has no model of the key {key!r}. Write it as the results do; "
            "a key with no model is scored by the one that all new keys share"
        )
    return found
