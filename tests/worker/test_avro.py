import json
from datetime import UTC, datetime

import numpy as np
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from streamocc.errors import UserError
from streamocc.feed.scoring import decode
from streamocc.kafka.transport import Messages, Partition
from tests.cluster import recount, wait_for
from tests.driver import START, settings_with
from tests.registry import mock_registry, record, serialized
from tests.streams import synthetic

FIRST = record("Event", id="string", x0="double", x1="double", x2="double")
EVOLVED = record("Event", x2="double", x1=["null", "double"], x0="double", id="string", new="int")
LABEL = record("Label", id="string", label="boolean")


@pytest.fixture
def registry():
    with mock_registry() as running:
        yield running


def decoded(values, *overrides):
    offsets = np.arange(len(values))
    messages = Messages.of(offsets, START + offsets, [None] * len(values), values)
    return decode(messages, Partition("events", 0), settings_with(*overrides))


def test_schemas_evolve_and_an_outage_pauses_the_worker_and_loses_nothing(deployment, registry):
    events, truth = synthetic(1200)
    for topic in (deployment.events, deployment.labels):
        deployment.create(topic)
    early = serialized(registry, FIRST, events[:600])
    late = serialized(registry, EVOLVED, [event | {"new": 1} for event in events[600:]])
    labels = serialized(registry, LABEL, [{"id": k, "label": bool(v)} for k, v in truth.items()])
    deployment.produce(deployment.events, early)
    worker = deployment.start(f"schema_registry.url={registry.url}")
    deployment.await_results(600)

    registry.outage = 503
    deployment.produce(deployment.events, late)
    deployment.produce(deployment.labels, labels)
    wait_for(lambda: worker.get("/readyz") == (503, "waiting for the schema registry\n"))
    assert (worker.metric("events_total"), worker.get("/healthz")[0]) == (600, 200)

    registry.outage = None
    results = deployment.await_results(1200)
    assert [result["id"] for result in results] == list(truth)
    wait_for(lambda: worker.matrix() == recount(results, truth) and worker.ready())
    assert deployment.records(deployment.dead_letter) == []
    assert worker.metric("errors_total") == 0


def test_references_logical_types_json_schema_and_plain_json_read_alike(registry):
    registry.client.register_schema("place", Schema(record("Place", depth="double"), "AVRO"))
    time = {"type": "long", "logicalType": "timestamp-millis"}
    outer = Schema(
        record("Reading", id="long", ts=time, place="Place"),
        "AVRO",
        [SchemaReference("Place", "place", 1)],
    )
    moment = datetime.fromtimestamp(START / 1000 + 5, UTC)
    avro = serialized(registry, outer, [{"id": 7, "ts": moment, "place": {"depth": 2.5}}])
    plain = json.dumps({"id": 7, "ts": START + 5000, "place": {"depth": 2.5}}).encode()
    number = registry.client.register_schema("json", Schema("{}", "JSON"))

    values = [*avro, b"\0" + number.to_bytes(4) + plain, plain]
    (events,), rejections = decoded(values, f"schema_registry.url={registry.url}")
    assert (rejections, events.fields) == ([], ("place.depth",))
    assert (events.ids.tolist(), events.times.tolist()) == ([7] * 3, [START + 5000] * 3)
    assert events.values.tolist() == [[2.5]] * 3


def test_a_framed_message_that_cannot_be_read_is_rejected_with_its_reason(registry):
    (good,) = serialized(registry, LABEL, [{"id": "a", "label": True}])
    values = [good[:-1], good + b"x", b"\0\0\0\0\x63abc", b"\0\xff\xff\xff\xff", b"\0", good]
    _, rejections = decoded(values, f"schema_registry.url={registry.url}")
    reasons = [each.reason for each in sorted(rejections)]
    assert reasons == ["invalid_avro"] * 2 + ["unknown_schema"] * 3
    assert "set schema_registry.url" in decoded([good])[1][0].detail

    registry.outage = 401
    with pytest.raises(UserError, match="refused the login"):
        decoded([b"\0\0\0\0\x07"], f"schema_registry.url={registry.url}")
