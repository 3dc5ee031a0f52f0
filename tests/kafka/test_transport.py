"""The contract that both adapters keep, against real Kafka."""

import base64
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from unittest.mock import Mock

import pytest
from confluent_kafka import Producer, TopicCollection, TopicPartition

from streamocc.errors import AbortedError, BrokerError
from streamocc.kafka.cluster import NewTopic
from streamocc.kafka.connect import connect
from streamocc.kafka.transport import FETCH_BYTES, Edge, Messages, Outgoing, Partition
from tests.broker import free_port
from tests.cluster import wait_for


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda client: stack.enter_context(closing(client))


@pytest.fixture
def cluster(deployment, opened):
    deployment.create(deployment.events, 2)
    return opened(connect(deployment.settings().kafka))


@pytest.fixture
def first(deployment):
    return Partition(deployment.events, 0)


def to(partition, *values):
    return Outgoing(*partition, [None] * len(values), values)


def read_until(reader, partition, end):
    messages, deadline = Messages.none(), time.monotonic() + 30
    while reader.position(partition) < end:
        assert time.monotonic() < deadline
        messages = Messages.joined([messages, reader.poll(0.1).get(partition, Messages.none())])
    return messages


def join(member, partitions):
    deadline = time.monotonic() + 60
    while len(member.membership.assigned or ()) != partitions:
        assert time.monotonic() < deadline
        assert member.poll(0.1) == {}
    return member


def test_records_come_back_as_they_were_sent(deployment, cluster, first, opened):
    writer, reader = opened(cluster.writer()), opened(cluster.reader())
    keys, values, times = [b"k", None, b"gone"], [b"\xff", b"", None], [5000, 6000, 4000]
    writer.send(Outgoing(*first, keys[:1], values[:1], None, times[:1]))
    writer.send(Outgoing(*first, keys[1:2], values[1:2], [[("why", b"because")]], times[1:2]))
    writer.send(Outgoing(*first, keys[2:], values[2:], None, times[2:]))
    writer.flush()
    reader.read_from(first, 0)
    messages = read_until(reader, first, 3)
    assert (messages.keys, messages.values, messages.times.tolist()) == (keys, values, times)
    assert messages.offsets.tolist() == [0, 1, 2]
    headers = [record.headers() for record in deployment.records(first.topic)]
    assert headers == [None, [("why", b"because")], None]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_topics_are_read(deployment, cluster, first, opened, codec):
    producer = Producer(deployment.connection | {"compression.type": codec})
    for _ in range(50):
        producer.produce(first.topic, b"same" * 100, partition=0)
    producer.flush(30)
    reader = opened(cluster.reader())
    reader.read_from(first, 0)
    assert read_until(reader, first, 50).values == [b"same" * 100] * 50


@pytest.mark.parametrize("client", ["kafka-python"])
@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_records_are_written_with_every_codec(deployment, cluster, first, opened, codec):
    settings = deployment.settings(f"kafka.properties.compression.type={codec}").kafka
    writer = opened(opened(connect(settings)).writer())
    values = [b"%01000d" % number for number in range(1500)]  # three batches
    writer.send(to(first, *values))
    writer.flush()
    assert [record.value() for record in deployment.records(first.topic)] == values


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_batch_too_large_for_its_topic_is_split_and_no_part_goes_unconfirmed(
    deployment, cluster, opened
):
    deployment.create(deployment.results, max_message_bytes=1000)
    writer, target = opened(cluster.writer()), Partition(deployment.results, 0)
    values = [b"%0300d" % number for number in range(9)]
    writer.send(to(target, *values))
    writer.flush()
    assert [record.value() for record in deployment.records(target.topic)] == values
    writer.send(to(target, *values, bytes(5000)))
    with pytest.raises(BrokerError, match="MessageSizeTooLarge"):
        writer.flush()


