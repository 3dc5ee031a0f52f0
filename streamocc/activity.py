"""How a task, which does no I/O, reports: its driver turns this into metrics and log lines."""

from collections import Counter
from typing import NamedTuple, SupportsInt

import numpy as np

BUCKET = "le"
TOTAL_MILLISECONDS = "sum"


class Counted(NamedTuple):
    """A counter family. Each becomes `streamocc_<name>_total`, with every series there from 0."""

    name: str
    help: str
    label: str = ""
    values: tuple[str, ...] = ("",)


def timed(name: str, about: str, *seconds: float) -> Counted:
    """A histogram, `streamocc_<name>_seconds`: a counter family with a series for each bucket."""
    return Counted(name, about, BUCKET, (*(str(float(bound)) for bound in seconds), "+Inf"))


class Activity:
    """What a task has counted and has to say since its driver last asked. It is not state."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[Counted, str]] = Counter()
        self.notices: list[str] = []

    def count(self, family: Counted, amount: SupportsInt = 1, value: str = "") -> None:
        self.counts[family, value] += int(amount)

    def observe(self, family: Counted, milliseconds: np.typing.NDArray[np.int64]) -> None:
        durations = np.maximum(milliseconds, 0)
        buckets = np.searchsorted(np.array(family.values, float), durations / 1000)
        for bound, amount in zip(family.values, np.bincount(buckets).tolist(), strict=False):
            self.count(family, amount, bound)
        self.count(family, durations.sum(), TOTAL_MILLISECONDS)

    def say(self, notice: str) -> None:
        self.notices.append(notice)

    def take(self) -> "Activity":
        taken = Activity()
        taken.counts, self.counts = self.counts, taken.counts
        taken.notices, self.notices = self.notices, taken.notices
        return taken
