"""Which entity makes room for a new one."""

import math

import numpy as np

from streamocc.arrays import Ints, compiled_lean, prefetch
from streamocc.config.detection import MAX_ENTITY_FIELDS
from streamocc.state.index import Index

_CANDIDATES = 16
_GOLDEN = 0x9E3779B97F4A7C15


@compiled_lean
def victim(index: Index, held: Ints, fields: int, now: int, horizon: float, draw: int) -> int:
    """The least active of a few that are drawn at random, by its count over the longest horizon.

    A field that holds less than an equal share of the slots is spared, so a flood of new addresses
    costs no card its history. Counts within a factor of 2 tie: among entities that come in turn,
    the very lowest would always be the one that is due next. `held` counts each field's slots.
    """
    for turn in range(_CANDIDATES):
        prefetch(index.records, _candidate(index, draw, turn))
    chosen, least = 0, np.inf
    for turn in range(_CANDIDATES):
        slot = _candidate(index, draw, turn)
        record = index.records[slot]
        count = record["counts"][-1] * math.exp(-abs(now - record["last"]) / horizon)
        spared = held[field_of(record["hash"])] * fields < index.size[0]
        worth = math.frexp(count / math.sqrt(2) + 1e-3)[1] + 64 * spared
        if worth < least:
            chosen, least = slot, worth
    return chosen


@compiled_lean
def field_of(entity: np.uint64) -> int:
    return int(np.int64(entity % np.uint64(MAX_ENTITY_FIELDS)))


@compiled_lean
def count_held(index: Index, held: Ints) -> None:
    for slot in range(1, index.size[0] + 1):
        held[field_of(index.records[slot]["hash"])] += 1


@compiled_lean
def _candidate(index: Index, draw: int, turn: int) -> int:
    mixed = np.uint64(draw * _CANDIDATES + turn + 1) * np.uint64(_GOLDEN)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(_GOLDEN)
    return 1 + int(np.int64((mixed >> np.uint64(32)) * np.uint64(index.size[0]) >> np.uint64(32)))
