"""State that a release stored opens, whole, in every later version."""

import json

import pytest

from streamocc.api import Detector
from streamocc.format1 import layouts
from streamocc.format1.scores import Conversion
from streamocc.kafka.state_log import StateLog
from streamocc.state.packing import pack, part
from streamocc.worker.journal import Steps
from streamocc.worker.place import PLACE
from tests.cluster import Deployment
from tests.driver import START, Driver
from tests.released import EARLY, FOLDER, Fixture, cells_of, matrix_of


def fixtures(pattern):
    paths = sorted(FOLDER.glob(f"{pattern}.msgpack"))
    assert paths
    names = [f"{path.parent.name}/{path.stem}" for path in paths]
    return pytest.mark.parametrize("fixture", list(map(Fixture.read, paths)), ids=names)


def stored(fixture, *, journal=True):
    """A driver that has yet to restart."""
    saved = StateLog(fenced=True).load(fixture.records)
    assert saved.damage == []
    driver = Driver(*fixture.settings, interval=1)
    driver.saved, driver.offset = dict(saved.parts), fixture.offset
    driver.journal = list(Steps(saved, "state", "released")) if journal else []
    return driver


def opened(fixture, *, journal=True):
    driver = stored(fixture, journal=journal)
    driver.restart()
    assert driver.said() == []
    return driver


def assert_goes_on(results, expected):
    """Scores may differ, but the same events have one, and no more of them flag."""
    for name in "id", "status":
        assert [each[name] for each in results] == [each[name] for each in expected]
    ours, theirs = (sum(each["anomaly"] for each in run) for run in (results, expected))
    assert ours <= theirs + 0.03 * len(results)


@fixtures("v*/*")
def test_it_holds_all_that_it_held_and_goes_on_with_no_warm_up(fixture):
    driver = opened(fixture)
    assert len(driver.task.join) == fixture.waiting
    assert matrix_of(driver.task, START + fixture.offset) == fixture.matrix
    assert driver.task.gauges()["keys"] == fixture.gauges["keys"]
    assert_goes_on(driver.send(fixture.next_events), fixture.next_results)


@fixtures("v[!1]/*")
def test_every_part_has_its_place_and_open_alerts_stay_open(fixture):
    """A later format that moves a part must show here where its contents went."""
    driver = opened(fixture, journal=False)
    assert set(driver.saved) - set(driver.task.snapshot()) == {PLACE, "settings"}
    task = opened(fixture).task
    assert [alert.incident for alert in task.open_alerts()] == fixture.open_alerts
    for name in "entities", "svm_in_use":
        assert task.gauges()[name] == fixture.gauges[name]


@fixtures("v[!1]/*")
def test_the_place_is_that_of_the_last_note(fixture):
    saved = StateLog(fenced=True).load(fixture.records)
    steps = Steps(saved, "state", "released")
    assert saved.notes
    assert list(steps)
    assert (steps.place.cursor.events, steps.place.cursor.early) == (fixture.offset, EARLY)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v*/*.socc")), ids=lambda p: p.parent.name)
def test_a_state_file_goes_on_with_its_settings_and_its_waiting_rows(path):
    detector, known = Detector.load(path), json.loads(path.with_suffix(".json").read_text())
    assert cells_of(detector) == known["matrix"]
    assert detector.label([1999], [0]) == []
    flags, expected = detector.process(known["next_events"]).anomaly, known["next_flags"]
    assert (flags == expected).mean() >= 0.97
    assert flags[expected].any()


@fixtures("v1/[kl]*")
def test_the_fields_are_those_that_it_had(fixture):
    driver = opened(fixture, journal=False)
    then, now = (
        part(driver.saved, "detector", layouts.Detector).progress.features,
        driver.task.stages.schema,
    )
    assert (now.names, now.kinds, now.ignored) == (then.names, then.kinds, then.ignored)
    assert "category" in now.kinds or "bytes" in now.names


@fixtures("v1/labelled")
def test_the_threshold_and_the_examples_are_those_that_labels_gave(fixture):
    driver = opened(fixture, journal=False)
    position = part(driver.saved, "feedback", layouts.Feedback).steering.position
    conversion = Conversion.find(driver.saved, driver.task.stages, "UTC")
    passed = (conversion.now > driver.task.gauges()["threshold"]).sum()
    assert passed == (conversion.then > position).sum() > 0

    driver = opened(fixture)
    assert driver.task.gauges()["svm_in_use"] == fixture.gauges["svm_in_use"] == 1
    harmless, risky = ({"amount": a, "risk": r, "card": "A"} for a, r in [(7, 0), (0, 4)])
    assert [each["anomaly"] for each in driver.send([harmless, risky])] == [False, True]
    driver.restart(*fixture.settings, "threshold.fixed=9")
    assert driver.task.gauges()["threshold"] == 9


@fixtures("v*/[kl]*")
def test_a_label_still_finds_its_event_and_its_features(fixture):
    driver = opened(fixture)
    driver.label([{"id": fixture.flagged_id, "label": 1}])
    assert driver.count("confusion", "tp") == 1
    driver.send([event | {"id": None} for event in fixture.next_events * 6])
    assert driver.count("feedback_labels", "models") >= 1
    assert driver.count("feedback_labels", "threshold") == 0


