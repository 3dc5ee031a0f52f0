"""The stage that learns from labels."""

from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.alerting.threshold import Flags, Threshold
from streamocc.arrays import Array, Bools, Floats, Ints, one_thread
from streamocc.config import Settings
from streamocc.detection.ensemble import Reading
from streamocc.detection.scoring import Scores
from streamocc.features.compact import expanded
from streamocc.feedback.boosting import TREES_GROWN
from streamocc.feedback.descent import descend
from streamocc.feedback.examples import Kind
from streamocc.feedback.gate import choose, informative
from streamocc.feedback.history import History, entries_of, presumed_entries
from streamocc.feedback.learners import Cases, Learners, Lesson
from streamocc.feedback.margin import SVM_FITS
from streamocc.feedback.objective import find_target
from streamocc.feedback.pages import Scored
from streamocc.feedback.presumption import Presumption
from streamocc.feedback.suppression import Suppression
from streamocc.feedback.team import Team
from streamocc.feedback.waiting import DROPPED, Waiting
from streamocc.labels.coverage import Coverage
from streamocc.labels.matching import VERDICT
from streamocc.records import Events
from streamocc.state.store import Store

LABELS_USED = Counted(
    "feedback_labels",
    "Labels by what they could teach: the models too, or only the threshold (features were gone).",
    "taught",
    ("models", "threshold"),
)
FEEDBACK_COUNTERS = (LABELS_USED, DROPPED, SVM_FITS, TREES_GROWN)

_RECENT = 1024  # events
_MAX_HEARD = 65_536  # labels in one block: more would hold up its end, and teach no more


class Advice(NamedTuple):
    """For each event."""

    scores: Floats
    shown: dict[str, Floats]  # what each kind of feedback added to the score, while it takes part


class _State(msgspec.Struct):
    seen: int = 0  # events
    heard: list[Array] = []  # the verdicts of this block
    suppression: Suppression | None = None
    team: Team = Team.NONE  # that passed the gate
    presumption: Presumption = msgspec.field(default_factory=Presumption)
    presuming: bool = False
    target: float | None = None
    goal: str = ""  # the settings that `target` was found under


