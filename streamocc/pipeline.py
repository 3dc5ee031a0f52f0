"""The order of the stages. Events pass them one way: `rate` scores them, and `decide` flags."""

from functools import partial
from typing import NamedTuple

import numpy as np

from streamocc.alerting.alerts import Tracking
from streamocc.arrays import Bools, Floats, Ints
from streamocc.detection.ensemble import Reading
from streamocc.detection.explanation import explain, trace
from streamocc.detection.keys import SHARED
from streamocc.detection.scoring import Scores
from streamocc.entities.evidence import Evidence
from streamocc.entities.explanation import with_entities
from streamocc.features.extraction import Features
from streamocc.features.schema import Table
from streamocc.feedback.learners import Cases
from streamocc.feedback.stage import Advice
from streamocc.intervals.rows import causes
from streamocc.labels.spans import Spans
from streamocc.records import Alert, Events, Explanations, Results
from streamocc.stages import Stages


class Run(NamedTuple):
    """Events of one group, among which no slot passes from one key to another."""

    events: Events
    slots: Ints
    table: Table
    learn: Bools  # the others leave no trace
    seen: int  # the group's events before these
    mixed: Bools | None  # by then the group has had other kinds than its first


class Rating(NamedTuple):
    """All that is known of a run before any of it flags."""

    features: Features
    reading: Reading
    models: Scores
    evidence: Evidence | None  # of its entities
    plain: Scores  # with that evidence
    taught: Reading  # with the entities' features
    advice: Advice
    defaults: Floats  # the thresholds that give the false-alarm rate
    scores: Floats  # as they are emitted


def rate(stages: Stages, run: Run, *, tracing: bool = False) -> Rating:
    features = stages.extractor.extract(run.slots, run.table, run.learn, tracing)
    taught = reading = stages.ensemble.assess(features, run.seen)
    if run.mixed is not None:
        # Other kinds' values say nothing of a new key, so among them it warms up on its own.
        strangers = run.mixed & (reading.judges == SHARED)
        reading.scores[strangers] = reading.model_scores[strangers] = np.nan
    plain = models = stages.scorer.score(features, reading)
    evidence = None
    if background := run.events.background:
        evidence = Evidence(background, models, stages.threshold.default, stages.settings)
        plain = evidence.scores()
        taught = reading._replace(scaled=np.hstack([background.features, reading.scaled]))
    advice = stages.feedback.advise(run.events, features.values, taught, plain)
    followed = evidence.apart(plain, advice.scores) if evidence else advice.scores
    defaults = stages.threshold.follow(features, reading, models, followed, run.seen)
    scores = stages.threshold.cap(defaults, plain, advice.scores)
    return Rating(features, reading, models, evidence, plain, taught, advice, defaults, scores)


def decide(
    stages: Stages, events: Events, rating: Rating, kinds: int, ignored: Spans | None
) -> tuple[Results, list[tuple[int, Alert]]]:
    """The alerts come with the places of their events. With no `ignored`, it only previews: no
    event is remembered and no incident tracked. The partition has so many `kinds`."""
    features, reading, models, _, plain, taught, advice, defaults, scores = rating
    severities = stages.severities.measure(features, reading, plain, advice.scores, defaults, kinds)
    severe = (severities >= stages.alerter.bar) | plain.spikes
    severe &= advice.scores >= plain.scores  # unless feedback has lowered its score
    draw = stages.audits.prepare(taught.scaled, features.learn & ~np.isnan(scores))
    flags = stages.threshold.decide(events, defaults, scores, severe, draw)
    _, thresholds, flagged, chances = flags
    why = _explain(stages, events, rating, flagged.nonzero()[0])
    if ignored is None:
        tracking = Tracking(np.empty(0, np.uint64), flagged[:0], [])
    else:
        stages.feedback.remember(events, features.values, taught, plain, flags)
        tracking = stages.alerter.track(events, features, severities, flagged, why, ignored)

    each = dict(zip(stages.settings.models, reading.model_scores.T, strict=True))
    thresholds = np.where(np.isnan(scores), np.nan, thresholds) if events.kinds else thresholds
    traced = len(features.forecast.bands)
    traces = [trace(stages.schema, features, reading, models)] if traced else []
    decided = thresholds, flagged, tracking.incidents, tracking.alerted, why, severities, chances
    return Results(events, scores, each | advice.shown, *decided, traces), tracking.alerts


def _explain(stages: Stages, events: Events, rating: Rating, rows: Ints) -> Explanations:
    features, reading, _, evidence, plain, taught, *_ = rating
    roots = causes(stages.schema) if stages.settings.input.interval else None
    why = explain(stages.schema, features, reading, plain, rows, roots)
    if not evidence:
        return why
    cases = Cases(taught.scaled, features.values, plain.scores, plain.series, events.key_hashes())
    rescore = partial(stages.feedback.rescore, cases)
    return with_entities(why, evidence, rows, rating.scores, rescore)
