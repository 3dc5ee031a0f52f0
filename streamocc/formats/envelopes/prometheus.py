"""Prometheus-style samples, as remote-write adapters send them, and answers to a query."""

from typing import Any

from streamocc.formats.envelopes.envelope import SKIPPED, Item
from streamocc.formats.envelopes.metrics import (
    TaggedEnvelope,
    is_counter_name,
    named_series,
    series_memo,
)
from streamocc.formats.json_text import Fields, UnusableError
from streamocc.formats.sparse import Series

_NAME = "__name__"
_NAMELESS = "query"  # a function such as rate() drops the name


@series_memo
def _series(name: str, labels: Fields) -> Series:
    labels.pop(_NAME, None)
    return named_series(name, labels, ("value",) if is_counter_name(name) else ())


class Prometheus(TaggedEnvelope):
    name = "prometheus"
    summary = "each sample is an event, keyed by its name and labels"
    expected = "a sample with `name`, `labels` and `value`, or the answer to a Prometheus query"
    signs = "labels value", "data.resultType"
    parts = frozenset(["name", "labels", "value", "timestamp"])
    tag_sections = ("labels",)

    def from_json(self, message: Any) -> list[Item] | None:
        if type(message) is not dict:
            return None
        labels = message.get("labels")
        if type(labels) is not dict:
            return self._answer(message.get("data")) if "status" in message else None
        name = message.setdefault("name", labels.get(_NAME))
        if not (name and type(name) is str and "value" in message and self._fits(message)):
            return None
        about, series = self._about(message), _series(name, labels)
        return self._items(about, series, message.get("timestamp"), message["value"])

    def _answer(self, data: Any) -> list[Item] | None:
        if type(data) is not dict or data.get("resultType") not in ("matrix", "vector"):
            return None
        items: list[Item] = []
        try:
            for result in data["result"]:
                samples = result["values"] if "values" in result else [result["value"]]
                self._check_count(len(items) + len(samples))
                name = str(result["metric"].get(_NAME) or _NAMELESS)
                about = {"name": name, "labels": result["metric"]}
                series = _series(name, result["metric"])
                for time, value in samples:
                    items += self._items(about, series, time, value)
        except UnusableError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._invalid("each result needs `metric`, and `values` or `value`") from None
        return items

    def _items(self, about: Fields, series: Series, time: object, value: Any) -> list[Item]:
        """NaN marks a series as stale, or a quantile of nothing."""
        try:
            number = float("nan" if value is None else value)
        except (TypeError, ValueError, OverflowError):
            raise self._invalid("a sample's value is not a number") from None
        if number != number:
            self._activity.count(SKIPPED, value="no_value")
            return []
        return [({"value": number}, series, time, about)]
