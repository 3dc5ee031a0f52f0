"""The status, as Prometheus metrics. Counts sum across workers; ratios are this worker's own."""

import math
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from streamocc.config.section import format_duration
from streamocc.evaluation.confusion import Confusion
from streamocc.worker import counters
from streamocc.worker.status import DELAY_BOUNDS, Standing, Status, wall_clock

Series = Mapping[Any, float]
"""Values by their labels' values, as a tuple."""


def rolling_matrix(standings: list[Standing], length: int) -> Confusion:
    now = wall_clock()
    totals = [
        window.totals(each.place.stream_time(now))
        for each in standings
        for window in each.scoreboard.windows
        if window.length == length
    ]
    return Confusion(*np.sum(totals, axis=0).tolist()) if totals else Confusion()


class StatusCollector(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status
        self._detector = status.settings.name
        self._version = version("streamocc")

    def collect(self) -> list[Metric]:
        with self._status.lock:
            standings = self._status.standings()
            return [*self._counters(), *self._quality(standings), *self._health(standings)]

    def _counters(self) -> Iterator[Metric]:
        for family in counters.ALL:
            labels = ["detector", family.label] if family.label else ["detector"]
            metric = CounterMetricFamily(f"streamocc_{family.name}", family.help, labels=labels)
            for value in family.values:
                metric.add_metric([self._detector, value], self._status.counts[family, value])
            yield metric

    def _quality(self, standings: list[Standing]) -> Iterator[Metric]:
        lengths = self._status.settings.labels.windows
        matrices = {format_duration(n): rolling_matrix(standings, n) for n in lengths}
        cells = {
            (window, outcome): count
            for window, matrix in matrices.items()
            for outcome, count in matrix._asdict().items()
        }
        about = "Labelled events in the rolling window, by outcome."
        yield self._gauge("confusion_window", about, cells, "window", "outcome")
        for name in Confusion().ratios():
            ratios = {(window,): matrix.ratios()[name] for window, matrix in matrices.items()}
            about = f"This worker's {name} in the rolling window; NaN while it is undefined."
            yield self._gauge(name, about, ratios, "window")

    def _health(self, standings: list[Standing]) -> Iterator[Metric]:
        status, kafka = self._status, self._status.settings.kafka
        build = {(self._version, kafka.client, kafka.guarantee): 1}
        yield self._gauge("build_info", "Always 1.", build, "version", "client", "guarantee")
        states = {(state,): count for state, count in status.partitions.items()}
        yield self._gauge("partitions", "Assigned partitions, by state.", states, "state")
        oldest = min((each.snapshot_at / 1000 for each in standings), default=math.nan)
        for name, about, value in [
            ("ready", "1 while /readyz passes.", status.why_not_ready() is None),
            ("lag_events", "Offsets of the events topic not yet committed.", status.lag),
            ("waiting_events", "Events kept for their labels.", sum(s.waiting for s in standings)),
            ("snapshot_timestamp_seconds", "When the oldest current snapshot was taken.", oldest),
        ]:
            yield self._gauge(name, about, {(): float(value)})

        about = "From an event's record time to the commit of its result."
        delays = HistogramMetricFamily("streamocc_result_delay_seconds", about, labels=["detector"])
        bounds = [*(str(float(bound)) for bound in DELAY_BOUNDS), "+Inf"]
        buckets = list(zip(bounds, status.delays.cumsum().tolist(), strict=True))
        delays.add_metric([self._detector], buckets, status.delay_sum)
        yield delays

    def _gauge(self, name: str, about: str, series: Series, *labels: str) -> Metric:
        gauge = GaugeMetricFamily(f"streamocc_{name}", about, labels=["detector", *labels])
        for values, value in series.items():
            gauge.add_metric([self._detector, *values], value)
        return gauge
