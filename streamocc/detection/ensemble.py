"""Scores events against their key's baseline, with the one-class models."""

import math
from typing import NamedTuple

import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Bytes, Floats, Ints, compiled_lean
from streamocc.config import Settings
from streamocc.detection import admission
from streamocc.detection.admission import Offer
from streamocc.detection.fitting import Fitter
from streamocc.detection.keys import SHARED
from streamocc.features.extraction import Features
from streamocc.features.schema import Schema
from streamocc.state.store import Store

BASELINE_CHANGES = Counted("baseline_changes", "Lasting changes that became the new normal.")

_PEAK_START, _PEAK_SLOPE = 6.0, 14.0  # one feature at 4.8σ then scores 0, and at 8σ about 7
_NOTABLE = 2.0  # below it, a score needs no more explaining than the features' own sizes
_CACHED_VALUES, _FEWEST_ROWS = 2**16, 128  # what is scored at once stays in the processor's cache


class Reading(NamedTuple):
    """What the one-class models say of some events. Each array has a row for each event."""

    judges: Ints  # the slot whose models scored it: SHARED while its key has none
    scores: Floats  # 0 for the baseline's median event and 1 at its 85th percentile
    model_scores: Floats  # a column for each model
    scaled: Floats  # × features; NaN where a value doesn't count
    centres: Floats  # × features
    strains: Floats  # × features: how far each goes against the others
    verdicts: Bytes  # of the judge's baseline
    spreads: Floats  # × features, where the forecasts have bands too; else × nothing


class Ensemble:
    """Each event is scored and then offered to the baseline. A key is refitted between two of its
    events, when their count or a change of its baseline calls for it, however they are batched."""

    def __init__(
        self, store: Store, schema: Schema, settings: Settings, activity: Activity
    ) -> None:
        self.fitter = Fitter(store, schema, settings, activity)
        self._activity = activity
        self._most = max(_CACHED_VALUES // len(schema), _FEWEST_ROWS)

    def assess(self, features: Features, seen: int) -> Reading:
        """`seen` is the number of the partition's events before these."""
        readings, done = [], 0
        while done < len(features.slots):
            readings.append(
                self._assess_some(features, slice(done, done + self._most), seen + done)
            )
            done += len(readings[-1].judges)
        if len(readings) == 1:
            return readings[0]
        return Reading(*map(np.concatenate, zip(*readings, strict=True)))

    def score(self, slots: Ints, values: Floats) -> Floats:
        """By the models of these slots, of values less their seasons. Nothing changes."""
        return self._read(slots, values)[0].scores

    def _assess_some(self, features: Features, rows: slice, seen: int) -> Reading:
        """As many as the present fits serve for."""
        fitter = self.fitter
        judges = admission.assign(fitter.baselines, features.slots[rows], features.learn[rows])
        rows = slice(rows.start, rows.start + len(judges))
        own, pooled = features.seasonal.adjusted[rows], features.pooled[rows]
        young = np.count_nonzero(shared := judges == SHARED)
        values = np.where(shared[:, None], pooled, own) if young else own
        reading, white = self._read(judges, values)
        if len(features.forecast.bands) and fitter.ready:
            reading = reading._replace(spreads=fitter.scales.spreads(judges))
        if not features.learn[rows.start]:
            return reading

        slots, series = features.slots[rows], features.forecast.autocorrelated[rows]
        when, redefined = features.table.times[rows], features.redefined[rows]
        offer = Offer(slots, judges, reading.scores, own, pooled, when, series, redefined)
        taken, due, adopted = admission.offer(fitter.baselines, offer, seen, reading.verdicts)
        if taken < len(judges):
            reading = Reading._make(column[:taken] for column in reading)
        if adopted:
            self._activity.count(BASELINE_CHANGES, adopted)
            self._activity.say("a change has lasted, so it is the new baseline")
        fitter.sample(white, reading.scores, seen)
        fitter.refit_keys(due)
        return reading

    def _read(self, judges: Ints, values: Floats) -> tuple[Reading, Floats]:
        fitter, verdicts = self.fitter, np.zeros(len(judges), np.uint8)
        if not fitter.ready:
            unknown, none = np.full(len(judges), np.nan), np.zeros(values.shape)
            columns = np.zeros((len(judges), len(fitter.models)))
            return Reading(judges, unknown, columns, none, none, none, verdicts, none[:, :0]), none
        centres = np.empty(values.shape)
        scaled, scores = fitter.scales.apply(judges, values, centres)
        columns, white = fitter.raw_scores(judges, scaled)
        _combine(fitter.calibration.values, judges, columns, scores)
        strains = fitter.whitening.strains(judges, scaled, white, scores > _NOTABLE)
        read = scores, columns, scaled, centres, strains
        return Reading(judges, *read, verdicts, scaled[:, :0]), white


@compiled_lean
def _combine(calibration: Floats, judges: Ints, columns: Floats, peaks: Floats) -> None:
    """Calibrates each model's column, and puts each row's score in the place of its peak."""
    for row, slot in enumerate(judges):
        total, models = 0.0, columns.shape[1]
        for model in range(models):
            median, spread = calibration[slot, 0, model], calibration[slot, 1, model]
            columns[row, model] = (columns[row, model] - median) / spread
            total += columns[row, model]
        # A distance over many features hardly notices one of them.
        peak = _PEAK_SLOPE * math.log(peaks[row] / _PEAK_START + 1e-9)
        peaks[row] = peak if peak > total / models else total / models
