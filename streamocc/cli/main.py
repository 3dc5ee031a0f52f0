"""The `streamocc` command."""

import io
import sys

import typer

from streamocc.cli import check, demo, init, publish, replay, run
from streamocc.errors import BrokerError, UserError
from streamocc.logs import printable

app = typer.Typer(
    help="Streaming anomaly detection for Kafka, with one-class models and late labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(run.run)
app.command()(replay.replay)
app.command()(init.init)
app.command()(check.check)
app.command()(publish.publish)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' names may not fit the locale
    try:
        app(prog_name="streamocc")
    except (UserError, BrokerError) as error:
        print(f"streamocc: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