def test_a_poll_after_a_pause_brings_all_that_came_in_it(
    deployment, cluster, first, opened, monkeypatch
):
    """Or each result would wait for one more commit."""
    monkeypatch.setattr("streamocc.kafka.kafka_python.reader._TOP_UP_SECONDS", 5)  # busy cores
    reader = join(opened(cluster.member(first.topic)), 2)
    reader.read_from(first, 0)
    deployment.produce(first.topic, [b"a"])
    read_until(reader, first, 1)
    for value in b"b", b"c":
        deployment.produce(first.topic, [value])
        time.sleep(0.3)
    assert reader.poll(0)[first].values == [b"b", b"c"]


@pytest.mark.parametrize("client", ["kafka-python"])
def test_an_answer_that_comes_just_as_a_poll_begins_to_wait_is_not_slept_on(
    deployment, cluster, first, opened
):
    reader = opened(cluster.reader())
    reader.read_from(first, 0)
    deployment.produce(first.topic, [b"a"])
    read_until(reader, first, 1)
    fetcher, send = reader._fetcher, reader._fetcher.send_fetches

    def send_late():
        deployment.produce(first.topic, [b"b"])
        wait_for(lambda: (send(), fetcher.answered and not fetcher.in_flight_fetches())[1])
        fetcher.send_fetches = send
        return send()

    fetcher.send_fetches = send_late
    assert reader.poll(0.01)[first].values == [b"b"]


def test_keys_go_where_the_java_client_puts_them(deployment, cluster, opened):
    deployment.create(deployment.results, 7)
    # From Apache Kafka's own test of murmur2.
    hashes = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107}
    writer = opened(cluster.writer())
    writer.send(Outgoing(deployment.results, None, list(hashes), [b"v"] * 3))
    writer.flush()
    found = {record.key(): record.partition() for record in deployment.records(deployment.results)}
    assert found == {key: (value & 0x7FFFFFFF) % 7 for key, value in hashes.items()}


def test_a_reader_pauses_and_goes_back(deployment, cluster, first, opened):
    deployment.produce(first.topic, [b"a", b"b"])
    reader = opened(cluster.reader())
    reader.read_from(first, 0)
    read_until(reader, first, 2)
    reader.pause(first)
    deployment.produce(first.topic, [b"c"])
    assert reader.poll(0.7) == {}
    reader.read_from(first, 1)
    assert read_until(reader, first, 3).values == [b"b", b"c"]
    reader.read_from(first, 0)
    assert read_until(reader, first, 3).values == [b"a", b"b", b"c"]


def test_an_offset_that_is_gone_is_never_skipped_in_silence(deployment, cluster, first, opened):
    deployment.produce(first.topic, [b"a", b"b", b"c"])
    for answer in deployment.admin.delete_records([TopicPartition(*first, 2)]).values():
        answer.result()
    assert cluster.offsets([first], Edge.START) == {first: 2}
    reader = opened(cluster.reader())
    reader.read_from(first, 0)
    with pytest.raises(BrokerError):
        read_until(reader, first, 3)


def test_a_time_leads_to_the_first_record_at_or_after_it(deployment, cluster, first):
    now = int(time.time() * 1000)
    deployment.produce(deployment.events, [b"a", b"b"], times=[now - 50, now - 10])
    found = [cluster.offsets([first], now - ago)[first] for ago in (60, 50, 49, 9)]
    assert found == [0, 0, 1, -1]


def test_only_committed_transactions_are_read(deployment, cluster, first, opened):
    member = join(opened(cluster.member(first.topic)), 2)
    crashed = opened(cluster.writer(deployment.name))
    crashed.begin()
    crashed.send(to(first, b"aborted"))
    crashed.flush()
    assert cluster.offsets([first], Edge.COMMITTED_END) == {first: 0}
    assert cluster.offsets([first], Edge.END) == {first: 1}

    writer = opened(cluster.writer(deployment.name))
    writer.begin()
    writer.send(to(first, b"committed"))
    writer.flush()
    writer.send_offsets(member, {first: 7})
    writer.commit()
    member.read_from(first, 0)
    assert read_until(member, first, 4).values == [b"committed"]  # two records, two markers
    assert member.committed(first) == 7