@fixtures("v1/*")
@pytest.mark.parametrize("snapshot", [False, True])
def test_a_task_restored_after_the_upgrade_continues_like_its_twin(fixture, snapshot):
    """With no snapshot, today's journal follows that of format 1."""
    twin, restored = opened(fixture), opened(fixture)
    if snapshot:
        restored.snapshot()
    for _ in range(3):
        assert restored.send(fixture.next_events) == twin.send(fixture.next_events)
        restored.restart()
    assert restored.alerts == twin.alerts
    assert pack(restored.task.scoreboard) == pack(twin.task.scoreboard)


@fixtures("v1/*")
def test_the_first_snapshot_relies_on_nothing_of_format_1(fixture):
    driver = opened(fixture)
    former, changes = set(driver.saved), driver.snapshot()
    assert None not in changes.values()
    shared = {name.partition("/")[0] for name in former & set(changes)}
    assert shared <= {"model_settings", "scoreboard", "join", "keys"}
    assert not [name for name in former & set(changes) if name.startswith("keys/")]


@fixtures("v1/keyed")
def test_damage_to_any_part_is_said_and_costs_no_more_than_it_held(fixture):
    whole = stored(fixture).saved
    for name in ("detector", "keys/live", "keys/window/0", "shared/live/0/edits", "feedback"):
        driver = stored(fixture)
        driver.saved = {
            other: content for other, content in whole.items() if other not in (name, PLACE)
        }
        driver.restart()
        assert driver.count("recoveries", "damaged_state") == 1
        assert len(driver.task.join) == fixture.waiting
        assert (driver.task.stages is not None) == (name == "feedback")
        assert len(driver.send(fixture.next_events)) == len(fixture.next_events)


@fixtures("v1/keyed")
def test_an_alert_that_begins_in_the_journal_is_opened_before_it_is_closed(fixture):
    driver = stored(fixture)
    events = driver.journal[-1].events
    events.values[-6:, events.fields.index("heat")] += 1000
    driver.restart()
    begun = {alert.incident for alert in driver.task.open_alerts()}
    assert begun
    driver.send(fixture.next_events * 2)
    for incident in begun:
        assert [a["state"] for a in driver.alerts if a["incident"] == incident] == [
            "open",
            "closed",
        ]


def test_a_worker_takes_it_over_from_kafka(broker, tmp_path):
    fixture = Fixture.read(FOLDER / "v1" / "labelled.msgpack")
    with Deployment(broker.address, "kafka-python", "released", tmp_path) as site:
        site.create(site.state, cleanup_policy="compact")
        site.produce(site.state, fixture.records.values(), keys=list(fixture.records))
        site.create(site.events)
        events = [{}] * fixture.offset + fixture.next_events
        site.produce(site.events, events, times=list(range(START, START + len(events))))
        worker = site.start(*fixture.settings)
        assert_goes_on(site.await_results(len(fixture.next_events)), fixture.next_results)
        assert worker.metric("recoveries_total") == 0
