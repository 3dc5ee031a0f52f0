"""What was expected of events, and why one flagged, in the user's units."""

import numpy as np

from streamocc.arrays import Ints
from streamocc.detection.ensemble import Reading
from streamocc.detection.keys import SHARED
from streamocc.detection.scoring import Scores
from streamocc.features.extraction import Features
from streamocc.features.schema import Schema
from streamocc.records import Explanations, Trace

_PLACES = 3
_CAUSAL = 0.25  # of a feature's blame, which its cause must have


def explain(
    schema: Schema,
    features: Features,
    reading: Reading,
    scores: Scores,
    rows: Ints,
    causes: Ints | None,
) -> Explanations:
    """A feature's share is its part of the event's distance from the baseline and the forecasts.

    Its expected value is the forecast or the baseline's centre, whichever it is further from.
    `causes` has for each feature one that it follows from, or itself. A cause that is far off too,
    or is 0, takes the feature's share.
    """
    if not len(rows):
        return Explanations.none()
    share = scores.forecast_shares[rows, None]
    distance = (1 - share) * (np.fmax(reading.scaled[rows] ** 2, 0) + reading.strains[rows]) / 2
    surprise = share * features.forecast.energies[rows]
    stuck = features.stuck[rows, None] == np.arange(len(schema))
    blame = np.where(stuck.any(axis=1, keepdims=True), stuck, distance + surprise)
    if causes is not None:
        caused = (blame[:, causes] >= _CAUSAL * blame) | (
            features.table.values[rows][:, causes] == 0
        )
        blamed = np.where(caused, causes, np.arange(len(schema)))
        own, blame = blame, np.zeros(blame.shape)
        np.add.at(blame, (np.arange(len(rows))[:, None], blamed), own)
    levels = features.seasonal.levels[rows] * (reading.judges[rows, None] != SHARED)
    usual = levels + np.where(
        surprise > distance, features.forecast.expected[rows], reading.centres[rows]
    )

    leading = np.argsort(-blame, axis=1, kind="stable")[:, :_PLACES]
    places = np.arange(len(rows))[:, None], leading
    shares = blame[places] / np.maximum(blame.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    numbers = features.table.values[rows[:, None], leading]
    values, expected = numbers.astype(object), usual[places].astype(object)
    worded = schema.categorical[leading] & ~np.isnan(numbers)
    if worded.any():
        fields = np.searchsorted(schema.categories, leading[worded])
        values[worded] = np.char.decode(features.table.words[numbers[worded].astype(int)])
        expected[worded] = np.char.decode(features.usual_words[rows[np.nonzero(worded)[0]], fields])
    names = np.array(schema.names, dtype=object)[leading]
    return Explanations(names, values, expected, shares, stuck[places])


def trace(schema: Schema, features: Features, reading: Reading, scores: Scores) -> Trace:
    """By the forecasts where they count for most of the score, and else by the baseline."""
    table, seasonal, bands = features.table, features.seasonal, features.forecast.bands
    expected, spreads = reading.centres, reading.spreads
    if not spreads.size:
        expected = spreads = np.full(expected.shape, np.nan)
    if (forecast := scores.forecast_shares[:, None] > 0.5).any():
        expected = np.where(forecast, bands[..., 0], expected)
        spreads = np.where(forecast, bands[..., 1], spreads)
    own = reading.judges[:, None] != SHARED
    return Trace(
        np.arange(len(expected)),
        schema.names,
        schema.categorical,
        table.words if len(schema.categories) else table.words[:0],
        table.values,
        np.where(own, expected + seasonal.levels, expected),
        np.where(own, spreads * seasonal.ratios, spreads),
    )