def test_a_member_that_was_replaced_cannot_commit(deployment, cluster, first, opened):
    zombie = join(opened(cluster.member(first.topic)), 2)
    proof = zombie.credentials()
    with ThreadPoolExecutor() as pool:
        other = pool.submit(join, opened(cluster.member(first.topic)), 1)
        join(zombie, 1)
        assert other.result().membership.assigned.isdisjoint(zombie.membership.assigned)
    zombie.credentials = lambda: proof

    writer = opened(cluster.writer(deployment.name))
    writer.begin()
    writer.send(to(first, b"stale"))
    writer.flush()
    with pytest.raises(BrokerError):
        writer.send_offsets(zombie, {first: 1})
    assert deployment.records(first.topic) == []


def test_a_writer_that_was_fenced_with_records_to_send_fails_plainly(
    deployment, cluster, first, opened
):
    fenced = opened(cluster.writer(deployment.name))
    fenced.begin()
    fenced.send(to(first, b"stored"))
    fenced.flush()
    opened(cluster.writer(deployment.name))
    with pytest.raises(BrokerError, match="could not write"):
        for number in (1, 0):
            fenced.send(to(first._replace(number=number), b"too late"))
        fenced.flush()


def test_a_member_that_dropped_out_between_two_polls_cannot_commit(deployment, first, opened):
    """Its client has forgotten its generation, and Kafka fences no commit that names none."""
    deployment.create(first.topic, 2)
    cluster = opened(connect(deployment.settings("kafka.max_poll_interval=4s").kafka))
    writer = opened(cluster.writer(deployment.name))
    zombie = join(opened(cluster.member(first.topic)), 2)

    def members():
        (group,) = deployment.admin.describe_consumer_groups([deployment.name]).values()
        return group.result(60).members

    wait_for(lambda: not members())
    join(opened(cluster.member(first.topic)), 2)
    writer.begin()
    writer.send(to(first, b"stale"))
    writer.flush()
    with pytest.raises(BrokerError):
        writer.send_offsets(zombie, {first: 1})
    assert deployment.records(first.topic) == []


def test_a_member_reads_nothing_until_it_is_told_where(deployment, cluster, first, opened):
    second = Partition(first.topic, 1)
    deployment.produce(first.topic, [b"a", b"b", b"c"], partitions=[0, 0, 1])
    member = join(opened(cluster.member(first.topic)), 2)
    assert member.poll(0.7) == {}
    assert member.committed(first) is None
    member.read_from(first, 1)
    assert read_until(member, first, 2).values == [b"b"]
    member.read_from(second, 0)
    assert list(wait_for(lambda: member.poll(0.1))) == [second]
    member.commit({first: 2})
    assert member.committed(first) == 2


def test_topics_are_created_only_when_asked(deployment, cluster):
    topic = deployment.state
    assert cluster.partition_count(topic) == 0
    for _ in range(2):
        cluster.create_topic(NewTopic(topic, 2, config={"cleanup.policy": "compact"}))
    wait_for(lambda: cluster.partition_count(topic) == 2)
    for _ in range(2):
        cluster.grow_topic(topic, 3)
    wait_for(lambda: cluster.partition_count(topic) == 3)
    assert cluster.topic_config(topic)["cleanup.policy"] == "compact"


def test_a_stand_in_for_an_offset_is_no_answer(cluster, first, monkeypatch):
    """Taken for the end of the log, it would send the partition back to its start."""
    other, ask = first._replace(number=1), cluster._offsets
    cluster.offsets([first, other], Edge.END)  # the new topic has its leaders
    silences = [{first: -1001}] * 2
    monkeypatch.setattr(
        cluster, "_offsets", lambda *query: ask(*query) | (silences.pop() if silences else {})
    )
    assert cluster.known_offsets([first, other], Edge.END) == {other: 0}
    assert cluster.offsets([first, other], Edge.END) == {first: 0, other: 0}


