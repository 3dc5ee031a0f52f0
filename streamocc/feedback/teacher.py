"""Learns from labels. They take effect between blocks of events, whatever the batches were."""

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Array, Bools, Floats, one_thread
from streamocc.config import Settings
from streamocc.detection.detector import Advice, Detector
from streamocc.detection.scorer import Assessment
from streamocc.evaluation.matching import VERDICT
from streamocc.feedback import counters, steering
from streamocc.feedback.cases import Cases, CaseStore
from streamocc.feedback.corrector import Corrector, Examples, margins
from streamocc.feedback.ledger import ENTRY, Ledger
from streamocc.packing import Changes, Parts, pack, part
from streamocc.records import Events

_MAX_PENDING = 65_536
_MIN_SURPRISES, _SURPRISE_SHARE = 4, 0.1  # of the support vectors
_REST_SHARE, _MAX_REST = 1 / 16, 8192  # events between fits: a share of the stream so far


class _State(msgspec.Struct):
    examples: Examples
    pending: list[Array] = []  # verdicts, as bytes
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    corrector: Corrector | None = None
    in_use: bool = False
    surprises: int = 0  # labels since the last fit that it left inside the margin
    seen: int = 0
    last_fit: int = 0
    threshold: float | None = None
    target: float | None = None


class _Saved(msgspec.Struct):
    state: _State | None


