"""Settings for the cluster, its topics and the worker's own server."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamocc.config.section import Duration, Listed, Name, Section, parse_duration
from streamocc.config.security import SaslSettings, TlsSettings

_RESERVED = {
    *("acks", "allow.auto.create.topics", "auto.offset.reset", "enable.auto.commit"),
    *("enable.idempotence", "group.id", "group.protocol", "isolation.level"),
    *("partition.assignment.strategy", "transactional.id"),
}
TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


def _check_topic(name: str) -> str:
    if not TOPIC_NAME.fullmatch(name):
        raise ValueError("should be a topic name: letters, digits, '.', '_' and '-'")
    return name


def _check_address(address: str) -> str:
    match = re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?", address)
    if not match or int(match[2] or 0) > 65535:
        raise ValueError("should be host:port")
    return address


Topic = Annotated[str, AfterValidator(_check_topic)]
Address = Annotated[str, AfterValidator(_check_address)]


def _flattened(tree: object, prefix: str = "") -> object:
    """`--set` and the environment nest a dotted name, but a client wants it whole."""
    if not isinstance(tree, dict):
        return {prefix.removesuffix("."): tree} if prefix else tree
    branches = (_flattened(branch, f"{prefix}{name}.") for name, branch in tree.items())
    return {
        name: value for each in branches for name, value in cast(dict[str, object], each).items()
    }


def _check_properties(properties: dict[str, str]) -> dict[str, str]:
    for name in properties:
        if name.replace("_", ".") in _RESERVED:
            raise ValueError(f"{name} can't be changed: the guarantees rest on it")
    return properties


def _check_start(start: str) -> str:
    for parse in parse_duration, datetime.fromisoformat:
        with suppress(ValueError):
            if start in ("earliest", "latest") or (not start.isdecimal() and parse(start)):
                return start
    raise ValueError(
        "should be earliest, latest, a time such as 2026-01-31T12:00Z, or a duration before now"
    )


class KafkaSettings(Section):
    bootstrap_servers: Annotated[tuple[Address, ...], Listed, Field(min_length=1)] = (
        "localhost:9092",
    )
    group_id: Name = "streamocc"
    start: Annotated[str, AfterValidator(_check_start)] = "earliest"
    client: Literal["kafka-python", "librdkafka"] = "kafka-python"
    guarantee: Literal["exactly_once", "at_least_once"] = "exactly_once"
    session_timeout: Annotated[Duration, Field(ge=1000)] = 15_000
    max_poll_interval: Duration = 300_000
    commit_interval: Duration | None = None
    api_version: tuple[int, int] | None = None
    tls: TlsSettings = TlsSettings()
    sasl: SaslSettings = SaslSettings()
    properties: Annotated[
        dict[str, str], BeforeValidator(_flattened), AfterValidator(_check_properties)
    ] = Field(default={}, repr=False, exclude=True)  # they may hold secrets

    @property
    def encrypted(self) -> bool:
        """Unless told otherwise, a login is never sent in the clear."""
        if self.tls.enabled is not None:
            return self.tls.enabled
        return bool(self.sasl.mechanism or self.tls.ca_file or self.tls.cert_file)

    @property
    def security_protocol(self) -> str:
        transport = "SSL" if self.encrypted else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl.mechanism else transport

    @property
    def heartbeat_interval(self) -> int:
        return min(self.session_timeout // 3, 1000)

    @property
    def commit_pace(self) -> int:
        return self.commit_interval or (60 if self.transactional else 15)

    @property
    def transactional(self) -> bool:
        return self.guarantee == "exactly_once"

    @model_validator(mode="after")
    def _check_timeouts(self) -> Self:
        if self.max_poll_interval < self.session_timeout:
            raise ValueError("max_poll_interval should be at least session_timeout")
        return self


class TopicSettings(Section):
    events: Topic = "events"
    labels: Topic | None = "labels"
    results: Topic = "anomalies"
    alerts: Topic | None = Field(
        default_factory=lambda topics: f"{topics['results']}-alerts", validate_default=True
    )
    dead_letter: Topic = "anomalies-dead-letter"
    state: Topic | None = None


class ResultSettings(Section):
    emit: Literal["all", "flagged"] = "all"


class WorkerSettings(Section):
    snapshot_interval: Duration | None = None
    stall_timeout: Duration = 300_000


class MetricsSettings(Section):
    host: Name = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 9108


class LogSettings(Section):
    format: Literal["auto", "json", "text"] = "auto"
