"""When the models learn: at fixed counts of events, whatever the size of a batch."""

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Floats, Ints, one_thread, scramble
from streamocc.config import Settings
from streamocc.detection import ensemble, findings, refitting
from streamocc.detection.features import Features
from streamocc.detection.scorer import Assessment, Scorer
from streamocc.detection.spheres import spaced
from streamocc.detection.steadiness import Steadiness
from streamocc.detection.threshold import SHORT_SPELL, RecentScores, SpellScores

_UNUSUAL = 0.005  # the rate at which normal events pass `level`
_MAX_LEVEL = 5.0  # heavy tails must not open the window to every burst
_SHARED = -1  # in place of a slot: the shared profile, which scores a key that is too new
_REFIT_EVERY, _KEY_REFIT_EVERY, _MIN_INTERVAL = 4096, 1024, 128
_REFIT_DAYS = 2
_BLOCK, _YOUNG_BLOCK, _YOUTH = 1024, 256, 8192
_STEADY_REFIT_EVERY, _STEADY_STEP_EVERY = 32_768, 8192
_STEP_EVERY, _UPDATE_STRIDE = 2048, 8  # river's step takes one event in 8 of these
_WATCH_STRIDE = 4
_INFANCY = 2048
_SAMPLE = 512
_MIN_SCORES = 128


class Progress(msgspec.Struct):
    features: Features
    seen: int = 0
    last_refit: int = 0
    next_refit: int = 0
    last_step: int = 0
    next_block: int = 0
    members: ensemble.Ensemble = {}
    block: list[Floats] = []
    recent: RecentScores = msgspec.field(default_factory=RecentScores)
    emitted: RecentScores = msgspec.field(default_factory=RecentScores)
    in_spells: SpellScores = msgspec.field(default_factory=SpellScores)
    steadiness: Steadiness | None = None  # where the baseline is old and events come fast
    level: float = 0.0  # above it a score is unusual, whatever threshold the user wants
    threshold: float = 0.0
    goal: str = ""  # the settings that `threshold` was found under
    cyclic: bool | None = None
    announced: dict[str, list[str]] = {}


