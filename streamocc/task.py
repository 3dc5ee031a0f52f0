"""The deterministic core: everything about one partition of the events topic.

A task does no I/O and reads no clock. What it returns depends on the order of events and labels
alone, so a replay is what production would have done, and a restored task goes on as if it had
never stopped.

It cuts its input into steps, none of which passes the end of a block. Each step's events go to
their groups (`pipeline.py` has the order of the stages), and then its labels are heard.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, starmap
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Bools, Floats
from streamocc.config import Settings
from streamocc.entities.stage import ENTITY_EVICTIONS, Entities
from streamocc.features.census import FIELD_CHANGES
from streamocc.feedback.team import Team
from streamocc.feedback.waiting import capacity
from streamocc.groups import Detected
from streamocc.hearing import LABEL_COUNTERS
from streamocc.intervals.open import INTERVAL_EVENTS
from streamocc.intervals.stage import Intervals
from streamocc.kinds import MAX_GROUPS, NO_GROUP
from streamocc.labels.join import Join
from streamocc.labels.scoreboard import Scoreboard
from streamocc.records import (
    Alert,
    Decisions,
    Events,
    Labels,
    Reason,
    Rejection,
    Results,
    Step,
)
from streamocc.restoring import RECOVERIES, Restored, load_snapshot
from streamocc.stages import KEY_MEMORY, STAGE_COUNTERS, Stages
from streamocc.state.packing import Changes, Parts
from streamocc.task_state import TaskState

EVENTS = Counted("events", "Events that got a result.")
ANOMALIES = Counted("anomalies", "Events that were flagged.")
AUDITS = Counted("audits", "Unflagged events that were drawn for review.")
COUNTERS = (
    EVENTS,
    ANOMALIES,
    AUDITS,
    RECOVERIES,
    FIELD_CHANGES,
    INTERVAL_EVENTS,
    ENTITY_EVICTIONS,
    *LABEL_COUNTERS,
    *STAGE_COUNTERS,
)

_NO_FEATURES = Reason.NO_FEATURES, "the event holds no value in any feature"
_NO_GROUP = Reason.TOO_MANY_KINDS, f"the partition has kinds with {MAX_GROUPS} other sets of fields"

Sift = Callable[[Join, Sequence[Events], Labels], Labels]
"""Gives the labels that these events and the waiting ones are to hear, in the place of these."""


class Output(NamedTuple):
    """What came of a run of events and labels."""

    step: Step
    results: Results | None
    rejections: list[Rejection]
    alerts: list[Alert]


class Task:
    """Turns events and labels into results and alerts, however they are batched."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.activity = Activity()
        self._state = TaskState(settings, self.activity)
        self._hearing = self._state.hearing
        self._just_restored = False

    @property
    def state(self) -> TaskState:
        """For carrying it elsewhere."""
        return self._state

    @property
    def stages(self) -> Stages | None:
        """Those of the first kind whose warm-up is over, if any is."""
        return next(iter(self._state.groups.stages), None)

    @property
    def intervals(self) -> Intervals | None:
        """For a history, whose end has to close the last ones. Its rows go to `score`."""
        return self._state.intervals

    @property
    def entities(self) -> Entities | None:
        return self._state.entities

    @property
    def nbytes(self) -> int:
        """The models' memory once every key's slot is in use."""
        return min(sum(stages.nbytes for stages in self._state.groups.stages), KEY_MEMORY)

    @property
    def feature_capacity(self) -> tuple[int, int]:
        """The bytes that features may take while they wait for labels, and of how many events."""
        stores = [stages.feedback.waiting for stages in self._state.groups.stages]
        return (
            capacity(stores, self.settings) if stores and self.settings.feedback.enabled else (0, 0)
        )

    @property
    def join(self) -> Join:
        return self._hearing.join

    @property
    def scoreboard(self) -> Scoreboard:
        return self._hearing.scoreboard

    def process(self, events: Events, labels: Labels, sift: Sift | None = None) -> list[Output]:
        """Score and learn the events, or the rows that they close, and hear each label at its
        place among them. There is always an output, and their steps are the journal."""
        if not (intervals := self._state.intervals):
            return self.score([events], sift(self.join, [events], labels) if sift else labels)
        rows, rejections = intervals.add(events)
        rows = [each.allowed_as(events) for each in rows]
        first, *others = self.score(rows, sift(self.join, rows, labels) if sift else labels)
        step = msgspec.structs.replace(first.step, raw=events.compact() if len(events) else None)
        return [first._replace(step=step, rejections=rejections + first.rejections), *others]

    def score(self, batches: Sequence[Events], labels: Labels) -> list[Output]:
        """As `process`, but past `intervals`: with those, these are the rows that it gave."""
        *earlier, last = batches or [Events.none()]
        outputs: list[Output] = []
        for events in earlier:
            heard, labels = labels.split(events.offsets[-1])
            outputs += starmap(self._step, self._runs(events, heard))
        return [*outputs, *starmap(self._step, self._runs(last, labels))]

    def peek(self, events: Events) -> Floats:
        """Each event's score if it came next, or NaN if it would get none. Nothing changes."""
        return self._state.groups.peek(self._described(events, np.zeros(len(events), bool)))

    def open_alerts(self, most: int | None = None) -> list[Alert]:
        """The worst first."""
        each = (stages.alerter.open_alerts(most) for stages in self._state.groups.stages)
        return sorted(chain(*each), key=lambda alert: -alert.severity)[:most]

    def gauges(self) -> dict[str, float]:
        """Where groups differ, the one with the most events speaks for all."""
        groups, goal = self._state.groups, self.settings.threshold
        entities = self.entities.count if self.entities else 0
        busiest = max(groups.each.values(), key=lambda group: group.progress.seen, default=None)
        if not (busiest and (stages := busiest.stages)):
            zeros = dict.fromkeys(("keys", "events_since_refit", "svm_in_use", "open_alerts"), 0.0)
            zeros["entities"] = entities
            if goal.fixed is None:
                return zeros | {"threshold": np.nan, "target_rate": goal.false_alarm_rate}
            return zeros | {"threshold": goal.fixed, "target_rate": np.nan}
        return {
            "entities": entities,
            "open_alerts": sum(each.alerter.open_count for each in groups.stages),
            "target_rate": stages.threshold.target_rate,
            "keys": sum(each.keys.used for each in groups.stages if each.schema.keyed),
            "events_since_refit": busiest.progress.seen - stages.ensemble.fitter.last_refit,
            "threshold": stages.threshold.in_force,
            "svm_in_use": float(any(Team.SVM in each.feedback.team for each in groups.stages)),
        }

    def snapshot(self) -> Changes:
        """The state. The caller must keep it: the next snapshot says what has changed since."""
        return self._state.save()

    def restore(self, saved: Parts, journal: Iterable[Step]) -> Restored:
        """Load a snapshot into a new task and follow the journal since, with the output muted.

        Whatever is damaged, or void under today's settings, starts afresh; the rest is kept.
        """
        restored = load_snapshot(self._state, saved)
        for step in journal:
            self._follow(step, restored)
            self._state.announcements.announce(step.alerts)
        self.activity.take()  # all of it was counted and said the first time
        self._just_restored = True
        restored.report(self.activity)
        return restored

    def _step(self, offered: Events, labels: Labels) -> Output:
        announce, owed = self._state.announcements.announce, self._owed_alerts(offered)
        ignored = self._hearing.standing.ignores(offered.key_hashes(), offered.times)
        detected = self._detect(offered, ignored)
        rejections = _rejections(offered, detected)
        decisions, results = self._decide(detected, ignored), detected.results
        if results and self.entities:  # a caller may keep the outputs, and backgrounds are large
            events = msgspec.structs.replace(results.events, background=None)
            results = msgspec.structs.replace(results, events=events)
        step = Step(
            results.events if results else offered[:0],
            labels,
            decisions,
            announce(owed + detected.alerts),
            offered.compact() if rejections else None,
        )
        closings = self._hear(step)
        if not self._state.groups.room:
            step = msgspec.structs.replace(step, ends_block=True)
        step.alerts.extend(announce(closings + self._end_block(offered)))
        return Output(step, results, rejections, step.alerts)

    def _hear(self, step: Step) -> list[Alert]:
        """A label that meets no event sets no lesson: whether a `Sift` lets it by can depend on
        the batch, as when its event was rejected or has just been evicted."""
        groups, labels, unmet = self._state.groups, step.labels, self.join.unmet
        closings = self._hearing.hear(step, groups.each)
        if len(labels) > self.join.unmet - unmet:
            last = (step.offered or step.events).offsets[-1:]
            groups.set_lesson(next_event=bool((last < labels.before[-1]).all()))
        return closings

    def _owed_alerts(self, events: Events) -> list[Alert]:
        """The first event after a restore brings the readers of the alerts up to date."""
        if not (self._just_restored and len(events)):
            return []
        self._just_restored = False
        return self._state.announcements.corrections(self.open_alerts(), int(events.times[0]))

    def _detect(self, events: Events, ignored: Bools) -> Detected:
        if not len(events):
            return Detected(events.offsets, ignored, None, [])
        events = self._described(events, ~ignored)
        return self._state.groups.detect(events, ~ignored, self._hearing.standing.ignored)

    def _described(self, events: Events, learn: Bools) -> Events:
        return self.entities.describe(events, learn) if self.entities and len(events) else events

    def _end_block(self, events: Events) -> list[Alert]:
        """If these events have brought the block to its end, or a round that had labels."""
        groups = self._state.groups
        if groups.room:
            return []
        if self.entities:
            self.entities.learn()
        if not groups.at_block_end:
            groups.learn()
            return []
        if self.entities:
            self.entities.end_block([stages.schema for stages in groups.stages])
        return groups.end_block(int(events.times[-1]))

    def _follow(self, step: Step, restored: Restored) -> None:
        """The labels of a step take effect at the first round's end that doesn't precede them."""
        learning = restored.learning
        if learning and step.raw and self._state.intervals:
            self._state.intervals.add(step.raw)
        offered = step.offered or step.events
        if restored.entities and not learning:
            ignored = self._hearing.standing.ignores(offered.key_hashes(), offered.times)
            self._described(offered, ~ignored)
        run, left = offered[:0], len(offered)
        for run, _ in self._blocks(offered, Labels.none()) if learning else ():
            self._detect(run, self._hearing.standing.ignores(run.key_hashes(), run.times))
            if left := left - len(run):
                self._end_block(run)
        self._hear(step)
        self._end_block(run)

    def _runs(self, events: Events, labels: Labels) -> Iterator[tuple[Events, Labels]]:
        """A label of an incident or a span bears on the next event, so it ends a run."""
        for place in sorted(set(labels.before[labels.wide].tolist())):
            count, (heard, labels) = (
                int(np.searchsorted(events.offsets, place)),
                labels.split(place),
            )
            yield from self._blocks(events[:count], heard)
            events = events[count:]
            if not len(events) and not len(labels):
                return
        yield from self._blocks(events, labels)

    def _blocks(self, events: Events, labels: Labels) -> Iterator[tuple[Events, Labels]]:
        """Split the input wherever a block may end. Labels after that point wait their turn."""
        while len(events) >= (room := self._room(events, labels)):
            heard, labels = labels.split(events.offsets[room - 1])
            yield events[:room], heard
            events = events[room:]
            if not len(events) and not len(labels):
                return
        yield events, labels

    def _room(self, events: Events, labels: Labels) -> int:
        groups = self._state.groups
        if not len(labels):
            return groups.room
        return groups.room_with_label(int(events.offsets.searchsorted(labels.before[0])))

    def _decide(self, detected: Detected, ignored: Bools) -> Decisions:
        if (results := detected.results) is None:
            return Decisions.none()
        ignored, groups = ignored[detected.usable], detected.groups[detected.usable]
        chances, audited = results.chances, results.audited
        self.activity.count(EVENTS, len(audited))
        self.activity.count(ANOMALIES, len(results.incidents))
        self.activity.count(AUDITS, np.count_nonzero(audited))
        uneven = np.count_nonzero(chances[chances != self.settings.labels.audit_share])
        return Decisions(
            results.scores,
            results.flagged,
            audited,
            results.incidents,
            ignored if np.count_nonzero(ignored) else None,
            groups.astype(np.uint8) if np.count_nonzero(groups) else None,
            results.events.tags(),
            chances if uneven else None,
        )


def _rejections(offered: Events, detected: Detected) -> list[Rejection]:
    if not len(rows := (~detected.usable).nonzero()[0]):
        return []
    pairs = zip(offered.offsets[rows].tolist(), detected.groups[rows].tolist(), strict=True)
    return [
        Rejection(at, *(_NO_GROUP if group == NO_GROUP else _NO_FEATURES)) for at, group in pairs
    ]
