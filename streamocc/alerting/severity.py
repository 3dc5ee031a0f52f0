"""How extreme an event is for its key, judged by the extremes of that key's own past."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamocc.alerting import ranges
from streamocc.alerting.periods import (
    PERIOD,
    PERIODS,
    RECORD,
    SMOOTHINGS,
    decode,
    encode,
    ranked,
    seconds,
)
from streamocc.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    compiled,
    compiled_lean,
    look_ahead,
)
from streamocc.detection.ensemble import Reading
from streamocc.detection.keys import SHARED
from streamocc.detection.scoring import ORDINARY, Scores
from streamocc.features.extraction import Features
from streamocc.state.paging import DIRTY, Tracked
from streamocc.state.store import Store

SEVERE = 2.0  # what opens an alert at the normal sensitivity

_KEY = np.dtype(
    [
        ("count", "<i8"),
        ("series", "?"),
        ("series_from", "<i8"),  # the count at which it became one, and its ranges began
        ("smoothed", "<f4", len(SMOOTHINGS)),
        ("highest", "<f4", len(SMOOTHINGS)),  # in the period under way
        ("usual", "<f4", len(SMOOTHINGS)),  # the median of the periods' highest
        ("spread", "<f4", len(SMOOTHINGS)),
        ("noise", "<f8"),
        ("times", "<f8", 2),  # of the first and the last event of the period under way
        ("begin", "<u4"),  # of the oldest period, in `seconds`. Each other begins as the last ends
    ]
)
_CARRIED = 3.0  # times the middle mean: the slow one must not outlast a huge outage
_HIGH = 7 / 8  # what comes in more than an eighth of the periods is no news
_ONE_OUTAGE = 2  # periods: however short the past, one outage is not yet a habit
_FLOOR = 0.1  # of the spread
MIN_PERIODS = 2
_NOISE = 3.0  # how far the size of one event passes 1 in pure noise, about once in 100,000
_RECORD_ENERGY = 20.0  # a value this far from its forecasts, about 4.5σ, need only be a record
_LEAP_ENERGY = 4.0  # nearer than this, about 1.6σ, it was foreseen, however far it leaps
_MARGIN = 0.1  # of the range, times log(features)
_USUAL_THRESHOLD = 4.0  # of a series' score, on noise
_CROWDING = 0.5  # a host then has about as many false alerts however its values are split
_REFITS = 1.5  # a refit alone can move the models' scores, so their floor follows their size


class Rows(NamedTuple):
    """For each event."""

    slots: Ints
    judges: Ints
    learn: Bools
    times: Floats
    values: Floats
    energies: Floats
    stuck: Ints
    series: Bools
    evidence: Floats
    plain: Floats  # its score before feedback
    emitted: Floats
    thresholds: Floats


class Severities(NamedTuple):
    """Severity is how far the evidence passes a period's usual highest, in the spread of those.

    Anomalies count in that past too, so what recurs stops being severe. A feature that is stuck,
    or whose value is outside all of that past and no mere step further, is severe as well.
    """

    keys: Array
    ranges: Array  # slots × features
    periods: Tracked  # slots × PERIODS
    sensitivity: float

    @classmethod
    def declare(cls, store: Store, width: int, sensitivity: float) -> Self:
        own = store.stage("severities", version=1)
        periods = own.per_row("periods", RECORD, PERIODS)
        extents = own.per_key("ranges", ranges.RANGE, width)
        keys = own.per_key("keys", _KEY)
        own.momentary(keys["smoothed"])
        return cls(keys, extents, periods, sensitivity)

    def measure(
        self,
        features: Features,
        reading: Reading,
        scores: Scores,
        emitted: Floats,
        thresholds: Floats,
        kinds: int,
    ) -> Floats:
        """0 until a key has a past to judge by. `thresholds` give the false-alarm rate.

        Each of the partition's `kinds` is one more series of a host, and one more chance of a false
        alert, so the more there are, the more it takes to be severe.
        """
        events = features.slots, reading.judges, features.learn, features.table.times
        values = features.values, features.forecast.energies, features.stuck
        judged = scores.series, scores.evidence, scores.scores, emitted, thresholds
        rows = Rows._make(events + values + judged)
        severities = np.zeros(len(emitted))
        _measure(self, rows, 1 + _CROWDING * math.log(max(kinds, 1)), severities)
        return severities


@compiled
def _measure(state: Severities, rows: Rows, crowding: float, severities: Floats) -> None:
    slots, times, values, energies = rows.slots, rows.times, rows.values, rows.energies
    width, chance = values.shape[1], _NOISE / math.sqrt(state.sensitivity)
    crowd = math.log(width)  # among many features, one is always setting a record
    for event, slot in enumerate(slots):
        look_ahead(state.keys, slots, event)
        severities[event] = SEVERE if rows.stuck[event] >= 0 else 0.0
        if rows.judges[event] == SHARED:
            continue
        key, series, learn = state.keys[slot], rows.series[event], rows.learn[event]
        evidence, noise = _evidence(rows, event)
        if learn and key["series"] and not series:  # the models' evidence runs higher
            key["count"] = 0
        severity = _severity(key, evidence, chance * noise, learn)
        ranged = key["count"] - key["series_from"]
        leap = ranges.leap(ranged) * (1 + crowd)
        for column in range(width if series else 0):
            extent, value = state.ranges[slot, column], values[event, column]
            energy = energies[event, column]
            margin = _MARGIN * crowd + (0.0 if energy > _RECORD_ENERGY else leap)
            if ranged >= PERIOD and energy > _LEAP_ENERGY and ranges.outside(extent, value, margin):
                severity = max(severity, SEVERE)
            if learn:
                ranges.extend(extent, value, key["count"])
        if key["count"] >= MIN_PERIODS * PERIOD and evidence >= ORDINARY * noise:
            severities[event] = max(severities[event], severity / crowding)
        if learn:
            key["series"], key["noise"] = series, noise
            key["times"][0] = key["times"][0] if key["count"] % PERIOD else times[event]
            key["count"], key["times"][1] = key["count"] + 1, times[event]
            key["series_from"] = key["series_from"] if series else key["count"]
            if key["count"] % PERIOD == 0:
                _end_period(key, state.periods, slot)


@compiled_lean
def _evidence(rows: Rows, event: int) -> tuple[float, float]:
    """And how much it varies by chance, beside that of a series."""
    evidence, emitted, threshold = rows.evidence[event], rows.emitted[event], rows.thresholds[event]
    # What labels have cleared must leave no echo, which would page once it is over.
    if emitted < rows.plain[event] and emitted <= threshold:
        evidence = min(evidence, emitted)
    # The models' evidence has no fixed scale but its threshold.
    return evidence, 1.0 if rows.series[event] else math.sqrt(max(threshold, 1) / _USUAL_THRESHOLD)


@compiled_lean
def _severity(key: np.void, evidence: float, noise: float, learn: bool) -> float:
    severity, smoothed = 0.0, np.inf
    for scale, events in enumerate(SMOOTHINGS):
        most = _CARRIED * max(smoothed, 1.0) if scale > 1 else np.inf
        smoothed = min(key["smoothed"][scale] + (evidence - key["smoothed"][scale]) / events, most)
        size = math.sqrt(max(smoothed + 1, 0))
        if size > 1 + noise / math.sqrt(math.sqrt(events)):
            severity = max(severity, (size - key["usual"][scale]) / key["spread"][scale])
        if learn:
            key["smoothed"][scale] = smoothed
            key["highest"][scale] = max(key["highest"][scale], size)
    return severity


@compiled
def _end_period(key: np.void, periods: Tracked, slot: int) -> None:
    ended = key["count"] // PERIOD
    period = periods.values[slot, (ended - 1) % PERIODS]
    if ended == 1 or ended > PERIODS:
        key["begin"] = seconds(key["times"][0]) if ended == 1 else period["end"]
    period["end"], periods.flags[slot, (ended - 1) % PERIODS] = seconds(key["times"][1]), DIRTY
    for scale in range(len(SMOOTHINGS)):
        period["highest"][scale], key["highest"][scale] = encode(key["highest"][scale]), 0
    rank(key, periods.values[slot])


@compiled
def rank(key: np.void, periods: Array) -> int:
    """Find what is usual among the periods that count. Returns how many do."""
    count = 0
    for scale in range(len(SMOOTHINGS)):
        codes = ranked(periods[: min(key["count"] // PERIOD, PERIODS)], scale)
        count = len(codes)
        if count:
            key["usual"][scale] = usual = decode(codes[count // 2])
            least = key["noise"] if key["series"] else max(key["noise"], _REFITS * usual)
            floor = _FLOOR * least * (1 + 2 / math.sqrt(count))
            high = max(min(int(_HIGH * count), count - 1 - _ONE_OUTAGE), count // 2)
            key["spread"][scale] = decode(codes[high]) - usual + floor
    return count
