"""How often each entity is seen, and how that compares with its own past."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Array, Bools, Floats, Hashes, Ints, compiled_lean
from streamocc.config.detection import MAX_ENTITY_FIELDS
from streamocc.entities.clock import DAY, HOUR, MINUTE, SECOND, YEAR
from streamocc.entities.eviction import count_held, field_of, victim
from streamocc.entities.visits import NOBODY, Visits, single
from streamocc.state.index import LOOK_AHEAD, Index, enter, expect, find, grow, leave
from streamocc.state.paging import DIRTY, Tracked
from streamocc.state.store import Stage

HORIZONS = np.array([MINUTE, HOUR, DAY, 30 * DAY], float)
BURSTS = len(HORIZONS) - 1  # each horizon but the last is compared with the longer ones
FEATURES = "minute", "hour", "day", "month", "since_last", "since_first"

_ENTITY = np.dtype(
    [
        ("hash", "<u8"),
        ("last", "<i8"),
        ("first", "<i4"),  # in seconds, which wrap round
        ("counts", "<f4", len(HORIZONS)),  # as of `last`; they decay over the horizons
    ]
)
_PEERS = np.dtype([("events", "<i8"), ("logs", "<f8", BURSTS)])
_GONE = 32  # horizons, after which nothing is left of a count
_PEER_MEMORY = 16_384  # events
_MAX_TIDE = 4.0  # a day's peak over its mean. More than that may be many entities' attack
_FEW = 100  # events a day: the hour shows a busier entity's burst, and gets used to it sooner


class Rates(NamedTuple):
    """It also hands out the slots, since who is evicted depends on the counts at that event."""

    entities: Tracked
    slots: Index
    held: Ints  # slots, by the field of their entity
    crowd: Tracked  # one record that counts every event
    peers: Tracked  # for each field: what its entities' counts typically are

    @classmethod
    def declare(cls, stage: Stage, slots: int, fields: int) -> Self:
        entities = stage.table("entities", _ENTITY, slots)
        index = Index.of(entities.values, int(np.count_nonzero(entities.flags)))
        crowd, peers = stage.table("crowd", _ENTITY, 1), stage.table("peers", _PEERS, fields)
        count_held(index, held := np.zeros(MAX_ENTITY_FIELDS, np.int64))
        return cls(entities, index, held, crowd, peers)

    def visit(
        self, hashes: Hashes, times: Ints, learn: Bools, features: Array, signs: Array
    ) -> Visits:
        """Fills in FEATURES, and a sign for each of the BURSTS: the count over the usual one."""
        slots, last = np.zeros((2, *hashes.shape), np.int64)
        visits = Visits(times, learn, hashes, slots, np.zeros(hashes.shape, bool), last)
        _visit(self, visits, features, signs, np.zeros((4, len(HORIZONS))))
        self.crowd.flags[:] = self.peers.flags[:] = DIRTY
        return visits


@compiled_lean
def _visit(rates: Rates, visits: Visits, features: Array, signs: Array, scratch: Floats) -> None:
    crowd, hashes, final = rates.crowd.values[0], visits.hashes, len(visits.times) - 1
    counts, usual, all_counts, all_usual = scratch[0], scratch[1], scratch[2], scratch[3]
    for event, now in enumerate(visits.times):
        learn, number = visits.learn[event], int(np.int64(crowd["hash"]))
        age = _recall(crowd, now, all_counts)
        _expect(all_counts, age, 0.0, rates.peers.values[0]["logs"], all_usual)
        later, sooner = min(event + LOOK_AHEAD, final), min(event + LOOK_AHEAD // 2, final)
        for field in range(hashes.shape[1]):
            expect(rates.slots, hashes[later, field], hashes[sooner, field])
            if hashes[event, field] == NOBODY:
                continue
            slot, peers = _claim(rates, visits, event, field, number), rates.peers.values[field]
            record, own = rates.entities.values[slot], features[event, field]
            visits.slots[event, field], visits.last[event, field] = slot, record["last"]
            own_age = _recall(record, now, counts)
            _expect(counts, own_age, age - own_age, peers["logs"], usual)
            _describe(record, now, own_age, counts, own)
            _compare(counts, usual, all_counts, all_usual, own_age, signs[event, field])
            if learn:
                _count(record, now, counts, number)
                rates.entities.flags[slot] = DIRTY
                peers["events"] += 1
                for horizon in range(BURSTS):
                    change = own[horizon] - peers["logs"][horizon]
                    peers["logs"][horizon] += change / min(peers["events"], _PEER_MEMORY)
        if learn:
            _count(crowd, now, all_counts, number)
            crowd["hash"] = number + 1


@compiled_lean
def _claim(rates: Rates, visits: Visits, event: int, field: int, number: int) -> int:
    index, entity, fields = rates.slots, visits.hashes[event, field], visits.hashes.shape[1]
    slot = find(index, entity)
    if slot != NOBODY or not visits.learn[event]:
        return slot
    if index.size[0] + 1 < len(index.records):
        slot = grow(index)
    else:
        slot = victim(
            index, rates.held, fields, visits.times[event], HORIZONS[-1], number * fields + field
        )
        leave(index, slot)
        rates.held[field_of(index.records[slot]["hash"])] -= 1
        visits.evicts[event, field] = True
    index.records[slot]["hash"], index.records[slot]["counts"][-1] = entity, 0
    enter(index, slot)
    rates.held[field_of(entity)] += 1
    return slot


@compiled_lean
def _left(time: int, horizon: float) -> float:
    return math.exp(-time / horizon) if time < _GONE * horizon else 0.0


@compiled_lean
def _known(record: np.void, now: int) -> bool:
    """A history that lies a year ahead came from a wrong clock."""
    return bool(record["counts"][-1] > 0 and record["last"] - now < YEAR)


@compiled_lean
def _recall(record: np.void, now: int, counts: Floats) -> float:
    """Fills in the counts as of now, and returns the time since the first event."""
    if not _known(record, now):
        counts[:] = 0
        return 0.0
    for place, horizon in enumerate(HORIZONS):
        counts[place] = record["counts"][place] * _left(abs(now - record["last"]), horizon)
    return max(float(np.int32(now // SECOND - record["first"])) * SECOND + now % SECOND, 0.0)


@compiled_lean
def _count(record: np.void, now: int, counts: Floats, draw: int) -> None:
    """A late event counts for what would be left of it by now."""
    if not _known(record, now):
        record["first"], record["last"] = np.int32(now // SECOND), now
    late = record["last"] - now
    for place, horizon in enumerate(HORIZONS):
        count = counts[place] + 1
        if late > 0:
            count = record["counts"][place] + _left(late, horizon)
        record["counts"][place] = single(count, draw)
    record["last"] = max(record["last"], now)


@compiled_lean
def _expect(counts: Floats, age: float, absent: float, peers: Floats, usual: Floats) -> None:
    """For each horizon, the count at the highest rate that a longer one shows before it.

    A young entity is taken to be like its peers, as far as it is known to be new: it was `absent`
    for so long before its first event.
    """
    for place, horizon in enumerate(HORIZONS):  # for now, the time that each count covers
        usual[place] = -horizon * math.expm1(-age / horizon) if age < _GONE * horizon else horizon
    for place in range(BURSTS):
        horizon, rate = HORIZONS[place], 0.0
        prior = min(max(absent / horizon, 1e-4), 1.0) ** 2
        trust = min(age / (2 * prior * horizon), 1.0) ** 2  # or its first burst would be its habit
        events = prior * math.expm1(peers[place]) - trust * counts[place]
        time = prior * horizon - trust * usual[place]
        for longer in range(place + 1, len(HORIZONS)):
            rate = max(rate, (events + trust * counts[longer]) / (time + trust * usual[longer]))
        usual[place] = rate * max(usual[place], prior * horizon)


@compiled_lean
def _describe(record: np.void, now: int, age: float, counts: Floats, features: Array) -> None:
    for place in range(len(HORIZONS)):
        features[place] = math.log1p(counts[place])
    gap = abs(now - record["last"]) if _known(record, now) else YEAR
    features[len(HORIZONS)] = math.log10(1 + gap / SECOND) / 2
    features[len(HORIZONS) + 1] = math.log10(1 + min(age, DAY) / SECOND) / 2


@compiled_lean
def _compare(
    counts: Floats, usual: Floats, everyone: Floats, all_usual: Floats, age: float, signs: Array
) -> None:
    """When all the others are busier than usual, so may this one be."""
    for place in range(BURSTS):
        if HORIZONS[place] == DAY and (counts[place] > _FEW or age < 2 * DAY):
            continue
        tide = (everyone[place] - counts[place] + 1) / (max(all_usual[place] - usual[place], 0) + 1)
        sign, expected = signs[place], usual[place] * min(max(tide, 1.0), _MAX_TIDE) + 1
        sign["size"] = (counts[place] + 1) / expected
        sign["value"], sign["expected"] = np.rint(counts[place] + 1), expected
