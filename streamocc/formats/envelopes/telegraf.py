"""Telegraf's `json` format, one metric or a batch, and its `influx` format: line protocol."""

from typing import Any

import msgspec

from streamocc.formats.envelopes.envelope import Item
from streamocc.formats.envelopes.line_protocol import metrics_in
from streamocc.formats.envelopes.metrics import (
    TaggedEnvelope,
    is_counter_name,
    named_series,
    series_memo,
)
from streamocc.formats.json_text import Fields, UnusableError

_JSON_OPENINGS = b"{", b"["
_USUAL_ROLES = frozenset(["id", "ts", "label"])

# The formats carry no types. These two are how Telegraf passes on a Prometheus counter.
_COUNTER_FIELD, _COUNTER_MEASUREMENT = "counter", "prometheus"

_series = series_memo(named_series)


class Telegraf(TaggedEnvelope):
    name = "telegraf"
    summary = "each metric is an event, keyed by its measurement and tags"
    expected = (
        "a Telegraf metric with `name`, `tags` and `fields`, a batch of them, or line protocol"
    )
    signs = "fields name tags", "metrics.0.fields"
    parts = frozenset(["name", "tags", "fields", "timestamp"])
    tag_sections = ("tags",)
    prefixes = ("fields.",)

    def from_json(self, message: Any) -> list[Item] | None:
        if self._is_metric(message):
            return [self._item(message)]
        metrics = message.get("metrics") if type(message) is dict and len(message) == 1 else None
        if not (type(metrics) is list and metrics and self._is_metric(metrics[0])):
            return None
        self._check_count(len(metrics))
        if not all(map(self._is_metric, metrics)):
            raise self._invalid("a metric of the batch lacks `name`, `tags` or `fields`")
        return list(map(self._item, metrics))

    def from_bytes(self, message: bytes) -> list[Item] | None:
        if message.startswith(_JSON_OPENINGS):
            return None
        items: list[Item] = []
        try:
            for metric in metrics_in(message):
                # Telegraf always writes the time. Without it, `level=info msg="hi"` would pass too.
                if metric["timestamp"] is None and not items and self._settings.envelope == "auto":
                    return None
                items.append(self._item(metric))
                self._check_count(len(items))
        except UnusableError:
            raise
        except ValueError:
            if items:
                raise self._invalid(f"metric {len(items) + 1} is not line protocol") from None
        return items or None

    def _is_metric(self, metric: Any) -> bool:
        return (
            type(metric) is dict
            and type(metric.get("fields")) is dict
            and type(metric.get("name")) is str
            and type(metric.get("tags")) is dict
            and bool(metric["name"])
            and self._fits(metric)
        )

    def _item(self, metric: Fields) -> Item:
        name, fields = metric["name"], metric["fields"]
        series = _series(name, metric["tags"])
        if not _USUAL_ROLES.isdisjoint(fields):  # a measured value, whatever it is called
            fields = {f"fields.{n}" if n in _USUAL_ROLES else n: v for n, v in fields.items()}
        if _COUNTER_FIELD in fields:
            series = msgspec.structs.replace(series, counters=(_COUNTER_FIELD,))
        elif name == _COUNTER_MEASUREMENT:
            series = msgspec.structs.replace(series, counters=(*filter(is_counter_name, fields),))
        return self._flat(fields), series, metric.get("timestamp"), self._about(metric)
