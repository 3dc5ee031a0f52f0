"""`streamocc replay`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from streamocc.cli.options import Config, Overrides


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, JSON Lines or Parquet.")],
    config: Config = None,
    overrides: Overrides = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each event's result, as JSON Lines.")
    ] = None,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the summary, as JSON.")
    ] = None,
) -> None:
    """Score a file as the worker would have, and judge the flags by its labels."""
    from streamocc.config import load_settings

    settings = load_settings(config, overrides or ())

    import msgspec
    from rich.console import Console

    from streamocc.cli.outputs import check_distinct, replacing
    from streamocc.logs import start_logging
    from streamocc.replay.runner import replay_file
    from streamocc.replay.terminal import render_summary

    start_logging()
    check_distinct(file, config, results, summary)
    with ExitStack() as outputs:
        results_file = outputs.enter_context(replacing(results)) if results else None
        summary_file = outputs.enter_context(replacing(summary)) if summary else None
        figures = replay_file(file, settings, results_file)
        if summary_file:
            summary_file.write(msgspec.json.format(msgspec.json.encode(figures)) + b"\n")
    Console().print(render_summary(figures))
