"""Runs a file through the same task that the worker runs."""

import logging
from collections import Counter
from pathlib import Path
from typing import BinaryIO

import numpy as np

from streamocc.config import Settings
from streamocc.errors import UserError
from streamocc.formats.encoding import encode_results
from streamocc.formats.files import read_file
from streamocc.records import Labels, Reason, Rejection
from streamocc.replay.late_labels import Delay, LateLabels
from streamocc.replay.summary import Summary, Tally
from streamocc.task import Task

log = logging.getLogger(__name__)

_REJECTIONS_SHOWN = 3


def replay_file(
    path: Path,
    settings: Settings,
    results_file: BinaryIO | None = None,
    delay: Delay | None = None,
    reviewed_only: bool = False,
) -> Summary:
    """With no `delay`, the file's labels only judge: the task never hears them."""
    task, tally = Task(settings), Tally()
    late = LateLabels(task, delay, reviewed_only=reviewed_only) if delay else None
    for events, verdicts, rejections in read_file(path, settings):
        _report(rejections, tally.rejected)
        outputs = late.process(events, verdicts) if late else task.process(events, Labels.none())
        for step, results, refused in outputs:
            _report(refused, tally.rejected)
            if results is None:
                continue
            rows = np.searchsorted(events.offsets, step.events.offsets)
            tally.add(step.decisions, verdicts[rows])
            if results_file:
                lines = encode_results(results, step.decisions.audited)
                results_file.write(b"\n".join([*lines, b""]))
        activity = task.activity.take()
        tally.counts += activity.counts
        for notice in activity.notices:
            log.info("%s", notice)
    summary = tally.summary()
    if not summary.events:
        raise UserError(f"{path} holds no event that can be used")
    return summary


def _report(rejections: list[Rejection], counts: Counter[Reason]) -> None:
    for row, reason, detail in rejections:
        counts[reason] += 1
        if counts[reason] <= _REJECTIONS_SHOWN:
            log.warning("row %d is rejected: %s", row, detail)
