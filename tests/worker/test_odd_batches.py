"""Batches that a client stumbles on, and errors that concern one partition alone."""

import json
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Producer, TopicPartition

from streamocc.errors import UnreadableError
from streamocc.kafka.connect import connect
from streamocc.kafka.kafka_python.records import read_runs
from streamocc.kafka.transport import Partition
from tests.broker.logs import batches, empty_control_batches
from tests.cluster import wait_for
from tests.streams import load, synthetic

# The real command, with a bug that strikes partition 1 in one method.
BUGGY = """
import sys
from streamocc.cli.main import main
from streamocc.worker.restore import Restorer
from streamocc.worker.shard import Shard

def spoil(kind, method, source, offset):
    original = getattr(kind, method)
    def spoilt(self, *arguments, **named):
        answer = original(self, *arguments, **named)
        if getattr(self, source).number == 1 and offset(self) >= 0:
            raise ZeroDivisionError("a secret value")
        return answer
    setattr(kind, method, spoilt)

spoil(Shard, "advance", "source", lambda shard: shard.place.cursor.events - 1)
spoil(Restorer, "restore", "_source", lambda _: 0 if restoring else -1)
restoring = sys.argv.pop(1) == "restoring"
main()
"""


def one_batch(deployment, topic, values, codec="zstd"):
    roomy = {"message.max.bytes": 10**9, "batch.size": 10**9, "linger.ms": 60_000}
    producer = Producer(deployment.connection | roomy | {"compression.type": codec})
    producer.list_topics(topic, timeout=60)
    for value in values:
        producer.produce(topic, value, partition=0)
    assert producer.flush(120) == 0


def huge_events(count):
    return (json.dumps({"id": n, "x0": n, "pad": "a" * 4_000_000}) for n in range(count))


