"""The anomalous share of each entity's labels."""

import math

import msgspec
import numpy as np

from streamocc.arrays import Array, Ints, asinh, compiled_lean, look_ahead
from streamocc.entities.clock import DAY, MINUTE
from streamocc.entities.visits import NOBODY, Visits, single
from streamocc.state.index import Index
from streamocc.state.paging import DIRTY, Tracked
from streamocc.state.store import Stage

FEATURES = "day_share", "week_share", "anomalies", "since_anomaly"

_HORIZONS = np.array([DAY, 7 * DAY, 30 * DAY]) / MINUTE
_SHARES = 2  # of those have one. A month's would drift all through a stream's first month
_LABELS = np.dtype(
    [
        ("minute", "<i4"),  # of its latest labelled event, as of which the sums stand
        ("anomalies", "<f4", len(_HORIZONS)),
        ("labels", "<f4", _SHARES),
    ]
)
_PRIOR = 0.5  # normal labels that every entity is taken to have
_GAIN = 4.0  # a share of 1 then lies as far out as a scaled feature's outlier
_ROUNDING = 1e-5  # all that is left of a sum when its last label is withdrawn
_LONG_AGO = 64.0  # days


class _Held(msgspec.Struct):
    """Rows of an event's time, its entities, and what to add to their anomalies and labels."""

    changes: list[Array] = []


class Shares:
    """A label is dated by its event, so a correction takes back just what the first one added.

    Sums decay from the entity's latest labelled event, so a share means the same however late
    labels come. Labels take effect only in `learn`, between blocks, so batching changes nothing.
    """

    def __init__(self, stage: Stage, slots: int) -> None:
        self._table = stage.table("labels", _LABELS, slots)
        self._held = stage.record("held", _Held())

    def recall(self, visits: Visits, features: Array, signs: Array) -> None:
        """Fills in FEATURES, and one sign."""
        _recall(self._table, visits, features, signs)

    def hear(self, verdicts: Array, tags: Ints) -> None:
        """VERDICTs of the join, with each event's time and entities."""
        anomalous, corrects = verdicts["anomalous"], verdicts["corrects"]
        held = self._held.changes
        held.append(np.column_stack([tags, np.where(anomalous, 1, -1 * corrects), ~corrects]))
        while len(held) > 1 and 2 * len(held[-1]) >= len(held[-2]):
            held[-2:] = [np.concatenate(held[-2:])]

    def learn(self, index: Index) -> None:
        if self._held.changes:
            changes, self._held.changes = np.concatenate(self._held.changes), []
            _learn(self._table, changes, index.find(changes[:, 1:-2].astype(np.uint64)))


@compiled_lean
def _recall(table: Tracked, visits: Visits, features: Array, signs: Array) -> None:
    slots, fields = visits.slots.reshape(-1), visits.slots.shape[1]
    for visit, slot in enumerate(slots):
        look_ahead(table.values, slots, visit)
        event, field = divmod(visit, fields)
        record, own = table.values[slot], features[event, field]
        if visits.evicts[event, field] and record["labels"][-1]:
            record["anomalies"][:] = record["labels"][:] = 0
            table.flags[slot] = DIRTY
        anomalies, labels = record["anomalies"], record["labels"]
        if visits.hashes[event, field] != NOBODY:
            own[:] = 0
        if not anomalies[-1]:
            continue
        age = abs(np.int32(visits.times[event] // MINUTE - record["minute"]))
        days = age / _HORIZONS[0] - math.log(anomalies[0] + 1e-30)
        if days < _LONG_AGO:
            sign = signs[event, field, 0]
            for place in range(_SHARES):
                share = anomalies[place] / (labels[place] + _PRIOR)
                own[place], sign["size"] = _GAIN * share, max(sign["size"], share)
            own[-2] = math.log1p(_GAIN * anomalies[-1] * math.exp(-age / _HORIZONS[-1]))
            own[-1] = asinh(_LONG_AGO) - asinh(days)
            sign["value"] = anomalies[1] / labels[1]


@compiled_lean
def _learn(table: Tracked, changes: Ints, slots: Ints) -> None:
    for row, change in enumerate(changes):
        minute = np.int32(change[0] // MINUTE)
        for slot in slots[row]:
            if slot == NOBODY:
                continue
            record, table.flags[slot] = table.values[slot], DIRTY
            ahead = int(np.int32(minute - record["minute"])) if record["labels"][-1] else 0
            if ahead >= 0:
                record["minute"] = minute
            for place, horizon in enumerate(_HORIZONS):
                decay = math.exp(-abs(ahead) / horizon)
                old, new = (decay, 1.0) if ahead >= 0 else (1.0, decay)
                before = old * record["anomalies"][place]
                after = before + new * change[-2]
                after *= after > _ROUNDING * before
                record["anomalies"][place] = single(after, row)
                if place < _SHARES:  # the entity may have been evicted since a corrected label
                    labels = max(old * record["labels"][place] + new * change[-1], after)
                    record["labels"][place] = single(labels, row)
