"""Models that move to other partitions, other times and other tasks' places."""

import zlib

import numpy as np
import pytest
from kafka.partitioner import murmur2

from streamocc.portable.carrying import Present, carry
from streamocc.portable.contents import Home
from streamocc.portable.placement import Placement
from streamocc.portable.reading import StateFile
from tests.driver import START, Driver
from tests.entities.payments import BOTH, payments
from tests.portable.hosts import DAY, KEYED, MINUTE, reports, save, scores, started, taught
from tests.streams import requests, synthetic


def opened(driver):
    return [(each["kind"], each["key"]) for each in driver.alerts if each["state"] == "open"]


def spiked(events, host, by=90):
    return [each | {"load": each["load"] + by * (each["host"] == host)} for each in events]


def telegraf(hosts, minutes, names):
    return [
        {"name": name, "tags": {"host": each["host"]}, "timestamp": each["ts"] // 1000}
        | {"fields": {name: each[name]}}
        for each in reports(hosts, minutes)
        for name in names
    ]


def replace_models(driver, path):
    """As a rollback does, and then a worker."""
    driver.snapshot()
    state = driver.task.state
    with StateFile.open(path) as file:
        present = Present(state, driver.offset)
        learned = carry(file, driver.settings, Placement(Home("old")), present).parts
    driver.saved |= learned
    driver.restart()


@pytest.fixture(scope="module")
def eight_hosts(tmp_path_factory):
    """It ends with one host in an alert, and another silent."""
    last = spiked(reports(range(7), range(600, 615)), "h0")
    driver = taught(reports(range(8), range(600)) + last)
    assert {each.kind for each in driver.task.open_alerts()} == {"anomaly", "silence"}
    return save(tmp_path_factory.mktemp("hosts") / "eight.state", driver)


def test_a_task_that_goes_on_in_step_scores_as_if_it_had_never_moved(tmp_path):
    first, later = taught(reports(range(3), range(400))), reports(range(3), range(400, 800), 1)
    second = started(save(tmp_path / "s", first))
    assert not len(second.task.join)
    second.snapshot()
    second.restart()
    assert scores(second.send(later)) == scores(first.send(later))


@pytest.mark.parametrize("start", [30 * DAY + 75, -30 * DAY + 75], ids=["later", "earlier"])
def test_events_of_another_time_raise_no_alert_until_there_is_a_cause(eight_hosts, start):
    driver = started(eight_hosts, number=1, partitions=4)
    results = driver.send(reports([0, 2, 7], range(start, start + 100), 1))
    assert not driver.alerts
    assert np.mean([each["anomaly"] for each in results]) < 0.05
    assert not driver.count("field_changes", "stopped")
    driver.send(spiked(reports([0, 7], range(start + 100, start + 108), 2), "h7"))
    assert opened(driver) == [("anomaly", "h7"), ("silence", "h2")]


def test_a_known_key_is_judged_from_its_first_event(eight_hosts):
    results = started(eight_hosts).send(spiked(reports(range(8), [30 * DAY]), "h3", 100))
    assert [each["key"] for each in results if each["anomaly"]] == ["h3"]


def test_waking_does_not_depend_on_batches(eight_hosts):
    events = [each for host in range(4) for each in reports([host, 7], range(DAY, DAY + 20))]
    whole, singly = started(eight_hosts), started(eight_hosts)
    assert whole.send(events) == [each for event in events for each in singly.send([event])]
    assert whole.alerts == singly.alerts


def test_partitions_merge_whatever_the_order_of_their_fields(tmp_path):
    fans = np.random.default_rng(1)

    def with_fields(hosts, minutes, names):
        return [
            each | {"state": f"of {each['host']}"} | ({"fan": fans.normal()} if names else {})
            for each in reports(hosts, minutes)
        ]

    one = taught(with_fields([0, 1, 2], range(500), True))
    other = taught(
        with_fields([3, 4], range(100), False) + with_fields([3, 4], range(100, 700), True)
    )
    assert one.task.stages.schema.names != other.task.stages.schema.names
    driver = started(save(tmp_path / "s", one, other), number=2, partitions=3)
    events = with_fields(range(5), range(DAY, DAY + 20), True)
    events[-1]["temperature"] += 30
    *usual, last = driver.send(events)
    assert np.mean([each["anomaly"] for each in usual]) < 0.05
    assert last["explanation"][0]["feature"] == "temperature"
    assert last["explanation"][0]["expected"] == pytest.approx(44, abs=2)


def test_kinds_merge_whatever_the_order_in_which_they_came(tmp_path):
    plain = "input.key=null"
    one = taught(telegraf([0, 1], range(300), ["load"]), plain)
    other = taught(telegraf([2], range(200), ["temperature", "load"]), plain)
    driver = started(save(tmp_path / "s", one, other), plain)
    events = telegraf([2], range(200, 203), ["load", "temperature"])
    events[-1]["fields"]["temperature"] += 30
    results = driver.send(events)
    assert {each["status"] for each in results} == {"scored"}
    assert [each["anomaly"] for each in results] == [False] * 5 + [True]


def test_scarce_slots_go_to_the_keys_that_a_producer_would_send_there(eight_hosts):
    for number in range(2):
        own = [n for n in range(8) if (murmur2(b"h%d" % n) & 0x7FFFFFFF) % 2 == number]
        driver = started(eight_hosts, f"detector.max_keys={len(own)}", number=number, partitions=2)
        assert f"{8 - len(own)} more find no room" in driver.said()[0]
        driver.send(reports(own, [DAY]))
        assert not driver.count("key_evictions") + driver.count("keys_refused")


@pytest.mark.parametrize("partitioner", [lambda key: murmur2(key) & 0x7FFFFFFF, zlib.crc32])
def test_a_partition_takes_only_its_own_keys_once_their_partitioner_is_proven(
    eight_hosts, partitioner
):
    def of_partition(hosts):
        return [host for host in hosts if partitioner(b"h%d" % host) % 3 == 1]

    own, witnesses = of_partition(range(8)), [f"h{host}" for host in of_partition(range(99))]
    events = spiked(reports(own, range(DAY, DAY + 20)), f"h{own[-1]}")
    place = {"number": 1, "partitions": 3}
    sure = started(eight_hosts, **place, witnesses=witnesses)
    sure.snapshot()
    sure.restart()
    stray = f"h{min(set(range(8)) - set(own))}"
    unsure = [
        started(eight_hosts, **place, witnesses=w) for w in (witnesses[:5], [*witnesses, stray])
    ]
    assert [each.task.gauges()["keys"] for each in (sure, *unsure)] == [len(own), 8, 8]
    assert scores(sure.send(events)) == scores(unsure[0].send(events))


def test_of_two_copies_of_a_key_the_one_in_use_is_carried(eight_hosts, tmp_path):
    idle, busy = (started(eight_hosts, number=number, partitions=2) for number in range(2))
    idle.send(reports([1], range(615, 1000)))
    busy.send(reports([2], range(615, 700)))
    stages = started(save(tmp_path / "s", idle, busy)).task.stages
    assert stages.ensemble.fitter.baselines.keys["seen"][2:5].tolist() == [1000, 700, 615]


def test_intervals_start_with_the_first_whole_one_and_only_for_the_keys_that_come(tmp_path):
    settings, shift = ("input.key=client", "input.interval=1m"), 30 * DAY * MINUTE
    path = save(tmp_path / "s", taught(requests(150, 3), *settings))
    driver = started(path, *settings, partitions=4)
    events = [
        each for each in requests(12, 1, np.random.default_rng(1)) if each["ts"] > START + 50_000
    ]
    results = driver.send([each | {"ts": each["ts"] + shift} for each in events])
    minutes = [START + shift + minute * MINUTE for minute in range(1, len(results) + 1)]
    assert [(each["key"], each["ts"]) for each in results] == [("c0", at) for at in minutes]
    assert len(results) >= 9 and {each["status"] for each in results} == {"scored"}
    assert not driver.alerts


def test_open_alerts_outlast_a_rollback_and_the_files_own_never_return(eight_hosts):
    driver = taught(reports([9, 5, 4, 3], range(1000, 1500)))
    driver.alerts.clear()
    driver.send(spiked(reports([5, 3], range(1500, 1510)), "h5"))
    before = opened(driver)
    assert sorted(before) == [("anomaly", "h5"), ("silence", "h4"), ("silence", "h9")]
    waiting = len(driver.task.join)
    replace_models(driver, eight_hosts)
    assert len(driver.task.join) == waiting
    driver.send(spiked(reports([5, 3], range(1510, 1515)), "h5"))
    assert len(driver.alerts) == 3
    driver.send(reports([9, 5, 4, 3], range(1515, 1615)))
    assert opened(driver) == before
    assert len(driver.alerts) == 6 and not driver.task.open_alerts()


def test_open_intervals_outlast_a_rollback(tmp_path):
    events, settings = requests(160, 2), ("input.key=client", "input.interval=1m")
    undisturbed = Driver(KEYED, *settings).send(events)
    driver = Driver(KEYED, *settings)
    results = driver.send(events[:5000])
    path = save(tmp_path / "s", taught(events[:4500], *settings))
    replace_models(driver, path)
    results += driver.send(events[5000:])
    assert [each["id"] for each in results] == [each["id"] for each in undisturbed]


def test_entities_merge_and_keep_their_history_through_a_rollback(tmp_path):
    settings, random = ("input.key=null", BOTH), np.random.default_rng(0)
    frame = payments(random, 3000, cards=40)
    halves = [frame[(frame.card < "c2") == half].to_dict("records") for half in (True, False)]
    sources = [taught(half, *settings) for half in halves]
    driver = started(path := save(tmp_path / "s", *sources), *settings)
    assert driver.task.entities.count == frame.card.nunique() + frame.terminal.nunique()
    for half in halves:
        (result,) = driver.send([half[-1] | {"amount": 10_000.0}])
        usual = frame.amount[frame.card == half[-1]["card"]].mean()
        expected = [each["expected"] for each in result["explanation"] if "card" in each["feature"]]
        assert expected == [pytest.approx(usual, rel=0.2)]
    driver.send([halves[0][-1] | {"card": "new"}])
    count = driver.task.entities.count
    replace_models(driver, path)
    assert driver.task.entities.count == count


def test_features_wait_on_through_a_rollback_and_never_enter_a_file(tmp_path):
    events, _ = synthetic(3000)
    events = [event | {"host": "a"} for event in events]
    driver = taught(events[:1000])
    path = save(tmp_path / "s", taught(events[:1000]))
    with StateFile.open(path) as file:
        assert not any(
            "feedback/waiting/" in name for name in file.parts(file.contents.sections[0])
        )
    driver.send(events[1000:2000])
    replace_models(driver, path)
    driver.label([{"id": event["id"], "label": 0} for event in events[1000:2000]])
    driver.send(events[2000:])
    assert driver.count("feedback_labels", "models") == 1000


def test_waiting_events_teach_their_own_kind_after_a_rollback(tmp_path):
    plain, names = "input.key=null", ["load", "temperature"]
    path = save(tmp_path / "s", taught(telegraf([0], range(300), names[::-1]), plain))
    driver = Driver(plain)
    results = driver.send(telegraf([0], range(300), names))
    replace_models(driver, path)
    loads = [each for each in results if each["key"].startswith("load")][-50:]
    driver.label([{"id": each["id"], "label": 1} for each in loads])
    later = driver.send(telegraf([0], range(300, 500), names))
    assert {each["status"] for each in later} == {"scored"}
    heard = {
        s.schema.names: len(s.feedback.history.entries) for s in driver.task.state.groups.stages
    }
    assert heard == {("load",): 50, ("temperature",): 0}


@pytest.mark.parametrize("settings", [["input.key=null"], ["models=[deep_svdd]"]])
def test_a_rollback_to_the_present_changes_nothing(tmp_path, settings):
    before = reports([0], range(400)) + spiked(reports([0], range(400, 405)), "h0")
    later = reports([0], range(405, 700))
    driver, twin = taught(before, *settings), taught(before, *settings)
    assert driver.task.open_alerts()
    replace_models(driver, save(tmp_path / "s", taught(before, *settings)))
    assert driver.send(later) == twin.send(later)
    assert driver.alerts == twin.alerts


def test_a_rollback_forgets_a_bad_feed_that_had_become_the_baseline(eight_hosts):
    driver = started(eight_hosts)
    driver.send(spiked(reports([3], range(615, 3000)), "h3", 300))
    bad = spiked(reports([3], range(3000, 3005)), "h3", 300)
    assert not any(each["anomaly"] for each in driver.send(bad))
    replace_models(driver, eight_hosts)
    assert not any(each["anomaly"] for each in driver.send(reports([3], range(3005, 3030))))
    assert driver.send(bad[:1])[0]["anomaly"]


def test_the_models_that_are_replaced_can_still_be_saved_whole(tmp_path):
    settings, frame = ("input.key=null", BOTH), payments(np.random.default_rng(0), 900)
    events = frame.to_dict("records")
    driver, twin = taught(events[:600], *settings), taught(events, *settings)
    driver.snapshot()
    driver.send(events[600:])
    with StateFile.open(save(tmp_path / "s", taught(events[:600], *settings))) as file:
        carry(file, driver.settings, Placement(Home("old")), Present(driver.task.state, 900))
    undone, expected = (started(save(tmp_path / "u", each), *settings) for each in (driver, twin))
    assert undone.task.entities.count == expected.task.entities.count
    assert undone.send(events[-50:]) == expected.send(events[-50:])
