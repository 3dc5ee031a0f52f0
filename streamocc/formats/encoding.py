"""Results to JSON."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from streamocc.arrays import Bools
from streamocc.records import NO_TIME, Explanations, Results

_ENCODER = msgspec.json.Encoder()


class _Result(msgspec.Struct, gc=False, omit_defaults=True):
    """NaN is written as null."""

    id: str | int
    key: str | int | None
    ts: int | None
    status: str
    score: float
    threshold: float
    anomaly: bool
    scores: dict[str, float]
    audit: bool
    incident: str | None = None
    explanation: list[dict[str, Any]] | None = None


def encode_results(results: Results, audited: Bools) -> list[bytes]:
    """One JSON object for each event."""
    events = results.events
    models = list(results.model_scores)
    columns = [scores.tolist() for scores in results.model_scores.values()]
    objects = list(
        map(
            _Result,
            events.ids.tolist(),
            events.keys.tolist() if events.keys else repeat(None),
            [None if time == NO_TIME else time for time in events.times.tolist()],
            ["warming_up" if cold else "scored" for cold in np.isnan(results.scores).tolist()],
            results.scores.tolist(),
            results.thresholds.tolist(),
            results.flagged.tolist(),
            map(dict, map(zip, repeat(models), zip(*columns, strict=True)))
            if models
            else repeat({}),
            audited.tolist(),
        )
    )
    flagged = np.flatnonzero(results.flagged).tolist()
    causes = _explanations(results.explanations)
    for row, incident, explanation in zip(flagged, results.incidents.tolist(), causes, strict=True):
        objects[row].incident = f"{incident:016x}"
        objects[row].explanation = explanation
    return list(map(_ENCODER.encode, objects))


def _explanations(table: Explanations) -> Iterator[list[dict[str, Any]]]:
    columns = table.features, table.values, table.expected, table.shares.round(3)
    for places in zip(*(column.tolist() for column in columns), strict=True):
        yield [
            {"feature": feature, "value": value, "expected": expected, "share": share}
            for feature, value, expected, share in zip(*places, strict=True)
            if share > 0
        ]
