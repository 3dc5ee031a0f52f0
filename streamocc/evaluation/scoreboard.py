"""The rolling confusion matrices of one partition."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Array
from streamocc.evaluation.confusion import Confusion, outcomes
from streamocc.evaluation.rolling import Rolling

OUTCOMES = Counted(
    "confusion",
    "Scored events by outcome, each at its first label.",
    "outcome",
    Confusion._fields,
)


class Scoreboard(msgspec.Struct):
    windows: list[Rolling] = []

    def with_windows(self, lengths: Sequence[int]) -> "Scoreboard":
        """A window of a new length starts from the nearest one that there is."""
        windows = self.windows or [Rolling.empty(1, len(Confusion._fields))]
        nearest = {n: min(windows, key=lambda window: abs(window.length - n)) for n in lengths}
        return Scoreboard([window.resized(length) for length, window in nearest.items()])

    def record(self, verdicts: Array, activity: Activity) -> None:
        """A correction takes the event out of its old cell and enters it anew."""
        flagged, anomalous = verdicts["event"]["flagged"], verdicts["anomalous"]
        cells, corrects = outcomes(flagged, anomalous), verdicts["corrects"]
        former_cells = outcomes(flagged[corrects], ~anomalous[corrects])
        for window in self.windows:
            window.add(verdicts["arrival"], cells)
            window.add(verdicts["first_arrival"][corrects], former_cells, -1)
        firsts = np.bincount(cells[~corrects], minlength=len(OUTCOMES.values))
        for outcome, count in zip(OUTCOMES.values, firsts, strict=True):
            activity.count(OUTCOMES, count, outcome)
