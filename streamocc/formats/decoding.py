"""Messages of the events topic and of the labels topic, to batches."""

from collections.abc import Sequence

import numpy as np

from streamocc.arrays import Floats, Ints
from streamocc.config import Settings
from streamocc.config.detection import InputSettings
from streamocc.formats.columns import ABSENT, MAX_NAME_LENGTH, Column, to_events, to_ids, to_numbers
from streamocc.formats.json_objects import JsonReader
from streamocc.records import Cell, Events, Labels, Reason, Rejection, Texts


def event_reader(settings: InputSettings) -> JsonReader:
    wanted = settings.features and (*settings.features, *settings.roles)
    return JsonReader(settings.max_message_bytes, wanted)


def decode_events(
    messages: Sequence[bytes | None],
    offsets: Ints,
    arrivals: Ints,
    id_prefix: str,
    settings: InputSettings,
) -> tuple[list[Events], list[Rejection]]:
    tables, rejections = event_reader(settings).read(messages, offsets)
    batches = []
    for rows, columns in tables:
        events, refused = to_events(columns, offsets[rows], arrivals[rows], id_prefix, settings)
        batches.append(events)
        rejections += refused
    return batches, rejections


def decode_labels(
    messages: Sequence[bytes | None], offsets: Ints, arrivals: Ints, settings: Settings
) -> tuple[Labels, Ints, list[Rejection]]:
    """The labels, which have no place among events yet; their offsets; and the rest."""
    names = settings.labels
    reader = JsonReader(settings.input.max_message_bytes, (names.id, names.label))
    tables, rejections = reader.read(messages, offsets)
    no_id = f"a label needs {names.id!r}, of at most {MAX_NAME_LENGTH} characters"
    no_verdict = f"a label needs {names.label!r}: 1 or true, 0 or false"
    parts, used = [], [offsets[:0]]
    for rows, columns in tables:
        absent = [ABSENT] * len(rows)
        ids, too_long = to_ids(columns.get(names.id, absent))
        named = np.array([name is not None for name in ids])
        named[too_long] = False
        verdicts = to_verdicts(columns.get(names.label, absent))[0]
        good = named & ~np.isnan(verdicts)
        for reason, detail, bad in [
            (Reason.INVALID_ID, no_id, ~named),
            (Reason.INVALID_LABEL, no_verdict, named & ~good),
        ]:
            rejections += [
                Rejection(offset, reason, detail) for offset in offsets[rows[bad]].tolist()
            ]
        unplaced = np.zeros(len(rows), np.int64)
        parts.append(Labels(Texts.of(ids).hashes(), arrivals[rows], verdicts == 1, unplaced)[good])
        used.append(offsets[rows[good]])
    return Labels.joined(parts), np.concatenate(used), rejections


def to_verdicts(column: Column) -> tuple[Floats, Ints]:
    """1 for an anomaly, 0 for normal, else NaN; and the rows that hold something else."""
    numbers, cells = to_numbers(column)
    known = (numbers == 0) | (numbers == 1)
    strange = ~known & ((cells == Cell.NUMBER) | (cells == Cell.TEXT))
    return np.where(known, numbers, np.nan), np.flatnonzero(strange)
