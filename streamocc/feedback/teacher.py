"""Learns from labels. They take effect between blocks of events, whatever the batches were."""

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Array, Bools, Floats, one_thread
from streamocc.config import Settings
from streamocc.detection.detector import Advice, Detector
from streamocc.detection.scaling import SET_ASIDE
from streamocc.detection.scorer import Assessment
from streamocc.evaluation.matching import VERDICT
from streamocc.feedback import counters
from streamocc.feedback.cases import Cases, CaseStore
from streamocc.feedback.corrector import Examples
from streamocc.feedback.evidence import Coverage
from streamocc.feedback.ledger import ENTRY, Ledger
from streamocc.feedback.precedents import Precedents
from streamocc.feedback.steering import Steering
from streamocc.feedback.trainer import Trainer
from streamocc.feedback.trust import Trust
from streamocc.packing import Changes, Parts, pack, part
from streamocc.records import Events

_MAX_PENDING, _MAX_PIECES = 65_536, 256
_MAX_DOUBT = 8


class _State(msgspec.Struct):
    pending: list[Array] = []  # verdicts, as bytes
    trainer: Trainer | None = None  # from the first scored event on
    precedents: Precedents | None = None  # from the first label for a linked event on
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    steering: Steering = msgspec.field(default_factory=Steering)
    trust: Trust = Trust.NONE
    coverage: Coverage = Coverage.FLAGS
    doubt: float = 0.0  # about how many labelled anomalies look random
    rife: bool = False  # anomalies are more common than a refit can set aside
    threshold: float = 0.0  # in force since the last block ended

    @property
    def credible_precedents(self) -> Precedents | None:
        """Their anomalies come in runs, so even one stray anomaly is suspect."""
        return self.precedents if self.doubt <= 1 else None

    @property
    def in_use(self) -> bool:
        return self.trust is not Trust.NONE


def svm_was_in_use(saved: Parts) -> bool:
    return part(saved, "feedback", _State).in_use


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
        return self._opinions(assessment)[1]

    def advise(self, events: Events, assessment: Assessment, default: float) -> Advice:
        """Correct the scores, and keep the features for when the labels come."""
        state, raw, (plain, scores) = self._state, assessment.scores, self._opinions(assessment)
        shown = {"precedents": plain - raw} if state.credible_precedents else {}
        shown |= {"svm": scores - plain} if state.in_use else {}
        advice = Advice(scores, self.threshold(default), shown)
        if not self._settings.feedback.enabled:
            return advice
        scaled, linked = assessment.reading.scaled, assessment.recall.active
        state.trainer = state.trainer or Trainer(Examples.none(scaled.shape[1]))
        state.trainer.seen += len(events)
        on_record = scores.copy() if state.in_use else np.full(len(events), np.nan)
        reviewed = events.drawn(self._settings.labels.audit_share) | (scores > advice.threshold)
        tests = linked & (reviewed | (state.coverage is Coverage.ALL))
        if state.trainer.corrector and state.trust is not Trust.FULL and tests.any():
            on_record[tests] = state.trainer.corrector.correct(scaled[tests], plain[tests])
        whose = events.ids.hashes, events.key_hashes(), assessment.table.times
        cases = Cases(*whose, raw, plain, on_record, linked, assessment.values, scaled)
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
        labelled, trust = None, state.trust
        if state.pending:
            with one_thread():
                labelled = self._learn(state.trainer, self._store, self.threshold(default))
        if state.ledger.take_news() or state.steering.goal != repr(goal):
            self._review(default)
        if state.trust is not trust:
            detector.advice_changed()
        if labelled and state.doubt <= _MAX_DOUBT:
            cases, anomalous = labelled
            # A run is many copies of one row. Editing it in or out distorts more than it mends.
            rows = ~cases.linked | (anomalous & state.rife)
            keys, times, values = cases.keys[rows], cases.times[rows], cases.values[rows]
            edits = detector.amend(keys, times, values, ~anomalous[rows])
            self._activity.count(counters.WINDOW_EDITS, edits)
        state.steering.step(goal, default, self._activity)
        state.threshold = self.threshold(default)

    def snapshot(self) -> Changes:
        changed, self._changed = self._changed, False
        own: Changes = {"feedback": pack(self._state) if changed else None}
        return own | (self._store.snapshot() if self._store else {})

    def _opinions(self, assessment: Assessment) -> tuple[Floats, Floats]:
        """The scores after precedents, and those after the SVM too."""
        state, scaled, scores = self._state, assessment.reading.scaled, assessment.scores
        linked = assessment.recall.active
        if precedents := state.credible_precedents:
            scores = precedents.adjust(scaled, scores, linked)
        if state.trainer and state.trainer.corrector and state.in_use:
            corrected = state.trainer.corrector.correct(scaled, scores)
            return scores, state.trust.apply(scores, corrected, linked, state.threshold)
        return scores, scores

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
            if state.precedents:
                state.precedents = state.precedents.without(ids[verdicts["corrects"]])
            from_end = np.unique(ids[::-1], return_index=True)[1]
            verdicts = verdicts[np.sort(len(ids) - 1 - from_end)]
        events = verdicts["event"]
        cases, found = store.find(events["id"], events["flagged"] | events["audited"])
        cases, anomalous = cases.rows(found), verdicts["anomalous"][found]
        count(counters.LESSONS, found.sum(), "models")
        count(counters.LESSONS, (~found).sum(), "threshold")

        entries = np.zeros(len(verdicts), ENTRY)
        on_trial = state.trust in (Trust.NONE, Trust.NOMINATES)
        for name in ("id", "score", "flagged", "audited"):
            entries[name] = events[name]
        entries["anomalous"] = verdicts["anomalous"]
        entries["corrected"] = np.nan if on_trial else events["score"]
        entries["score"][found], entries["linked"][found] = cases.scores, cases.linked
        latest = trainer.study(cases, anomalous, on_trial, self._activity)
        # An event that resembles its neighbours is a fair test only of an SVM that predates it.
        entries["corrected"][found] = np.where(cases.linked, cases.corrected, latest)
        high = cases.scores > threshold
        clustered = trainer.examples.clustered(cases.scaled[high], threshold)
        entries["clustered"][np.flatnonzero(found)[high]] = clustered
        state.ledger.add(entries)
        if (linked := cases.linked).any():
            new = cases.rows(linked)
            known = state.precedents or Precedents.none(new.scaled.shape[1])
            state.precedents = known.extended(new.ids, new.scaled, new.raw, anomalous[linked])
        telling = anomalous | events["flagged"][found]
        return cases.rows(telling), anomalous[telling]

    def _review(self, default: float) -> None:
        state, goal = self._state, self._settings.threshold
        evidence = state.ledger.evidence(self._settings.labels.audit_share)
        # The SVM gets no credit for false alarms that the threshold leaves on purpose.
        threshold = state.steering.forgone or self.threshold(default)
        trust = evidence.trust(threshold, state.trust)
        if goal.objective == "false_alarm_rate":
            trust &= ~Trust.NOMINATES  # a pinned rate has no room for more flags
        if bool(trust) != state.in_use:
            news = "helps, so it joins the score" if trust else "no longer helps, so it rests"
            self._activity.say(f"the SVM trained on labels {news}")
        informative, state.coverage = evidence.informative(trust), evidence.coverage
        # Random labels go both ways, in no order, and have nothing to do with the scores.
        state.trust, state.doubt = trust, 0.0 if informative else evidence.scatter
        state.rife = evidence.anomaly_share > SET_ASIDE
        state.steering.aim(evidence, trust, informative, goal, default)
