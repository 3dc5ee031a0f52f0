"""Routes each event to its key's profile, or to the shared one while its key is too new."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Bools, Floats, Hashes, Ints, scramble
from streamocc.config import Settings
from streamocc.detection import counters
from streamocc.detection.ensemble import Ensemble
from streamocc.detection.features import Features, Table
from streamocc.detection.keys import Keys
from streamocc.detection.memory import Recall
from streamocc.detection.profiles import PER_KEY, SHARED, Causes, Profiles, Reading
from streamocc.packing import Parts
from streamocc.paging import WRITTEN
from streamocc.records import Selection

Columns = TypeVar("Columns", Reading, Causes)

_KEY_MEMORY = 2**31  # bytes for all the keys of a partition, however many features there are


class Assessment(NamedTuple):
    """What the one-class models say of some events."""

    slots: Ints
    table: Table  # with counters as rates
    values: Floats  # as they enter the window of the event's key
    shared_values: Floats
    reading: Reading
    recall: Recall

    @property
    def scores(self) -> Floats:
        return self.recall.scores


class Scorer:
    """With no `input.key`, the shared profile is every event's own."""

    def __init__(self, features: Features, settings: Settings, activity: Activity) -> None:
        self._activity = activity
        self.own = self.shared = Profiles(1, SHARED, features, settings)
        self.sheets = self.shared.sheets("shared")
        self.keys: Keys | None = None
        if settings.input.key:
            size = sum(
                sheet.nbytes for sheet in Profiles(1, PER_KEY, features, settings).sheets("")
            )
            capacity = min(settings.detector.max_keys, max(_KEY_MEMORY // size, 1))
            if capacity < settings.detector.max_keys:
                activity.say(f"a key takes {size // 1000} KB, so there is room for {capacity} keys")
            self.keys = Keys.empty(capacity)
            # The last slot stays empty, for a key that is looked up but has never been seen.
            self.own = Profiles(capacity + 1, PER_KEY, features, settings)
            self.sheets += self.own.sheets("keys", [self.keys.records])

    def load(self, saved: Parts) -> None:
        for sheet in self.sheets:
            sheet.load(saved)
        if self.keys is not None:
            # There may be room for fewer keys than were saved.
            self.own.clear(np.array([-1]))
            self.keys.reindex()

    def claim(self, keys: Hashes, seen: int) -> Ints:
        """Slots for as many of these events as can be scored before a key needs a refit."""
        if self.keys is None:
            return np.zeros(len(keys), np.int64)
        before = self.keys.used
        slots, new = self.keys.claim(keys, seen)
        if new.any():
            self.own.clear(slots[new])
            self._activity.count(counters.EVICTIONS, new.sum() - (self.keys.used - before))
        return slots

    def find(self, keys: Hashes) -> Ints:
        return np.zeros(len(keys), np.int64) if self.keys is None else self.keys.find(keys)

    def assess(
        self, slots: Ints, table: Table, ensemble: Ensemble, level: float, learn: bool
    ) -> Assessment:
        """Without `learn`, nothing changes and each event is scored as if it came next."""
        table = self.own.rates.convert(slots, table, learn)
        values, cyclic = self.own.observe(slots, table, learn)
        shared_values, shared_cyclic, zeros = values, cyclic, np.zeros_like(slots)
        if self.keys is not None:
            shared_values, shared_cyclic = self.shared.observe(zeros, table, learn)

        own = self.own.fitted[slots]
        reading = _routed(
            own,
            lambda rows: self.own.read(slots[rows], values[rows], cyclic[rows], ensemble),
            lambda rows: self.shared.read(
                zeros[rows], shared_values[rows], shared_cyclic[rows], ensemble
            ),
        )
        scaled = reading.scaled if own.all() else np.where(own[:, None], reading.scaled, np.nan)
        scores = reading.scores.sum(axis=1) / reading.scores.shape[1]
        recall = self.own.memories.recall(slots, values - cyclic, scaled, scores, level, learn)
        return Assessment(slots, table, values, shared_values, reading, recall)

    def causes(self, assessment: Assessment, rows: Ints) -> Causes:
        """Before anything is learned from these events."""
        slots, reading = assessment.slots[rows], assessment.reading
        return _routed(
            self.own.fitted[slots],
            lambda some: self.own.causes(slots[some], reading, rows[some]),
            lambda some: self.shared.causes(0 * slots[some], reading, rows[some]),
        )

    def warm(self, slots: Ints, table: Table, seen: int) -> None:
        """Take in events that no model can score yet."""
        table, calm = self.own.rates.convert(slots, table, True), np.zeros(len(slots), bool)
        for profiles, places in {self.own: slots, self.shared: np.zeros_like(slots)}.items():
            values, _ = profiles.observe(places, table, True)
            profiles.windows.add(places, table.times, values, calm, _draws(seen, len(slots)))

    def admit(self, assessment: Assessment, level: float, seen: int) -> Ints:
        """Offer the events to the windows. Returns each one's place in a spell, or 0."""
        slots, times = assessment.slots, assessment.table.times
        high, own = assessment.scores > level, self.own.fitted[slots]
        draws = _draws(seen, len(slots))
        spells = self.own.windows.add(slots, times, assessment.values, high & own, draws)
        if self.keys is not None:
            zeros, values = np.zeros_like(slots), assessment.shared_values
            shared = self.shared.windows.add(zeros, times, values, high, draws)
            # A new key that is unlike the others says nothing of how high normal scores go.
            spells = np.where(own, spells, shared)
        return spells

    def amend(self, keys: Hashes, times: Floats, values: Floats, normal: Bools) -> int:
        slots = self.find(keys)
        rows = self.own.fitted[slots]
        self.own.live_marks[slots[rows]] = WRITTEN
        return self.own.windows.amend(slots[rows], times[rows], values[rows], normal[rows])


def _draws(seen: int, count: int) -> Hashes:
    return scramble(np.arange(seen, seen + count))


def _routed(
    own: Bools, by_key: Callable[[Selection], Columns], shared: Callable[[Selection], Columns]
) -> Columns:
    """Each row from its key's own profile, where it has one."""
    if own.all():
        return by_key(slice(None))
    first, second = by_key(own), shared(~own)
    places = np.where(own, own.cumsum(), own.sum() + (~own).cumsum()) - 1
    pairs = zip(first, second, strict=True)
    return type(first)(*(np.concatenate(pair).take(places, axis=0) for pair in pairs))
