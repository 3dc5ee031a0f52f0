"""Scores each event, then learns from it."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Bools, Floats, Hashes
from streamocc.config import Settings
from streamocc.detection import counters, incidents
from streamocc.detection.explanation import explain
from streamocc.detection.learner import Learner, Progress
from streamocc.detection.scorer import Assessment
from streamocc.detection.survey import survey
from streamocc.detection.warm_up import WarmUp
from streamocc.packing import Changes, Parts, pack, part
from streamocc.records import Events, Results

_CACHED_VALUES, _FEWEST_ROWS = 2**16, 128  # what is scored at once stays in the processor's cache


class Advice(NamedTuple):
    """The last word on some events."""

    scores: Floats
    threshold: float
    model_scores: dict[str, Floats]


Adviser = Callable[[Events, Assessment, float], Advice]
"""From the one-class models' view, and the threshold that gives the false-alarm rate."""


class _Saved(msgspec.Struct):
    warm_up: WarmUp
    progress: Progress | None


def model_settings(settings: Settings) -> dict[str, str]:
    """The settings that give learned state its meaning. If one changes, learning starts again."""
    fields = settings.input.fields
    kinds = sorted((name, field.kind) for name, field in fields.items() if field.kind != "auto")
    return {
        "input.features": repr(settings.input.features),
        "input.key": repr(settings.input.key),
        "the kinds in input.fields": repr(kinds),
        "models": repr(settings.models),
        "detector.kernel": settings.detector.kernel,
    }


class Detector:
    def __init__(self, settings: Settings, activity: Activity, saved: Parts | None = None) -> None:
        self._settings = settings
        self._activity = activity
        self._warm_up = WarmUp()
        self._learner: Learner | None = None
        self._changed = saved is None
        if saved is not None:
            self._load(saved)

    @property
    def room(self) -> int:
        """How many events `process` can take before the models change."""
        if self._learner is None:
            return self._warm_up.room
        return self._learner.progress.next_block - self._learner.progress.seen

    @property
    def default_threshold(self) -> float:
        return self._learner.progress.threshold if self._learner else np.nan

    def usable(self, events: Events) -> Bools:
        """Which of these events, at most `room` of them, hold anything to score."""
        return (self._learner.progress.features if self._learner else self._warm_up).usable(events)

    def process(self, events: Events, advise: Adviser) -> Results:
        """Takes at least one and at most `room` usable events."""
        self._changed = True
        if self._learner is None:
            results = self._warm_up.add(events)
            if not self._warm_up.room:
                self._end_warm_up()
            return results
        learner, progress = self._learner, self._learner.progress
        table, keys = progress.features.table(events, self._activity), events.key_hashes()
        parts, done, most = [], 0, max(_CACHED_VALUES // table.values.shape[1], _FEWEST_ROWS)
        while done < len(events):
            slots = learner.scorer.claim(keys[done : done + most], progress.seen)
            rows = slice(done, done := done + len(slots))
            assessment = learner.scorer.assess(
                slots, table.rows(rows), progress.members, progress.level, learn=True
            )
            run = events if len(slots) == len(events) else events[rows]
            advice = advise(run, assessment, progress.threshold)
            parts.append(self._conclude(learner, run, assessment, advice))
            learner.learn(assessment, advice.scores)
        return Results.joined(events, parts)

    def amend(self, keys: Hashes, times: Floats, values: Floats, normal: Bools) -> int:
        """Tell the windows which events were normal. Returns how many rows changed."""
        if self._learner is None:
            return 0
        edits = self._learner.scorer.amend(keys, times, values, normal)
        if steadiness := self._learner.progress.steadiness:
            steadiness.edits += edits
        return edits

    def advice_changed(self) -> None:
        """Scores that were emitted before say nothing of the rate at which new ones will flag."""
        if self._learner and self._settings.threshold.objective == "false_alarm_rate":
            self._learner.forget_emitted()

    def peek(self, events: Events) -> Assessment | None:
        """Each event as if it came next, once the warm-up is over. Nothing is learned."""
        if self._learner is None:
            return None
        scorer, progress = self._learner.scorer, self._learner.progress
        table, slots = progress.features.table(events, Activity()), scorer.find(events.key_hashes())
        return scorer.assess(slots, table, progress.members, progress.level, learn=False)

    @property
    def nbytes(self) -> int:
        """The models' memory once every key's slot is in use. It is 0 during warm-up."""
        return sum(sheet.nbytes for sheet in self._learner.scorer.sheets) if self._learner else 0

    def gauges(self) -> dict[str, float]:
        if self._learner is None:
            return {"keys": 0, "events_since_refit": 0}
        progress, keys = self._learner.progress, self._learner.scorer.keys
        return {
            "keys": keys.used if keys else 0,
            "events_since_refit": progress.seen - progress.last_refit,
        }

    def snapshot(self) -> Changes:
        learner, changed, self._changed = self._learner, self._changed, False
        saved = _Saved(self._warm_up, learner.progress if learner else None)
        changes: Changes = {"detector": pack(saved) if changed else None}
        for sheet in learner.scorer.sheets if learner else ():
            changes |= sheet.save()
        return changes

    def _load(self, saved: Parts) -> None:
        state = part(saved, "detector", _Saved)
        self._warm_up = state.warm_up
        if state.progress:
            self._learner = Learner(state.progress, self._settings, self._activity)
            self._learner.scorer.load(saved)
            if state.progress.goal != repr(self._settings.threshold):
                self._learner.set_threshold()

    def _conclude(
        self, learner: Learner, events: Events, assessment: Assessment, advice: Advice
    ) -> Results:
        scores, threshold, advised = advice
        flagged = scores > threshold
        rows = np.flatnonzero(flagged)
        names = events.ids.hashes[rows]
        begun = incidents.group(learner.scorer.own.incidents, assessment.slots, flagged, names)
        self._activity.count(counters.INCIDENTS, begun)
        return Results(
            events,
            scores,
            dict(zip(self._settings.models, assessment.reading.scores.T, strict=True)) | advised,
            np.full(len(events), threshold),
            flagged,
            names,
            explain(learner.progress.features, learner.scorer, assessment, rows),
        )

    def _end_warm_up(self) -> None:
        batches, self._warm_up = self._warm_up.batches, WarmUp()
        progress = Progress(survey(batches, self._settings.input, self._activity))
        self._learner = learner = Learner(progress, self._settings, self._activity)
        for events in batches:
            table, keys = progress.features.table(events, self._activity), events.key_hashes()
            while len(keys):
                slots = learner.scorer.claim(keys, progress.seen)
                learner.scorer.warm(slots, table.rows(slice(len(slots))), progress.seen)
                progress.seen += len(slots)
                table, keys = table.rows(slice(len(slots), None)), keys[len(slots) :]
        learner.begin()
