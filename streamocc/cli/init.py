"""`streamocc init`."""

from pathlib import Path
from typing import Annotated

import typer

from streamocc.cli.options import Config, EventsFile, Overrides, Topic, one_source
from streamocc.cli.writing import STANDARD_OUTPUT, replacing
from streamocc.errors import UserError

Output = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="FILE", show_default=False, help="A new file for it."),
]


def init(
    file: EventsFile = None,
    topic: Topic = None,
    output: Output = STANDARD_OUTPUT,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Write a config from a sample of a file or a topic: id, time, key, label and features."""
    from streamocc.config import load_settings

    settings = load_settings(config, [*(overrides or ()), *one_source(file, topic)])
    if output != STANDARD_OUTPUT and output.is_file():
        raise UserError(f"{output} exists: delete it, or name another --output")

    from streamocc.logs import start_logging
    from streamocc.onboarding.draft import write_draft
    from streamocc.onboarding.profile import profile_file, profile_topic

    start_logging()
    profile = profile_file(file, settings) if file else profile_topic(settings)
    with replacing(output) as written:
        written.write(write_draft(profile, settings).encode())
