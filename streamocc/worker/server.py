"""/metrics, /healthz and /readyz."""

import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector

from streamocc.errors import UserError
from streamocc.worker.metrics import StatusCollector
from streamocc.worker.status import Status

log = logging.getLogger(__name__)


@contextmanager
def serving(status: Status) -> Iterator[str]:
    """Yields the URL of the metrics."""
    host, port = status.settings.metrics.host, status.settings.metrics.port
    probes = {"/healthz": status.why_not_healthy, "/readyz": status.why_not_ready}

    class Handler(MetricsHandler):
        registry = CollectorRegistry()
        timeout = 30

        def do_GET(self) -> None:  # noqa: N802
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path in probes:
                problem = probes[path]()
                self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK)
                self.send_header("Content-Type", "text/plain")
                self.end_headers()
                self.wfile.write(f"{problem or 'ok'}\n".encode())
            else:
                self.send_error(HTTPStatus.NOT_FOUND, explain="Try /metrics, /healthz or /readyz")

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, request: object, client_address: object) -> None:
            """A scraper that hangs up is no news."""
            if not isinstance(sys.exception(), OSError):
                log.exception("could not answer a request")

    Handler.registry.register(StatusCollector(status))
    ProcessCollector(registry=Handler.registry)
    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise UserError(
            f"cannot serve metrics on {host}:{port}: {error.strerror}. "
            "Set metrics.port or metrics.host"
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"
        finally:
            server.shutdown()
