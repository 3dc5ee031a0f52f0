"""A cluster whose leaders move, whose partitions go offline, and which has rules of its own.

A broker takes long to restart, so each fault strikes a worker of each client at once.
"""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from unittest.mock import Mock

import pytest

from streamocc.errors import BrokerError
from streamocc.kafka.connect import connect
from streamocc.kafka.topics import prepare_topics
from streamocc.kafka.transport import Outgoing, Partition
from streamocc.worker.abandoned import Abandoned
from streamocc.worker.budget import Budget
from streamocc.worker.commit import Committer
from streamocc.worker.outlets import Outlets
from streamocc.worker.shard import Outbox
from tests.broker.logs import cut
from tests.cluster import CLIENTS, Deployment, wait_for
from tests.replay.samples import save, table
from tests.streams import synthetic
from tests.trickle import Trickle

pytestmark = pytest.mark.xdist_group("trio")

EVERYWHERE = [[1, 2, 3], [2, 3, 1], [3, 1, 2]]
TUNING = {"segment.bytes", "segment.ms", "min.cleanable.dirty.ratio", "delete.retention.ms"}
TUNING |= {"max.compaction.lag.ms"}
STEADY = "kafka.session_timeout=45s"  # a worker that is starved of processor time stays a member


@pytest.fixture
def site(trio, tmp_path):
    trio.start()
    with ExitStack() as stack:

        def make(client, policy="t", inputs=None):
            name = f"{policy}{uuid.uuid4().hex[:8]}"
            own = stack.enter_context(Deployment(trio.address, client, name, tmp_path, inputs))
            wait_for(own.in_sync)
            return own

        yield make


def prepare(deployment):
    settings = deployment.settings()
    with closing(connect(settings.kafka)) as cluster:
        prepare_topics(cluster, settings)


def lines(outcome, grade):
    return [line for line in outcome.out.splitlines() if line.startswith(grade)]


def ids(deployment):
    return sorted(result["id"] for result in deployment.read_results())


def assert_undisturbed(worker, partitions):
    assert worker.log.count("assigned") == 1
    assert worker.metric("restores_total") == partitions
    assert worker.metric("errors_total") == worker.metric("recoveries_total") == 0


def test_the_workers_topics_are_as_safe_as_the_events(site, client):
    own = site(client)
    own.create(own.events, on=EVERYWHERE, min_insync_replicas=2)
    prepare(own)
    for topic in (own.results, own.alerts, own.dead_letter, own.state):
        wait_for(lambda topic=topic: own.partition_count(topic))
        assert {len(each.replicas) for each in own.replicas(topic)} == {3}
        assert own.topic_config(topic)["min.insync.replicas"] == "2"


def test_topics_that_are_less_safe_than_the_events_are_pointed_out(site, client, cli, caplog):
    own = site(client)
    own.create(own.events, on=EVERYWHERE, min_insync_replicas=2)
    own.create(own.results, on=EVERYWHERE)
    own.create(own.dead_letter, on=EVERYWHERE, min_insync_replicas=2)
    own.create(own.state, 3, cleanup_policy="compact")
    notes = lines(cli.succeed("check", "--config", own.config), "note")
    results, state = (line for line in notes if "the events have" in line)
    assert f"{own.results} has min.insync.replicas=1 and the events have 2" in results
    assert f"{own.state} has 1 replica and the events have 3" in state
    prepare(own)
    assert caplog.text.count("the events have") == 2


@pytest.mark.parametrize(
    ("policy", "refused"),
    [("cloud", {"segment.bytes"}), ("serverless", {*TUNING, "min.insync.replicas"})],
)
def test_the_state_topic_does_without_what_a_policy_refuses(site, client, cli, policy, refused):
    own = site(client, policy, inputs=f"free{uuid.uuid4().hex[:8]}")
    own.create(own.events, on=EVERYWHERE, min_insync_replicas=2)
    (note,) = lines(cli.succeed("check", "--config", own.config), "note    state")
    foretold = {name for name in (*TUNING, "min.insync.replicas") if f" {name}=" in note}
    assert foretold == refused
    assert not own.partition_count(own.state)

    prepare(own)
    wait_for(lambda: own.partition_count(own.state))
    config, defaults = own.topic_config(own.state), own.topic_config(own.results)
    assert config["cleanup.policy"] == "compact"
    assert {name for name in TUNING if config[name] == defaults[name]} == refused & TUNING
    assert {len(each.replicas) for each in own.replicas(own.state)} == {3}


