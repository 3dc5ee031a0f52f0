"""What kafka-python's consumer, producer and admin client share."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from kafka import errors

from streamocc.config.cluster import KafkaSettings
from streamocc.errors import BrokerError, PermissionDeniedError, UserError
from streamocc.kafka.transport import METADATA_AGE_MS, TIMEOUT

TIMEOUT_MS = int(TIMEOUT * 1000)

Answer = TypeVar("Answer")


def common_config(settings: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap_servers": list(settings.bootstrap_servers),
        "client_id": "streamocc",
        "api_version": settings.api_version,
        "bootstrap_timeout_ms": 5000,
        "metadata_max_age_ms": METADATA_AGE_MS,
        "reconnect_backoff_max_ms": 1000,
    }


@contextmanager
def translated(action: str) -> Iterator[None]:
    """`action` completes "no permission to …" and "could not …"."""
    try:
        yield
    except errors.AuthorizationError as error:
        raise PermissionDeniedError(action, error) from error
    except (errors.InvalidSessionTimeoutError, errors.InconsistentGroupProtocolError) as error:
        raise UserError(f"could not {action}: {error}") from error
    except (errors.KafkaError, OSError) as error:
        raise BrokerError(f"could not {action}: {str(error) or 'timed out'}") from error


def bounded(action: str, call: Callable[[], Answer], timeout: float = TIMEOUT) -> Answer:
    """For calls that take no timeout. One that hangs is left behind with its connection."""
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    with translated(action):
        return answer.result(timeout)