class Teacher:
    def __init__(self, settings: Settings, activity: Activity, saved: Parts | None = None) -> None:
        self._settings = settings
        self._activity = activity
        self._state: _State | None = None
        if saved is not None and settings.feedback.enabled:
            self._state = part(saved, "feedback", _Saved).state
        self._store = CaseStore(self._state.examples.scaled.shape[1]) if self._state else None
        if self._store and saved is not None:
            self._store.load(saved)
        self._changed = self._state is None

    @property
    def svm_in_use(self) -> bool:
        return bool(self._state and self._state.in_use)

    def threshold(self, default: float) -> float:
        goal, state = self._settings.threshold, self._state
        if goal.fixed is not None:
            return goal.fixed
        pinned = goal.objective == "false_alarm_rate"
        return default if pinned or not state or state.threshold is None else state.threshold

    def corrected(self, assessment: Assessment) -> Floats:
        if self._state and self._state.corrector and self._state.in_use:
            return self._state.corrector.correct(assessment.reading.scaled, assessment.scores)
        return assessment.scores

    def advise(self, events: Events, assessment: Assessment, default: float) -> Advice:
        """Correct the scores, and keep the features for when the labels come."""
        scores, scaled = assessment.scores, assessment.reading.scaled
        extra: dict[str, Floats] = {}
        if not self._settings.feedback.enabled:
            return Advice(scores, self.threshold(default), extra)
        state = self._state = self._state or _State(Examples.none(scaled.shape[1]))
        self._store = self._store or CaseStore(scaled.shape[1])
        # An event that resembles its neighbours is a fair test only of an SVM that predates it.
        on_record = np.where(assessment.recall.active, np.inf, np.nan)
        if state.corrector and (state.in_use or assessment.recall.active.any()):
            corrected = state.corrector.correct(scaled, scores)
            on_record = np.where(assessment.recall.active, corrected, np.nan)
            if state.in_use:
                scores, extra = corrected, {"svm": corrected - scores}
        advice, ids = Advice(scores, self.threshold(default), extra), events.ids.hashes()
        when = events.key_hashes(), assessment.table.times
        cases = Cases(ids, *when, assessment.scores, on_record, assessment.values, scaled)
        drawn = events.drawn(self._settings.labels.audit_share)
        self._store.add(cases, drawn | (scores > advice.threshold))
        state.seen, self._changed = state.seen + len(events), True
        return advice

    def hear(self, verdicts: Array) -> None:
        if (state := self._state) and len(verdicts):
            state.pending.append(verdicts.copy().view(np.uint8))
            if sum(map(len, state.pending)) > 2 * _MAX_PENDING * VERDICT.itemsize:
                state.pending = [self._take_pending(state).view(np.uint8)]
            self._changed = True

    def teach(self, detector: Detector) -> None:
        """At the end of a block."""
        if not (state := self._state) or not self._store:
            return
        default = detector.default_threshold
        if state.pending:
            with one_thread():
                self._learn(state, self._store, detector)
            self._review(state, default)
        if state.target is not None or state.threshold is not None:
            self._steer(state, default)

    def snapshot(self) -> Changes:
        changed, self._changed = self._changed, False
        own: Changes = {"feedback": pack(_Saved(self._state)) if changed else None}
        return own | (self._store.snapshot() if self._store else {})

    def _take_pending(self, state: _State) -> Array:
        pending, state.pending = np.concatenate(state.pending), []
        return pending.view(VERDICT)[-_MAX_PENDING:]

    def _learn(self, state: _State, store: CaseStore, detector: Detector) -> None:
        verdicts = self._take_pending(state)
        if verdicts["corrects"].any():
            ids = verdicts["event"]["id"]
            state.ledger.withdraw(withdrawn := ids[verdicts["corrects"]])
            state.examples = state.examples.rows(~np.isin(state.examples.ids, withdrawn))
            last = len(ids) - 1 - np.unique(ids[::-1], return_index=True)[1]
            verdicts, state.surprises = verdicts[np.sort(last)], state.surprises + _MIN_SURPRISES
        events, anomalous = verdicts["event"], verdicts["anomalous"]
        cases, found = store.find(events["id"], events["flagged"] | events["audited"])
        self._activity.count(counters.LESSONS, found.sum(), "models")
        self._activity.count(counters.LESSONS, (~found).sum(), "threshold")
        telling = cases.rows(rows := found & (anomalous | events["flagged"]))
        edits = detector.amend(telling.keys, telling.times, telling.values, ~anomalous[rows])
        self._activity.count(counters.WINDOW_EDITS, edits)

        entries = np.zeros(len(verdicts), ENTRY)
        for name in ("id", "score", "flagged", "audited"):
            entries[name] = events[name]
        entries["anomalous"], entries["corrected"] = (
            anomalous,
            events["score"] if state.in_use else np.nan,
        )
        entries["score"][found] = cases.scores[found]
        cases = cases.rows(found)
        latest = self._study(state, cases, anomalous[found])
        on_record = np.where(np.isinf(cases.corrected), np.nan, cases.corrected)
        entries["linked"][found] = linked = ~np.isnan(cases.corrected)
        entries["corrected"][found] = np.where(linked, on_record, latest)
        state.ledger.add(entries)

    def _study(self, state: _State, cases: Cases, anomalous: Bools) -> Floats:
        """Returns each case's score from an SVM that had not seen its label."""
        corrected = np.full(len(anomalous), np.nan)
        if state.corrector:
            corrected = state.corrector.correct(cases.scaled, cases.scores)
        best = np.where(np.isnan(corrected), cases.scores, corrected)
        hard = np.where(anomalous, 1, -1) * margins(best) < 1
        new = Examples(cases.ids, cases.scaled, cases.scores, anomalous, hard)
        state.surprises += int(hard.sum())
        support = len(state.corrector.svm.weights) if state.corrector else 0
        rested = state.seen - state.last_fit >= min(_REST_SHARE * state.seen, _MAX_REST)
        if rested and state.surprises >= max(_MIN_SURPRISES, _SURPRISE_SHARE * support):
            # An SVM that has yet to prove itself needs labels to do it on, and no more may come.
            withheld = (np.arange(len(hard)) % 2 == 1) & (not state.in_use)
            state.examples, new = state.examples.extended(new.rows(~withheld)), new.rows(withheld)
            if len(state.examples.ids):
                state.corrector = Corrector.fit(state.examples)
                corrected[withheld] = state.corrector.correct(new.scaled, new.scores)
                state.surprises, state.last_fit = int(new.hard.sum()), state.seen
                self._activity.count(counters.SVM_FITS)
        state.examples = state.examples.extended(new)
        return corrected

    def _review(self, state: _State, default: float) -> None:
        weights, complete = state.ledger.weights(self._settings.labels.audit_share)
        in_use = state.ledger.favours_svm(weights, self.threshold(default), state.in_use)
        if in_use != state.in_use:
            state.in_use = in_use
            news = "helps, so it joins the score" if in_use else "has stopped helping, so it rests"
            self._activity.say(f"the SVM trained on labels {news}")
        goal = self._settings.threshold
        if goal.fixed is None and goal.objective != "false_alarm_rate":
            curve = state.ledger.curve(weights, in_use)
            state.target = steering.target(curve, complete, goal, default)

    def _steer(self, state: _State, default: float) -> None:
        """With no target, the threshold walks back to the false-alarm rate and then follows it."""
        before = self.threshold(default)
        after = steering.step(before, default if state.target is None else state.target)
        state.threshold = None if state.target is None and after == before else after
        if after != before and self.threshold(default) == after:
            self._activity.count(counters.THRESHOLD_MOVES, value="up" if after > before else "down")
            self._activity.say(f"labels move the threshold from {before:.3g} to {after:.3g}")
