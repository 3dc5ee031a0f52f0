import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamocc.formats.decoding import decode_events, decode_labels
from streamocc.records import Cell, Texts
from tests.driver import START, as_message, settings_with

DEFAULTS = settings_with()
LISTED = settings_with("input.features=[a.b, b]")


def decode(messages, settings=DEFAULTS, first=0):
    """For each message: its id, time and numbers, or the reason why it was rejected."""
    offsets = first + np.arange(len(messages))
    batches, rejections = decode_events(
        [as_message(message) for message in messages],
        offsets,
        START + offsets,
        "events:0:",
        settings.input,
    )
    found = [(each.offset, each.reason) for each in rejections]
    for events in batches:
        for row, name in enumerate(events.ids.tolist()):
            cells = zip(events.fields, events.values[row], events.cells[row], strict=True)
            numbers = {field: value for field, value, cell in cells if cell == Cell.NUMBER}
            found.append((events.offsets[row], (name, events.times[row], numbers)))
    assert sorted(offset for offset, _ in found) == offsets.tolist()
    return [outcome for _, outcome in sorted(found)]


def labels_of(messages, *overrides):
    offsets = np.arange(len(messages))
    raw = [as_message(message) for message in messages]
    labels, _, rejections = decode_labels(raw, offsets, offsets, settings_with(*overrides))
    return labels, [each.reason for each in sorted(rejections)]


NAMES = st.sampled_from(["id", "ts", "label", "a", "b", "a.b", ""]) | st.text(max_size=3)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(10**400), 10**400)
    | st.integers(-5, 5)
    | st.floats()
    | st.sampled_from(["1.5", "", "nan", "true", "2026-01-01", "0001-01-01T00:00+23:00", "\ud800"])
    | st.text(max_size=4)
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2)
)
MESSAGES = (
    st.dictionaries(NAMES, SCALARS, max_size=4)
    | st.dictionaries(NAMES, VALUES, max_size=4)
    | VALUES
    | st.binary(max_size=12)
)


@settings(max_examples=300)
@given(st.lists(MESSAGES, max_size=8), st.sampled_from([DEFAULTS, LISTED]))
def test_a_message_decodes_alike_whatever_its_neighbours_hold(messages, chosen):
    messages += [{"padding, so that the batch is dense": 0}] * 4
    alone = [decode([message], chosen, row)[0] for row, message in enumerate(messages)]
    assert decode(messages, chosen) == alone


@given(st.lists(MESSAGES, max_size=8))
def test_every_label_is_used_or_rejected(messages):
    labels, reasons = labels_of(messages)
    assert len(labels) + len(reasons) == len(messages)


@given(
    st.text(min_size=1) | st.integers(-(2**62), 2**62),
    st.dictionaries(st.sampled_from("abc"), st.floats(-1e99, 1e99), min_size=1),
)
def test_ids_and_numbers_survive_exactly(name, numbers):
    assert decode([{"id": name, **numbers}]) == [(name, START, numbers)]


def test_an_event_without_an_id_is_named_by_its_origin():
    assert decode([{"x": 1}], first=41) == [("events:0:41", START + 41, {"x": 1})]


@pytest.mark.parametrize(
    "time",
    [1767323045, 1767323045000, 1767323045e6, "1767323045", "2026-01-02T04:04:05+01:00"],
)
def test_a_time_is_read_in_any_usual_spelling(time):
    assert decode([{"ts": time, "x": 1}])[0][1] == 1767323045000


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


@pytest.mark.parametrize(
    ("inside", "past", "reason"),
    [
        (nested(32), nested(33), "too_deep"),
        ({"x": [0] * 4096}, {"x": [0] * 4097}, "too_many_fields"),
        ({"x" * 1024: 1}, {"x" * 1025: 1}, "too_large"),
        ({"id": "e" * 1024, "x": 1}, {"id": "e" * 1025, "x": 1}, "invalid_id"),
        (b'{"x": 1}'.ljust(4 * 2**20), b'{"x": 1}'.ljust(4 * 2**20 + 1), "too_large"),
    ],
    ids=["depth", "fields", "name", "id", "bytes"],
)
def test_each_limit_is_where_the_docs_say(inside, past, reason):
    accepted, *_, refused = decode([*[inside] * 4, past])
    assert accepted[2]
    assert refused == reason


def test_messages_that_share_no_fields_take_memory_by_their_size():
    messages = [json.dumps({f"f{n}": 1}).encode() for n in range(3000)]
    batches, _ = decode_events(messages, np.arange(3000), np.arange(3000), "", DEFAULTS.input)
    assert sum(events.values.size for events in batches) < 100 * len(messages)


def test_l2_an_id_matches_as_a_number_or_as_text():
    labels, _ = labels_of([{"id": name, "label": 1} for name in (17, "17", 17.0)])
    assert set(labels.ids) == set(Texts.of([17]).hashes)


def test_labels_come_as_numbers_booleans_or_the_users_words():
    verdicts = [1, True, "1", "TRUE", " Fraud", -1, 0, False, 0.0, "ok", "perhaps", 2, None]
    labels, reasons = labels_of(
        [{"id": 1, "label": verdict} for verdict in verdicts] + [{"label": 1}],
        "labels.anomaly=[fraud, -1]",
        "labels.normal=OK",
    )
    assert labels.anomalous.tolist() == [True] * 6 + [False] * 4
    assert reasons == ["invalid_label"] * 3 + ["invalid_id"]


def test_a_label_names_its_event_as_events_do_or_plainly_or_as_the_user_says():
    wanted = Texts.of(["a", "b"]).hashes.tolist()
    messages = [{"txn": "a", "id": "its own", "label": 1}, {"id": "b", "label": 1}]
    assert labels_of(messages, "input.id=txn")[0].ids.tolist() == wanted
    messages = [{"case": {"event": name}, "verdict": 0} for name in "ab"]
    names = "labels.id=case.event", "labels.label=verdict"
    assert labels_of(messages, *names)[0].ids.tolist() == wanted


def test_fields_below_the_ids_name_are_features_and_those_below_the_labels_are_not():
    assert decode([{"id.port": 53, "label": {"sure": 1}}])[0][2] == {"id.port": 53}