def peak_megabytes(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000


def test_what_compaction_leaves_of_an_aborted_transaction_stops_nothing(broker, deployment, cli):
    topics = deployment.state, deployment.events, deployment.labels
    eager = {"segment_ms": 100, "delete_retention_ms": 100, "min_cleanable_dirty_ratio": 0}
    for topic in topics:
        deployment.create(topic, cleanup_policy="compact", **eager)
    events, truth = synthetic(600)
    deployment.produce(deployment.events, events[:300], keys=list(truth))
    worker = deployment.start()
    deployment.await_results(300)
    worker.stop()

    killed, successor = (
        Producer(deployment.connection | {"transactional.id": deployment.name}) for _ in range(2)
    )
    killed.init_transactions(60)
    killed.begin_transaction()
    for topic in topics:
        killed.produce(topic, b"never", b"key")
    killed.flush(60)
    successor.init_transactions(60)

    def emptied():
        for topic in topics:  # only a write closes a segment
            deployment.produce(topic, [None], keys=["filler"])
        return all(empty_control_batches(broker, f"{topic}-0") for topic in topics)

    wait_for(emptied)
    deployment.produce(deployment.events, events[300:], keys=list(truth)[300:])
    deployment.produce(deployment.labels, [{"id": events[299]["id"], "label": 0}], keys=["label"])
    worker = deployment.start()
    assert [result["id"] for result in deployment.await_results(600)] == list(truth)
    wait_for(lambda: worker.metric("confusion_window") == 1)
    assert "restored at offset 300," in worker.log
    assert worker.metric("errors_total") == worker.metric("recoveries_total") == 0
    assert (
        len(cli.replay("--topic", deployment.events, "--config", deployment.config).results) == 600
    )


@pytest.mark.parametrize("doing", ["restoring", "scoring"])
def test_a_bug_in_one_partition_blocks_it_and_no_other(deployment, doing):
    events, truth = synthetic(1000)
    load(deployment, events, truth, partitions=2)
    worker = deployment.start(launcher=("-c", BUGGY, doing))
    cause = f"ZeroDivisionError while {doing} partition 1"
    wait_for(lambda: cause in worker.get("/readyz")[1])
    wait_for(lambda: worker.metric("events_total") == worker.metric("waiting_events") == 500)
    assert worker.get("/readyz") == (
        503,
        f"waiting for a repair: {cause}; the log has the details\n",
    )
    assert [worker.metric("partitions", state=state) for state in ("active", "blocked")] == [1, 1]
    assert "Traceback" in worker.log
    assert (worker.log.count("assigned"), worker.metric("errors_total")) == (1, 0)
    worker.stop()

    deployment.start()
    assert sorted(result["id"] for result in deployment.await_results(1000)) == sorted(truth)


def test_a_very_compressible_batch_gives_results_or_the_remedy(broker, deployment):
    events, truth = synthetic(600)
    load(deployment, events, truth, partitions=2)
    worker = deployment.start()
    wait_for(lambda: worker.metric("events_total") == 600)
    before = peak_megabytes(worker)
    one_batch(deployment, deployment.events, huge_events(30))
    assert list(batches(broker, f"{deployment.events}-0"))[-1].records == 30
    deployment.produce(deployment.events, synthetic(20, seed=1)[0], partitions=[0, 1] * 10)

    if deployment.client == "librdkafka":
        remedy = "kafka.properties.receive.message.max.bytes"
        wait_for(
            lambda: remedy in worker.get("/readyz")[1] and worker.metric("events_total") == 610
        )
        assert f"can't read {deployment.events}[0] at offset 300" in worker.log
        assert worker.metric("partitions", state="blocked") == 1
        assert (worker.log.count("assigned"), worker.metric("errors_total")) == (1, 0)
        worker.stop()
        deployment.start(f"{remedy}={3 * 121_000_000}")
    results = deployment.await_results(650)
    assert len({result["id"] for result in results}) == len(results) == 650
    if deployment.client == "kafka-python":
        assert peak_megabytes(worker) - before < 120, "less than the batch holds"


def test_labels_that_are_unreadable_fail_the_probe_until_they_are_deleted(deployment, cli):
    events, truth = synthetic(600)
    load(deployment, events[:300], truth)
    one_batch(deployment, deployment.labels, [bytes(140_000_000)])
    load(deployment, events[300:], truth, delay=0)
    worker, complaint = deployment.start(), f"can't read {deployment.labels}[0] at offset 300"
    wait_for(lambda: complaint in worker.get("/readyz")[1] and worker.metric("events_total") == 600)
    wait_for(lambda: worker.metric("labels_heard_total") == 300)
    worker.stop()
    options = "--topic", deployment.events, "--config", deployment.config
    assert complaint in cli.refuse("replay", *options)

    (deleted,) = deployment.admin.delete_records(
        [TopicPartition(deployment.labels, 0, 301)]
    ).values()
    deleted.result(60)
    worker = deployment.start()
    wait_for(lambda: worker.ready() and worker.metric("labels_heard_total") == 300)


@pytest.mark.parametrize("client", ["kafka-python"])
@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd"])
def test_a_batch_is_unpacked_bit_by_bit_up_to_a_record_too_large(deployment, codec, monkeypatch):
    monkeypatch.setattr("streamocc.kafka.kafka_python.batches.MAX_RECORD_BYTES", 2_000_000)
    deployment.create(deployment.events)
    sizes = [1, 0, 300, *[999_999] * 60]
    one_batch(
        deployment, deployment.events, [bytes(size) for size in (*sizes, 2_000_001, 1)], codec
    )
    partition, found = Partition(deployment.events, 0), []
    with (
        closing(connect(deployment.settings().kafka)) as cluster,
        closing(cluster.reader()) as reader,
    ):
        reader.read_from(partition, 0)

        def read_on():
            for messages in reader.poll(1).values():
                found.extend(messages.sizes.tolist())
            return reader.position(partition) > 64

        read_runs([])  # numba takes more to start than the records do
        tracemalloc.start()
        with pytest.raises(UnreadableError, match="at offset 63: a record unpacks to 2,000,0"):
            wait_for(read_on)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert found == sizes
    assert peak < sum(sizes) / 3
