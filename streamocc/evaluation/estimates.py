"""What can be known of the detector when only some events are labelled.

People mostly review what was flagged, and the labels that they volunteer for the rest are mostly
complaints. So unless nearly everything is labelled, audited events alone speak for the unflagged.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv

from streamocc.arrays import Floats, Ints
from streamocc.evaluation.confusion import Confusion, ratio

SCORE_FLOORS = (-math.inf, 0, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15, 20, 50, 100)

_NEARLY_ALL = 0.9
_MIN_AUDITS_TO_COMPARE = 10
_WIDEST_KNOWN = 0.5  # a recall whose interval is wider than this says nothing


class Group(IntEnum):
    FLAGGED = 0
    AUDITED = 1
    OTHER = 2


LABELLED_SHAPE = len(SCORE_FLOORS), len(Group), 2

Interval = tuple[float, float]


class Estimate(NamedTuple):
    """As if every event were labelled as often as the flags. What is unknown is NaN."""

    confusion: Confusion
    precision_interval: Interval
    recall_interval: Interval
    above_floors: Floats  # score floors × (normal, anomaly): events that scored at least that


class Evidence(NamedTuple):
    """Counts, which can be pooled over partitions."""

    labelled: Ints  # labels in the window: score bucket × group × (normal, anomaly)
    coverage: Ints  # events up to the horizon: (emitted, labelled) × group
    reviewed: Ints  # the same, for the stretches in which unflagged events were being reviewed

    @classmethod
    def pooled(cls, parts: Sequence["Evidence"]) -> Self:
        none = np.zeros((2, len(Group)), np.int64)
        nothing = np.zeros(LABELLED_SHAPE, np.int64), none, none
        return cls(*(np.sum(counts, axis=0) for counts in zip(nothing, *parts, strict=True)))

    @property
    def counted(self) -> Confusion:
        """The labels as they came."""
        groups = self.labelled.sum(axis=0)
        (fp, tp), (tn, fn) = groups[Group.FLAGGED].tolist(), groups[1:].sum(axis=0).tolist()
        return Confusion(tp, fp, fn, tn)

    def estimate(self) -> Estimate:
        counted, weights = self.counted, np.ones(len(Group))
        tp, fp, fn, _ = counted
        confusion, recall = counted, _interval(tp, tp + fn)
        if sum(counted) and not self._complete():
            confusion, recall = Confusion(tp, fp, math.nan, math.nan), (math.nan, math.nan)
            if weight := self._audit_weight():
                weights[Group.AUDITED], weights[Group.OTHER] = weight, 0
                confusion, recall = self._from_audits(weight)
        weighted = (self.labelled * weights[:, None]).sum(axis=1)
        return Estimate(confusion, _interval(tp, tp + fp), recall, weighted[::-1].cumsum(0)[::-1])

    def _complete(self) -> bool:
        """Whether unflagged events are labelled about as often as flags, and still are."""
        emitted, labelled = self.reviewed.tolist()
        if not self.counted.tn or not sum(emitted):
            return False
        flags = labelled[Group.FLAGGED] / emitted[Group.FLAGGED] if emitted[Group.FLAGGED] else 0
        if labelled[Group.OTHER] < _NEARLY_ALL * flags * emitted[Group.OTHER]:
            return False
        _, audits, others = self.labelled.sum(axis=(0, 2)).tolist()
        due = audits * emitted[Group.OTHER] / max(emitted[Group.AUDITED], 1)
        return bool(audits < _MIN_AUDITS_TO_COMPARE or others >= due / 2)

    def _audit_weight(self) -> float:
        """How many unflagged events a labelled audit stands for; 0 if audits aren't reviewed."""
        emitted, labelled = self.reviewed.tolist()
        if not (self.labelled[:, Group.AUDITED, 0].any() and labelled[Group.AUDITED]):
            return 0
        flags = labelled[Group.FLAGGED] / max(emitted[Group.FLAGGED], 1)
        return float(flags * sum(emitted[1:]) / labelled[Group.AUDITED])

    def _from_audits(self, weight: float) -> tuple[Confusion, Interval]:
        tp, fp, known_misses, _ = self.counted
        normal, missed = self.labelled[:, Group.AUDITED].sum(axis=0).tolist()
        audits, passed = normal + missed, weight * (normal + missed)
        fewest, likeliest, most = (
            min(max(share * passed, known_misses), passed)
            for share in sorted([missed / audits, *_interval(missed, audits)])
        )
        lowest, highest = ratio(tp, tp + most), ratio(tp, tp + fewest)
        fn = likeliest if highest - lowest <= _WIDEST_KNOWN else math.nan
        return Confusion(tp, fp, fn, passed - fn), (lowest, highest)


def _interval(hits: float, trials: float) -> Interval:
    """The exact 95% interval of a share (Clopper and Pearson)."""
    if not trials:
        return math.nan, math.nan
    misses = trials - hits
    return (
        float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0,
        float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0,
    )
