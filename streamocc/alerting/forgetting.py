"""Takes a span of time out of the past that severity is judged by."""

import numpy as np

from streamocc.alerting.periods import IGNORED, PERIOD, PERIODS, seconds
from streamocc.alerting.ranges import EPOCH
from streamocc.alerting.severity import MIN_PERIODS, Severities, rank
from streamocc.arrays import Array, Bools, Ints, compiled, compiled_lean
from streamocc.state.paging import DIRTY


@compiled
def forget_span(state: Severities, slots: Ints, start: float, end: float) -> None:
    """Every period that touches it goes, and so do the ranges that those had a part in."""
    spoilt = np.zeros(len(state.ranges[0, 0]["lows"]), np.bool_)
    for slot in slots:
        key, spoilt[:] = state.keys[slot], False
        if not (key["count"] and key["times"][1] >= start):
            continue
        ended = key["count"] // PERIOD
        if key["times"][0] <= end:
            key["highest"][:], key["smoothed"][:] = 0, 0
            spoilt[(key["count"] // EPOCH + 1) % len(spoilt)] = True
        begin = key["begin"]
        for number in range(max(ended - PERIODS, 0), ended):
            period = state.periods.values[slot, number % PERIODS]
            touches = min(begin, period["end"]) <= seconds(end) and period["end"] >= seconds(start)
            if touches and period["highest"][0] != IGNORED:
                period["highest"][:], state.periods.flags[slot, number % PERIODS] = IGNORED, DIRTY
                spoilt[(number * PERIOD // EPOCH + 1) % len(spoilt)] = True
            begin = period["end"]
        if spoilt.any():
            _narrow(state.ranges[slot], spoilt)
            if rank(key, state.periods.values[slot]) < MIN_PERIODS:
                key["count"] = 0


@compiled_lean
def _narrow(ranges: Array, spoilt: Bools) -> None:
    """Spoilt epochs take the range of a whole one. If there is none, the range starts again."""
    whole = -1
    for epoch in range(len(spoilt)):
        whole = whole if spoilt[epoch] else epoch
    for column in range(len(ranges)):
        extent = ranges[column]
        for epoch in range(len(spoilt)):
            if whole < 0:
                extent["epoch"] = 0
            elif spoilt[epoch]:
                extent["lows"][epoch] = extent["lows"][whole]
                extent["highs"][epoch] = extent["highs"][whole]
