"""All that is derived from an event's fields and its key's past, before any model sees it."""

from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Array, Bools, Floats, Ints
from streamocc.config import Settings
from streamocc.features import profiles
from streamocc.features.categories import Categories
from streamocc.features.flatlines import Flatlines
from streamocc.features.forecasts import Forecast, Forecasts
from streamocc.features.rates import Rates
from streamocc.features.schema import Schema, Table
from streamocc.features.seasons import Seasonal, Seasons, local_minutes
from streamocc.state.store import Store

_PARTITION_CATEGORIES, _KEY_CATEGORIES = 4096, 32  # values of each field that are counted
_SAMPLED_KEYS = 256


class Features(NamedTuple):
    """Each array has a row for each event."""

    slots: Ints
    learn: Bools  # the others leave no trace
    table: Table  # with counters as rates
    values: Floats  # the same, with each category as its surprise
    redefined: Bools  # × features: all that was learned of it is void
    seasonal: Seasonal
    forecast: Forecast
    stuck: Ints  # the feature that is, or −1
    pooled: Floats  # the values as the whole partition sees them, for a key with no model yet
    usual_words: Array  # × categorical features: the commonest value of each, if there are any


class _Findings(msgspec.Struct):
    counters: list[int] = []  # the features that are one for any key
    said: dict[str, list[str]] = {}


class Extractor:
    """It learns from the events alone, never from their scores, so no flag can hold it back."""

    def __init__(self, store: Store, partition: Store, schema: Schema, settings: Settings) -> None:
        """`store` has a slot for each key, and `partition` a single one."""
        self._schema, self._zone, detector = schema, settings.detector.timezone, settings.detector
        self.rates = Rates.declare(store, schema)
        self.partition_categories = Categories.declare(partition, schema, _PARTITION_CATEGORIES)
        self.key_categories = (
            Categories.declare(store, schema, _KEY_CATEGORIES) if schema.keyed else None
        )
        self.seasons = Seasons.declare(store, len(schema), detector)
        own = detector
        if settings.input.entities and detector.recent_past is None:
            # One entity's event says nothing of the next one's, and labels teach no series.
            own = detector.model_copy(update={"recent_past": False})
        self.forecasts = Forecasts.declare(store, schema.dead_bands(settings.input), own)
        watched = ~schema.categorical & (detector.recent_past is not False)
        self.flatlines = Flatlines.declare(store, watched)
        self.findings = store.stage("findings", version=1).record("findings", _Findings())

    def extract(self, slots: Ints, table: Table, learn: Bools, bands: bool = False) -> Features:
        table, redefined = self.rates.convert(slots, table, learn)
        values, pooled, usual = self._encode(slots, table, learn)
        if self.key_categories and self.findings.counters:
            # A counter's level says nothing of a new key, and its rate isn't known yet.
            pooled = pooled.copy()
            pooled[:, self.findings.counters] = np.nan
        minutes = local_minutes(table.times, self._zone)
        seasonal = self.seasons.adjust(slots, minutes, values, redefined, learn)
        forecast = self.forecasts.forecast(slots, table.times, seasonal, redefined, learn, bands)
        stuck = self.flatlines.find(slots, values, seasonal.ratios, redefined, learn)
        return Features(
            slots, learn, table, values, redefined, seasonal, forecast, stuck, pooled, usual
        )

    def _encode(self, slots: Ints, table: Table, learn: Bools) -> tuple[Floats, Floats, Array]:
        """`values`, `pooled` and `usual_words` of the Features."""
        if not len(self._schema.categories):
            return table.values, table.values, table.words
        pooled, usual = self.partition_categories.encode(0 * slots, table, learn)
        if not self.key_categories:
            return pooled, pooled, usual
        values, own = self.key_categories.encode(slots, table, learn)
        return values, pooled, np.where(own == b"", usual, own)

    def review(self, keys: int, activity: Activity) -> None:
        """Say what a sample of the keys has shown the fields to be, once for each field."""
        slots = np.arange(1, keys + 1, 1 + keys // _SAMPLED_KEYS)
        counters = self.rates.counters["in_use"][slots].any(axis=0)
        self.findings.counters = np.flatnonzero(counters).tolist()
        seasonal = np.asarray(self.seasons.seasons["proven"][slots].any(axis=0))
        series = self.forecasts.keys["series"][slots].any() and not self.forecasts.never
        for finding, found in {
            "counters, used as rates": counters,
            "judged against their recent past too": np.full(len(self._schema), series),
            **{f"judged by the time of {n}": seasonal[:, i] for i, n in enumerate(profiles.NAMES)},
        }.items():
            names = {self._schema.names[place] for place in np.flatnonzero(found).tolist()}
            if fresh := sorted(names - set(self.findings.said.get(finding, ()))):
                self.findings.said.setdefault(finding, []).extend(fresh)
                activity.say(f"fields: {finding}: {', '.join(fresh)}")
