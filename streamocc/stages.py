"""Builds the stages for a schema, on the state that they declare. `task.py` runs them."""

from typing import NamedTuple

import numpy as np

from streamocc.activity import Activity
from streamocc.alerting.alerts import ALERT_STAGES, ALERTS, INCIDENTS, Alerter
from streamocc.alerting.audits import Audits
from streamocc.alerting.budget import OVER_BUDGET
from streamocc.alerting.forgetting import forget_span
from streamocc.alerting.severity import Severities
from streamocc.alerting.threshold import THRESHOLD_MOVES, Threshold
from streamocc.arrays import Floats, Hashes, Ints
from streamocc.config import Settings
from streamocc.config.detection import MOST_KEYS
from streamocc.detection.baseline import BATCH
from streamocc.detection.ensemble import BASELINE_CHANGES, Ensemble
from streamocc.detection.fitting import REFITS
from streamocc.detection.keys import EVICTIONS, REFUSALS, SHARED, Keys
from streamocc.detection.model import DEGENERATE_REFITS
from streamocc.detection.resting import Resting
from streamocc.detection.scoring import Scorer
from streamocc.entities.topics import feature_names
from streamocc.errors import DamagedStateError
from streamocc.features.extraction import Extractor
from streamocc.features.schema import VALUES, Schema
from streamocc.feedback.pages import row_type
from streamocc.feedback.stage import FEEDBACK_COUNTERS, Feedback
from streamocc.records import ALL_KEYS, Alert, Events, WideLabel
from streamocc.state.conversion import Picks
from streamocc.state.packing import Changes, Parts
from streamocc.state.store import Former, Store

STAGE_COUNTERS = (
    *(VALUES, EVICTIONS, REFUSALS, REFITS, DEGENERATE_REFITS, BASELINE_CHANGES),
    *(THRESHOLD_MOVES, OVER_BUDGET, INCIDENTS, ALERTS, *FEEDBACK_COUNTERS),
)

KEY_MEMORY = 2**31  # bytes for all the keys of a partition, however many features there are
ENTITIES = "input.entities"
_FITTED = ("fitting", "scales", "whitening")  # with the models, all that follows from the baselines


def model_settings(settings: Settings) -> dict[str, str]:
    """The settings that give learned state its meaning. If one changes, learning starts again."""
    fields = settings.input.fields
    kinds = sorted((name, field.kind) for name, field in fields.items() if field.kind != "auto")
    interval = {"input.interval": str(settings.input.interval)} if settings.input.interval else {}
    entities = {ENTITIES: repr(settings.input.entities)} if settings.input.entities else {}
    return (
        interval
        | entities
        | {
            "input.features": repr(settings.input.features),
            "input.key": repr(settings.input.key),
            "the kinds in input.fields": repr(kinds),
            "models": repr(settings.models),
            "detector.kernel": settings.detector.kernel,
        }
    )


class _Before(NamedTuple):
    stages: "Stages"
    picks: Picks
    refit: bool = True


