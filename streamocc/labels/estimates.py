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

from streamocc.arrays import Bools, Floats, Ints
from streamocc.labels.confusion import Confusion, ratio
from streamocc.labels.coverage import Coverage, false_alarms_needed
from streamocc.labels.weights import SCORE_FLOORS, WEIGHT_CELLS, Weights

_WIDEST_KNOWN = 0.5  # a recall whose interval is wider than this says nothing


class Group(IntEnum):
    FLAGGED = 0
    AUDITED = 1
    OTHER = 2


def groups_of(flagged: Bools, audited: Bools) -> Ints:
    groups = np.empty(len(flagged), np.int64)
    groups[:] = Group.OTHER.value
    groups[audited], groups[flagged] = Group.AUDITED.value, Group.FLAGGED.value
    return groups


LABELLED_SHAPE = len(SCORE_FLOORS), len(Group), 2

Interval = tuple[float, float]


class Estimate(NamedTuple):
    """As if every event were labelled as often as the flags. What is unknown is NaN."""

    rough: Confusion  # however few audits it rests on, so that it can be summed over workers
    variance: float  # of its misses
    precision_interval: Interval
    recall_interval: Interval
    above_floors: Floats  # score floors × (normal, anomaly): events that scored at least that
    false_alarms_needed: float  # to show that flags are reviewed; it too can be summed

    @property
    def anomalies_only(self) -> bool:
        """Labels only confirm anomalies, as chargebacks do, so they give no ratio."""
        return not self.rough.fp >= self.false_alarms_needed

    @property
    def confusion(self) -> Confusion:
        if self.anomalies_only:
            return Confusion(self.rough.tp, math.nan, math.nan, math.nan)
        lowest, highest = self.recall_interval
        if self.variance and not highest - lowest <= _WIDEST_KNOWN:
            return self.rough._replace(fn=math.nan, tn=math.nan)
        return self.rough


