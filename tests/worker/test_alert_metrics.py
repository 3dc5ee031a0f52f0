"""What /metrics says of open alerts, with real tasks and no broker."""

from collections import Counter

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from streamocc.feed.merge import Cursor
from streamocc.kafka.state_log import StateLog
from streamocc.kafka.transport import Partition
from streamocc.worker.metrics import StatusCollector
from streamocc.worker.place import Place
from streamocc.worker.shard import Shard
from streamocc.worker.status import Status
from tests.driver import Driver
from tests.fleet import fleet

KEYED = "input.key=host"


def committed(*drivers):
    status = Status(drivers[0].settings)
    place = Place("group", "events", None, None, Cursor(0, {}), 0)
    for number, driver in enumerate(drivers):
        shard = Shard(Partition("events", number), driver.task, StateLog(fenced=True), place)
        status.publish(shard, Counter())
    return status


def scrape(status, name):
    registry = CollectorRegistry()
    registry.register(StatusCollector(status))
    status.polled()
    families = text_string_to_metric_families(generate_latest(registry).decode())
    return [s for family in families for s in family.samples if s.name == f"streamocc_{name}"]


def test_the_worst_100_of_all_partitions_are_shown_and_the_rest_are_counted():
    drivers = [Driver(KEYED) for _ in range(2)]
    for number, driver in enumerate(drivers):
        events = fleet(
            60, 121, cpu=lambda host, minute, usual: usual if minute < 40 or host % 2 else None
        )
        driver.send([event | {"host": f"{number}{event['host']}"} for event in events])
    every = {a.incident: a.severity for driver in drivers for a in driver.task.open_alerts()}
    status = committed(*drivers)
    shown = {each.labels["incident"]: each.value for each in scrape(status, "alert_open")}
    assert len(every) == 122 and len(set(every.values())) > 1
    assert shown.items() <= every.items()
    assert sorted(shown.values()) == sorted(every.values())[-100:]
    assert scrape(status, "alerts_not_shown")[0].value == 22
    status.keep_only([])
    assert scrape(status, "alert_open") == []


@pytest.mark.parametrize(("show", "key"), [(False, ""), (True, r'a"} 1\n\x1b{{.}}ü')])
def test_an_alert_shows_once_committed_and_its_key_only_if_allowed_and_as_text(show, key):
    events = fleet(601, 4, cpu=lambda host, minute, x: 99 if (host, minute) == (1, 600) else x)
    events = [e | {"host": 'a"} 1\n\x1b{{.}}ü'} if e["host"] == "web1" else e for e in events]
    driver = Driver(KEYED, f"alerts.show_keys={show}")
    driver.send(events[:-4])
    status = committed(driver)
    driver.send(events[-4:])
    assert scrape(status, "alert_open") == []
    (alert,), (sample,) = driver.alerts, scrape(committed(driver), "alert_open")
    labels = {"key": key, "kind": "anomaly", "incident": alert["incident"], "feature": "cpu"}
    assert (sample.labels, sample.value) == ({"detector": "default"} | labels, alert["severity"])


def test_there_is_no_target_flag_rate_while_something_else_sets_the_threshold():
    def target(*drivers):
        return str(scrape(committed(*drivers), "target_flag_rate")[0].value)

    usual, fixed = Driver("threshold.false_alarm_rate=0.01"), Driver("threshold.fixed=4")
    assert (target(usual), target(fixed)) == ("0.01", "nan")
    for driver in usual, fixed:
        driver.send(fleet(300, 1))
    assert (target(usual), target(fixed)) == ("0.01", "nan")
    usual.task.stages.threshold.steer(50.0)
    assert target(Driver("threshold.false_alarm_rate=0.01"), usual) == "nan"
