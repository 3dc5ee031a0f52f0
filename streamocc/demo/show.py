"""Paces the stream, and keeps the view up to date."""

import time

from rich.console import Console
from rich.live import Live

from streamocc.demo.shuttle import LABEL_DELAY, ShuttleStream
from streamocc.demo.view import View
from streamocc.worker.service import Service

_TICK = 0.1
_TOP_RATE = 2500  # events a second, which is about as fast as the eye can follow
_LEAD = 5000  # the embedded broker forgets old records, so stay close to the worker


def show(
    service: Service, stream: ShuttleStream, view: View, duration: float, console: Console
) -> None:
    def await_worker() -> None:
        while (view.events, view.labels) != (stream.events_sent, stream.labels_sent):
            if not service.run_for(_TICK):
                return

    with console.status("Starting the worker. The first run also compiles its kernels."):
        stream.send_up_to(LABEL_DELAY // 2)
        await_worker()

    head, started = stream.events_sent, time.monotonic()
    planned = min(len(stream) - head, duration * _TOP_RATE)
    with Live(console=console, transient=True, auto_refresh=False) as live:
        while service.run_for(_TICK) and (progress := (time.monotonic() - started) / duration) < 1:
            stream.send_up_to(min(head + round(progress * planned), view.events + _LEAD))
            live.update(view.frame(progress), refresh=True)
        stream.send_up_to(min(head + round(planned), view.events + _LEAD), delay=0)
        await_worker()
    console.print(view.summary())