class Stages:
    """All that is learned of events with one schema. Events without keys count as one key.

    Damage to what labels have taught costs only that, and is listed in `damage`. Any other raises
    DamagedStateError.
    """

    def __init__(
        self,
        schema: Schema,
        settings: Settings,
        activity: Activity,
        saved: Parts | _Before | None,
        number: int = 0,
    ) -> None:
        """`number` tells its parts of the saved state from those of other groups."""
        self.schema, self._settings, self._activity = schema, settings, activity
        self._number, self._stores = number, dict[str, Store]()
        self._declare(None, keys=1)
        capacity, self.key_bytes = 1, self._per_key.nbytes // self._per_key.slots
        if schema.keyed:
            size = self.key_bytes
            capacity = min(settings.detector.max_keys, max(KEY_MEMORY // size, 1))
            if capacity < settings.detector.max_keys < MOST_KEYS:
                activity.say(f"a key takes {size // 1000} KB, so there is room for {capacity} keys")
        self._declare(saved, capacity)

        self.damage: list[DamagedStateError] = []
        try:
            self._declare_feedback(saved)
        except DamagedStateError as error:
            self.damage.append(error)
            self._declare_feedback(None)
        self.threshold.expect(corrected=bool(self.feedback.team))

    @property
    def nbytes(self) -> int:
        """The models' memory once every key's slot is in use."""
        return self._per_key.nbytes + self._partition.nbytes

    @property
    def taught_from(self) -> tuple[str, ...]:
        """The features that wait for labels."""
        return (*feature_names(self._settings.input.entities), *self.schema.names)

    def reshaped(self, schema: Schema, seen: int, target: float | None) -> "Stages":
        """Stages for a later schema, which take over all that is known of the lasting features.

        `target` is the threshold that labels last asked for. These stages are spent.
        """
        stages, team = self, self.feedback.team
        for step, picks in self.schema.steps_to(schema):
            before = _Before(stages, picks)
            stages = Stages(step, self._settings, self._activity, before, self._number)
        stages.ensemble.fitter.begin(seen, stages.keys.used)
        if len(schema) > self.schema.lasting(schema).sum():
            stages._await_features()
        stages._per_key.touch(np.arange(stages.keys.used + 1))
        stages.feedback.refit(team, target)
        stages.threshold.expect(corrected=bool(stages.feedback.team))
        stages.extractor.review(stages.keys.used, self._activity)
        return stages

    def renumbered(self, number: int) -> "Stages":
        """The same, for another group's place. These stages are spent."""
        before = _Before(self, {}, refit=False)
        return Stages(self.schema, self._settings, self._activity, before, number)

    def copy_keys(self, other: "Stages", theirs: Ints, ours: Ints, only: tuple[str, ...]) -> None:
        """From stages with the same schema; or, if `only` some are named, those and no more."""
        self._per_key.clear(ours)
        self._per_key.copy_keys(other._per_key, theirs, ours, only)
        self.alerter.names.copy(other.alerter.names, theirs, ours)

    def rest(self, keys: int) -> None:
        """The first slots' keys may go on at another time, or never. So none has an open alert,
        and none is missed before it has come again. Any further slots are given up."""
        self._per_key.truncate(keys + 1)
        self._per_key.touch(slots := np.arange(1, keys + 1))
        self.resting.begin(slots)
        self.alerter.rest(slots)

    def take_alerts(self, former: "Stages", theirs: Ints, ours: Ints) -> None:
        """After `rest`: these keys' incidents and silences go on as they stood in `former`."""
        self._per_key.copy_keys(former._per_key, theirs, ours, ALERT_STAGES)
        self.alerter.take_open(former.alerter, theirs, ours)

    def claim(self, events: Events, seen: int) -> Ints:
        """Slots for these events, or for the first of them: see `Keys.claim`."""
        self._partition.touch(0)
        slots = self.keys.claim(events.model_hashes(), seen, self._per_key, self._activity)
        self.resting.wake(slots, events.times)
        if events.kinds:
            self._owners[slots] = events.key_hashes()[: len(slots)]
        return slots

    def adopt(self, hashes: Hashes, last: Ints, gaps: Floats) -> Ints:
        """The first slots of new stages, for keys whose state the caller is about to fill in."""
        slots, records = np.arange(1, len(hashes) + 1), self.keys.records
        records["hash"][slots], records["last"][slots], records["gap"][slots] = hashes, last, gaps
        self.keys.enter(slots)
        self._partition.touch(0)
        self._per_key.touch(np.append(slots, SHARED))
        return slots

    def find(self, events: Events) -> Ints:
        return self.keys.find(events.model_hashes())

    def slots_of(self, key_hash: int) -> Ints:
        """A key has one for each kind of its events."""
        key, slots = np.array([key_hash], np.uint64), np.arange(self.keys.used + 1)
        slots = np.union1d(self.keys.find(key), slots[self._owners[slots] == key])
        return np.asarray(slots[slots != SHARED])

    def ignore(self, span: WideLabel) -> list[Alert]:
        """Take back what can be of a span's events so far. Returns the alerts that this closes."""
        slots = np.arange(self.keys.used + 1)
        if span.id != ALL_KEYS and not len(slots := self.slots_of(span.id)):
            return []
        self._per_key.touch(slots)
        forget_span(self.severities, slots, float(span.start), float(span.end))
        undone = self.ensemble.fitter.baselines.disown(slots, span.start, span.end)
        self.ensemble.fitter.refit_keys(undone)
        self.threshold.false_alarms.keys[undone] = 0
        self.extractor.forecasts.features["count"][undone] = 0
        return self.alerter.dismiss(slots, span.start, span.end)

    def save(self) -> Changes:
        return self._per_key.save(only_touched=True) | self._partition.save() | self._taught.save()

    def _await_features(self) -> None:
        """One batch of a new feature is enough for a baseline, unless it is of a series. That shows
        little of its range at a time, so its forecasts judge it while the window renews itself."""
        keys = self.ensemble.fitter.baselines.keys[: self.keys.used + 1]
        series = keys["series"] & keys["fitted"]
        keys["offered"][series] = keys["filled"][series]
        wait = np.where(series, 2 * keys["filled"], 2 * BATCH)
        keys["next_refit"] = (keys["seen"] + wait) // BATCH * BATCH

    def _open(self, name: str, saved: Parts | _Before | None, slots: int = 1) -> Store:
        source: Parts | Former | None = None if isinstance(saved, _Before) else saved
        if isinstance(saved, _Before):
            void = (*_FITTED, "audits", *self._settings.models) if saved.refit else ()
            picks = self._past_entities(saved.picks) if name == "taught" else saved.picks
            source = Former(saved.stages._stores[name], picks, void)
        own = f"{name}-{self._number}" if self._number else name
        self._stores[name] = Store(own, source, slots)
        return self._stores[name]

    def _past_entities(self, picks: Picks) -> Picks:
        """Labels teach from the entities' features, and after those from the schema's."""
        extra = len(feature_names(self._settings.input.entities))
        return dict(picks) | {
            (extra + old, extra + new): np.append(np.arange(extra), extra + places)
            for (old, new), places in picks.items()
        }

    def _declare(self, saved: Parts | _Before | None, keys: int) -> None:
        schema, settings, activity = self.schema, self._settings, self._activity
        self._per_key = store = self._open("keys", saved, slots=1 + keys)
        self._partition = self._open("partition", saved)
        self.keys = Keys.declare(store)
        self._owners = store.stage("kinds", version=1).per_key("owners", np.uint64)  # their keys
        self.extractor = Extractor(store, self._partition, schema, settings)
        self.resting = Resting(store, self.extractor.forecasts.keys)
        self.ensemble = Ensemble(store, schema, settings, activity)
        self.scorer = Scorer.declare(store)
        self.threshold = Threshold(store, settings, activity)
        self.audits = Audits(store, settings.labels.audit_share)
        self.severities = Severities.declare(store, len(schema), settings.alerts.sensitivity)
        self.alerter = Alerter(store, settings, activity)
        store.loaded()
        self._partition.loaded()

    def _declare_feedback(self, saved: Parts | _Before | None) -> None:
        self._taught = self._open("taught", saved)
        row = row_type(scaled=len(self.taught_from), values=len(self.schema))
        self.feedback = Feedback(self._taught, row, self._settings, self._activity)
        self._taught.loaded()
