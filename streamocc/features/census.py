"""Keeps a schema true to the events after the warm-up: fields come, go and change their type."""

from itertools import compress
from typing import Self

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Bools
from streamocc.config.detection import MAX_FIELDS, InputSettings
from streamocc.features.attendance import Attendance
from streamocc.features.inference import MIN_EVIDENCE, Meaning, extended, is_named
from streamocc.features.schema import Schema
from streamocc.features.survey import LONGEST_SURVEY, SAMPLE, Fit, Survey
from streamocc.records import Events

FIELD_CHANGES = Counted(
    "field_changes",
    "Fields that joined after the warm-up, stopped coming or changed type; and kinds that stopped.",
    "change",
    ("joined", "stopped", "retyped"),
)

_MAX_REST, _MAX_REVISIT = 1024, 16_384  # events: before the next survey, and the next thorough one
_BRIEF = 512  # events: a field that came for no longer has little to lose
_KEPT_FOR = 7 * 86_400_000  # milliseconds, for any other


class Census(msgspec.Struct):
    """Give it all events through `take`. Call `conclude` whenever it is `due`, and `review` at
    fixed points: the schema changes in those two alone, and never with how events are batched."""

    schema: Schema
    attendance: Attendance
    seen: int = 0
    survey: Survey | None = None
    surveyed: int = -LONGEST_SURVEY  # when the last one ended
    rest: int = 0
    revisit: int = 0
    candidates: dict[str, int] = {}  # regular in each survey since then
    probation: int = 0  # grows whenever a field joins only to go again

    @classmethod
    def of(cls, schema: Schema, seen: int = 0) -> Self:
        """`seen` events so far count as having had every feature."""
        return cls(schema, Attendance.of(len(schema), seen, seen, seen), seen)

    def recall(self, events: Events, settings: InputSettings) -> None:
        """Some of those that the schema was inferred from."""
        self.seen += len(events)
        self.attendance.mark(Fit.of(events, self.schema, settings).held, self.seen)

    @property
    def due(self) -> bool:
        return bool(self.survey and self.survey.done)

    def take(self, events: Events, learn: Bools, settings: InputSettings) -> int:
        """Returns how many it took: it stops where it becomes due."""
        count, schema = len(events), self.schema
        plain = events.fields == schema.names and not (len(schema.categories) or self.survey)
        if plain and not np.count_nonzero(events.cells):
            self.seen += count
            self.attendance.mark_all(count, self.seen)
            return count
        held, odd, passed_over = Fit.of(events, schema, settings)
        held[~learn], odd[~learn], passed_over[~learn], first = True, False, False, 0
        if not self.survey:
            odd_from, revisit_from = self.surveyed + self.rest - self.seen, self.revisit - self.seen
            rows = np.arange(count)
            calls = (odd & (rows >= odd_from)) | (passed_over & (rows >= revisit_from))
            if calls.any():
                first, none = int(calls.argmax()), np.zeros(len(schema), np.int64)
                self.survey = Survey(self.seen + first, first >= revisit_from, none)
        if self.survey:
            rest = Fit(held[first:], odd[first:], passed_over[first:])
            count = first + self.survey.take(events[first:], rest)
        self.seen += count
        self.attendance.mark(held[:count], self.seen)
        return count

    def conclude(self, settings: InputSettings, activity: Activity) -> None:
        """Add the fields that the survey has found regular, and retype those that have changed."""
        survey, schema, self.survey = self.survey, self.schema, None
        assert survey
        regulars = survey.newcomers(schema, settings)
        self.candidates = {name: self.candidates.get(name, self.seen) for name in regulars.names}
        ripe = [
            name
            for name, since in self.candidates.items()
            if self.seen - since >= self.probation or is_named(name, settings)
        ]
        joining = survey.meanings(ripe[: MAX_FIELDS - len(schema)], schema, settings)
        retyped = survey.retyped(schema, settings)
        activity.count(FIELD_CHANGES, sum(m.kind != "ignore" for m in joining.values()), "joined")
        if names := [name for name in retyped if not schema.empty[schema.names.index(name)]]:
            activity.count(FIELD_CHANGES, len(names), "retyped")
            activity.say(f"fields: of another type now, so learned anew: {', '.join(names)}")
        # An empty field that turns out to be a category keeps its past of nulls.
        anew = [n for n, meaning in retyped.items() if n in names or meaning is Meaning.NUMBER]
        later = extended(schema.without(anew), joining | retyped, regulars, settings, activity)
        self._adopt(later, survey.span)

        calm = survey.start - self.surveyed >= LONGEST_SURVEY
        self.rest, self.surveyed = 0 if calm else min(2 * self.rest + SAMPLE, _MAX_REST), self.seen
        if survey.thorough:
            self.revisit = self.seen + min(self.seen, _MAX_REVISIT)

    def review(self, time: int, keys: int, settings: InputSettings, activity: Activity) -> None:
        """Name the features that have stopped, and drop those that won't be missed."""
        schema, entries = self.schema, self.attendance.entries
        if not (news := self.attendance.review(self.seen, time, keys)):
            return
        stopped, back = news
        if names := list(compress(schema.names, stopped & ~schema.nullable)):
            activity.count(FIELD_CHANGES, len(names), "stopped")
            activity.say(f"fields: no longer in the events: {', '.join(names)}")
        if names := list(compress(schema.names, back & ~schema.nullable)):
            activity.say(f"fields: back in the events: {', '.join(names)}")
        brief = self.attendance.lives <= _BRIEF
        gone = (
            entries["stopped"] & ~schema.nullable & (brief | (entries["time"] < time - _KEPT_FOR))
        )
        names = [name for name in compress(schema.names, gone) if not is_named(name, settings)]
        if 0 < len(names) < len(schema):
            if (gone & brief & (entries["first"] > 0)).any():
                self.probation = 2 * self.probation + _BRIEF
            self._adopt(schema.without(names))

    def _adopt(self, schema: Schema, span: int = 0) -> None:
        """Any new features were found in the last `span` events."""
        lasting = self.schema.lasting(schema)
        added = len(schema) - int(lasting.sum())
        fresh = Attendance.of(added, self.seen, span, MIN_EVIDENCE).entries
        self.attendance.entries = np.append(self.attendance.entries[lasting], fresh)
        if self.survey:
            self.survey.held = self.survey.held[lasting]
        self.schema = schema