def test_a_refusal_of_what_is_essential_is_one_line_that_check_foretells(site, client, cli):
    own = site(client, "uncompacted")
    own.create(own.events)
    refusal = (
        f"the broker refuses to create topic {own.state}: "
        "cleanup.policy=compact is not allowed here"
    )
    (failed,) = lines(cli("check", "--config", own.config), "FAILED")
    assert failed.endswith(refusal)
    worker = own.start()
    assert worker.process.wait(120) == 2
    assert worker.log.splitlines()[-1] == f"streamocc: {refusal}"


def test_history_is_not_published_where_no_topic_may_keep_it(site, client, cli):
    own, file = site(client, "serverless"), save(table(10), cli.folder / "events.csv")
    message = cli.refuse("publish", file, "--config", own.config, "--own-times")
    assert "retention.ms=-1 is not allowed here" in message
    assert "drop --own-times" in message
    assert not own.partition_count(own.events)


@contextmanager
def idle_committers(own):
    """Yields a function that has each commit one record to the topic `own.results`.

    Three names in a row have their coordinators in three partitions, so on every broker.
    """
    own.create(own.results, on=[[2]])
    target = Partition(own.results, 0)

    def open_committer(client, number):
        name = f"{own.name}-{client}{number}"
        settings = own.settings(f"kafka.client={client}", f"kafka.group_id={name}", STEADY)
        cluster = stack.enter_context(closing(connect(settings.kafka)))
        member = stack.enter_context(closing(cluster.member(own.results)))
        writer = stack.enter_context(closing(cluster.writer(name)))
        wait_for(lambda: member.poll(0.1) or member.membership.assigned)
        return Committer(member, writer, Outlets(cluster), Budget(), Abandoned())

    def commit(committer):
        committer.commit([Outbox([Outgoing(*target, [None], [b"once"])])], {target: 1})

    with ExitStack() as stack, ThreadPoolExecutor(6) as pool:
        committers = list(pool.map(open_committer, CLIENTS * 3, [0, 0, 1, 1, 2, 2]))
        yield lambda: list(pool.map(commit, committers))


def test_leaders_and_coordinators_move_with_no_rejoin_and_no_restore(trio, site):
    sites = [site(client) for client in CLIENTS]
    for own in sites:
        own.create(own.events, on=EVERYWHERE, min_insync_replicas=2)
        own.create(own.labels, on=EVERYWHERE, min_insync_replicas=2)
    workers = [own.start(STEADY) for own in sites]
    wait_for(lambda: all(worker.ready() for worker in workers))

    def leaders():
        return [each.leader for each in sites[0].replicas(sites[0].events)]

    def await_progress():
        for worker in workers:
            before = worker.metric("events_total")
            wait_for(lambda w=worker, before=before: w.metric("events_total") > before + 100)

    idle = site(CLIENTS[0])
    with (
        Trickle(sites[0], 3) as first,
        Trickle(sites[1], 3) as second,
        idle_committers(idle) as commit_each,
    ):
        commit_each()
        await_progress()
        trio[1].stop()
        wait_for(lambda: 1 not in leaders())
        await_progress()
        commit_each()
        trio.start()
        wait_for(lambda: leaders() == [1, 2, 3] or sites[0].elect_preferred_leaders())
        await_progress()
    for own, worker, trickle in zip(sites, workers, (first, second), strict=True):
        own.await_results(len(trickle.truth))
        assert ids(own) == sorted(trickle.truth)
        assert_undisturbed(worker, 3)
    assert len(idle.records(idle.results)) == 2 * 6


def test_an_offline_partition_holds_up_no_other(trio, site):
    """Broker 3 alone has events 1, state 2 and labels 1, and results 3 needs it in sync."""
    sites = [site(client) for client in CLIENTS]
    for own in sites:
        own.create(own.events, on=[[1], [3], [2], [1]])
        own.create(own.state, on=[[1], [2], [3], [2]], cleanup_policy="compact")
        own.create(own.results, on=[[1, 2], [2, 1], [2, 1], [1, 3]], min_insync_replicas=2)
        own.create(own.dead_letter, on=[[1]])
        own.create(own.labels, on=[[2], [3]])
    workers = [own.start(STEADY) for own in sites]
    wait_for(lambda: all(worker.ready() for worker in workers))
    events, truth = synthetic(700)
    labels = [{"id": name, "label": label} for name, label in truth.items()]

    trio[3].stop()
    for own, worker in zip(sites, workers, strict=True):
        wait_for(lambda w=worker, own=own: f"{own.events}[1] is offline" in w.get("/readyz")[1])
        own.produce(own.events, events[:600], partitions=[0, 2, 3] * 200)
        own.produce(own.labels, labels[:600])
    for worker in workers:
        wait_for(lambda w=worker: w.metric("labels_heard_total") == 600)
        wait_for(lambda w=worker: w.metric("events_total") == 200)
        assert worker.get("/healthz")[0] == 200

    trio.start()
    for own, worker in zip(sites, workers, strict=True):
        own.produce(own.events, events[600:], partitions=[1] * 100)
        own.produce(own.labels, labels[600:], partitions=[1] * 100)
        wait_for(lambda w=worker: w.metric("events_total") == w.metric("labels_heard_total") == 700)
        wait_for(lambda w=worker: w.ready() and w.metric("waiting_events") == 700)
        assert ids(own) == sorted(truth)
        assert_undisturbed(worker, 4)


