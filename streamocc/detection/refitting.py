"""Refits any number of slots at once. A slot's fit never depends on which others are with it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Bools, Floats, Ints, squared_lengths
from streamocc.config.detection import DetectorSettings
from streamocc.detection import counters
from streamocc.detection.ensemble import TRIMMED, Ensemble, calibrate, least_spread
from streamocc.detection.profiles import Profiles
from streamocc.detection.spheres import spaced
from streamocc.paging import WRITTEN

_SIZE_STEP = 16  # windows are cut to a multiple of this, so that many have the same size
_BATCH_VALUES = 2**17
_WILD = 12.0  # a scaled value, about 50 deviations out
_CALIBRATION_ROWS = 256


class Fit(NamedTuple):
    """Slots that are fitted but not yet calibrated."""

    slots: Ints
    rows: Floats  # slots × rows × features, scaled, the most remote first
    events_per_day: Floats


def fit(
    profiles: Profiles, slots: Ints, settings: DetectorSettings, activity: Activity, unused: Bools
) -> Iterator[Fit]:
    """`unused` features count for nothing."""
    activity.count(counters.REFITS, len(slots))
    if adopted := profiles.windows.adopt_lasting(slots, settings):
        activity.count(counters.BASELINE_CHANGES, adopted)
        activity.say(f"a change has lasted, so it is the new baseline (models affected: {adopted})")
    profiles.reinterpret(slots, profiles.rates.review(slots))
    profiles.categories.review(slots)
    sizes = np.maximum(profiles.windows.records["filled"][slots] // _SIZE_STEP, 1) * _SIZE_STEP
    for size in np.unique(sizes).tolist():
        alike, step = slots[sizes == size], max(_BATCH_VALUES // (size * len(unused)), 1)
        for first in range(0, len(alike), step):
            fitted = _fit_alike(profiles, alike[first : first + step], size, settings, unused)
            lengths = squared_lengths(fitted.rows.reshape(len(fitted.slots), -1))
            activity.count(counters.DEGENERATE_REFITS, (lengths == 0).sum(), "identical_rows")
            yield fitted


def finish(profiles: Profiles, fitted: Fit, ensemble: Ensemble) -> Floats:
    """Put each model's scores on the common scale. Returns a sample of each window's scores."""
    rows = spaced(fitted.rows, _CALIBRATION_ROWS)
    count, size, width = rows.shape
    slots = np.repeat(fitted.slots, size)
    filled, white = profiles.whitening.apply(slots, rows.reshape(-1, width))
    raw = profiles.raw_scores(slots, filled, white, ensemble).reshape(count, size, -1)
    least = np.array([least_spread(model, width) for model in profiles.models])
    medians, spreads = calibrate(raw.transpose(0, 2, 1), least)
    profiles.calibration[fitted.slots] = np.stack([medians, spreads], axis=1)
    profiles.fitted[fitted.slots] = True
    profiles.fit_marks[fitted.slots] = profiles.live_marks[fitted.slots] = WRITTEN
    return np.asarray(((raw - medians[:, None]) / spreads[:, None]).mean(axis=2))


def _fit_alike(
    profiles: Profiles, slots: Ints, size: int, settings: DetectorSettings, unused: Bools
) -> Fit:
    windows, cycles, width = profiles.windows, profiles.cycles, len(unused)
    cycles.bound(slots, windows.rows[slots, :size].mT)
    # Until its first fit a window holds every event in order, so time can catch up from it.
    new = slots[~profiles.fitted[slots]]
    history = np.repeat(new, size), np.tile(np.arange(size), len(new))
    cycles.follow(history[0], windows.times[history], windows.rows[history], True)
    cycles.review(slots, settings.cycle)

    rows = profiles.residuals(np.repeat(slots, size), np.tile(np.arange(size), len(slots)))
    rows[:, unused] = np.nan
    wandering = profiles.memories.active(slots)[:, None]
    scaled = profiles.scales.fit(slots, rows.reshape(len(slots), size, width), wandering)
    kept = scaled[:, int(TRIMMED * size) :]
    kept = np.where(np.isnan(kept), 0.0, kept)
    profiles.whitening.fit(slots, kept)
    if "svdd" in profiles.models:
        profiles.spheres.fit(slots, kept, settings.nu)

    if len(new):
        past = profiles.residuals(*history)
        deviations = profiles.scales.apply(history[0], past)
        largest = np.fmax.reduce(np.abs(deviations.T), initial=0.0)
        profiles.memories.recall(history[0], past, deviations, largest, _WILD, True)
    profiles.memories.review(slots, settings.recent_past)
    return Fit(slots, scaled, windows.measure_pace(slots, size))
