"""Real worker processes that are killed, frozen and cut off from a real broker."""

import random
import signal
import time

import pytest

from tests.broker import Broker, missing_tools
from tests.cluster import OUTCOMES, Deployment, recount, summed_matrix, wait_for
from tests.conftest import require
from tests.streams import load, synthetic
from tests.worker.launchers import dawdling, dying


def by_id(results):
    return {result["id"]: result for result in results}


def await_progress(worker):
    before = worker.metric("events_total")
    wait_for(lambda: worker.metric("events_total") > before)


@pytest.mark.parametrize("guarantee", ["exactly_once", "at_least_once"])
def test_o2_kills_rebalances_and_a_freeze_change_no_result(deployment, guarantee):
    events, truth = synthetic(40_000)
    load(deployment, events, truth, partitions=2, label_partitions=3)
    with deployment.twin() as undisturbed:
        undisturbed.start()
        expected = undisturbed.await_results(len(events))

    def start(pause="0.15"):
        settings = f"kafka.guarantee={guarantee}", "worker.snapshot_interval=1s"
        return deployment.start(*settings, launcher=dawdling(pause))

    chance, worker = random.Random(0), start()
    for _ in range(2):
        await_progress(worker)
        successor = start()
        time.sleep(chance.uniform(0, 1))
        worker.kill()
        worker = successor
    await_progress(worker)
    visitor = start()
    await_progress(visitor)
    worker.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: visitor.metric("partitions", state="active") == 2)
    await_progress(visitor)
    deals = worker.log.count("assigned")
    worker.process.send_signal(signal.SIGCONT)
    assert worker.metric("waiting_events") == 0, "the visitor exports those partitions now"
    wait_for(lambda: worker.log.count("assigned") > deals)
    await_progress(worker)
    visitor.stop()
    assert len(by_id(deployment.read_results())) < len(events), "the faults came too late"

    workers = [worker, start("0")]
    worker.stop()
    wait_for(lambda: summed_matrix(workers[1:]) == recount(expected, truth))
    results = deployment.await_results(len(events))
    expected = by_id(expected)
    assert all(result == expected[result["id"]] for result in results)
    assert by_id(results).keys() == expected.keys()
    if guarantee == "exactly_once":
        assert len(results) == len(events)
        assert workers[1].metric("recoveries_total") == 0


@pytest.mark.parametrize(
    ("guarantee", "stages", "repeats"),
    [("exactly_once", [1], False), ("at_least_once", [1, 2], True)],
)
def test_a_crash_inside_a_commit_counts_nothing_twice(deployment, guarantee, stages, repeats):
    events, truth = synthetic(2000)
    load(deployment, events, truth, delay=100)
    settings = (f"kafka.guarantee={guarantee}",)
    for stage in stages:
        doomed = deployment.start(*settings, launcher=dying(deployment.results, stage))
        assert doomed.process.wait(120) == -signal.SIGKILL
    worker = deployment.start(*settings)
    wait_for(lambda: worker.metric("confusion_window") >= len(events) - 256)

    results = deployment.read_results()
    assert list(by_id(results)) == list(truth)
    assert (len(results) > len(events)) == repeats
    assert len(deployment.records(deployment.results, "read_uncommitted")) > len(events)
    assert worker.matrix() == recount(by_id(results).values(), truth)
    assert worker.metric("recoveries_total") == 0


def test_rolling_counts_follow_their_partitions_and_a_restore_is_no_burst(deployment):
    events, truth = synthetic(3000)
    load(deployment, events, truth, partitions=2)
    first = deployment.start()
    expected = recount(deployment.await_results(len(events)), truth)
    wait_for(lambda: first.matrix() == expected)

    second = deployment.start()

    def moved():
        # The newcomer is scraped first: only a partition that both hold at once can count twice.
        counts = summed_matrix([second, first])
        assert counts["tn"] >= expected["tn"] / 3, "the partition that stays is never left out"
        assert all(counts[outcome] <= expected[outcome] for outcome in OUTCOMES)
        return second.metric("partitions", state="active") == 1

    wait_for(moved)
    assert summed_matrix([first, second]) == expected
    assert second.metric("events_total") == second.metric("confusion_total") == 0
    assert first.metric("restores_total") == 2, "the partition that stays isn't loaded again"
    first.stop()
    wait_for(lambda: second.matrix() == expected)
    assert second.metric("events_total") == second.metric("labels_heard_total") == 0


def test_o3_and_o11_a_broker_that_is_late_restarts_and_goes_away(client, tmp_path):
    require(missing_tools())
    broker = Broker(tmp_path)
    with Deployment(broker.address, client, "outage", tmp_path) as deployment:
        worker = deployment.start(launcher=dawdling("0.1"))
        wait_for(lambda: f"waiting for Kafka at {broker.address}" in worker.log)
        assert (worker.get("/readyz")[0], worker.get("/healthz")[0]) == (503, 200)

        with broker:
            events, truth = synthetic(8000)
            load(deployment, events, truth)
            await_progress(worker)
        wait_for(lambda: worker.get("/readyz") == (503, "waiting for the broker\n"))
        assert worker.metric("events_total") < len(events), "the outage came too late"

        with broker:
            results = deployment.await_results(len(events))
            assert [result["id"] for result in results] == list(truth)
            wait_for(lambda: worker.matrix() == recount(results, truth) and worker.ready())
        worker.stop()
        assert "Traceback" not in worker.log


def test_o11_sigterm_commits_and_leaves_a_snapshot(deployment):
    events, truth = synthetic(10_000)
    load(deployment, events, truth)
    worker = deployment.start(launcher=dawdling("0.1"))
    await_progress(worker)
    worker.stop()
    state = {record.key(): record.value() for record in deployment.records(deployment.state)}
    assert not [
        key for key, value in state.items() if (b"/journal/" in key or b"~" in key) and value
    ]
    done = len(deployment.read_results())
    assert 0 < done < len(events)

    successor = deployment.start()
    assert [result["id"] for result in deployment.await_results(len(events))] == list(truth)
    assert f"restored at offset {done}," in successor.log


def test_o6_slow_work_keeps_its_place_in_the_group_and_no_progress_fails_healthz(deployment):
    events, truth = synthetic(1000)
    load(deployment, events, truth)
    settings = "kafka.max_poll_interval=4s", "worker.stall_timeout=3s"

    def outlast_the_poll_interval(worker):
        wait_for(lambda: "assigned" in worker.log)
        wait_for(lambda: "no progress" in worker.get("/healthz")[1])
        wait_for(lambda: worker.ready() and worker.metric("confusion_window") == 1000 - 256)
        assert worker.get("/healthz")[0] == 200
        assert worker.log.count("assigned") == 1
        assert worker.metric("errors_total") == 0
        worker.stop()

    outlast_the_poll_interval(deployment.start(*settings, launcher=dawdling("7,0", "process")))
    outlast_the_poll_interval(deployment.start(*settings, launcher=dawdling("7", "restore")))
    assert len(deployment.read_results()) == len(events)
