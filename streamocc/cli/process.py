"""A worker as a process: signals, garbage collection, and a prompt exit."""

import gc
import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from streamocc.worker.service import Service


@contextmanager
def running(service: Service) -> Iterator[None]:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: service.stopping.set())
    gc.freeze()  # so that a collection never walks all that was imported
    service.start()
    try:
        yield
    finally:
        if not service.stop():
            logging.getLogger(__name__).warning("stopping without a last snapshot; nothing is lost")
            os._exit(0)  # a normal exit would wait for the threads that are stuck on the broker
