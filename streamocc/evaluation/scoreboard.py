"""The rolling counts of one partition: labels by their arrival, and how many events have one."""

import math
from typing import Self

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted, histogram
from streamocc.arrays import Array, Bools, Ints
from streamocc.config.labels import LabelSettings
from streamocc.evaluation.confusion import Confusion, outcomes
from streamocc.evaluation.estimates import LABELLED_SHAPE, SCORE_FLOORS, Evidence, Group
from streamocc.evaluation.rolling import Rolling
from streamocc.records import Decisions

OUTCOMES = Counted(
    "confusion",
    "Scored events by outcome, each at its first label.",
    "outcome",
    Confusion._fields,
)
LABEL_DELAY = histogram(
    "label_delay_seconds",
    "From an event to its first label, in record time.",
    *(1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400, 90 * 86_400),
)

_EMITTED, _LABELLED, _LABELLED_NORMAL = (len(Group) * row for row in range(3))


class Scoreboard(msgspec.Struct):
    windows: list[Rolling]
    cohorts: Rolling  # by the event's own time: (emitted, labelled, labelled normal) × group

    @classmethod
    def empty(cls) -> Self:
        return cls([Rolling.empty(1, math.prod(LABELLED_SHAPE))], Rolling.empty(1, 3 * len(Group)))

    def under(self, settings: LabelSettings) -> "Scoreboard":
        """A window of a new length starts from the nearest one that there is."""
        nearest = {n: min(self.windows, key=lambda w: abs(w.length - n)) for n in settings.windows}
        windows = [window.resized(length) for length, window in nearest.items()]
        # Twice the horizon, so that a cohort is still there when its last label comes.
        return Scoreboard(windows, self.cohorts.resized(2 * settings.horizon))

    def record(
        self, arrivals: Ints, decisions: Decisions, verdicts: Array, activity: Activity
    ) -> None:
        """A correction takes the event out of its old cell and enters it anew."""
        scored = ~np.isnan(decisions.scores)
        groups = _groups(decisions.flagged, decisions.audited)
        self.cohorts.add(arrivals[scored], _EMITTED + groups[scored])
        if not len(verdicts):
            return
        events, anomalous, corrects = verdicts["event"], verdicts["anomalous"], verdicts["corrects"]
        groups = _groups(events["flagged"], events["audited"])
        buckets = np.searchsorted(SCORE_FLOORS, events["score"], "right") - 1
        cells = np.ravel_multi_index((buckets, groups, anomalous), LABELLED_SHAPE)
        for window in self.windows:
            window.add(verdicts["arrival"], cells)
            window.add(verdicts["first_arrival"][corrects], cells[corrects] ^ 1, -1)

        first, times = ~corrects, events["time"]
        self.cohorts.add(times[first], _LABELLED + groups[first])
        self.cohorts.add(times[~anomalous], _LABELLED_NORMAL + groups[~anomalous])
        activity.observe(LABEL_DELAY, (verdicts["arrival"] - times)[first] / 1000)
        firsts = np.bincount(outcomes(events["flagged"], anomalous)[first], minlength=4)
        for outcome, count in zip(OUTCOMES.values, firsts, strict=True):
            activity.count(OUTCOMES, count, outcome)

    def evidence(self, length: int, now: int) -> Evidence:
        window = next(window for window in self.windows if window.length == length)
        cohorts = self.cohorts.buckets(now).reshape(-1, 3, len(Group))
        # Complaints are never "normal", so such a label shows that unflagged events get reviewed.
        reviewed = cohorts[:, 2, Group.AUDITED :].any(axis=1)
        return Evidence(
            window.buckets(now).sum(axis=0).reshape(LABELLED_SHAPE),
            cohorts[:, :2].sum(axis=0),
            cohorts[reviewed, :2].sum(axis=0),
        )


def _groups(flagged: Bools, audited: Bools) -> Ints:
    return np.where(flagged, Group.FLAGGED, np.where(audited, Group.AUDITED, Group.OTHER))
