"""All that is learned of the kinds of events that have the same fields.

Events pass the stages one way, in the order of `pipeline.py`. What all keys share changes only
between blocks, in `Group.end_block`, and what labels teach only between rounds, in `Group.learn`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.alerting.alerts import closed
from streamocc.arrays import Bools, Floats, Ints
from streamocc.config import Settings
from streamocc.detection.warm_up import WarmUp
from streamocc.features.census import Census
from streamocc.features.inference import infer_schema
from streamocc.features.schema import Table
from streamocc.labels.spans import Spans
from streamocc.pipeline import Rating, Run, decide, rate
from streamocc.records import Alert, Events, Results
from streamocc.stages import Stages
from streamocc.state.packing import Parts

_FEWEST_KEYS = 64  # that a group has room for, whatever the others take
_PATIENCE = 4  # rounds


class Progress(msgspec.Struct):
    """How far a group has come. It has a census once the warm-up is over."""

    kind: str | int | None = None  # its first
    kind_hash: int = 0
    mixed: bool = False  # other kinds have come too
    warm_up: WarmUp = msgspec.field(default_factory=WarmUp)
    restarted: bool = False  # a warm-up has found no field, and has said so
    census: Census | None = None
    seen: int = 0  # events that its stages have had
    kinds: int = 1  # of the whole partition, as of the last block
    target: float | None = None  # the threshold that labels ask for
    memory: int | None = None  # bytes that its keys may take, while other groups need some


class Piece(NamedTuple):
    """What came of some of the events in hand."""

    rows: Ints
    results: Results | None
    alerts: list[tuple[int, Alert]]  # each with the row that brought it about


class Group:
    """Warms up, then scores. Its fields may change at any time, and its stages with them."""

    def __init__(
        self,
        number: int,
        progress: Progress,
        settings: Settings,
        activity: Activity,
        saved: Parts | Stages | None = None,
    ) -> None:
        self.progress, self._number, self._settings = progress, number, settings
        self._driver = activity
        self._activity = activity if progress.kind is None else activity.about(f"{progress.kind}")
        self.stages: Stages | None = None
        if isinstance(saved, Stages):
            self._use(saved)
        elif census := progress.census:
            self._use(Stages(census.schema, settings, self._activity, saved, number))

    def detect(self, events: Events, rows: Ints, learn: Bools, ignored: Spans) -> Iterator[Piece]:
        """Only the events to `learn` leave a trace. One that is in no piece has no feature."""
        events, progress = self._own(events), self.progress
        while len(events):
            if (census := progress.census) and (stages := self.stages):
                count = census.take(events, learn, self._settings.input)
                run = events[:count] if count < len(events) else events
                yield from self._scored(stages, run, rows[:count], learn[:count], ignored)
                if census.due:
                    census.conclude(self._settings.input, self._activity)
                    closings = self._reshape(int(run.times[-1]))
                    yield Piece(rows[:0], None, [(rows[count - 1], each) for each in closings])
            else:
                usable = progress.warm_up.usable(events)
                taken = np.flatnonzero(usable & learn)[: progress.warm_up.room]
                count = int(taken[-1]) + 1 if len(taken) == progress.warm_up.room else len(events)
                if len(kept := np.flatnonzero(usable[:count])):
                    yield Piece(rows[kept], Results.unscored(events[kept]), [])
                if len(taken):
                    self._warm_up(events[taken])
            if count == len(events):
                return
            events, rows, learn = events[count:], rows[count:], learn[count:]

    def peek(self, events: Events) -> Floats:
        """Each event's score if it came next, or NaN if it would get none. Nothing changes."""
        if not (stages := self.stages):
            return np.full(len(events), np.nan)
        events = self._own(events)
        scores = self._rate_alone(stages, events, stages.find(events)).scores
        return np.where(stages.schema.usable(events), scores, np.nan)

    def preview(self, events: Events, slots: Ints) -> Results:
        """As `peek`, after the warm-up, by the models of these slots."""
        stages = self.stages
        assert stages
        rating = self._rate_alone(stages, events, slots)
        return decide(stages, events, rating, self.progress.kinds, None)[0]

    def end_block(self, time: int, kinds: int) -> list[Alert]:
        """`time` is that of the partition's last event. Returns the alerts that this closes."""
        progress = self.progress
        progress.kinds = kinds
        if not ((stages := self.stages) and (census := progress.census)):
            return []
        stages.ensemble.fitter.end_block(progress.seen, stages.keys.used)
        stages.threshold.end_block()
        self.learn()
        if stages.ensemble.fitter.last_refit == progress.seen:
            stages.extractor.review(stages.keys.used, self._activity)
        census.review(time, stages.keys.used, self._settings.input, self._activity)
        return self._reshape(time)

    def learn(self) -> None:
        """From the labels that have been heard."""
        if not (stages := self.stages):
            return
        team = stages.feedback.team
        self.progress.target = stages.feedback.learn(stages.threshold)
        stages.audits.aim_at(*stages.feedback.leads())
        stages.threshold.steer(self.progress.target, at_once=stages.feedback.team != team)
        stages.threshold.expect(corrected=bool(stages.feedback.team))

    def patience(self, events: int) -> int | None:
        """How many rounds its shared models can wait for an update, by its last `events`.

        Keys that report in turn each move on more slowly, and series of one value are scored by
        their forecasts.
        """
        if not (stages := self.stages):
            return None
        used = slice(1, stages.keys.used + 1)
        active = stages.keys.records["last"][used] > self.progress.seen - events
        if (
            len(stages.schema) == 1
            and stages.extractor.forecasts.keys["series"][used][active].all()
        ):
            return 2 * _PATIENCE
        return min(max(int(np.count_nonzero(active)) // 2, 1), _PATIENCE)

    @property
    def key_memory(self) -> int:
        return self.stages.keys.used * self.stages.key_bytes if self.stages else 0

    def allow(self, memory: int | None) -> None:
        """So many bytes for its keys; with None, as many as one group may take."""
        self.progress.memory = memory
        if stages := self.stages:
            most = stages.keys.capacity if memory is None else memory // stages.key_bytes
            stages.keys.limit(max(most, _FEWEST_KEYS))

    def _own(self, events: Events) -> Events:
        """Events with no kind are the same whether or not their batch has any with one."""
        plain = events.kinds and self.progress.kind is None
        return msgspec.structs.replace(events, kinds=None) if plain else events

    def _use(self, stages: Stages) -> Stages:
        self.stages = stages
        self.allow(self.progress.memory)
        return stages

    def _warm_up(self, events: Events) -> None:
        progress, settings = self.progress, self._settings
        progress.warm_up.add(events)
        if progress.warm_up.room:
            return
        batches, progress.warm_up = progress.warm_up.batches, WarmUp()
        heard = Activity()
        if not (schema := infer_schema(batches, settings.input, heard)):
            heard.say("no field is regular, so the warm-up starts again: see input.features")
        for notice in heard.notices if schema or not progress.restarted else ():
            self._activity.say(notice)
        progress.restarted = not schema
        if progress.restarted:
            return
        progress.census = Census.of(schema)
        stages = self._use(Stages(schema, settings, self._activity, None, self._number))
        for batch in batches:
            progress.census.recall(batch, settings.input)
            for run, slots, table in self._claimed(stages, batch):
                features = stages.extractor.extract(slots, table, np.ones(len(run), bool))
                stages.ensemble.assess(features, progress.seen)
        stages.ensemble.fitter.begin(progress.seen, stages.keys.used)
        stages.extractor.review(stages.keys.used, self._activity)

    def _reshape(self, time: int) -> list[Alert]:
        """If the census calls for it. Wider keys may not all fit, and so their alerts close."""
        progress, former = self.progress, self.stages
        if not (former and progress.census) or (schema := progress.census.schema) is former.schema:
            return []
        if len(schema) == len(former.schema) and former.schema.lasting(schema).all():
            former.schema = schema
            return []
        before = former.alerter.open_alerts()
        stages = self._use(former.reshaped(schema, progress.seen, progress.target))
        kept = stages.alerter.open_alerts()
        return [closed(alert, time) for alert in before if alert not in kept]

    def _scored(
        self, stages: Stages, events: Events, rows: Ints, learn: Bools, ignored: Spans
    ) -> Iterator[Piece]:
        if np.count_nonzero(usable := stages.schema.usable(events)) < len(rows):
            events, rows, learn = events[usable], rows[usable], learn[usable]
        for run, slots, table in self._claimed(stages, events):
            own, rows = rows[: len(run)], rows[len(run) :]
            taught, learn = learn[: len(run)], learn[len(run) :]
            rating = rate(
                stages, self._run(run, slots, table, taught), tracing=self._driver.tracing
            )
            results, alerts = decide(stages, run, rating, self.progress.kinds, ignored)
            yield Piece(own, results, [(own[place], alert) for place, alert in alerts])

    def _claimed(self, stages: Stages, events: Events) -> Iterator[tuple[Events, Ints, Table]]:
        """In stretches within which no slot passes from one key to another."""
        table, done, progress = stages.schema.table(events, self._activity), 0, self.progress
        while done < len(events):
            run = events[done:] if done else events
            slots = stages.claim(run, progress.seen)
            run = run if len(slots) == len(run) else run[: len(slots)]
            yield run, slots, table.rows(slice(done, done + len(slots)))
            done += len(slots)
            progress.seen += len(slots)
            if run.kinds and not progress.mixed:
                progress.mixed = bool((run.kinds.hashes != progress.kind_hash).any())

    def _run(self, events: Events, slots: Ints, table: Table, learn: Bools) -> Run:
        progress, mixed = self.progress, None
        if events.kinds:
            mixed = np.logical_or.accumulate(events.kinds.hashes != progress.kind_hash)
            mixed |= progress.mixed
        return Run(events, slots, table, learn, progress.seen, mixed)

    def _rate_alone(self, stages: Stages, events: Events, slots: Ints) -> Rating:
        table = stages.schema.table(events, Activity())
        return rate(stages, self._run(events, slots, table, np.zeros(len(events), bool)))
