"""A partition's groups, and the blocks of events between which they change."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.alerting.alerts import closed
from streamocc.alerting.budget import Budget
from streamocc.arrays import Bools, Floats, Ints
from streamocc.config import Settings
from streamocc.features.attendance import Attendance
from streamocc.features.census import FIELD_CHANGES
from streamocc.feedback.waiting import share_budget
from streamocc.group import Group, Piece, Progress
from streamocc.kinds import MAX_GROUPS, NO_GROUP, Routes, by_group, identity
from streamocc.labels.spans import Spans
from streamocc.records import Alert, Events, Results
from streamocc.stages import KEY_MEMORY, Stages
from streamocc.state.packing import Changes, Parts
from streamocc.state.store import Store

# A block and its end take about a millisecond, so only where that is time well spent are rounds
# short: at the start, and where events come less often than every ten seconds.
_ROUND, _SHORT_ROUND = 1024, 256
_YOUTH, _SLOW = 8192, 10_000
_MOST_ROUNDS = 8  # in a block
_ESTABLISHED = 4096  # events from a kind's first to its last: less may be one burst of a slow kind
_ABANDONED = 65_536  # events, after which a group's place may go to another


class _State(msgspec.Struct):
    groups: dict[int, Progress] = {}
    routes: Routes = msgspec.field(default_factory=Routes)
    attendance: Attendance = msgspec.field(default_factory=lambda: Attendance.of(MAX_GROUPS, 0))
    refused: bool = False  # in this block, a kind found no group
    seen: int = 0
    block_start: int = 0
    block_end: int = _SHORT_ROUND
    block_time: int = 0  # of the last event of the block before
    round: int = _SHORT_ROUND  # events; a block is one round or several
    lesson: int | None = None  # the end of the round in which labels have met their events


class Detected(NamedTuple):
    """What came of some events."""

    groups: Ints  # each one's, or NO_GROUP
    usable: Bools
    results: Results | None  # of the usable ones
    alerts: list[Alert]


class Groups:
    """All that a task has learned. Without `saved` it starts afresh; damage to it raises
    DamagedStateError, except for what `Stages` can do without."""

    def __init__(self, settings: Settings, activity: Activity, saved: Parts | None) -> None:
        self._settings, self._activity = settings, activity
        self._store = Store("task", saved)
        self._state = self._store.stage("task", version=1).record("groups", _State())
        self._store.loaded()
        self.each = {
            number: Group(number, progress, settings, activity, saved)
            for number, progress in self._state.groups.items()
        }

    @property
    def stages(self) -> list[Stages]:
        """Of the groups whose warm-up is over, the oldest first."""
        return [group.stages for group in self.each.values() if group.stages]

    @property
    def room(self) -> int:
        """How many events can come before the block ends, or labels take effect."""
        state = self._state
        return min(state.block_end, state.lesson or state.block_end) - state.seen

    @property
    def at_block_end(self) -> bool:
        return self._state.seen == self._state.block_end

    @property
    def seen(self) -> int:
        return self._state.seen

    @property
    def routes(self) -> Routes:
        return self._state.routes

    def place(self, number: int, group: Group) -> None:
        """Take over a group of another task, or of another number. The routes are the caller's."""
        stages = group.stages.renumbered(number) if group.stages else None
        self._enter(number, group.progress, stages)

    def remove(self, number: int) -> Group:
        del self._state.groups[number]
        return self.each.pop(number)

    def excuse(self) -> None:
        """No kind and no field counts as having stopped before it has come again."""
        censuses = filter(None, (group.progress.census for group in self.each.values()))
        for attendance in self._state.attendance, *(census.attendance for census in censuses):
            attendance.entries["count"] = 0

    def adopt(self, progress: Progress, stages: Stages | None, *, keyed: bool) -> None:
        """Go on from what was learned elsewhere, of events with no kind. They must be new."""
        state, name = self._state, identity(None, keyed=keyed)
        state.routes = Routes({name: 0}, {name: 0})
        state.groups[0], state.seen = progress, progress.seen
        state.block_start, state.block_end = state.seen, state.seen + _SHORT_ROUND
        self.each[0] = Group(0, progress, self._settings, self._activity, stages)

    def detect(self, events: Events, learn: Bools, ignored: Spans) -> Detected:
        """One to `room` events, of which only those to `learn` leave a trace."""
        state = self._state
        homes, pieces = state.routes.find(events, self._found), list[Piece]()
        for number, rows, own in by_group(events, homes):
            pieces += self.each[number].detect(own, rows, learn[rows], ignored)
            state.attendance.mark_one(number, len(rows), state.seen + int(rows[-1]) + 1)
        state.seen += len(events)
        state.refused |= bool(homes.min() == NO_GROUP)
        alerts = sorted((each for piece in pieces for each in piece.alerts), key=lambda at: at[0])
        parts = [(rows, results) for rows, results, _ in pieces if results]
        usable = np.zeros(len(events), bool)
        for rows, _ in parts:
            usable[rows] = True
        if not usable.all():
            events, places = events[usable], usable.cumsum() - 1
            parts = [(places[rows], results) for rows, results in parts]
        merged = Results.merged(events, parts) if parts else None
        return Detected(homes, usable, merged, [alert for _, alert in alerts])

    def peek(self, events: Events) -> Floats:
        scores = np.full(len(events), np.nan)
        for number, rows, own in by_group(events, self._state.routes.find(events, None)):
            scores[rows] = self.each[number].peek(own)
        return scores

    def room_with_label(self, after: int) -> int:
        """The `room` if one comes after so many more events, and meets its own."""
        return min(self.room, self._round_end(self.seen + after) - self.seen)

    def set_lesson(self, *, next_event: bool) -> None:
        """Labels are to take effect at the end of the last event's round, or of the next's."""
        state = self._state
        state.lesson = self._round_end(max(state.seen - 1 + next_event, state.block_start))

    def learn(self) -> None:
        """When there is no room left, and the block goes on."""
        self._state.lesson = None
        for group in self.each.values():
            group.learn()

    def end_block(self, time: int) -> list[Alert]:
        """`time` is that of its last event. Returns the alerts that this closes."""
        state = self._state
        kinds = len(state.routes.kinds)
        alerts = [alert for group in self.each.values() for alert in group.end_block(time, kinds)]
        Budget.share_out([each.threshold.budget for each in self.stages if each.threshold.budget])
        waiting = [stages.feedback.waiting for stages in self.stages]
        share_budget(waiting, self._settings.feedback.max_bytes)
        state.round, rounds = self._next_block(time)
        if len(self.each) > 1:
            alerts += self._review(time)
        state.routes.trim()
        state.block_start, state.block_time, state.lesson = state.seen, time, None
        state.block_end = state.seen + rounds * state.round
        return alerts

    def save(self) -> Changes:
        changes = self._store.save()
        for stages in self.stages:
            changes |= stages.save()
        return changes

    def _round_end(self, place: int) -> int:
        state = self._state
        return place + state.round - (place - state.block_start) % state.round

    def _next_block(self, time: int) -> tuple[int, int]:
        """The length of a round, and how many: one for each group, or as many as can be waited."""
        state = self._state
        events, young = state.seen - state.block_start, state.seen < _YOUTH
        slow = abs(time - state.block_time) > _SLOW * events
        groups = int(np.count_nonzero(state.attendance.entries["last"] > state.block_start))
        waits = filter(None, (group.patience(events) for group in self.each.values()))
        rounds = max(groups, 1 if young else min(waits, default=1))
        return _SHORT_ROUND if slow or young else _ROUND, min(rounds, _MOST_ROUNDS)

    def _found(self, number: int, first: Events) -> None:
        progress = Progress()
        if first.kinds:
            progress = Progress(first.kinds.tolist()[0], int(first.kinds.hashes[0]))
        self._enter(number, progress, None)

    def _enter(self, number: int, progress: Progress, stages: Stages | None) -> None:
        state = self._state
        state.groups[number] = progress
        state.attendance.entries[number] = Attendance.of(1, state.block_start).entries[0]
        self.each[number] = Group(number, progress, self._settings, self._activity, stages)

    def _review(self, time: int) -> Iterator[Alert]:
        """Name the kinds that have stopped, make way for refused ones, and share out the memory."""
        state, attendance = self._state, self._state.attendance
        keys = sum(stages.keys.used for stages in self.stages)
        news, known = attendance.review(state.seen, time, keys), attendance.lives >= _ESTABLISHED
        for number in np.flatnonzero(news.stopped & known).tolist() if news else ():
            if (group := self.each.get(number)) and group.stages:
                self._activity.count(FIELD_CHANGES, value="stopped")
                kind = group.progress.kind
                self._activity.say(
                    f"events {f'like {kind}' if kind else 'of no kind'} have stopped"
                )
        idle = state.seen - attendance.entries["last"]
        if state.refused and idle.max() >= _ABANDONED:
            gone = self.remove(number := int(idle.argmax()))
            state.routes.forget({number, NO_GROUP})
            opened = gone.stages.alerter.open_alerts() if gone.stages else []
            yield from (closed(alert, time) for alert in opened)
        state.refused = False
        free = max(KEY_MEMORY - sum(group.key_memory for group in self.each.values()), 0)
        for group in self.each.values():
            group.allow(group.key_memory + free // len(self.each))
