"""Avro and JSON Schema messages in the Confluent wire format, turned into plain JSON."""

import io
import json
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import fastavro
import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from streamocc.config.security import RegistrySettings
from streamocc.errors import RegistryError, UserError
from streamocc.formats.decoding import HEADER_BYTES

_NO_SUCH_SCHEMA = (40401, 40402, 40403)  # subject, version, id
_RETRY_UNKNOWN_SECONDS = 10
_MAX_SCHEMAS = 10_000

Transcoder = Callable[[bytes], bytes]


class Registry:
    def __init__(self, settings: RegistrySettings) -> None:
        options = {
            "url": settings.url,
            "ssl.ca.location": settings.ca_file,
            "ssl.certificate.location": settings.cert_file,
            "ssl.key.location": settings.key_file,
            "basic.auth.user.info": settings.username and f"{settings.username}:{settings.secret}",
        }
        config: dict[str, Any] = {name: str(value) for name, value in options.items() if value}
        try:
            self._client = SchemaRegistryClient(config | {"timeout": 2, "max.retries": 0})
        except (OSError, ValueError) as error:
            raise UserError(f"bad setting schema_registry: {error}") from error
        self._url = settings.url
        self._known: dict[bytes, tuple[Transcoder | str, float]] = {}

    def prepare(self, headers: Sequence[bytes]) -> None:
        """Look these schemas up, so that `transcoder` won't need the registry for them."""
        for header in headers:
            if time.monotonic() > self._known.get(header, ("", 0.0))[1]:
                self._look_up(header)

    def transcoder(self, header: bytes) -> Transcoder | str:
        """Or why there is none."""
        return (self._known.get(header) or self._look_up(header))[0]

    def _look_up(self, header: bytes) -> tuple[Transcoder | str, float]:
        number = int.from_bytes(header[1:], signed=True)
        if number < 0 or len(header) < HEADER_BYTES:
            return "the message starts with a zero byte, but not with a schema's id", 0.0
        found: Transcoder | str
        try:
            schema = self._client.get_schema(number)
            found = _transcoder(number, schema, self._with_references(schema))
        except SchemaRegistryError as error:
            if error.http_status_code in (401, 403):
                refusal = f"{self._url} refused the login: check schema_registry.username"
                raise UserError(refusal) from error
            if error.error_code not in _NO_SUCH_SCHEMA:
                raise RegistryError(f"{self._url} answered {error.http_status_code}") from error
            found = f"the registry has no schema {number}, or lacks one that it refers to"
        except Exception as error:  # the client lets through whatever its HTTP library raises
            raise RegistryError(f"could not reach {self._url}: {error}") from error
        if len(self._known) >= _MAX_SCHEMAS:
            del self._known[next(iter(self._known))]
        fresh_for = _RETRY_UNKNOWN_SECONDS if isinstance(found, str) else float("inf")
        self._known[header] = found, time.monotonic() + fresh_for
        return self._known[header]

    def _with_references(self, schema: Schema) -> list[str]:
        """The texts of the schemas that this one needs, and then its own."""
        texts = []
        for reference in schema.references or []:
            needed = self._client.get_version(reference.subject or "", reference.version or 1)
            texts += self._with_references(needed.schema)
        return list(dict.fromkeys([*texts, schema.schema_str or ""]))


@cache
def open_registry(settings: RegistrySettings) -> Registry:
    return Registry(settings)


def _transcoder(number: int, schema: Schema, texts: list[str]) -> Transcoder | str:
    if schema.schema_type == "JSON":
        return lambda message: message[HEADER_BYTES:]
    if schema.schema_type not in (None, "AVRO"):
        return f"schema {number} is {schema.schema_type}; only Avro and JSON Schema can be read"
    named: dict[str, Any] = {}
    try:
        parsed = [fastavro.parse_schema(json.loads(text), named) for text in texts][-1]
    except Exception:
        return f"schema {number} is not valid Avro"

    def from_avro(message: bytes) -> bytes:
        body = io.BytesIO(message[HEADER_BYTES:])
        record = fastavro.schemaless_reader(body, parsed, None)
        if body.read(1):
            raise ValueError("bytes are left over")
        return msgspec.json.encode(record)

    return from_avro
