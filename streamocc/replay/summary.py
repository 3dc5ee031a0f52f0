"""The figures of a replay."""

from collections import Counter

import msgspec
import numpy as np

from streamocc.activity import Counted
from streamocc.arrays import Floats
from streamocc.detection.counters import VALUES
from streamocc.evaluation.confusion import Confusion
from streamocc.evaluation.curves import Curve
from streamocc.records import Decisions, Reason


class Summary(msgspec.Struct):
    """An undefined figure is NaN, which JSON writes as null."""

    events: int
    scored: int
    flagged: int
    rejected: int
    tp: float
    fp: float
    fn: float
    tn: float
    accuracy: float
    precision: float
    recall: float
    f1: float
    roc_auc: float
    average_precision: float
    rejected_by_reason: dict[Reason, int]
    unused_values: dict[str, int]

    @property
    def confusion(self) -> Confusion:
        return Confusion(self.tp, self.fp, self.fn, self.tn)


class Tally:
    def __init__(self) -> None:
        self.rejected: Counter[Reason] = Counter()
        self.counts: Counter[tuple[Counted, str]] = Counter()
        self._events = self._scored = self._flagged = 0
        self._judged = [(np.empty(0), np.empty(0, bool), np.empty(0, bool))]

    def add(self, decisions: Decisions, verdicts: Floats) -> None:
        scored = ~np.isnan(decisions.scores)
        self._events += len(scored)
        self._scored += int(scored.sum())
        self._flagged += int(decisions.flagged.sum())
        rows = scored & ~np.isnan(verdicts)
        self._judged.append((decisions.scores[rows], decisions.flagged[rows], verdicts[rows] == 1))

    def summary(self) -> Summary:
        scores, flagged, anomalous = map(np.concatenate, zip(*self._judged, strict=True))
        confusion, curve = Confusion.of(flagged, anomalous), Curve.of(scores, anomalous)
        return Summary(
            self._events,
            self._scored,
            self._flagged,
            self.rejected.total(),
            *confusion,
            **confusion.ratios(),
            roc_auc=curve.roc_auc,
            average_precision=curve.average_precision,
            rejected_by_reason=dict(self.rejected),
            unused_values={reason: self.counts[VALUES, reason] for reason in VALUES.values},
        )
