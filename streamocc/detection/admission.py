"""The one rule by which a baseline changes.

A key's events are judged a batch at a time. A batch that fits is admitted, and one that doesn't is
quarantined. Every misfit brings a change nearer to having lasted, and then it becomes the
baseline: so no stream can be quarantined for ever, and none keeps a baseline that has gone stale.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streamocc.arrays import (
    Array,
    Bools,
    Bytes,
    Floats,
    Ints,
    clip,
    compiled_lean,
    look_ahead,
    scrambled,
)
from streamocc.detection import baseline
from streamocc.detection.baseline import BATCH, MIN_EVENTS, SPARE, Baselines, is_due
from streamocc.detection.keys import SHARED
from streamocc.state.paging import DIRTY

UNUSUAL, _UNUSUAL_IN_SERIES = 3.5, 7.0  # scores. A series' ordinary highs come in runs too
_MAX_UNUSUAL = BATCH // 4  # twice the share of scattered anomalies that a baseline withstands
_FORGIVEN = 1 / 8  # a change that fills a larger share of the time adds up until it has lasted
_LONG_ENOUGH = 6 * 3_600_000  # milliseconds, however few events come
_MAX_STALL = 16_384  # events with the same time, after which the clock counts as broken
_RETURN = 2  # batches in a row that bring the former baseline back


class Verdict(IntEnum):
    """What an event has settled about the batch that it ends."""

    NONE = 0
    ADMITTED = 1
    QUARANTINED = 2
    LINGERING = 3  # quarantined too, and in no burst: time has passed in step with the events
    ADOPTED = 4  # the baseline has changed


class Offer(NamedTuple):
    """Events, as the baselines learn from them."""

    slots: Ints
    judges: Ints  # SHARED while a key has no model. Then that baseline gets its events too
    scores: Floats
    values: Floats  # less their seasons
    pooled: Floats  # as the shared baseline sees them
    times: Floats
    series: Bools
    redefined: Bools  # events × features: what the window holds of these no longer applies


def assign(state: Baselines, slots: Ints, learn: Bools) -> Ints:
    """A judge for as many of these events as the present fits serve for.

    They are all to be learned, or none is: such a one waits for the refits that others call for.
    """
    judges = np.empty(len(slots), np.int64)
    return judges[: _assign(state.keys, state.keyed, slots, learn, judges)]


def offer(state: Baselines, events: Offer, seen: int, verdicts: Bytes) -> tuple[int, Ints, int]:
    """Of the events after the first `seen`, each gets the Verdict of its judge's baseline.

    It stops before one for a baseline that has changed. Returns how many it took, the slots that
    are due for a refit, and how many baselines have changed.
    """
    due = np.empty(len(verdicts) + 2, np.int64)
    taken, count, adopted = _offer_all(state, events, seen, verdicts, due)
    return taken, due[:count], adopted


@compiled_lean
def _owners(keyed: bool, slot: int, judge: int) -> tuple[int, int]:
    """The baselines that an event goes to, with −1 for none: the shared one, and its key's."""
    return SHARED if keyed and judge == SHARED else -1, -1 if slot == SHARED else slot


@compiled_lean
def _waits(keys: Array, owners: tuple[int, int]) -> bool:
    """For a refit."""
    shared, own = owners
    return (shared >= 0 and is_due(keys[shared])) or (own >= 0 and is_due(keys[own]))


@compiled_lean
def _assign(keys: Array, keyed: bool, slots: Ints, learn: Bools, judges: Ints) -> int:
    count = 0
    for event, slot in enumerate(slots):
        judges[event] = slot if keys[slot]["fitted"] else SHARED
        owners = _owners(keyed, slot, judges[event])
        if learn[event] != learn[0] or (learn[0] and _waits(keys, owners)):
            break
        _count(keys, owners, 1)
        count += 1
    for event in range(count):
        _count(keys, _owners(keyed, slots[event], judges[event]), -1)
    return count


@compiled_lean
def _count(keys: Array, owners: tuple[int, int], events: int) -> None:
    for owner in owners:
        if owner >= 0:
            keys[owner]["seen"] += events


@compiled_lean
def _offer_all(
    state: Baselines, events: Offer, seen: int, verdicts: Bytes, due: Ints
) -> tuple[int, int, int]:
    count = adopted = 0
    for event, judge in enumerate(events.judges):
        look_ahead(state.keys, events.slots, event)
        owners = _owners(state.keyed, events.slots[event], judge)
        if _waits(state.keys, owners):
            return event, count, adopted
        for owner in owners:
            if owner < 0:
                continue
            verdict = _offer(state, events, event, owner, seen)
            verdicts[event] = verdict if owner == judge else verdicts[event]
            adopted += verdict == Verdict.ADOPTED.value
            due[count] = owner
            count += is_due(state.keys[owner])
    return len(events.judges), count, adopted


@compiled_lean
def _offer(state: Baselines, events: Offer, event: int, slot: int, seen: int) -> int:
    """Returns a Verdict. A key whose baseline has changed is due for a refit."""
    key, recent, own = state.keys[slot], state.recent.values, slot != SHARED
    place, values = key["seen"] % BATCH, events.values if own else events.pooled
    for column in range(values.shape[1]):
        if own and events.redefined[event, column]:
            baseline.forget(state, slot, column)
        value = values[event, column] - state.features[slot, column]["origin"]
        recent[slot, place, column] = value if np.isnan(value) else clip(value, 1e38)
    state.recent.flags[slot, place] = DIRTY
    key["times"][key["seen"] % 3] = events.times[event]
    key["seen"] += 1
    bar = _UNUSUAL_IN_SERIES if events.series[event] else UNUSUAL
    key["unusual"] += slot == events.judges[event] and events.scores[event] > bar
    if place < BATCH - 1:
        return Verdict.NONE.value
    draw = scrambled(np.uint64(seen + event))
    return _close_batch(state, slot, own and events.series[event], draw)