class Learner:
    def __init__(self, progress: Progress, settings: Settings, activity: Activity) -> None:
        self.progress = progress
        self.scorer = Scorer(progress.features, settings, activity)
        self._settings = settings
        self._activity = activity

    def learn(self, assessment: Assessment, emitted: Floats) -> None:
        """`emitted` holds the scores after feedback."""
        progress = self.progress
        spells = self.scorer.admit(assessment, progress.level, progress.seen)
        # At first a long spell more likely means a poor baseline, so its start counts at once.
        early = progress.seen + np.arange(len(spells)) < _INFANCY
        ordinary = spells <= SHORT_SPELL * early
        progress.recent.add(assessment.scores[ordinary])
        progress.emitted.add(emitted[ordinary])
        if len(held := np.flatnonzero(~ordinary)):
            slots = assessment.slots[held]
            owners = np.where(self.scorer.own.fitted[slots], slots, _SHARED)
            progress.in_spells.add(owners, spells[held], assessment.scores[held], emitted[held])
        taught = slice(-progress.seen % _UPDATE_STRIDE, None, _UPDATE_STRIDE)
        progress.block.append(assessment.reading.white[taught][spells[taught] == 0])
        if progress.steadiness:
            watched = slice(-progress.seen % _WATCH_STRIDE, None, _WATCH_STRIDE)
            progress.steadiness.observe(assessment.shared_values[watched])
        progress.seen += len(spells)
        self._refit_keys(assessment.slots)
        if progress.seen >= progress.next_block:
            self._close_block()

    def begin(self) -> None:
        """The first fit, on the events of the warm-up."""
        self._refit()
        self._refit_keys(np.arange(self.scorer.keys.used if self.scorer.keys else 0))
        self._open_block(_YOUNG_BLOCK)

    def set_threshold(self) -> None:
        """A pinned rate holds for the scores as emitted; any other, for the one-class scores."""
        progress, goal = self.progress, self._settings.threshold
        level, progress.threshold = progress.recent.passed_at(_UNUSUAL, goal.false_alarm_rate)
        progress.level, progress.goal = min(level, _MAX_LEVEL), repr(goal)
        enough = len(progress.emitted.latest(_MIN_SCORES)) == _MIN_SCORES
        if goal.objective == "false_alarm_rate" and enough:
            (progress.threshold,) = progress.emitted.passed_at(goal.false_alarm_rate)

    def forget_emitted(self) -> None:
        """The one-class scores stand in for them until there are enough new ones."""
        self.progress.emitted = RecentScores([np.empty(0)])
        self.set_threshold()

    def _close_block(self) -> None:
        """A steady stream gets fewer refits, fewer steps and longer blocks."""
        progress = self.progress
        steady = progress.seen == progress.next_refit and self._steady()
        if steady and progress.seen - progress.last_refit < _STEADY_REFIT_EVERY:
            progress.next_refit += _REFIT_EVERY
        step_every = _STEADY_STEP_EVERY if steady else _STEP_EVERY
        if progress.seen == progress.next_refit:
            self._refit()
        elif progress.seen - progress.last_step >= step_every:
            rows = spaced(np.concatenate(progress.block), _STEP_EVERY // _UPDATE_STRIDE)
            with one_thread():
                ensemble.update(progress.members, rows)
            progress.block, progress.last_step = [], progress.seen
        usual = _YOUNG_BLOCK if progress.seen < _YOUTH else _BLOCK
        self._open_block(_REFIT_EVERY if steady else usual)

    def _steady(self) -> bool:
        """A spell may be a change that a refit has to adopt."""
        steadiness, recent = self.progress.steadiness, self.progress.recent
        calm = self.scorer.shared.windows.records["held"][0] <= SHORT_SPELL
        return bool(steadiness and steadiness.verdict(recent.latest(_REFIT_EVERY)) and calm)

    def _open_block(self, length: int) -> None:
        progress = self.progress
        progress.next_block = min(progress.seen + length, progress.next_refit)
        if progress.seen < _YOUTH or progress.seen == progress.last_step:
            ended = progress.in_spells.release(self._spell_lengths)
            progress.recent.add(ended["score"])
            progress.emitted.add(ended["emitted"])
            self.set_threshold()

    def _spell_lengths(self, owners: Ints) -> Ints:
        own, shared = (
            each.windows.records["held"] for each in (self.scorer.own, self.scorer.shared)
        )
        # A saved slot may be past the last one, if there is now room for fewer keys.
        return np.where(owners == _SHARED, shared[0], own.take(owners, mode="clip"))

    def _refit_keys(self, slots: Ints) -> None:
        keys, profiles = self.scorer.keys, self.scorer.own
        if keys is None or not len(due := slots[keys.records["until_refit"][slots] == 0]):
            return
        none = np.zeros(len(self.progress.features.names), bool)
        with one_thread():
            for fitted in refitting.fit(
                profiles, np.unique(due), self._settings.detector, self._activity, none
            ):
                refitting.finish(profiles, fitted, self.progress.members)
                age = profiles.windows.records["offered"][fitted.slots]
                keys.records["until_refit"][fitted.slots] = _interval(age, fitted, _KEY_REFIT_EVERY)

    def _refit(self) -> None:
        progress, scorer = self.progress, self.scorer
        # A counter's level says nothing of a new key, and its rate isn't known yet.
        rising = findings.counters(scorer) & (scorer.keys is not None)
        with one_thread():
            (fitted,) = refitting.fit(
                scorer.shared,
                np.zeros(1, np.int64),
                self._settings.detector,
                self._activity,
                rising,
            )
            progress.members = ensemble.refit(
                progress.members, self._sample(fitted), self._settings, self._activity
            )
            scores = refitting.finish(scorer.shared, fitted, progress.members)
        age = scorer.shared.windows.records["offered"] // 2
        progress.next_refit = progress.seen + int(_interval(age, fitted, _REFIT_EVERY)[0])
        progress.steadiness = None
        if _interval(age, fitted, _STEADY_REFIT_EVERY) == _STEADY_REFIT_EVERY:
            windows = scorer.shared.windows
            rows = windows.rows[0, : windows.records["filled"][0]]
            progress.steadiness = Steadiness.at_refit(rows, progress.recent.latest(_REFIT_EVERY))
        progress.last_refit = progress.last_step = progress.seen
        progress.block = []
        findings.announce(scorer, progress.features, progress.announced, self._activity)
        # Scores from before a cycle came into use, or went out of it, say nothing of those to come.
        cyclic = scorer.keys is None and bool(scorer.shared.cycles.rhythms["period"].any())
        if cyclic != progress.cyclic:
            progress.recent, progress.emitted = (RecentScores([scores.ravel()]) for _ in range(2))
            progress.in_spells, progress.cyclic = SpellScores(), cyclic

    def _sample(self, shared: refitting.Fit) -> Floats:
        """Whitened rows from the windows of the keys that have models, else from the shared one."""
        profiles = self.scorer.own
        fitted = np.flatnonzero(profiles.fitted)
        if self.scorer.keys is None or not len(fitted):
            rows = spaced(shared.rows[0], _SAMPLE)
            return self.scorer.shared.whitening.apply(np.zeros(len(rows), np.int64), rows)[1]
        draws = (scramble(self.progress.seen + np.arange(_SAMPLE)) >> np.uint64(1)).astype(np.int64)
        slots = fitted[(draws >> 32) % len(fitted)]
        rows = profiles.residuals(slots, draws % profiles.windows.records["filled"][slots])
        return profiles.whitening.apply(slots, profiles.scales.apply(slots, rows))[1]


def _interval(age: Ints, fitted: refitting.Fit, longest: int) -> Ints:
    """Events until the next refit: fewer while a baseline is young, or where events are rare."""
    by_time = np.maximum(_REFIT_DAYS * fitted.events_per_day, _MIN_INTERVAL)
    return np.asarray(np.fmin(age.clip(_MIN_INTERVAL // 2, longest), by_time), np.int64)
