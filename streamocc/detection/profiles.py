"""All that is learned of each key, in arrays with one slot for each key."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamocc.arrays import Array, Bools, Floats, Ints
from streamocc.config import Settings
from streamocc.detection.categories import Categories
from streamocc.detection.cycles import Cycles
from streamocc.detection.ensemble import Ensemble
from streamocc.detection.features import Features, Table
from streamocc.detection.incidents import INCIDENT
from streamocc.detection.memory import Memories
from streamocc.detection.rates import Rates, rates_of
from streamocc.detection.scaling import Scales
from streamocc.detection.spheres import Spheres
from streamocc.detection.whitening import Whitening
from streamocc.detection.window import Windows
from streamocc.paging import WRITTEN, Sheet


class Sizes(NamedTuple):
    window: int
    held: int
    sphere: int
    categories: int


SHARED = Sizes(window=1024, held=512, sphere=128, categories=4096)
PER_KEY = Sizes(window=288, held=64, sphere=64, categories=32)


class Reading(NamedTuple):
    """What the models make of some events. Each array has a row for each event."""

    scores: Floats  # a column for each model
    scaled: Floats
    white: Floats
    cyclic: Floats  # the part of each value that its time explains


class Causes(NamedTuple):
    blame: Floats
    expected: Floats
    usual_words: Array


class Profiles:
    def __init__(self, slots: int, sizes: Sizes, features: Features, settings: Settings) -> None:
        width = len(features.names)
        self.models = settings.models
        self.rates = Rates.empty(slots, features)
        self.categories = Categories.empty(slots, features, sizes.categories)
        self.cycles = Cycles.empty(slots, width)
        self.windows = Windows.empty(slots, width, sizes.window, sizes.held)
        self.scales = Scales.empty(slots, features, settings.input)
        self.whitening = Whitening.empty(slots, width)
        self.spheres = Spheres.empty(slots, width, sizes.sphere, settings.detector.kernel)
        self.calibration = np.zeros((slots, 2, len(self.models)))  # medians, then spreads
        self.memories = Memories.empty(slots, width)
        self.incidents = np.zeros(slots, INCIDENT)
        self.fitted = np.zeros(slots, bool)
        self.live_marks, self.fit_marks = np.zeros(slots, np.uint8), np.zeros(slots, np.uint8)

    def sheets(self, name: str, also_live: Sequence[Array] = ()) -> list[Sheet]:
        """The state, grouped by how often it changes."""
        fit = [self.scales.records, *self.whitening, *self.spheres[:3], self.calibration]
        return [
            Sheet(f"{name}/live", self.live_marks, [*self._live(), *also_live]),
            Sheet(f"{name}/fit", self.fit_marks, [*fit, self.categories.usual]),
            Sheet(f"{name}/window", self.windows.marks, [self.windows.rows, self.windows.times]),
            Sheet(f"{name}/cycles", self.cycles.marks, [self.cycles.levels]),
        ]

    def clear(self, slots: Ints) -> None:
        """The other arrays count only as far as these say."""
        for array in self._live():
            array.reshape(len(array), array.size // len(array)).view(np.uint8)[slots] = 0

    def observe(self, slots: Ints, table: Table, learn: bool) -> tuple[Floats, Floats]:
        """The events' values as numbers, and the part of each that the time of day explains."""
        if learn:
            self.live_marks[slots] = WRITTEN
        values = self.categories.encode(slots, table, learn)
        return values, self.cycles.follow(slots, table.times, values, learn)

    def read(self, slots: Ints, values: Floats, cyclic: Floats, ensemble: Ensemble) -> Reading:
        """For fitted slots only."""
        scaled = self.scales.apply(slots, values - cyclic)
        filled, white = self.whitening.apply(slots, scaled)
        calibration = self.calibration.take(slots, axis=0)
        raw = self.raw_scores(slots, filled, white, ensemble)
        return Reading((raw - calibration[:, 0]) / calibration[:, 1], scaled, white, cyclic)

    def causes(self, slots: Ints, reading: Reading, rows: Ints) -> Causes:
        return Causes(
            self.whitening.blame(slots, reading.scaled[rows], reading.white[rows]),
            self.scales.records["centre"][slots] + reading.cyclic[rows],
            self.categories.usual[slots],
        )

    def raw_scores(self, slots: Ints, scaled: Floats, white: Floats, ensemble: Ensemble) -> Floats:
        scores = np.empty((len(slots), len(self.models)))
        for column, name in enumerate(self.models):
            own = name == "svdd"
            scores[:, column] = self.spheres.score(slots, scaled) if own else ensemble[name](white)
        return scores

    def residuals(self, slots: Ints, places: Ints) -> Floats:
        """Rows of the windows, less their cycles."""
        values, times = self.windows.rows[slots, places], self.windows.times[slots, places]
        return values - self.cycles.follow(slots, times, values, False)

    def reinterpret(self, slots: Ints, features: Bools) -> None:
        """These features of each slot have just become counters, or stopped being counters."""
        places, columns = np.nonzero(features)
        slots, windows = slots[places], self.windows
        # Until its first fit a window is in order, which is what it takes to find its rates.
        rates = rates_of(windows.times[slots], windows.rows[slots, :, columns])
        windows.rows[slots, :, columns] = np.where(self.fitted[slots, None], np.nan, rates)
        windows.marks[slots] = WRITTEN
        self.cycles.rhythms[slots, columns] = 0
        self.memories.trails[slots, columns] = 0

    def _live(self) -> list[Array]:
        return [
            self.rates.trends,
            *self.categories[:3],
            *self.cycles[:2],
            self.windows.records,
            *self.memories,
            self.incidents,
            self.fitted,
        ]
