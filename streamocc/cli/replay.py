"""`streamocc replay`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from streamocc.cli.options import Config, Overrides
from streamocc.errors import UserError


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
    label_delay: Annotated[
        str | None,
        typer.Option(metavar="N|DURATION", help="Let the labels teach, this many events late."),
    ] = None,
    label_share: Annotated[
        float | None,
        typer.Option(metavar="P", help="Reveal only flagged events' labels, and P of the rest."),
    ] = None,
) -> None:
    """Score a file as the worker would have, and judge the flags by its labels."""
    from streamocc.config import load_settings

    if label_share is not None and label_delay is None:
        raise UserError("--label-share needs --label-delay, to say when those labels arrive")
    if label_share is not None and not 0 <= label_share <= 1:
        raise UserError("--label-share takes a share from 0 to 1, such as 0.02")
    audit = [] if label_share is None else [f"labels.audit_share={label_share}"]
    settings = load_settings(config, [*(overrides or ()), *audit])

    import msgspec
    from rich.console import Console

    from streamocc.cli.outputs import check_distinct, replacing
    from streamocc.logs import start_logging
    from streamocc.replay.late_labels import Delay
    from streamocc.replay.runner import replay_file
    from streamocc.replay.terminal import render_summary

    start_logging()
    delay = None if label_delay is None else Delay.parse(label_delay)
    check_distinct(file, config, results, summary)
    with ExitStack() as outputs:
        results_file = outputs.enter_context(replacing(results)) if results else None
        summary_file = outputs.enter_context(replacing(summary)) if summary else None
        figures = replay_file(file, settings, results_file, delay, label_share is not None)
        if summary_file:
            summary_file.write(msgspec.json.format(msgspec.json.encode(figures)) + b"\n")
    Console().print(render_summary(figures))
