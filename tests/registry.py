"""A mock of the schema registry's REST API, and messages framed by Confluent's own serializer."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.mocks import http_server


def record(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "name": name, "fields": listed})


@contextmanager
def mock_registry():
    registry = SimpleNamespace(schemas=[], subjects={}, outage=None)

    def answer(request):
        path = request.path.partition("?")[0].strip("/").split("/")
        if registry.outage:
            return registry.outage, {"error_code": registry.outage, "message": "away"}
        if request.command == "POST":
            registry.schemas.append(json.loads(request.body))
            registry.subjects[path[1]] = len(registry.schemas)
            return 200, {"id": len(registry.schemas), **registry.schemas[-1]}
        number = int(path[2]) if path[0] == "schemas" else registry.subjects.get(path[1], 0)
        if not 0 < number <= len(registry.schemas):
            return 404, {"error_code": 40403, "message": "Schema not found"}
        return 200, {"id": number, "version": 1, "subject": path[1], **registry.schemas[number - 1]}

    with http_server(answer) as url:
        registry.url, registry.client = url, SchemaRegistryClient({"url": url})
        yield registry


def serialized(registry, schema, values):
    config = {"subject.name.strategy.type": "TOPIC"}
    serializer = AvroSerializer(registry.client, schema, conf=config)
    context = SerializationContext(f"topic{len(registry.schemas)}", MessageField.VALUE)
    return [serializer(value, context) for value in values]
