"""Features on one scale, which a wild value can't distort."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    asinh,
    compiled,
    compiled_lean,
    count_known,
    look_ahead,
    squared_lengths,
)
from streamocc.state.paging import DIRTY, Tracked
from streamocc.state.store import Store

_SCALE = np.dtype([("centre", "<f8"), ("gain", "<f8"), ("knee", "<f8"), ("peak_gain", "<f8")])
_MIN_VALUES = 16
_WILD = 10.0  # times the 90th percentile of the deviations
_SET_ASIDE = 0.2  # the share of a window that its scale is fitted without
_KNEE, _STRAYING_KNEE = 3.5, 1.0
# A tail is light if the deviations' 90th percentile is within 3 times their median, and their 98th
# within 4 times their mean. A Gaussian has 2.4 and 2.9.
_LIGHT_SHOULDER, _LIGHT_TAIL = 3.0, 4.0
_ROUTINE = 0.01
_CONSTANT_SPREAD = 1e-3  # of the constant's size
_NO_CENTRES = np.empty((0, 0))


class Scales(NamedTuple):
    """z = knee × asinh((x − median) / (knee × mean absolute deviation)).

    That is linear up to the knee and logarithmic after. A series strays far as a matter of course,
    so its knee comes early, unless a `settled` window shows a light tail. A feature with too few
    values has no centre, and counts for nothing.
    """

    records: Tracked  # slots × features
    dead_bands: Floats
    categorical: Bools

    @classmethod
    def declare(cls, store: Store, dead_bands: Floats, categorical: Bools) -> Self:
        records = store.stage("scales", version=1).per_fit("records", _SCALE, len(dead_bands))
        return cls(records, dead_bands, categorical)

    @property
    def centres(self) -> Floats:
        centres: Floats = self.records.values["centre"]
        return centres

    def spreads(self, slots: Ints) -> Floats:
        """The mean absolute deviations; NaN until there is a fit."""
        records = self.records.values.take(slots, axis=0)
        gains = records["gain"] * records["knee"]
        return np.asarray(1 / np.where(gains > 0, gains, np.nan))

    def apply(
        self, slots: Ints, rows: Floats, centres: Floats = _NO_CENTRES
    ) -> tuple[Floats, Floats]:
        """NaN where a value is missing or ignored. Also each row's peak: its largest deviation,
        unbent, among the light-tailed features, in which alone one large value proves anything.

        Any `centres` are filled in with each value's.
        """
        return _apply(self.records.values, self.dead_bands, slots, rows, centres)

    def fit(self, slots: Ints, windows: Floats, series: Bools, settled: Bools) -> Floats:
        """Fit, drop the most remote rows, and fit again, so that anomalies don't set the scale.

        `windows` is slots × rows × features. Returns them scaled, the most remote first.
        """
        centre, spread, light, step, on = _locate(windows)
        # Where switches are usually all off, one that is routinely on would flag whenever it is.
        # A category's surprise is in nats, so it needs no finer scale than 1.
        least = np.maximum(step * (1 - on).prod(axis=1, keepdims=True), self.categorical)
        constant = np.where(np.abs(centre) > 0, np.abs(centre), 1.0) * _CONSTANT_SPREAD
        spread = np.where(spread > 0, spread, np.maximum(constant, 1e-100))
        records, series, light = self.records.values, series[:, None], light > 0
        strays = series & ~(light & settled[:, None]) & ~self.categorical
        records["knee"][slots] = np.where(strays, _STRAYING_KNEE, _KNEE)
        records["peak_gain"][slots] = (light & ~series & ~self.categorical) / spread
        order = self._set(slots, windows, centre, np.maximum(spread, least))[1]
        kept = order[:, int(windows.shape[1] * _SET_ASIDE) :]
        closer, narrower, *_ = _locate(windows.reshape(-1, windows.shape[2]).take(kept, axis=0))
        centre = np.where(np.isnan(closer), centre, closer)
        scaled, order = self._set(
            slots, windows, centre, np.maximum(np.where(narrower > 0, narrower, spread), least)
        )
        return np.asarray(scaled.take(order, axis=0))

    def _set(
        self, slots: Ints, windows: Floats, centre: Floats, spread: Floats
    ) -> tuple[Floats, Ints]:
        """Returns all the rows scaled, and each window's among them by remoteness."""
        records, (count, size, width) = self.records.values, windows.shape
        records["centre"][slots], records["gain"][slots] = (
            centre,
            1 / (records["knee"][slots] * spread),
        )
        self.records.flags[slots] = DIRTY
        scaled, _ = self.apply(np.repeat(slots, size), windows.reshape(-1, width))
        order = np.argsort(-squared_lengths(scaled).reshape(count, size), axis=1, kind="stable")
        return scaled, order + size * np.arange(count)[:, None]


