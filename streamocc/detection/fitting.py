"""When and how the models are fitted: a key's on its own baseline, the shared ones on all."""

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import (
    Floats,
    Ints,
    one_thread,
    quantiles,
    scramble,
    spaced,
    squared_lengths,
)
from streamocc.config import Settings
from streamocc.detection.admission import UNUSUAL
from streamocc.detection.baseline import BATCH, MIN_EVENTS, Baselines
from streamocc.detection.keys import SHARED
from streamocc.detection.model import DEGENERATE_REFITS, TRIMMED, Context, Rows
from streamocc.detection.models import MODELS
from streamocc.features.scaling import Scales
from streamocc.features.schema import Schema
from streamocc.features.whitening import Whitening
from streamocc.state.paging import DIRTY
from streamocc.state.store import Store

REFITS = Counted("refits", "Refits of the partition's models or of one key's.")

_REFIT_AFTER = 4  # windows' worth of events; sooner while a baseline is young
_PARTITION_REFIT_AFTER = 4096  # events
_SAMPLE = 512  # rows of all the windows, for the shared models
_CALIBRATION_ROWS = 256
_UPDATE_STRIDE, _MIN_UPDATE, _MAX_UPDATE = 4, 96, 256  # events for each row; rows of a step
_VALUES_AT_ONCE = 2**17
_SETTLED = 2048  # events, after which a window shows how far a series strays


class _Progress(msgspec.Struct):
    last_refit: int = 0  # of the shared models, in the partition's events
    sample: list[Floats] = []  # whitened rows, for the next update


class Fitter:
    """Holds the baselines and all that is fitted to them. A key's fit never depends on which other
    keys are fitted with it."""

    def __init__(
        self, store: Store, schema: Schema, settings: Settings, activity: Activity
    ) -> None:
        self.baselines = Baselines.declare(store, schema, settings.detector)
        width, window = len(schema), self.baselines.capacity
        self.scales = Scales.declare(store, schema.dead_bands(settings.input), schema.categorical)
        self.whitening = Whitening.declare(store, width)
        context = Context(width, window, settings.detector, activity)
        self.models = [MODELS[name](store.stage(name, 1), context) for name in settings.models]
        own = store.stage("fitting", version=1)
        self.calibration = own.per_fit("calibration", float, 2, len(self.models))  # median, spread
        self._progress = own.record("progress", _Progress())
        self._activity = activity

    @property
    def ready(self) -> bool:
        return self._progress.last_refit > 0

    @property
    def last_refit(self) -> int:
        return self._progress.last_refit

    def raw_scores(self, slots: Ints, scaled: Floats) -> tuple[Floats, Floats]:
        """A column for each model, and the rows whitened."""
        rows = Rows(slots, *self.whitening.apply(slots, scaled))
        raw = np.empty((len(slots), len(self.models)))
        for column, model in enumerate(self.models):
            raw[:, column] = model.score(rows)
        return raw, rows.white

    def sample(self, white: Floats, scores: Floats, seen: int) -> None:
        """Keep some of the ordinary events after the first `seen` for the next update."""
        some = slice(-seen % _UPDATE_STRIDE, len(scores), _UPDATE_STRIDE)
        if some.start < some.stop and len(rows := white[some][scores[some] <= UNUSUAL]):
            self._progress.sample.append(rows)

    def begin(self, seen: int, keys: int) -> None:
        """Fit everything to the baselines of so many keys, as they stand."""
        slots = np.flatnonzero(self.baselines.keys["seen"][: keys + 1] >= MIN_EVENTS)
        with one_thread():
            self._fit_keys(slots)
            self._fit_shared(seen, keys)
            self._fit_keys(slots)

    def refit_keys(self, slots: Ints) -> None:
        if len(slots):
            with one_thread():
                self._fit_keys(slots)

    def end_block(self, seen: int, keys: int) -> None:
        progress = self._progress
        if sum(map(len, progress.sample)) >= _MIN_UPDATE:
            rows = spaced(np.concatenate(progress.sample), _MAX_UPDATE)
            progress.sample = []
            with one_thread():
                for model in self.models:
                    model.update(rows)
        if seen - progress.last_refit >= min(progress.last_refit // 2, _PARTITION_REFIT_AFTER):
            with one_thread():
                self._fit_shared(seen, keys)

    def _fit_keys(self, slots: Ints) -> None:
        self._activity.count(REFITS, len(slots))
        baselines, keys = self.baselines, self.baselines.keys
        sizes, width = keys["filled"][slots], baselines.features.shape[1]
        for size in set(sizes.tolist()):
            alike, step = slots[sizes == size], max(_VALUES_AT_ONCE // (size * width), 1)
            for first in range(0, len(alike), step):
                self._fit_alike(alike[first : first + step], size)
        wait = keys["offered"][slots].clip(MIN_EVENTS, _REFIT_AFTER * baselines.capacity)
        keys["fitted"][slots] = True
        keys["next_refit"][slots] = (keys["seen"][slots] + wait) // BATCH * BATCH

    def _fit_alike(self, slots: Ints, size: int) -> None:
        self.baselines.fill_in(slots, size)
        windows = self.baselines.window(slots[:, None], np.arange(size))
        keys = self.baselines.keys[slots]
        scaled = self.scales.fit(slots, windows, keys["series"], keys["offered"] >= _SETTLED)
        self.baselines.describe(slots, size)
        kept = scaled[:, int(TRIMMED * size) :]
        kept = np.where(np.isnan(kept), 0.0, kept)
        identical = squared_lengths(scaled.reshape(len(slots), -1)) == 0
        self._activity.count(DEGENERATE_REFITS, identical.sum(), "identical_rows")
        self.whitening.fit(slots, kept)
        for model in self.models:
            model.fit_keys(slots, kept)

        rows = spaced(scaled, _CALIBRATION_ROWS)
        raw, _ = self.raw_scores(np.repeat(slots, rows.shape[1]), rows.reshape(-1, rows.shape[2]))
        median, high = quantiles(raw.reshape(*rows.shape[:2], -1).mT, 0.5, 0.85)
        spread = np.maximum(high - median, [model.least_spread for model in self.models])
        self.calibration.values[slots] = np.stack([median, spread], axis=1)
        self.calibration.flags[slots] = DIRTY

    def _fit_shared(self, seen: int, used: int) -> None:
        """On the keys that have models of their own, or else on the shared baseline."""
        keys = self.baselines.keys[: used + 1]
        fitted = np.flatnonzero(keys["fitted"])
        fitted = fitted[fitted != SHARED] if len(fitted) > 1 else fitted
        draws = (scramble(seen + np.arange(_SAMPLE)) >> np.uint64(1)).astype(np.int64)
        slots = fitted[(draws >> 32) % len(fitted)]
        rows = self.baselines.window(slots, (draws[0] + np.arange(_SAMPLE)) % keys["filled"][slots])
        white = self.whitening.apply(slots, self.scales.apply(slots, rows)[0])[1]
        white = white[np.argsort(-squared_lengths(white), kind="stable")]
        for model in self.models:
            model.fit(white)
        self._activity.count(REFITS)
        self._progress.last_refit = seen