def test_a_transaction_that_is_aborted_while_its_partition_is_offline_stays_aborted(trio, site):
    """The broker writes no marker there, so the producer's next commit would take it along."""
    sites = {site(client): Abandoned() for client in CLIENTS}
    replaced = Mock(**{"credentials.side_effect": BrokerError})

    def commit(own, partition, value, offsets):
        with closing(connect(own.settings().kafka)) as cluster:
            writer = cluster.writer(own.name)
            committer = Committer(replaced, writer, Outlets(cluster), Budget(), sites[own])
            with closing(writer):
                committer.commit(
                    [Outbox([Outgoing(own.results, partition, [None], [value])])], offsets
                )

    for own in sites:
        own.create(own.results, on=[[3], [1]])
        with pytest.raises(BrokerError):
            commit(own, 0, b"given up", {Partition(own.events, 0): 1})
    trio[3].stop()
    for own in sites:
        commit(own, 1, b"meanwhile", {})
    trio.start()
    for own in sites:
        wait_for(lambda own=own: own.replicas(own.results)[0].leader == 3)
        commit(own, 0, b"afterwards", {})

        def values(own=own):
            return {record.value() for record in own.records(own.results)}

        wait_for(lambda: b"afterwards" in values())
        assert values() == {b"meanwhile", b"afterwards"}


def test_a_log_that_loses_its_last_records_repeats_and_skips_nothing(trio, site):
    """Each partition loses 5 of 200. Then 0 gets no new events, 1 gets 3, and 2 gets 20.

    Partition 3 is elsewhere, and is taken over while the others are offline.
    """
    sites = [site(client) for client in CLIENTS]
    events, truth = synthetic(633)
    labels = [{"id": name, "label": 0} for name in truth]
    for own in sites:
        own.create(own.events, on=[[3], [3], [3], [1]])
        own.create(own.labels, on=[[3]])
        own.create(own.state, on=[[1]] * 4, cleanup_policy="compact")
        own.create(own.results, on=[[2]] * 4)
        own.create(own.dead_letter, on=[[2]])
        for rows in (slice(585), slice(585, 600)):
            own.produce(own.events, events[rows], partitions=[0, 1, 2] * 195)
        for rows in (slice(195), slice(195, 200)):
            own.produce(own.labels, labels[rows])
    for worker in [own.start() for own in sites]:
        wait_for(lambda w=worker: w.metric("events_total") + w.metric("labels_heard_total") == 800)
        worker.stop()

    trio[3].stop()
    for own in sites:
        for partition in [*(f"{own.events}-{n}" for n in range(3)), f"{own.labels}-0"]:
            cut(trio[3], partition, 195)
        own.produce(own.events, events[600:610], partitions=[3] * 10)
    for worker in [own.start(STEADY) for own in sites]:
        wait_for(lambda w=worker: w.metric("events_total") == 10)
        assert worker.metric("partitions", state="restoring") == 3
        assert (worker.log.count("assigned"), worker.metric("errors_total")) == (1, 0)
        worker.stop()

    trio.start()
    for own in sites:
        del own._producer  # the broker has forgotten how far it had come
        own.produce(own.events, events[610:], partitions=[1] * 3 + [2] * 20)
    for own, worker in [(own, own.start()) for own in sites]:
        wait_for(lambda w=worker: w.ready() and w.metric("events_total") >= 23)
        own.produce(own.labels, labels[200:210])
        wait_for(lambda w=worker: w.metric("labels_heard_total") >= 10)
        assert ids(own) == sorted(truth)
        assert worker.metric("labels_heard_total") == 10
        assert f"offset 200 of {own.events}[0] is gone: it holds 0 to 195" in worker.log
        assert worker.log.count("lost its records from offset 195 on") == 2
