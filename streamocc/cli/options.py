"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

from streamocc.errors import UserError

Config = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="A YAML file of settings.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change one setting. Can be repeated."),
]
FILE = typer.Argument(metavar="FILE", help="CSV, JSON Lines or Parquet; - is standard input.")
EventsFile = Annotated[Path | None, FILE]
Topic = Annotated[str | None, typer.Option(metavar="NAME", help="Read a topic, not a file.")]
LabelsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Take the labels from a second file.")
]
LabelDelay = Annotated[
    str | None,
    typer.Option(metavar="N|DURATION", help="Labels arrive this late: 1000 (events), or 10m."),
]


def one_source(file: Path | None, topic: str | None) -> list[str]:
    """The change of settings that `--topic` stands for."""
    if (file is None) == (topic is None):
        raise UserError("name either a file or a --topic")
    return [] if topic is None else [f"topics.events={topic!r}"]
