"""A feature's level and spread in each bin of a season."""

import math

import numpy as np

from streamocc.arrays import Array, Floats, clip, compiled_lean
from streamocc.features.compact import COMPACT, compact
from streamocc.features.running import WILD
from streamocc.state.paging import DIRTY, Tracked

NAMES = "day", "week", "hour"
DAY, WEEK, HOUR = range(len(NAMES))
BIN_MINUTES = np.array([5, 60, 1])
BINS = np.array([288, 168, 60])
FIRST_ROWS = np.cumsum(BINS) - BINS
LEVEL_ROWS = int(BINS.sum())
LEVEL = COMPACT  # 0 is a bin that has had no value
SPREAD_ROWS = 288 + 24  # by the day's bins, then by its hours

SEASON = np.dtype(
    [
        ("sum", "<f8"),  # over the bin under way
        ("count", "<i4"),
        ("trials", "<i4"),  # how often a level has been put to the test
        ("moments", "<f4", 3),  # level², level × outcome, outcome², about the centres
        ("centres", "<f4", 2),
        ("weight", "<f4"),  # how far the levels are believed
        ("proven", "?"),  # the weight has been over a half
        ("noise", "<f4"),  # the part of a level beyond this is believed in full
    ]
)
# Each visit moves a bin this part of the way, so one odd day leaves little trace.
_STEPS = np.array([1 / 4, 1 / 4, 1 / 16])
_MAX_MOVE = 4.0  # scales: an incident must not become tomorrow's expectation
_FIRST_MOVE = 3 * WILD  # a first visit is believed further, but no wild value for good
_NOISE = 2.0  # scales: only so much of a level can be chance
_TRIALS = 1024
_CENTRING = 64  # bins: levels and outcomes that both step once are no season
_MIN_CORRELATION = 0.1  # of levels with outcomes, beyond three standard errors
_MAX_WIDENING = 4.0
_FINE = 2.0  # one bin's spread is noisy, so only its excess over twice its hour's counts, twofold
_SHRINKAGE = 0.8  # the power that draws a ratio towards 1
_CODES_AN_OCTAVE, _CODE_OF_ONE = 12, 128  # a spread is kept in one byte; 0 is none yet
_SPREADS = np.r_[1.0, 2 ** ((np.arange(1, 256) - _CODE_OF_ONE) / _CODES_AN_OCTAVE)]
_RATIOS = _SPREADS**_SHRINKAGE


def encoded(levels: Floats) -> Array:
    """As a profile keeps them. NaN is a bin that has had no value."""
    codes = [0 if math.isnan(level) else _encode(level) for level in levels.ravel().tolist()]
    return np.array(codes, LEVEL).reshape(levels.shape)


@compiled_lean
def bin_ends(season: int, past: int, now: int) -> bool:
    return season == HOUR or _bin(season, past) != _bin(season, now)


@compiled_lean
def part_at(
    levels: Tracked, seasons: Array, slot: int, column: int, season: int, minute: int
) -> float:
    record = seasons[season]
    if not record["weight"]:
        return 0.0
    level = _decode(levels.values[slot, _row(season, minute), column])
    return float(level - (1 - record["weight"]) * clip(level, record["noise"]))


@compiled_lean
def level_at(levels: Tracked, seasons: Array, slot: int, column: int, minute: int) -> float:
    level = 0.0
    for season in range(len(BINS)):
        level += part_at(levels, seasons, slot, column, season, minute)
    return level


@compiled_lean
def ratio_at(spreads: Tracked, slot: int, column: int, minute: int) -> float:
    fine = _SPREADS[spreads.values[slot, _spread_row(DAY, minute), column]]
    hour = spreads.values[slot, _spread_row(WEEK, minute), column]
    return float(max(_RATIOS[hour], _FINE * (fine - _FINE * max(_SPREADS[hour], 1.0))))


