"""Features on one scale, which a wild value can't distort."""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Floats

_MIN_VALUES = 16
_WILD = 10.0  # times the 90th percentile of the deviations


class Scaler(msgspec.Struct, frozen=True):
    """asinh((x − median) / mean absolute deviation). A missing value becomes the median."""

    centre: Floats  # NaN for a feature with too few values to judge, which then counts for nothing
    spread: Floats

    @classmethod
    def fit(cls, rows: Floats, fallback: "Scaler | None" = None) -> Self:
        centre, spread = np.array([_locate(column[~np.isnan(column)]) for column in rows.T]).T
        # A constant feature has no scale of its own.
        otherwise = fallback.spread if fallback else np.where(np.abs(centre) > 0, np.abs(centre), 1)
        return cls(centre.copy(), np.where(spread > 1e-100, spread, np.maximum(otherwise, 1e-100)))

    def __call__(self, rows: Floats) -> Floats:
        scaled = np.arcsinh((rows - self.centre) / self.spread)
        return np.where(np.isnan(scaled), 0.0, scaled)


def _locate(values: Floats) -> tuple[float, float]:
    if len(values) < _MIN_VALUES:
        return np.nan, 0.0
    centre = float(np.median(values))
    deviations = np.abs(values - centre)
    moved = np.sort(deviations[deviations > 0])
    if len(moved) < 3:
        return centre, 0.0
    usual = moved[int(0.9 * (len(moved) - 1))]
    return centre, float(np.minimum(moved, _WILD * usual).sum() / len(values))