def _locate(windows: Floats) -> Floats:
    columns = windows.mT.copy()
    columns.sort()
    return _describe(columns.reshape(-1, columns.shape[-1])).reshape(-1, *columns.shape[:-1])


@compiled
def _describe(columns: Floats) -> Floats:
    """Of each sorted column: its median; the mean deviation from it, with wild ones tamed, or 0 if
    there are hardly any; 1 if its tail is light; and, if it is a switch that is routinely on, its
    step and the share that is on."""
    facts, deviations = np.zeros((5, len(columns))), np.zeros(columns.shape[1] + 1)
    for place, column in enumerate(columns):
        known = count_known(column)
        centre, low, high, moved, total = column[known // 2], 0, known - 1, 0, 0.0
        for rank in range(known):  # the largest deviation left is always at one end
            below, above = centre - column[low], column[high] - centre
            deviations[rank] = max(below, above)
            low, high = low + (below > above), high - (below <= above)
            moved += deviations[rank] > 1e-13 * abs(centre) + 1e-100
        for rank in range(known):
            total += min(deviations[rank], _WILD * deviations[(moved + 9) // 10])
        facts[0, place] = centre if known >= _MIN_VALUES else np.nan
        facts[1, place] = total / known if moved >= 3 else 0.0
        light = deviations[known // 10] < _LIGHT_SHOULDER * deviations[known // 2]
        facts[2, place] = light and deviations[known // 50] * known < _LIGHT_TAIL * total
        if moved >= max(_ROUTINE * known, 3) and deviations[moved - 1] == deviations[moved // 10]:
            facts[3, place], facts[4, place] = deviations[moved - 1], moved / known
    return facts


@compiled
def _apply(
    records: Array, dead_bands: Floats, slots: Ints, rows: Floats, centres: Floats
) -> tuple[Floats, Floats]:
    scaled, knees, peaks = np.empty(rows.shape), np.empty(rows.shape), np.zeros(len(rows))
    for row, slot in enumerate(slots):
        look_ahead(records, slots, row)
        for feature in range(rows.shape[1]):
            scale = records[slot, feature]
            deviation = rows[row, feature] - scale["centre"]
            if len(centres):
                centres[row, feature] = scale["centre"]
            # As two comparisons, one would be a branch on the sign, which can't be predicted.
            ignored = (
                max(dead_bands[feature, 0] - deviation, deviation - dead_bands[feature, 1]) < 0
            )
            deviation = np.nan if ignored else deviation
            scaled[row, feature], size = (
                deviation * scale["gain"],
                abs(deviation) * scale["peak_gain"],
            )
            knees[row, feature] = scale["knee"]
            peaks[row] = size if size > peaks[row] else peaks[row]
    _bend(scaled.reshape(-1), knees.reshape(-1))
    return scaled, peaks


@compiled_lean
def _bend(values: Floats, knees: Floats) -> None:
    for place in range(len(values)):
        values[place] = knees[place] * asinh(values[place])