@compiled_lean
def _close_batch(state: Baselines, slot: int, series: bool, draw: np.uint64) -> int:
    began = state.keys[slot]["time"]
    key, step, spare = state.keys[slot], _share_of_lasting(state, slot), state.capacity
    fits, key["unusual"], key["series"] = key["unusual"] <= _MAX_UNUSUAL, 0, series
    key["progress"] = max(key["progress"] + (-_FORGIVEN * step if fits else step), 0.0)
    independent = key["fitted"] and not series  # a batch of a series covers little of its range
    stale = _staleness(state, slot, step) if independent else 0.0
    returned = (stale > 0 or not fits) and _like_former(state, slot, series)
    key["streak"] = key["streak"] + 1 if returned else 0
    held = key["quarantined"] if key["progress"] else 0
    if key["progress"]:
        held = baseline.sample(state, slot, spare, SPARE, held, min(held, SPARE), draw)
    key["quarantined"] = held

    if key["streak"] >= _RETURN:
        began = key["former_since"]
        baseline.adopt(state, slot, spare + SPARE, key["former_filled"])
    elif key["progress"] >= 1 or stale >= 1:
        baseline.adopt(state, slot, spare, min(held, SPARE) if key["progress"] >= 1 else 0)
    elif fits:
        for column in range(state.features.shape[1] if independent else 0):
            if _frozen(state, slot, column):  # the window must not shrink around the one value
                baseline.stand_in(state, slot, column, draw)
        key["offered"] = baseline.sample(state, slot, 0, spare, key["offered"], key["filled"], draw)
        key["filled"] = min(key["filled"] + BATCH, state.capacity)
        return Verdict.ADMITTED.value
    else:
        burst = step < BATCH / state.lasting_events
        return Verdict.QUARANTINED.value if burst else Verdict.LINGERING.value
    key["since"], key["former_since"] = began, key["since"]
    return Verdict.ADOPTED.value


@compiled_lean
def _staleness(state: Baselines, slot: int, step: float) -> float:
    """How far any one feature has come towards a lasting change, which need not score high."""
    stale = 0.0
    for column in range(state.features.shape[1]):
        feature, values = state.features[slot, column], state.recent.values[slot, :, column]
        odd = not _frozen(state, slot, column) and _unlike(values, feature["low"], feature["high"])
        feature["progress"] = max(feature["progress"] + (step if odd else -2 * step), 0.0)
        stale = max(stale, feature["progress"])
    return stale


@compiled_lean
def _like_former(state: Baselines, slot: int, series: bool) -> bool:
    alike = state.keys[slot]["former_filled"] > 0
    for column in range(state.features.shape[1]):
        feature, values = state.features[slot, column], state.recent.values[slot, :, column]
        low, high = feature["former_low"], feature["former_high"]
        alike = alike and (_within(values, low, high) if series else not _unlike(values, low, high))
    return bool(alike)


@compiled_lean
def _share_of_lasting(state: Baselines, slot: int) -> float:
    """How much of a lasting change one batch is: by its events and by its time."""
    key = state.keys[slot]
    a, b, c = key["times"][0], key["times"][1], key["times"][2]
    time = max(min(a, b), min(max(a, b), c))
    elapsed, key["time"] = abs(time - key["time"]) if key["seen"] > BATCH else 0.0, time
    elapsed = elapsed if elapsed > 0 else 0.0
    key["ticking"] += BATCH * (elapsed > 0)
    key["stalled"] = 0 if elapsed else key["stalled"] + BATCH
    by_count = BATCH / max(min(state.lasting_events, key["offered"]), MIN_EVENTS)
    if key["stalled"] > min(key["ticking"], _MAX_STALL):
        return float(by_count)
    usual = min(by_count, elapsed / state.lasting_time)
    return float(
        max(usual, min(BATCH / MIN_EVENTS, elapsed / max(_LONG_ENOUGH, state.lasting_time)))
    )


@compiled_lean
def _unlike(values: Array, low: float, high: float) -> bool:
    """Whether independent values from the window could hardly be these."""
    least, most, inside, known = np.inf, -np.inf, 0, 0
    for value in values:
        if not np.isnan(value):
            least, most = min(least, value), max(most, value)
            inside, known = inside + (low <= value <= high), known + 1
    return bool(
        known >= BATCH // 2
        and high >= low
        and (2 * inside < known or 0 < most - least < high - low)
    )


@compiled_lean
def _frozen(state: Baselines, slot: int, column: int) -> bool:
    """Whether the feature varies in the window, and not at all in the batch."""
    feature, values = state.features[slot, column], state.recent.values[slot, :, column]
    frozen = feature["high"] > feature["low"]
    for value in values:
        frozen &= value == values[0]
    return bool(frozen)


@compiled_lean
def _within(values: Array, low: float, high: float) -> bool:
    """Whether a stretch of a series could have come from the window."""
    inside, known, margin = 0, 0, (high - low) / 2
    for value in values:
        inside += low - margin <= value <= high + margin
        known += not np.isnan(value)
    return bool(not high >= low or 4 * inside >= 3 * known)
