"""The deterministic core: everything about one partition of the events topic.

A task does no I/O and reads no clock. What it returns depends on the order of events and labels
alone, so a replay is what production would have done, and a restored task goes on as if it had
never stopped.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Floats
from streamocc.config import Settings
from streamocc.detection.counters import ALL as DETECTION
from streamocc.detection.detector import Detector, model_settings
from streamocc.errors import DamagedStateError
from streamocc.evaluation.join import FATES, Join
from streamocc.evaluation.scoreboard import OUTCOMES, Scoreboard
from streamocc.feedback.counters import ALL as FEEDBACK
from streamocc.feedback.teacher import Teacher, svm_was_in_use
from streamocc.packing import Changes, Parts, pack, part
from streamocc.records import Decisions, Events, Labels, Reason, Rejection, Results

EVENTS = Counted("events", "Events that got a result.")
ANOMALIES = Counted("anomalies", "Events that were flagged.")
RECOVERIES = Counted(
    "recoveries",
    "Times that a partition had to go on without some of its saved state or its input.",
    "cause",
    ("damaged_state", "missing_state", "newer_state", "changed_settings", "offsets_gone"),
)
COUNTERS = (EVENTS, ANOMALIES, RECOVERIES, FATES, OUTCOMES, *DETECTION, *FEEDBACK)

_NO_FEATURES = "the event holds no value in any feature"


class Step(msgspec.Struct, frozen=True):
    """An entry of the journal: what a task took in, and what it said."""

    events: Events
    labels: Labels
    decisions: Decisions


class Output(NamedTuple):
    """What came of a run of events and labels."""

    step: Step
    results: Results | None
    rejections: list[Rejection]


class Task:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.activity = Activity()
        self.detector = Detector(settings, self.activity)
        self.teacher = Teacher(settings, self.activity)
        self.join = Join(settings.labels, self.activity)
        self.scoreboard = Scoreboard.empty().under(settings.labels)

    def process(self, events: Events, labels: Labels) -> list[Output]:
        """Score and learn the events, and hear each label at its place among them."""
        outputs = []
        for run, heard in self._runs(events, labels):
            usable = self.detector.usable(run)
            rejections = [
                Rejection(offset, Reason.NO_FEATURES, _NO_FEATURES)
                for offset in run.offsets[~usable].tolist()
            ]
            run = run[usable] if rejections else run
            ends_block = len(run) == self.detector.room
            results = self.detector.process(run, self.teacher.advise) if len(run) else None
            step = Step(run, heard, self._decide(results))
            self._evaluate(step, ends_block)
            outputs.append(Output(step, results, rejections))
        return outputs

    def peek(self, events: Events) -> Floats:
        """Each event's score if it came next, or NaN if it would get none. Nothing changes."""
        if (assessment := self.detector.peek(events)) is None:
            return np.full(len(events), np.nan)
        return np.where(self.detector.usable(events), self.teacher.corrected(assessment), np.nan)

    def gauges(self) -> dict[str, float]:
        return self.detector.gauges() | {
            "threshold": self.teacher.threshold(self.detector.default_threshold),
            "svm_in_use": float(self.teacher.svm_in_use),
        }

    def snapshot(self) -> Changes:
        """The state. The caller must keep it: the next snapshot leaves out what hasn't changed."""
        own = {"model_settings": model_settings(self.settings), "scoreboard": self.scoreboard}
        packed: Changes = {name: pack(record) for name, record in own.items()}
        return packed | self.detector.snapshot() | self.teacher.snapshot() | self.join.snapshot()

    def restore(self, saved: Parts, journal: list[Step]) -> None:
        """Load a snapshot into a new task and follow the journal since, with the output muted.

        Whatever is damaged, or void under today's settings, starts afresh; the rest is kept.
        """
        damage = self.join.load(saved)
        try:
            scoreboard = part(saved, "scoreboard", Scoreboard)
            self.scoreboard = scoreboard.under(self.settings.labels)
        except DamagedStateError as error:
            damage.append(error)
        changed, learning, advised = [], False, True
        try:
            before = part(saved, "model_settings", dict[str, str])
            now = model_settings(self.settings)
            changed = [name for name in now if before.get(name) != now[name]]
            if not changed:
                self.detector, learning = Detector(self.settings, self.activity, saved), True
                advised = svm_was_in_use(saved)
                self.teacher = Teacher(self.settings, self.activity, saved)
        except DamagedStateError as error:
            damage.append(error)
        if advised and not self.teacher.svm_in_use:
            self.detector.advice_changed()

        for step in journal:
            self._follow(step, learning)
        self.activity.take()  # all of it was counted and said the first time

        if damage:
            self.activity.count(RECOVERIES, value="damaged_state")
            self.activity.say(
                f"damaged state: {damage[0]} ({len(damage)} in all). What it held starts afresh, "
                "and the rest is restored"
            )
        if changed:
            self.activity.count(RECOVERIES, value="changed_settings")
            self.activity.say(
                f"{' and '.join(changed)} changed, so the models warm up again. "
                "The waiting events and the confusion matrix are kept"
            )

    def _follow(self, step: Step, learning: bool) -> None:
        ends_block = learning and len(step.events) >= self.detector.room
        if learning:
            for run, _ in self._runs(step.events, Labels.none()):
                if len(usable := run[self.detector.usable(run)]):
                    self.detector.process(usable, self.teacher.advise)
        self._evaluate(step, ends_block)

    def _runs(self, events: Events, labels: Labels) -> Iterator[tuple[Events, Labels]]:
        """Split the input wherever the models change. Labels after that point wait their turn."""
        while len(events) >= (room := self.detector.room):
            heard, labels = labels.split(events.offsets[room - 1])
            yield events[:room], heard
            events = events[room:]
            if not len(events) and not len(labels):
                return
        yield events, labels

    def _decide(self, results: Results | None) -> Decisions:
        if results is None:
            return Decisions(np.empty(0), np.empty(0, bool), np.empty(0, bool))
        self.activity.count(EVENTS, len(results.events))
        self.activity.count(ANOMALIES, results.flagged.sum())
        passed = ~results.flagged & ~np.isnan(results.scores)
        drawn = results.events.drawn(self.settings.labels.audit_share)
        return Decisions(results.scores, results.flagged, passed & drawn)

    def _evaluate(self, step: Step, ends_block: bool) -> None:
        verdicts = self.join.process(step.events, step.decisions, step.labels)
        self.scoreboard.record(step.events.arrivals, step.decisions, verdicts, self.activity)
        self.teacher.hear(verdicts)
        if ends_block:
            self.teacher.teach(self.detector)
