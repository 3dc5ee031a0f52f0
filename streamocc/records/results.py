"""What a task says of events."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal, Self

import msgspec
import numpy as np

from streamocc.arrays import Array, Bools, Bytes, Floats, Hashes, Ints
from streamocc.records.events import Events
from streamocc.records.labels import Labels
from streamocc.records.texts import Selection


class Explanations(msgspec.Struct, frozen=True):
    """The leading features of some events: each array is events × places, best first."""

    features: Array
    values: Array  # numbers, or the texts of categories
    expected: Array
    shares: Floats
    stuck: Bools  # the feature hardly moves any more

    @classmethod
    def none(cls) -> Self:
        nothing = np.empty((0, 0))
        return cls(nothing, nothing, nothing, nothing, nothing.astype(bool))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """A part with fewer places gets empty ones, which have no share."""
        if not (parts := [part for part in parts if len(part.shares)]):
            return cls.none()
        shape = sum(len(part.shares) for part in parts), max(p.shares.shape[1] for p in parts)
        tables = [np.zeros(shape, table.dtype) for table in msgspec.structs.astuple(parts[0])]
        first = 0
        for part in parts:
            count, places = part.shares.shape
            for table, own in zip(tables, msgspec.structs.astuple(part), strict=True):
                table[first : first + count, :places] = own
            first += count
        return cls(*tables)

    def __getitem__(self, rows: Selection) -> "Explanations":
        return Explanations(*(column[rows] for column in msgspec.structs.astuple(self)))

    def tolist(self) -> list[list[dict[str, Any]]]:
        columns = self.features, self.values, self.expected, self.shares.round(3), self.stuck
        return [
            [
                {"feature": feature, "value": value, "expected": expected, "share": share}
                | ({"stuck": True} if stuck else {})
                for feature, value, expected, share, stuck in zip(*places, strict=True)
                if share > 0
            ]
            for places in zip(*(column.tolist() for column in columns), strict=True)
        ]


class Alert(msgspec.Struct, frozen=True):
    """An incident or a silence that is worth waking someone for, as it opens or closes."""

    incident: str
    kind: Literal["anomaly", "silence"]
    state: Literal["open", "closed"]
    key: str | int | None
    start: int | None  # the time of the first flag, or of the key's last event before its silence
    end: int | None
    severity: float  # the highest so far
    flags: int
    explanation: list[dict[str, Any]]


class Decisions(msgspec.Struct, frozen=True):
    """What was said of some events: all that a label is later judged against."""

    scores: Floats  # NaN during warm-up
    flagged: Bools
    audited: Bools
    incidents: Hashes | None = None  # one for each flagged event; format 1 kept none
    ignored: Bools | None = None  # if any event is
    groups: Bytes | None = None  # the number of each event's group, unless all are 0
    tags: Ints | None = None  # for each event: the time at which it counts, and its entities
    chances: Floats | None = None  # of an audit, unless each had `labels.audit_share`

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty(0, bool), np.empty(0, bool))

    def each_incident(self) -> Hashes:
        """For each event; 0 if it is in none."""
        incidents = np.zeros(len(self.flagged), np.uint64)
        incidents[self.flagged] = 0 if self.incidents is None else self.incidents
        return incidents


class Trace(msgspec.Struct, frozen=True):
    """What some events held, beside what was expected of them. Each table is rows × features."""

    rows: Ints  # among the results
    features: tuple[str, ...]
    categorical: Bools  # for each feature; its values are places in `words`
    words: Array
    values: Floats
    expected: Floats  # NaN where nothing is expected yet
    spreads: Floats  # the usual distance between the two


class Results(msgspec.Struct, frozen=True):
    """One result for each of `events`. Scores and thresholds are NaN during warm-up, and so is the
    score of a model that took no part."""

    events: Events
    scores: Floats
    model_scores: dict[str, Floats]
    thresholds: Floats
    flagged: Bools
    incidents: Hashes  # one for each flagged event
    alerted: Bools  # one for each flagged event
    explanations: Explanations  # one for each flagged event
    severities: Floats
    chances: Floats  # of an audit; 0 for a flagged event
    traces: list[Trace] = []  # only while `Activity.tracing`

    @property
    def audited(self) -> Bools:
        return self.events.luck() < self.chances

    @classmethod
    def unscored(cls, events: Events) -> Self:
        unknown, no = np.full(len(events), np.nan), np.zeros(len(events), bool)
        flags = np.empty(0, np.uint64), no[:0], Explanations.none()
        return cls(events, unknown, {}, unknown, no, *flags, unknown, np.zeros(len(events)))

    def only(self, rows: Ints) -> "Results":
        """These rising rows, among which is every flagged one."""
        return msgspec.structs.replace(
            self,
            events=self.events[rows],
            scores=self.scores[rows],
            model_scores={name: column[rows] for name, column in self.model_scores.items()},
            thresholds=self.thresholds[rows],
            flagged=self.flagged[rows],
            chances=self.chances[rows],
        )

    @classmethod
    def merged(cls, events: Events, parts: Sequence[tuple[Ints, Self]]) -> Self:
        """Each part is of these rising rows of `events`, and together they cover them."""
        if len(parts) == 1:
            return msgspec.structs.replace(parts[0][1], events=events)
        scores, thresholds, severities, chances = np.empty((4, len(events)))
        flagged = np.empty(len(events), bool)
        named = sorted((part.model_scores for _, part in parts), key=len, reverse=True)
        models = {name: np.full(len(events), np.nan) for name in dict.fromkeys(chain(*named))}
        for rows, part in parts:
            scores[rows], thresholds[rows] = part.scores, part.thresholds
            flagged[rows], severities[rows] = part.flagged, part.severities
            chances[rows] = part.chances
            for name, column in part.model_scores.items():
                models[name][rows] = column
        order = np.concatenate([rows[part.flagged] for rows, part in parts]).argsort()
        incidents = np.concatenate([part.incidents for _, part in parts])[order]
        alerted = np.concatenate([part.alerted for _, part in parts])[order]
        causes = Explanations.joined([part.explanations for _, part in parts])[order]
        traces = [
            msgspec.structs.replace(trace, rows=rows[trace.rows])
            for rows, part in parts
            for trace in part.traces
        ]
        decided = thresholds, flagged, incidents, alerted
        return cls(events, scores, models, *decided, causes, severities, chances, traces)


class Step(msgspec.Struct, frozen=True):
    """An entry of the journal: what a task took in, and what it said."""

    events: Events
    labels: Labels
    decisions: Decisions
    alerts: list[Alert] = []
    offered: Events | None = None  # with the rejected ones, if there were any
    raw: Events | None = None  # with `input.interval`: those that came since the step before
    ends_block: bool = False
