"""A key's highest evidence in each of its last periods, in ten bytes a period."""

import math

import numpy as np

from streamocc.arrays import Array, compiled, compiled_lean

PERIOD, PERIODS = 64, 128  # events in one, and how many are kept
SMOOTHINGS = np.array([1.0, 5.0, 25.0])  # events: a spike, a burst and a plateau each stand out
RECORD = np.dtype([("highest", "<u2", len(SMOOTHINGS)), ("end", "<u4")])  # `encode`, and `seconds`
IGNORED = 2**16 - 1  # in the place of each highest

_CODES_AN_OCTAVE = 2048


@compiled_lean
def encode(size: float) -> int:
    """To within 0.02% of 1 + size, up to four billion."""
    return int(min(_CODES_AN_OCTAVE * math.log2(1 + size) + 0.5, IGNORED - 1))


@compiled_lean
def decode(code: int) -> float:
    return float(2.0 ** (code / _CODES_AN_OCTAVE) - 1)


@compiled_lean
def seconds(time: float) -> int:
    """0 is no time. Any before 1970 are alike, and so are any after 2105."""
    return 0 if np.isnan(time) else int(min(max(time / 1000, 1.0), 2.0**32 - 1))


@compiled
def ranked(periods: Array, smoothing: int) -> Array:
    """The codes of those that count, rising. Counting the smaller ones vectorises, so for a few it
    beats a quicksort."""
    codes, count = np.empty(len(periods), np.int32), 0
    for period in periods:
        codes[count] = period["highest"][smoothing]
        count += codes[count] != IGNORED
    rising = np.full(count, -1, np.int32)
    for code in codes[:count]:
        smaller = np.int32(0)
        for other in range(count):
            smaller = np.int32(smaller + (codes[other] < code))
        while rising[smaller] == code:
            smaller += 1
        rising[smaller] = code
    return rising
