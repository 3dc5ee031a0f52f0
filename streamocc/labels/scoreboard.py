"""The rolling counts of one partition: labels by their arrival, and how many events have one."""

import math
from collections.abc import Iterable
from typing import Self

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted, histogram
from streamocc.arrays import Array, Ints
from streamocc.config.labels import LabelSettings
from streamocc.labels.confusion import Confusion, outcomes
from streamocc.labels.estimates import LABELLED_SHAPE, Evidence, Group, groups_of
from streamocc.labels.rolling import Rolling
from streamocc.labels.weights import WEIGHT_CELLS, Weights, buckets_of, weigh
from streamocc.records import Decisions

OUTCOMES = Counted(
    "confusion",
    "Scored events by outcome, each at its first label.",
    "outcome",
    Confusion._fields,
)
LABEL_DELAY = histogram(
    "label_delay_seconds",
    "From an event to its first label, in record time.",
    *(1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400, 90 * 86_400),
)

_CELLS = math.prod(LABELLED_SHAPE)
_MAX_SPANS = 6
_WEIGHTS = _CELLS + _MAX_SPANS
_SPAN_STEP = 24
_MOST_LABELS = 0.8


class Scoreboard(msgspec.Struct):
    """Labels may be seconds or months late, so events are counted over spans of several lengths."""

    # Cells of LABELLED_SHAPE, then labels by the shortest span of their delay, then `Weights`.
    windows: list[Rolling]
    spans: list[Rolling]  # by the event's own time: (emitted, labelled) × group

    @classmethod
    def empty(cls) -> Self:
        return cls([Rolling.empty(1, _WEIGHTS + WEIGHT_CELLS)], [Rolling.empty(1, 2 * len(Group))])

    def under(self, settings: LabelSettings) -> "Scoreboard":
        # The longest span is twice the horizon, so an event is still in it when its label comes.
        longest = 2 * settings.horizon
        ladder = [min(settings.windows) * _SPAN_STEP**step for step in range(_MAX_SPANS - 1)]
        spans = [*(length for length in ladder if length < longest), longest]
        return Scoreboard(_resized(self.windows, settings.windows), _resized(self.spans, spans))

    def record(
        self, arrivals: Ints, decisions: Decisions, verdicts: Array, activity: Activity
    ) -> None:
        """A correction takes the event out of its old cell and enters it anew."""
        scored = ~np.isnan(decisions.scores)
        if decisions.ignored is not None:
            scored &= ~decisions.ignored
        self._tally(arrivals[scored], groups_of(decisions.flagged, decisions.audited)[scored])
        if not len(verdicts):
            return

        events, anomalous, corrects = verdicts["event"], verdicts["anomalous"], verdicts["corrects"]
        groups, first = groups_of(events["flagged"], events["audited"]), ~corrects
        self._tally(events["time"][first], len(Group) + groups[first])
        buckets = buckets_of(events["score"])
        cells = np.ravel_multi_index((buckets, groups, anomalous), LABELLED_SHAPE)
        delays = verdicts["arrival"] - events["time"]
        lateness = np.searchsorted([span.length // 2 for span in self.spans[:-1]], delays)
        rows, weighed, weights = weigh(events, anomalous)
        for window in self.windows:
            window.add(np.tile(verdicts["arrival"], 2), np.append(cells, _CELLS + lateness))
            window.add(verdicts["arrival"][rows], _WEIGHTS + weighed, weights)
        if corrects.any():
            self._withdraw(verdicts[corrects], cells[corrects] ^ 1)

        activity.observe(LABEL_DELAY, delays[first] / 1000)
        firsts = np.bincount(outcomes(events["flagged"], anomalous)[first], minlength=4)
        for outcome, count in zip(OUTCOMES.values, firsts, strict=True):
            activity.count(OUTCOMES, count, outcome)

    def evidence(self, length: int, now: int) -> Evidence:
        counts = next(window for window in self.windows if window.length == length).totals(now)
        covered = counts[_CELLS:_WEIGHTS].cumsum()
        needed = int(np.searchsorted(covered, _MOST_LABELS * covered[-1]))
        longest = self.spans[-1]
        cohort = next((span for span in self.spans[needed:] if span.length >= length), longest)
        return Evidence(
            counts[:_CELLS].reshape(LABELLED_SHAPE).astype(np.int64),
            longest.totals(now).reshape(2, len(Group)).astype(np.int64),
            cohort.totals(now).reshape(2, len(Group)).astype(np.int64),
            counts[_WEIGHTS:],
        )

    def _tally(self, times: Ints, cells: Ints) -> None:
        for span in self.spans:
            span.add(times, cells)

    def _withdraw(self, corrections: Array, cells: Ints) -> None:
        """The labels that these reverse, which were in these cells."""
        rows, weighed, weights = weigh(corrections["event"], ~corrections["anomalous"])
        for window in self.windows:
            window.add(corrections["first_arrival"], cells, -1)
            window.add(corrections["first_arrival"][rows], _WEIGHTS + weighed, -weights)

    def with_even_weights(self, chance: float) -> "Scoreboard":
        """For one that holds whole counts alone, from when every audit had the same chance."""
        windows = []
        for window in self.windows:
            rows = window.counts[:, :_CELLS].reshape(-1, *LABELLED_SHAPE)
            sums = ((row[:, Group.AUDITED], row[:, Group.OTHER, 1].sum()) for row in rows)
            weights = [Weights.even(*each, chance).cells() for each in sums]
            counts = np.hstack([window.counts[:, :_WEIGHTS], weights])
            windows.append(Rolling(window.length, window.newest, counts))
        spans = [Rolling(s.length, s.newest, s.counts.astype(float)) for s in self.spans]
        return Scoreboard(windows, spans)


def _resized(present: list[Rolling], lengths: Iterable[int]) -> list[Rolling]:
    """One of a new length starts from the nearest that there is."""
    nearest = {n: min(present, key=lambda rolling: abs(rolling.length - n)) for n in lengths}
    return [rolling.resized(length) for length, rolling in nearest.items()]
