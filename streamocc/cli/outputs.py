"""Where a replay's results, summary and report go."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
from rich.console import Console

from streamocc.cli.writing import STANDARD_OUTPUT, check_distinct, replacing
from streamocc.config import Settings
from streamocc.replay.summary import Summary
from streamocc.replay.terminal import render_summaries
from streamocc.replay.trial import Trial


class Wanted(NamedTuple):
    results: Path | None
    summary: Path | None
    report: Path | None


class ReplayOutputs:
    """Every file is opened at once, so that a long replay can't end on a mistyped path."""

    def __init__(
        self,
        wanted: Wanted,
        inputs: Sequence[Path | None],
        configs: Sequence[Path],
        everyone: Sequence[Settings],
        stack: ExitStack,
    ) -> None:
        def opened(path: Path | None) -> BinaryIO | None:
            return stack.enter_context(replacing(path)) if path else None

        names, results = _names(configs, everyone), [wanted.results] * len(everyone)
        if len(everyone) > 1 and wanted.results not in (None, STANDARD_OUTPUT):
            results = [_numbered(wanted.results, place) for place in range(1, len(names) + 1)]
        check_distinct([*inputs, *configs], [*results, wanted.summary, wanted.report])
        self._console = Console(highlight=False, stderr=STANDARD_OUTPUT in wanted)
        self._summary, self._report = opened(wanted.summary), opened(wanted.report)
        self.trials = [
            Trial(name, settings, stack.enter_context(_scratch()), opened(path))
            for name, settings, path in zip(names, everyone, results, strict=True)
        ]

    def write(self, history: str, summaries: Sequence[Summary]) -> None:
        if self._summary:
            figures = msgspec.json.encode(summaries if len(summaries) > 1 else summaries[0])
            self._summary.write(msgspec.json.format(figures) + b"\n")
        if self._report:
            from streamocc.replay.report.page import render_report

            self._report.write(render_report(history, self.trials, summaries).encode())

    def show(self, summaries: Sequence[Summary]) -> None:
        self._console.print(render_summaries(summaries))


def _scratch() -> BinaryIO:
    return tempfile.TemporaryFile()


def _names(configs: Sequence[Path], everyone: Sequence[Settings]) -> list[str]:
    """The first kind of name that tells the configs apart."""
    kinds = (
        [each.name for each in everyone],
        [path.stem for path in configs],
        [f"{place}: {path}" for place, path in enumerate(configs, 1)],
    )
    return next(names for names in kinds if len(set(names)) == len(everyone))


def _numbered(path: Path | None, place: int) -> Path | None:
    return path and path.with_name(f"{path.stem}.{place}{path.suffix}")
