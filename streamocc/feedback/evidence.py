"""What recent labels prove: that they can be believed, and that the SVM helps."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from streamocc.arrays import Array, Floats
from streamocc.evaluation.curves import Curve

_MIN_ANOMALIES, _MIN_CHANGES = 2, 4
_BEYOND_LUCK, _CLEAR_ROC_AUC = 10, 0.95
_MIN_GAIN = 0.04  # in average precision
_RANKING_Z, _DECISION_Z, _INFORMATIVE_Z = 1.4, 3.0, 4.0
_LINKED_CAUTION = 2.0
_RUN_GAP = 256  # normal events between two runs, where events follow on from each other
_RARE, _CLEAR_LIFT, _FAIR_ROC_AUC = 0.2, 0.1, 0.7


class Coverage(Enum):
    """Which events get labels."""

    ALL = auto()
    AUDITS = auto()  # and the flags
    FLAGS = auto()


class Evidence(NamedTuple):
    entries: Array
    weights: Floats  # how many events each entry stands for
    coverage: Coverage

    def curve(self, corrected: bool) -> Curve:
        scores = self.entries["corrected" if corrected else "score"]
        rows = ~np.isnan(scores) & (self.weights > 0)
        return Curve.of(scores[rows], self.entries["anomalous"][rows], self.weights[rows])

    def credible(self, curve: Curve) -> bool:
        """Random labels go both ways, in no order, and have nothing to do with the scores."""
        anomalous = self.entries["anomalous"]
        changes = np.count_nonzero(anomalous[1:] != anomalous[:-1])
        return bool(changes <= _MIN_CHANGES + _RARE * len(anomalous)) or informative(curve)

    def favours_svm(self, threshold: float, in_use: bool) -> bool:
        """To join, it must rank or decide better beyond chance. To stay takes less."""
        rows = ~np.isnan(self.entries["corrected"]) & (self.weights > 0)
        # A few audits can't show that it hides the next incident.
        rows &= ~self.entries["linked"] | (self.coverage is Coverage.ALL)
        tested = Evidence(self.entries[rows], self.weights[rows], self.coverage)
        gain, ranks_better = tested._ranking(in_use)
        return ranks_better or (gain > -1e-9 and tested._decides_better(threshold, in_use, gain))

    def _ranking(self, in_use: bool) -> tuple[float, bool]:
        anomalous, linked = self.entries["anomalous"], self.entries["linked"]
        if anomalous.sum() < _MIN_ANOMALIES:
            return 0.0, False
        corrected = self.curve(True)
        before = self.curve(False).precision_at(self.entries["score"][anomalous])
        after = corrected.precision_at(self.entries["corrected"][anomalous])
        # A run of anomalies is one piece of evidence, and one incident is often like the next.
        apart = np.where(linked, self.weights / _RUN_GAP, 1) * ~anomalous
        runs = np.bincount(np.cumsum(apart).astype(np.int64)[anomalous], after - before)
        noise = np.linalg.norm(runs) * (1 + _LINKED_CAUTION * linked.mean())
        gain, least = float(runs.sum()), _MIN_GAIN * anomalous.sum()
        needed = least / 4 if in_use else max(least, _RANKING_Z * noise)
        return gain, bool(gain > needed and informative(corrected))

    def _decides_better(self, threshold: float, in_use: bool, gain: float) -> bool:
        """A run of false alarms, however long, proves too little, so linked events have no vote."""
        voters = self.entries[~self.entries["linked"]]
        was, now = ((voters[n] > threshold) == voters["anomalous"] for n in ("score", "corrected"))
        mends = now & ~was
        if not self._knows_anomalies(gain):
            # Rare random labels call nearly every flag false, so unflagging them all would win.
            # Unlike them, a harmless novelty is a cluster, and brings no anomalies that score low.
            missed = voters["anomalous"] & (voters["score"] <= threshold)
            mends &= voters["anomalous"] | voters["clustered"] & (missed.sum() < _MIN_ANOMALIES)
        mended, broken = mends.sum(), (was & ~now).sum()
        needed = (_DECISION_Z / 2 if in_use else _DECISION_Z) * np.sqrt(mended + broken)
        return bool(mended - broken > needed)

    def _knows_anomalies(self, gain: float) -> bool:
        """A few random labels can look informative, so those must also rank higher, and high."""
        count, curve = self.entries["anomalous"].sum(), self.curve(True)
        clear = gain > _MIN_GAIN * count and curve.roc_auc > _CLEAR_ROC_AUC
        return bool(count >= _BEYOND_LUCK or clear) and informative(curve)


def informative(curve: Curve) -> bool:
    """Whether the scores and the labels have more to do with each other than chance would."""
    if not (curve.tp.any() and curve.fp.any()):
        return False
    chance = curve.tp[-1] / (curve.tp[-1] + curve.fp[-1])
    # One audit weighs so much that it can lift the precision alone, so the others must agree.
    lifted = curve.average_precision > 2 * chance + _CLEAR_LIFT and curve.roc_auc > _FAIR_ROC_AUC
    if chance < _RARE and lifted:
        return True
    # The variance of ROC-AUC under chance, with Kish's effective number of each class.
    shares = (np.diff(counts, prepend=0) / counts[-1] for counts in (curve.tp, curve.fp))
    noise = np.sqrt(sum(share @ share for share in shares) / 12)
    return bool(curve.roc_auc - 0.5 > _INFORMATIVE_Z * noise)
