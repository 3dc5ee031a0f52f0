"""Learns from labels. They take effect between blocks of events, whatever the batches were."""

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Array, Bools, Floats, one_thread
from streamocc.config import Settings
from streamocc.detection.detector import Advice, Detector
from streamocc.detection.scorer import Assessment
from streamocc.evaluation.matching import VERDICT
from streamocc.feedback import counters
from streamocc.feedback.cases import Cases, CaseStore
from streamocc.feedback.corrector import Examples
from streamocc.feedback.ledger import ENTRY, Ledger
from streamocc.feedback.steering import Steering
from streamocc.feedback.trainer import Trainer
from streamocc.packing import Changes, Parts, pack, part
from streamocc.records import Events

_MAX_PENDING, _MAX_PIECES = 65_536, 256


class _State(msgspec.Struct):
    pending: list[Array] = []  # verdicts, as bytes
    trainer: Trainer | None = None  # from the first scored event on
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    steering: Steering = msgspec.field(default_factory=Steering)
    in_use: bool = False
    credible: bool = True


class Teacher:
    def __init__(self, settings: Settings, activity: Activity, saved: Parts | None = None) -> None:
        self._settings = settings
        self._activity = activity
        self._state, self._changed = _State(), True
        self._store: CaseStore | None = None
        if saved is not None and settings.feedback.enabled:
            self._state = part(saved, "feedback", _State)
            if self._state.trainer:
                self._store = CaseStore(self._state.trainer.examples.scaled.shape[1])
                self._store.load(saved)

    @property
    def svm_in_use(self) -> bool:
        return self._state.in_use

    def threshold(self, default: float) -> float:
        return self._state.steering.threshold(self._settings.threshold, default)

    def corrected(self, assessment: Assessment) -> Floats:
        trainer = self._state.trainer
        if trainer and trainer.corrector and self._state.in_use:
            return trainer.corrector.correct(assessment.reading.scaled, assessment.scores)
        return assessment.scores

    def advise(self, events: Events, assessment: Assessment, default: float) -> Advice:
        """Correct the scores, and keep the features for when the labels come."""
        state, plain, scores = self._state, assessment.scores, self.corrected(assessment)
        shown = {"svm": scores - plain} if state.in_use else {}
        advice = Advice(scores, self.threshold(default), shown)
        if not self._settings.feedback.enabled:
            return advice
        scaled, linked = assessment.reading.scaled, assessment.recall.active
        state.trainer = state.trainer or Trainer(Examples.none(scaled.shape[1]))
        state.trainer.seen += len(events)
        on_record = scores if state.in_use else np.full(len(events), np.nan)
        if state.trainer.corrector and not state.in_use and linked.any():
            on_record[linked] = state.trainer.corrector.correct(scaled[linked], plain[linked])
        whose = events.ids.hashes(), events.key_hashes(), assessment.table.times
        cases = Cases(*whose, plain, on_record, linked, assessment.values, scaled)
        reviewed = events.drawn(self._settings.labels.audit_share) | (scores > advice.threshold)
        self._store = self._store or CaseStore(scaled.shape[1])
        self._store.add(cases, reviewed)
        self._changed = True
        return advice

    def hear(self, verdicts: Array) -> None:
        if self._settings.feedback.enabled and len(verdicts):
            pending, self._changed = self._state.pending, True
            pending.append(verdicts.copy().view(np.uint8))
            if (
                len(pending) > _MAX_PIECES
                or sum(map(len, pending)) > 2 * _MAX_PENDING * VERDICT.itemsize
            ):
                self._state.pending = [self._take_pending().view(np.uint8)]

    def teach(self, detector: Detector) -> None:
        """At the end of a block."""
        state, default, goal = self._state, detector.default_threshold, self._settings.threshold
        if not state.trainer or not self._store:
            return
        labelled = None
        if state.pending:
            with one_thread():
                labelled = self._learn(state.trainer, self._store, self.threshold(default))
        if state.ledger.take_news() or state.steering.goal != repr(goal):
            self._review(default)
        if labelled and state.credible:
            cases, anomalous = labelled
            edits = detector.amend(cases.keys, cases.times, cases.values, ~anomalous)
            self._activity.count(counters.WINDOW_EDITS, edits)
        state.steering.step(goal, default, self._activity)

    def snapshot(self) -> Changes:
        changed, self._changed = self._changed, False
        own: Changes = {"feedback": pack(self._state) if changed else None}
        return own | (self._store.snapshot() if self._store else {})

    def _take_pending(self) -> Array:
        pending, self._state.pending = np.concatenate(self._state.pending), []
        return pending.view(VERDICT)[-_MAX_PENDING:]

    def _learn(self, trainer: Trainer, store: CaseStore, threshold: float) -> tuple[Cases, Bools]:
        """Returns the confirmed anomalies and false alarms, and which are the anomalies."""
        state, verdicts, count = self._state, self._take_pending(), self._activity.count
        if verdicts["corrects"].any():
            ids = verdicts["event"]["id"]
            state.ledger.withdraw(ids[verdicts["corrects"]])
            trainer.withdraw(ids[verdicts["corrects"]])
            from_end = np.unique(ids[::-1], return_index=True)[1]
            verdicts = verdicts[np.sort(len(ids) - 1 - from_end)]
        events = verdicts["event"]
        cases, found = store.find(events["id"], events["flagged"] | events["audited"])
        cases, anomalous = cases.rows(found), verdicts["anomalous"][found]
        count(counters.LESSONS, found.sum(), "models")
        count(counters.LESSONS, (~found).sum(), "threshold")

        entries = np.zeros(len(verdicts), ENTRY)
        for name in ("id", "score", "flagged", "audited"):
            entries[name] = events[name]
        entries["anomalous"] = verdicts["anomalous"]
        entries["corrected"] = events["score"] if state.in_use else np.nan
        entries["score"][found], entries["linked"][found] = cases.scores, cases.linked
        latest = trainer.study(cases, anomalous, not state.in_use, self._activity)
        # An event that resembles its neighbours is a fair test only of an SVM that predates it.
        entries["corrected"][found] = np.where(cases.linked, cases.corrected, latest)
        high = cases.scores > threshold
        clustered = trainer.examples.clustered(cases.scaled[high], threshold)
        entries["clustered"][np.flatnonzero(found)[high]] = clustered
        state.ledger.add(entries)
        telling = anomalous | events["flagged"][found]
        return cases.rows(telling), anomalous[telling]

    def _review(self, default: float) -> None:
        state = self._state
        evidence = state.ledger.evidence(self._settings.labels.audit_share)
        # The SVM gets no credit for false alarms that the threshold leaves on purpose.
        threshold = state.steering.forgone or self.threshold(default)
        helps = evidence.favours_svm(threshold, state.in_use)
        if helps != state.in_use:
            news = "helps, so it joins the score" if helps else "no longer helps, so it rests"
            self._activity.say(f"the SVM trained on labels {news}")
        curve = evidence.curve(corrected=helps)
        state.in_use, state.credible = helps, evidence.credible(curve)
        state.steering.aim(curve, evidence.coverage, self._settings.threshold, default)
