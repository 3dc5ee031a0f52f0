"""`streamocc check`."""

import typer

from streamocc.cli.options import Config, Overrides


def check(config: Config = None, overrides: Overrides = None) -> None:
    """Try the settings against the cluster, changing nothing, and say how to mend what fails."""
    from streamocc.config import load_settings

    settings = load_settings(config, overrides or ())

    from rich.console import Console

    from streamocc.logs import start_logging
    from streamocc.onboarding.checks import check_config
    from streamocc.onboarding.findings import Grade

    start_logging()
    console, failed = Console(soft_wrap=True), False
    for finding in check_config(settings):
        console.print(finding)
        failed |= finding.grade is Grade.FAILED
    raise typer.Exit(int(failed))
