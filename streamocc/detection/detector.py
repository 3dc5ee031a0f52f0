"""Scores each event, then learns from it. It learns at fixed event counts, whatever the batch."""

import msgspec
import numpy as np
from threadpoolctl import ThreadpoolController

from streamocc.activity import Activity
from streamocc.arrays import Bools, Floats, Hashes
from streamocc.config import Settings
from streamocc.detection import counters
from streamocc.detection.ensemble import Ensemble
from streamocc.detection.explanation import explain
from streamocc.detection.features import Survey, select
from streamocc.detection.threshold import threshold_for
from streamocc.detection.window import Window
from streamocc.packing import Changes, Parts, pack, part
from streamocc.records import Cell, Events, Results

WARM_UP = 256
_BLOCK = 1024
_REFIT_EVERY = 4096
_UPDATE_STRIDE = 4  # river's step takes one event in this many

_THREADS = ThreadpoolController()


class _State(msgspec.Struct):
    seen: int = 0
    next_refit: int = WARM_UP
    survey: Survey = msgspec.field(default_factory=Survey)
    warm_up: list[Events] = []
    features: tuple[str, ...] = ()
    window: Window | None = None
    ensemble: Ensemble | None = None
    block: list[Floats] = []
    incident: int | None = None


def model_settings(settings: Settings) -> dict[str, str]:
    """The settings that give learned state its meaning. If one changes, learning starts again."""
    return {"input.features": repr(settings.input.features), "models": repr(settings.models)}


class Detector:
    def __init__(self, settings: Settings, activity: Activity, saved: Parts | None = None) -> None:
        self._settings = settings
        self._activity = activity
        self._state = _State() if saved is None else part(saved, "detector", _State)
        self._set_threshold()

    def snapshot(self) -> Changes:
        return {"detector": pack(self._state)}

    @property
    def room(self) -> int:
        """How many events `process` can take before the models change."""
        state = self._state
        return min(state.next_refit - state.seen, _BLOCK - state.seen % _BLOCK)

    def usable(self, events: Events) -> Bools:
        """Which of these events, at most `room` of them, hold anything to score."""
        cells = select(events, self._state.features)[1] if self._state.features else events.cells
        return np.asarray((cells == Cell.NUMBER).any(axis=1))

    def process(self, events: Events) -> Results:
        """Takes at least one and at most `room` usable events."""
        state = self._state
        results = self._score(events, state.ensemble) if state.ensemble else self._warm(events)
        state.seen += len(events)
        # BLAS rounds by its number of threads, and these matrices are too small to gain from more.
        with _THREADS.limit(limits=1):
            if state.seen == state.next_refit:
                self._refit()
            elif state.ensemble and state.seen % _BLOCK == 0:
                state.ensemble.learn(np.concatenate(state.block))
                state.block = []
        return results

    def _warm(self, events: Events) -> Results:
        self._state.survey.add(events)
        self._state.warm_up.append(events.compact())
        unknown, nothing = np.full(len(events), np.nan), np.empty((0, 0))
        return Results(
            events,
            scores=unknown,
            model_scores={},
            thresholds=unknown,
            flagged=np.zeros(len(events), bool),
            incidents=np.empty(0, np.uint64),
            explanations=explain((), nothing, nothing, np.empty(0)),
        )

    def _score(self, events: Events, ensemble: Ensemble) -> Results:
        state = self._state
        values = self._values(events)
        scaled = ensemble.scaler(values)
        model_scores = ensemble.score(scaled)
        scores = np.mean(list(model_scores.values()), axis=0)
        flagged = scores > self._threshold
        if state.window:
            state.window.add(values)
        state.block.append(scaled[-state.seen % _UPDATE_STRIDE :: _UPDATE_STRIDE])
        return Results(
            events,
            scores,
            model_scores,
            np.full(len(events), self._threshold),
            flagged,
            self._incidents(events, flagged),
            explain(state.features, values[flagged], scaled[flagged], ensemble.scaler.centre),
        )

    def _values(self, events: Events) -> Floats:
        values, cells = select(events, self._state.features)
        new = [name not in self._state.survey.lead for name in events.fields]
        count = self._activity.count
        count(counters.VALUES, ((cells == Cell.ABSENT) | (cells == Cell.NULL)).sum(), "missing")
        count(counters.VALUES, (cells == Cell.TEXT).sum(), "invalid")
        count(counters.VALUES, (events.cells[:, new] != Cell.ABSENT).sum(), "unknown_field")
        return values

    def _incidents(self, events: Events, flagged: Bools) -> Hashes:
        """Consecutive flags share the hash of the first one's id."""
        ongoing = self._state.incident
        opens = flagged & ~np.append(ongoing is not None, flagged[:-1])
        names = np.append(np.uint64(ongoing or 0), events.ids[opens].hashes())
        incidents: Hashes = names[np.cumsum(opens)[flagged]]
        self._state.incident = int(incidents[-1]) if flagged[-1] else None
        return incidents

    def _refit(self) -> None:
        state, settings = self._state, self._settings
        state.window = state.window or self._end_warm_up()
        window = state.window.shuffled()
        state.ensemble = Ensemble.fit(window, settings.models, settings.detector.nu)
        state.next_refit = state.seen + min(state.seen // 2, _REFIT_EVERY)
        state.block = []
        self._set_threshold()
        self._activity.count(counters.REFITS)

    def _end_warm_up(self) -> Window:
        state = self._state
        named = self._settings.input.features
        state.features = named or state.survey.numeric() or tuple(sorted(state.survey.lead))
        self._activity.say(f"features: {', '.join(state.features)}")
        if ignored := sorted(set(state.survey.lead) - set(state.features)):
            self._activity.say(f"not features, because they hold text: {', '.join(ignored)}")
        rows = np.concatenate([self._values(events) for events in state.warm_up])
        state.warm_up = []
        return Window.of(rows)

    def _set_threshold(self) -> None:
        ensemble, rate = self._state.ensemble, self._settings.threshold.false_alarm_rate
        self._threshold = threshold_for(ensemble.window_scores, rate) if ensemble else np.nan
