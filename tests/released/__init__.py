"""State as each released format stored it. The files are never written again."""

from pathlib import Path
from typing import Any

import msgspec

from streamocc.feed.early import Window

FOLDER = Path(__file__).parent
EARLY = Window({0: 3}, {0: 5}, 7)  # in each cursor from format 2 on


class Fixture(msgspec.Struct):
    """A partition of the state topic, and what the task that wrote it knew and did next."""

    settings: list[str]
    records: dict[str, bytes]
    offset: int
    waiting: int
    matrix: list[float]
    gauges: dict[str, float]
    flagged_id: str | None  # of an event that still awaits its label
    next_events: list[dict[str, Any]]
    next_results: list[dict[str, Any]]
    open_alerts: list[str] | None = None  # their incidents; format 1 had none

    @classmethod
    def read(cls, path):
        return msgspec.msgpack.decode(path.read_bytes(), type=cls)


def matrix_of(task, now):
    return list(task.scoreboard.evidence(max(task.settings.labels.windows), now).counted)


def cells_of(detector):
    return [detector.quality[cell] for cell in ("tn", "fp", "fn", "tp")]