class Evidence(NamedTuple):
    """Counts, which can be pooled over partitions."""

    labelled: Ints  # labels in the window: score bucket × group × (normal, anomaly)
    coverage: Ints  # all events that may still get a label: (emitted, labelled) × group
    cohort: Ints  # the same, for the stretch of time that the window's labels speak of
    weights: Floats  # the cells of `Weights`, for the labels in the window

    @classmethod
    def pooled(cls, parts: Sequence["Evidence"]) -> Self:
        none = np.zeros((2, len(Group)), np.int64)
        nothing = np.zeros(LABELLED_SHAPE, np.int64), none, none, np.zeros(WEIGHT_CELLS)
        return cls(*(np.sum(counts, axis=0) for counts in zip(nothing, *parts, strict=True)))

    @property
    def counted(self) -> Confusion:
        """The labels as they came."""
        groups = self.labelled.sum(axis=0)
        (fp, tp), (tn, fn) = groups[Group.FLAGGED].tolist(), groups[1:].sum(axis=0).tolist()
        return Confusion(tp, fp, fn, tn)

    def estimate(self) -> Estimate:
        counted, weighted = self.counted, self.labelled.sum(axis=1).astype(float)
        tp, fp, fn, _ = counted
        rough, variance, recall = counted, 0.0, _interval(tp, tp + fn)
        if sum(counted) and not self._complete():
            rough, recall = Confusion(tp, fp, math.nan, math.nan), (math.nan, math.nan)
            # Even where other events get labels too, only the audits' rate of review is known.
            if self._normals()[0] and self._unflagged() > 0:
                rough, scale, variance, recall = self._from_audits()
                weighted = self.labelled[:, Group.FLAGGED] + scale * Weights.of(self.weights).audits
        above = weighted[::-1].cumsum(axis=0)[::-1]
        precision, needed = _interval(tp, tp + fp), self._false_alarms_needed()
        if fp < needed:
            precision = recall = math.nan, math.nan
            above[:, 0] = math.nan
            # Where audits give the misses, the cells stay for the group's sum, which may know more.
            rough = rough._replace(fp=math.nan) if math.isnan(rough.fn) else rough
        return Estimate(rough, variance, precision, recall, above, needed)

    def _false_alarms_needed(self) -> float:
        """None where unflagged events, which only a review labels normal, keep pace with flags."""
        tp, fp, _, tn = self.counted
        (flags, audits, others), (labelled, audited, unaudited) = self.cohort.tolist()
        if self._reviewed() is Coverage.ALL:
            in_step = 1.25 * (audited + unaudited) * flags >= labelled * (audits + others)
        else:
            in_step = _near_one(ratio(audited * flags, labelled * audits), 1.25)
        if tn and (in_step or self._complete()):
            return 0.0
        unlabelled = (tp + fp) * max(flags - labelled, 0) / labelled if labelled else math.inf
        return false_alarms_needed(tp, unlabelled)

    def _normals(self) -> list[int]:
        """The unflagged events that were labelled normal: audited ones, and others."""
        return list(self.labelled[:, Group.AUDITED :, 0].sum(axis=0).tolist())

    def _reviewed(self) -> Coverage:
        _, audits, others = self.cohort[0].tolist()
        audited, unaudited = self._normals()
        return Coverage.of(audited, unaudited, audits / max(audits + others, 1))

    def _unflagged(self) -> float:
        """How many unflagged events go with the flags that are labelled in the window."""
        flags, *passed = self.cohort[0].tolist()
        return ratio(int(self.labelled[:, Group.FLAGGED].sum()) * sum(passed), flags)

    def _complete(self) -> bool:
        """Whether unflagged events are labelled about as often as flags."""
        (flags, *passed), (flags_labelled, *passed_labelled) = self.cohort.tolist()
        counted = self.counted
        if counted.tn and not (flags_labelled or counted.fn):
            return True  # true negatives alone, which no weight could change
        if self._reviewed() is not Coverage.ALL:
            return False
        if not flags:
            return sum(passed_labelled) >= sum(passed) / 2
        in_window = ratio(counted.tn + counted.fn, self._unflagged())
        # The window's labels may be for a part of the cohort that flagged more, or less.
        in_cohort = ratio(sum(passed_labelled) * flags, sum(passed) * flags_labelled)
        return _near_one(in_window, 1.1) or (_near_one(in_cohort, 1.1) and _near_one(in_window, 2))

    def _from_audits(self) -> tuple[Confusion, float, float, Interval]:
        """The matrix, a factor for the weights, the misses' variance, and recall's interval."""
        tp, fp, reported, _ = self.counted
        weights = Weights.of(self.weights)
        (normal, missed), squares = weights.audits.sum(axis=0).tolist(), weights.squares.tolist()
        audits, complaints = normal + missed, self._complaints_among_audits()
        scale = self._unflagged() / (audits - min(complaints, missed))
        usual = sum(squares) / audits  # the weight that a miss would have, wherever it hides
        lowest, highest = _weighted_interval(missed, audits, squares[1], usual)
        fn, most = (scale * max(count - complaints, 0) for count in (missed, highest * audits))
        # The window's audits may be reviewed less than the cohort's, so allow twice the complaints.
        fewest = scale * max(lowest * audits - 2 * complaints, 0)
        # Misses that were reported are there, whether or not an audit fell on one.
        fn = max(fn, min(reported * ratio(*self.cohort[::-1, Group.FLAGGED].tolist()), most))
        rough = Confusion(tp, fp, fn, self._unflagged() - fn)
        recall = ratio(tp, tp + most), ratio(tp, tp + fewest)
        return rough, scale, scale**2 * (squares[1] + usual**2), recall

    def _complaints_among_audits(self) -> float:
        """The weight of the audited misses that have a label only because of a complaint."""
        (_, audits, others), (_, reviewed, _) = self.cohort.tolist()
        if not others or self._reviewed() is Coverage.ALL:
            return 0
        return float(Weights.of(self.weights).complaints * max(1 - reviewed / max(audits, 1), 0))


def _near_one(value: float, factor: float) -> bool:
    return 1 / factor <= value <= factor


def _weighted_interval(hits: float, trials: float, squares: float, usual: float) -> Interval:
    """As `_interval`, for sums of weights. Each end counts in units that give the hits their true
    variance, and the upper one allows for one more hit of the `usual` weight.

    >>> np.allclose(_weighted_interval(3 * 50, 100 * 50, 3 * 50**2, 50), _interval(3, 100))
    True
    """
    low = squares / hits if hits and squares else usual
    high, misses = (squares + usual**2) / (hits + usual), trials - hits
    upper = betaincinv((hits + usual) / high, misses / high, 0.975) if misses else 1.0
    return _interval(hits / low, trials / low)[0], float(upper)


def _interval(hits: float, trials: float) -> Interval:
    """The exact 95% interval of a share (Clopper and Pearson)."""
    if not trials:
        return math.nan, math.nan
    misses = trials - hits
    return (
        float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0,
        float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0,
    )