def test_a_config_can_be_tried_without_a_trace(deployment, cluster, first, opened):
    cluster.create_topic(NewTopic(deployment.results, 1), dry_run=True)
    assert {"READ", "WRITE"} <= cluster.operations(deployment.events)
    assert cluster.group_offsets([first]) == {}
    join(opened(cluster.member(deployment.events)), 2).commit({first: 7})
    assert cluster.group_offsets([first, Partition(first.topic, 1)]) == {first: 7}
    assert cluster.partition_count(deployment.results) == 0


def test_a_deleted_topic_stays_deleted_and_comes_back_with_another_id(
    deployment, cluster, first, opened
):
    described = deployment.admin.describe_topics(TopicCollection([first.topic]))[first.topic]
    before = cluster.topic_id(first.topic)
    assert bytes.fromhex(before) == base64.b64decode(f"{described.result().topic_id}==")
    reader = opened(cluster.reader())
    reader.read_from(first, 0)
    reader.poll(0.5)
    deployment.delete(first.topic)
    with suppress(BrokerError):
        for _ in range(4):
            reader.poll(0.5)
    assert (cluster.partition_count(first.topic), cluster.topic_id(first.topic)) == (0, None)
    deployment.create(first.topic)
    assert cluster.topic_id(first.topic) not in (before, None)


def test_a_poll_is_bounded_by_its_size_after_decompression(deployment, cluster, first, opened):
    producer = Producer(deployment.connection | {"compression.type": "zstd"})
    for _ in range(600):
        producer.produce(first.topic, b"x" * 100_000, partition=0)
    producer.flush(30)
    reader = opened(cluster.reader())
    reader.read_from(first, 0)
    while reader.position(first) < 600:
        assert reader.poll(0.1).get(first, Messages.none()).size <= FETCH_BYTES


def test_a_record_that_the_broker_refuses_is_an_error(deployment, cluster, opened):
    deployment.create(deployment.results, max_message_bytes=1000)
    writer = opened(cluster.writer())
    writer.send(to(Partition(deployment.results, 0), b"x" * 5000))
    with pytest.raises(BrokerError, match=deployment.results):
        writer.flush()


def test_an_unreachable_broker_is_an_error(deployment):
    with pytest.raises(BrokerError, match="could not connect"):
        connect(deployment.settings(f"kafka.bootstrap_servers=127.0.0.1:{free_port()}").kafka)


@pytest.mark.parametrize("client", ["librdkafka"])
def test_a_commit_that_ignores_its_timeout_is_aborted_and_at_last_given_up(
    deployment, cluster, first, opened, monkeypatch
):
    """librdkafka's does at times, when the group's coordinator restarts."""
    writer, member = opened(cluster.writer("stuck")), join(opened(cluster.member(first.topic)), 2)
    released = threading.Event()

    def commit(value, *, stuck):
        if stuck:
            writer._producer = Mock(wraps=writer._producer)
            writer._producer.send_offsets_to_transaction.side_effect = lambda *_: released.wait(60)
        writer.begin()
        writer.send(to(first, value))
        writer.flush()
        writer.send_offsets(member, {first: 1})
        writer.commit()

    with pytest.raises(AbortedError):
        commit(b"first try", stuck=True)
    commit(b"second try", stuck=False)
    assert wait_for(lambda: [each.value() for each in deployment.records(first.topic)]) == [
        b"second try"
    ]

    monkeypatch.setattr("streamocc.kafka.librdkafka.writer.TIMEOUT", 3)
    with pytest.raises(BrokerError, match="timed out"):
        commit(b"last", stuck=True)
    released.set()
    writer._producer.commit_transaction.assert_not_called()
