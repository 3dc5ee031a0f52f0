"""How a task, which does no I/O, reports: its driver turns this into metrics and log lines."""

from collections import Counter
from typing import NamedTuple, SupportsInt


class Counted(NamedTuple):
    """A counter family. Each becomes `streamocc_<name>_total`, with every series there from 0."""

    name: str
    help: str
    label: str = ""
    values: tuple[str, ...] = ("",)


class Activity:
    """What a task has counted and has to say since its driver last asked. It is not state."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[Counted, str]] = Counter()
        self.notices: list[str] = []

    def count(self, family: Counted, amount: SupportsInt = 1, value: str = "") -> None:
        self.counts[family, value] += int(amount)

    def say(self, notice: str) -> None:
        self.notices.append(notice)

    def take(self) -> "Activity":
        taken = Activity()
        taken.counts, self.counts = self.counts, taken.counts
        taken.notices, self.notices = self.notices, taken.notices
        return taken
