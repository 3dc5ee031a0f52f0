"""The one owner of the threshold: it decides which events flag."""

import math
import statistics
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.alerting.audits import Draw
from streamocc.alerting.budget import Budget
from streamocc.alerting.false_alarms import FalseAlarms
from streamocc.arrays import Bools, Floats
from streamocc.config import Settings
from streamocc.detection.ensemble import Reading
from streamocc.detection.scoring import ORDINARY, Scores
from streamocc.features.extraction import Features
from streamocc.figures import apart
from streamocc.records import Events
from streamocc.state.store import Store

THRESHOLD_MOVES = Counted(
    "threshold_moves", "Steps of the threshold towards its objective.", "direction", ("up", "down")
)

_MAX_STEP, _MIN_STEP = 0.25, 0.05  # in asinh(score): a step raises a high score by 28% at most
_SAMPLED = 16  # so many thresholds, of one event in so many, stand for the partition


class Flags(NamedTuple):
    """For each event."""

    scores: Floats
    thresholds: Floats
    flagged: Bools
    chances: Floats  # of an audit


class _State(msgspec.Struct):
    latest: list[float] = []  # the thresholds for the false-alarm rate, of a few recent events
    default: float = 3.8  # their median when the last block ended
    position: float | None = None  # where labels have moved it to
    corrected: bool = False  # the histograms hold scores that the SVM has corrected
    measured: float | None = None  # what gives labelled normal events the pinned rate on those


class Threshold:
    """Each key's threshold gives it the false-alarm rate, until labels give the partition a better
    one or `threshold.fixed` overrules both. A pinned rate holds for the scores as emitted; any
    other for the scores before feedback. A review budget raises it as far as it must, and as the
    objective it alone sets it."""

    def __init__(self, store: Store, whole: Settings, activity: Activity) -> None:
        settings, zone = whole.threshold, whole.detector.timezone
        cases = settings.reviews_per_day
        self.budget = Budget(store, cases, zone, activity) if cases else None
        self.false_alarms = FalseAlarms.declare(store, settings.false_alarm_rate)
        self._state = store.stage("threshold", version=1).record("state", _State())
        self._store, self._settings, self._activity = store, settings, activity
        self._pinned = settings.objective == "false_alarm_rate"
        self._spending = settings.objective == "review_budget"
        self._overruled = self._pinned or self._spending or settings.fixed is not None
        if self._overruled:
            self._state.position = None

    @property
    def default(self) -> float:
        """What the false-alarm rate gives a typical key. It changes only between blocks."""
        return self._state.default

    @property
    def in_force(self) -> float:
        fixed, position = self._settings.fixed, self._state.position
        own = fixed if fixed is not None else self.default if position is None else position
        level = self.budget.level if self.budget else None
        return own if level is None else level if self._spending else max(own, level)

    @property
    def target_rate(self) -> float:
        """The false-alarm rate, or NaN while something else sets the threshold."""
        others = self._settings.fixed, self._state.position, self._state.measured, self.budget
        return self._settings.false_alarm_rate if set(others) == {None} else math.nan

    def follow(
        self, features: Features, reading: Reading, plain: Scores, emitted: Floats, seen: int
    ) -> Floats:
        """What the false-alarm rate gives each of the events after the first `seen`."""
        followed, learn = emitted if self._pinned else plain.scores, features.learn
        defaults = self.false_alarms.follow(
            reading.judges, followed, plain.series, reading.verdicts, learn, reading.scaled.shape[1]
        )
        if self._state.measured is not None:  # the SVM leaves series alone
            defaults = np.where(plain.series, defaults, self._state.measured)
        sampled = slice(-seen % _SAMPLED, None, _SAMPLED)
        latest = self._state.latest + defaults[sampled][learn[sampled]].tolist()
        self._state.latest = latest[-_SAMPLED:]
        return defaults

    def decide(
        self,
        events: Events,
        defaults: Floats,
        plain: Scores,
        emitted: Floats,
        severe: Bools,
        draw: Draw,
    ) -> Flags:
        """Smoothing carries a high score over, but an event that is ordinary in itself doesn't
        flag: its score stops at the threshold. And it dilutes a spike, but the threshold gives way
        to an event that is `severe`, unless feedback has lowered its score.
        """
        shared = self._state.position if self._settings.fixed is None else self._settings.fixed
        thresholds = defaults if shared is None else np.full(len(emitted), shared)
        # Wherever labels have put the threshold, they must not change the order of the scores.
        anchors = defaults if self._settings.fixed is None else thresholds
        carried = (plain.evidence < ORDINARY) & (plain.scores > plain.evidence)
        scores = np.where(carried, np.minimum(emitted, anchors), emitted)
        if self._settings.fixed is None and np.count_nonzero(severe):
            yields = severe & (emitted >= plain.scores) & (scores <= thresholds)
            thresholds = np.where(yields, scores - _MIN_STEP, thresholds)
        if not self.budget:
            flagged = scores > thresholds
            return Flags(scores, thresholds, flagged, draw.chances(flagged))
        floors = np.full(len(scores), -np.inf) if self._spending else thresholds
        thresholds, chances = self.budget.spend(events, scores, floors, defaults, draw)
        return Flags(scores, thresholds, scores > thresholds, chances)

    def resume(self, position: float | None) -> None:
        """Go on from where labels had moved it to, unless the settings overrule them."""
        self._state.position = None if self._overruled else position

    def end_block(self) -> None:
        self._state.default = statistics.median(self._state.latest or [self.default])

    def expect(self, *, corrected: bool) -> None:
        """When the SVM joins or rests the scores change, so a pinned rate is found afresh."""
        state, keys, corrected = self._state, self.false_alarms.keys, corrected and self._pinned
        if corrected != state.corrected:
            used = np.flatnonzero(keys["threshold"])
            self._store.touch(used)
            keys[used] = 0
        state.corrected, state.measured = corrected, state.measured if corrected else None

    def steer(self, target: float | None, *, at_once: bool = False) -> None:
        """One bounded step towards what labels ask for; with None, back to the default. It goes
        `at_once` when other learners give the scores, since its place among the old is no guide.

        Under a pinned rate, `target` is what gives that rate on the scores that the SVM corrects.
        """
        self._state.measured = target if self._pinned else None
        if self._overruled:
            return
        state = self._state
        before = self.default if state.position is None else state.position
        gap = math.asinh(self.default if target is None else target) - math.asinh(before)
        if abs(gap) < _MIN_STEP:
            state.position = None if target is None else before
            return
        step = gap if at_once else min(max(gap, -_MAX_STEP), _MAX_STEP)
        state.position = math.sinh(math.asinh(before) + step)
        self._activity.count(THRESHOLD_MOVES, value="up" if gap > 0 else "down")
        former, latest = apart(before, state.position, 3)
        self._activity.say(f"labels move the threshold from {former} to {latest}")
