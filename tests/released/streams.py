"""The streams of the fixtures, which between them fill every stage. Each event has its label."""

import math

import numpy as np

from tests.detection.streams import gaussian, wandering
from tests.driver import START
from tests.producers import metric


def payments(count):
    """Labels teach the SVM that a high `amount` is harmless and a high `risk` is not."""
    rows, number = gaussian(count).round(2), np.arange(count)
    rows[number % 31 == 0, 0] += 7
    rows[number % 37 == 0, 1] += 4
    for n, (amount, risk) in enumerate(rows.tolist()):
        yield {"amount": amount, "risk": risk, "card": "ABAC"[n % 4]}, n % 37 == 0


def machines(count):
    """Three keys with a daily cycle, a wandering level and a counter; an event every 20 minutes."""
    for n, (load, heat) in enumerate(wandering(count).round(2).tolist()):
        day, spike = round(9 * math.sin(n / 216 * math.tau), 2), n % 101 == 0
        own = {"host": f"h{n % 3}", "ts": START + (n - count) * 400_000, "bytes": 10 * n + n % 7}
        yield own | {"load": load / 4 + day, "heat": heat + 12 * spike}, spike


def purchases(count):
    """Payments a minute apart, by 50 cards at 7 terminals."""
    for n, (event, fraud) in enumerate(payments(count)):
        own = {"card": f"c{n * 7 % 50}", "terminal": n % 7, "ts": START + (n - count) * 60_000}
        yield event | own, fraud


def requests(count):
    """Two clients, each with a few requests a minute."""
    for n, (took, _) in enumerate(gaussian(count).round(2).tolist()):
        yield {"client": "ab"[n % 2], "ts": START + (n - count) * 13_000, "took": took}, False


def telegraf(count):
    """Two measurements of three hosts. Towards the end, one host stops and one runs hot."""
    for n, (first, second) in enumerate(gaussian(count).round(2).tolist()):
        late, host = n > count - 400, n // 2 % 3
        fields = (
            {"used": first} if n % 2 else {"user": first + 40 * (late and not host), "io": second}
        )
        tags, time = {"host": f"h{host % 2 if late else host}"}, START + (n - count) * 10_000
        yield metric("mem" if n % 2 else "cpu", tags, fields, time), False