@compiled_lean
def learn_level(
    levels: Tracked,
    record: np.void,
    slot: int,
    column: int,
    season: int,
    minute: int,
    age: int,
    scale: float,
    ratio: float,
) -> None:
    """The bin of this minute has ended. `age` is in minutes since the key's first event."""
    outcome, row = clip(record["sum"] / record["count"], 1e30), _row(season, minute)
    record["sum"], record["count"], scale = 0.0, 0, scale + 1e-30
    level, record["noise"] = _decode(levels.values[slot, row, column]), _NOISE * scale
    if level:
        _weigh(record, clip(level / scale, WILD), clip(outcome / scale, WILD), season)
        visits = max(abs(age) / (BINS[season] * BIN_MINUTES[season]), 1.0)
        move = clip(outcome - level, _MAX_MOVE * scale * max(ratio, 1.0))
        outcome = level + move * max(_STEPS[season], 1 / (1 + math.floor(visits)))
    else:
        outcome = clip(outcome, _FIRST_MOVE * scale) if scale > 1e-29 else outcome
    levels.values[slot, row, column], levels.flags[slot, row] = _encode(outcome), DIRTY


@compiled_lean
def learn_spread(
    spreads: Tracked, slot: int, column: int, season: int, minute: int, error: float
) -> None:
    row = _spread_row(season, minute)
    old = _SPREADS[spreads.values[slot, row, column]]
    new = old + _STEPS[DAY] * (min(error, _MAX_WIDENING * max(old, 1.0)) - old)
    code = round(_CODES_AN_OCTAVE * math.log2(new)) + _CODE_OF_ONE
    spreads.values[slot, row, column], spreads.flags[slot, row] = min(max(code, 1), 255), DIRTY


@compiled_lean
def forget(levels: Tracked, seasons: Array, slot: int, column: int) -> None:
    for season in range(len(seasons)):
        record = seasons[season]
        record["proven"] = False
        record["sum"], record["count"], record["trials"], record["weight"] = 0.0, 0, 0, 0.0
    for row in range(LEVEL_ROWS):
        if levels.flags[slot, row]:
            levels.values[slot, row, column], levels.flags[slot, row] = 0, DIRTY


@compiled_lean
def _weigh(record: np.void, level: float, outcome: float, season: int) -> None:
    """The weight is the slope of outcomes on levels, or 0 if chance could explain as much.

    Any slow drift makes one hour like the last, so there the steps from bin to bin are compared.
    """
    record["trials"] = min(record["trials"] + 1, _TRIALS)
    moments, pace = record["moments"], 1 / record["trials"]
    centres, follow = record["centres"], 1.0 if season == HOUR else max(pace, 1 / _CENTRING)
    level, outcome = level - centres[0], outcome - centres[1]
    centres[0] += follow * level
    centres[1] += follow * outcome
    moments[0] += pace * (level * level - moments[0])
    moments[1] += pace * (level * outcome - moments[1])
    moments[2] += pace * (outcome * outcome - moments[2])
    weight = min(max(moments[1] / (moments[0] + 1e-9), 0.0), 1.0)
    explained = weight * (2 * moments[1] - weight * moments[0]) / (moments[2] + 1e-9)
    record["weight"] = weight if explained > (_MIN_CORRELATION + 3 * math.sqrt(pace)) ** 2 else 0.0


@compiled_lean
def _encode(level: float) -> int:
    return max(int(compact(level)), 1)


@compiled_lean
def _decode(code: int) -> float:
    return float(np.float64(np.uint32(code << 16).view(np.float32)))


@compiled_lean
def _bin(season: int, minute: int) -> int:
    """Spelt out, since dividing by a constant is many times faster."""
    return minute // 5 if season == DAY else minute // 60 if season == WEEK else minute


@compiled_lean
def _row(season: int, minute: int) -> int:
    number = _bin(season, minute)
    place = number % 288 if season == DAY else number % 168 if season == WEEK else number % 60
    return int(FIRST_ROWS[season] + place)


@compiled_lean
def _spread_row(season: int, minute: int) -> int:
    """The week's bins are hours, which the days share."""
    return _row(DAY, minute) if season == DAY else 288 + _bin(WEEK, minute) % 24