class Feedback:
    """Corrects scores as labels would have them, and says which threshold labels ask for.

    Labels take effect only in `learn`, between rounds, so batching changes nothing. It changes no
    other stage. With `feedback.enabled` off it passes scores through, and learns nothing.
    """

    def __init__(
        self, store: Store, row: np.dtype[np.void], settings: Settings, activity: Activity
    ) -> None:
        stage = store.stage("feedback", version=1)
        self.waiting = Waiting(stage, row, settings, activity)
        self.learners = Learners(stage, row, activity)
        self.history = stage.record("history", History())
        self._state = stage.record("state", _State())
        self._settings, self._activity = settings, activity
        self._enabled, self._goal = settings.feedback.enabled, repr(settings.threshold)

    @property
    def team(self) -> Team:
        """The learners that take part in the score."""
        team = self._state.team
        return team & self.learners.fitted if team and self._enabled else Team.NONE

    def advise(self, events: Events, values: Floats, reading: Reading, plain: Scores) -> Advice:
        """It changes nothing."""
        scores, shown = plain.scores, dict[str, Floats]()
        if team := self.team:
            cases = Cases(reading.scaled, values, scores, plain.series, events.key_hashes())
            scores, shown = self.learners.correct(cases, team)
        if self._enabled and (suppression := self._state.suppression):
            before, scores = scores, suppression.apply(events.key_hashes(), reading.scaled, scores)
            shown["precedents"] = scores - before
        return Advice(scores, shown)

    def rescore(self, cases: Cases, rows: Ints, leading: Array) -> Floats:
        """What the learners make of these rows if their first scaled features are `leading`."""
        cases = Cases._make(column[rows] for column in cases)
        cases.scaled[:, : leading.shape[1]] = leading
        return self.learners.correct(cases, self.team)[0]

    def remember(
        self, events: Events, values: Floats, reading: Reading, plain: Scores, flags: Flags
    ) -> None:
        """Keep these events' features for when their labels come."""
        if self._enabled:
            whose, scores = (events.ids.hashes, events.key_hashes()), (plain.scores, flags.scores)
            audited = events.luck() < flags.chances
            marks = flags.flagged, audited, plain.series
            scored = Scored(*whose, *scores, reading.scaled, values, *marks)
            self._state.seen += len(events)
            self.history.flags += int(np.count_nonzero(flags.flagged))
            self.waiting.add(scored, events.arrivals)

    def hear(self, verdicts: Array) -> None:
        """Hold these VERDICTs of the join for the next `learn`."""
        if self._enabled and len(verdicts):
            heard = self._state.heard
            heard.append(verdicts.copy())
            # Merging as in a binary counter keeps the pieces few, and copies each label seldom.
            while len(heard) > 1 and 2 * len(heard[-1]) >= len(heard[-2]):
                heard[-2:] = [np.concatenate(heard[-2:])[-_MAX_HEARD:]]

    def learn(self, threshold: Threshold) -> float | None:
        """At the end of a round. Returns the threshold that labels ask for, if they suffice."""
        if not self._enabled:
            return None
        state = self._state
        if state.heard or state.presuming:
            with one_thread():
                self._study(min(threshold.default, threshold.in_force))
        if self.history.take_news() or state.goal != self._goal:
            with one_thread():
                self._review(threshold.default)
        return state.target

    def leads(self) -> tuple[Array, Array]:
        """The scaled features of the anomalies whose look-alikes an audit would teach about, and
        of recent unflagged events."""
        coverage = self.history.coverage(self._settings.labels.audit_share)
        if not (self._enabled and coverage is Coverage.AUDITS):
            return np.empty((0, 0)), np.empty((0, 0))
        examples, recent = self.learners.examples.all(), self.waiting.latest(_RECENT)
        wanted = (examples["kind"] == Kind.ANOMALY) & ~examples["autocorrelated"]
        return examples["scaled"][wanted], expanded(recent["scaled"][~recent["flagged"]])

    def refit(self, team: Team, target: float | None) -> None:
        """Go on from examples and a history that were filled from elsewhere."""
        state = self._state
        with one_thread():
            self.learners.refit(state.seen)
            state.suppression = Suppression.fit(self.learners.examples.all())
        state.team, state.target = team, target
        state.goal = self._goal

    def move(self, present: "Feedback | None") -> None:
        """To another stream, where its waiting events will get no label. If it replaces a stage
        with the same features there, that one's events go on waiting."""
        self.waiting.replace(present.waiting if present else None)
        self._state.presumption = present._state.presumption if present else Presumption()

    def _take_verdicts(self) -> Array:
        """Each event's last verdict. What was learned of it before is withdrawn."""
        state = self._state
        verdicts = np.concatenate([np.empty(0, VERDICT), *state.heard])[-_MAX_HEARD:]
        ids, state.heard = verdicts["event"]["id"], []
        if (withdrawn := verdicts["corrects"] | state.presuming).any():
            self.history.withdraw(ids[withdrawn])
            self.learners.withdraw(ids[withdrawn])
            from_end = np.unique(ids[::-1], return_index=True)[1]
            verdicts = verdicts.take(np.sort(len(ids) - 1 - from_end))
        return verdicts

    def _gather(self) -> tuple[Array, Bools, Array]:
        """This block's labels as history entries, which of them have features, and those."""
        verdicts, state = self._take_verdicts(), self._state
        events, entries = verdicts["event"], entries_of(verdicts, self.team)
        found, waited, numbers = self.waiting.find(events["id"], events["time"])
        self._activity.count(LABELS_USED, found.sum(), "models")
        self._activity.count(LABELS_USED, (~found).sum(), "threshold")
        state.presumption.hear(numbers, verdicts["anomalous"][found], self.waiting)
        if state.presuming and len(ripe := state.presumption.ripe(self.waiting)):
            entries = np.concatenate([entries, presumed_entries(ripe)])
            return entries, np.append(found, np.ones(len(ripe), bool)), np.append(waited, ripe)
        return entries, found, waited

    def _study(self, threshold: float) -> None:
        (entries, found, waited), state = self._gather(), self._state
        plain = waited["score"].astype(float)
        alarms = (plain > threshold) & ~entries["presumed"][found]
        lesson = Lesson(waited, entries["anomalous"][found], alarms)
        scores = np.column_stack([plain, self.learners.learn(lesson, state.seen, self.team)])
        if suppression := state.suppression:
            scaled = expanded(waited["scaled"])
            for column in scores.T:
                column[:] = suppression.apply(waited["key"], scaled, column)
        entries["scores"][found] = scores
        entries["autocorrelated"][found] = waited["autocorrelated"]
        self.history.add(entries)

    def _review(self, default: float) -> None:
        state, goal, before = self._state, self._settings.threshold, self.team
        sample = self.history.sample(self._settings.labels.audit_share)
        if sample.presuming and not state.presuming:
            self._activity.say("only anomalies get labels, so events that get none teach as normal")
        state.team, state.presuming = choose(sample, self.learners.fitted, before), sample.presuming
        for notice in self.team.changes_from(before):
            self._activity.say(notice)
        credible = bool(self.team) or informative(sample, self.team)
        # Rare random labels call nearly every flag false. Only their strays give them away.
        noise = not credible and sample.has_strays
        state.suppression = None if noise else Suppression.fit(self.learners.examples.all())
        state.target = find_target(sample, self.team, credible, goal, default)
        if sample.coverage is not Coverage.ALL and not noise:
            bar = default if state.target is None else state.target
            state.target = descend(sample, self.team, goal, bar) or state.target
        state.goal = self._goal
