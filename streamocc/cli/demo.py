"""`streamocc demo`."""

from typing import Annotated

import typer

from streamocc.cli.options import Config, Overrides


def demo(
    duration: Annotated[
        float, typer.Option(metavar="SECONDS", min=1, max=86_400, help="How long to stream.")
    ] = 20,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Watch the real worker on NASA's Shuttle data. Needs no Kafka and no network."""
    from streamocc.config import load_settings

    window = f"labels.windows={max(round(duration / 4), 2)}s"
    settings = load_settings(config, [window, *(overrides or ())])

    import shlex
    import sys
    from contextlib import closing

    from rich.console import Console
    from rich.logging import RichHandler
    from river.datasets import Shuttle

    from streamocc.cli.process import running
    from streamocc.demo.show import show
    from streamocc.demo.shuttle import ShuttleStream
    from streamocc.demo.view import RecentFlags, View
    from streamocc.kafka.connect import connect
    from streamocc.kafka.embedded import embedded_broker
    from streamocc.logs import start_logging
    from streamocc.worker.server import serving
    from streamocc.worker.service import Service

    console = Console(highlight=False)
    start_logging(RichHandler("WARNING", console, show_time=False, show_path=False))
    with embedded_broker(settings) as settings:
        flags = RecentFlags(settings.topics.results)
        service = Service(settings, flags)
        with (
            serving(service.status) as url,
            closing(connect(settings.kafka)) as cluster,
            closing(cluster.writer()) as writer,
            running(service),
        ):
            console.print(f"Metrics are at {url}", markup=False)
            view = View(service.status, flags, url)
            show(service, ShuttleStream(writer, settings), view, duration, console)

    program = "python -m streamocc" if sys.argv[0].endswith("__main__.py") else sys.argv[0]
    replay = f"{program} replay {shlex.quote(str(Shuttle().path))} --set input.label=anomaly"
    console.print("\nNext, replay the file with all its sensors, or a CSV of your own:")
    console.print(f"  {replay}", markup=False, soft_wrap=True)
