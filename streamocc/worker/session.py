"""The poll loop, for the life of one connection. A BrokerError ends it, with all of its tasks."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

from streamocc.config import Settings
from streamocc.errors import BrokerError
from streamocc.feed.feed import Feed
from streamocc.feed.key_homes import SPLIT_KEY, KeyHomes
from streamocc.feed.merge import Input
from streamocc.kafka.connect import connect
from streamocc.kafka.topics import prepare_topics
from streamocc.kafka.transport import Outgoing, Partition
from streamocc.worker.abandoned import Abandoned
from streamocc.worker.assignment import Assignment
from streamocc.worker.beginning import mark_start
from streamocc.worker.budget import Budget
from streamocc.worker.commit import Committer
from streamocc.worker.counters import COMMITS, RESULT_DELAY
from streamocc.worker.outlets import Outlets
from streamocc.worker.report import report
from streamocc.worker.shard import Outbox, Shard
from streamocc.worker.status import Status, wall_clock

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_KEEPALIVE_SECONDS = 1.0
_IDS_SECONDS = 10.0

Observer = Callable[[list[Outgoing]], None]
"""Is shown the results, alerts and dead letters of each commit."""


class Session:
    def __init__(
        self, settings: Settings, status: Status, budget: Budget, observer: Observer | None
    ) -> None:
        self._settings, self._status, self._observer = settings, status, observer
        self._budget = budget
        self.doing = "connect"
        self._ids_checked_at = time.monotonic()
        self._deals = 0
        self._homes = KeyHomes()
        self._obstacles: list[Partition] = []

    def run(
        self, transactional_id: str | None, abandoned: Abandoned | None, stopping: threading.Event
    ) -> None:
        settings = self._settings
        with ExitStack() as stack:
            self._cluster = stack.enter_context(closing(connect(settings.kafka)))
            self._layout = prepare_topics(self._cluster, settings)
            mark_start(self._cluster, settings)
            self._outlets = Outlets(self._cluster)
            writer = stack.enter_context(closing(self._cluster.writer(transactional_id)))
            self._member = stack.enter_context(
                closing(self._cluster.member(settings.topics.events))
            )
            self._committer = Committer(
                self._member, writer, self._outlets, self._budget, abandoned
            )
            self._feed = stack.enter_context(closing(Feed(self._cluster, self._member, settings)))
            assignment = Assignment(self._cluster, self._member, settings, self._status)
            self._assignment = stack.enter_context(closing(assignment))
            self._scorer = stack.enter_context(ThreadPoolExecutor(1, "score"))
            stack.callback(self._status.disconnect)  # before leaving the group, not after
            while not stopping.is_set():
                self._turn()
            self._advance({}, last=True)

    def _turn(self) -> None:
        self.doing, started = "poll", time.monotonic()
        self._feed.withheld = self._assignment.withheld
        self._feed.poll(0.02 if self._assignment.restoring else _POLL_SECONDS, wall_clock())
        self._status.polled()
        self._committer.settle()
        if not self._follow_group():
            inputs = self._feed.take(self._budget.bytes)
            self._advance(inputs)
            for shard in self._assignment.collect():
                self._feed.open(shard.source.number, shard.place.cursor)
                if shard.snapshots.taken_at is not None:  # kept through a rebalance
                    self._status.publish(shard, Counter())
            if inputs and not self._feed.behind:
                self._rest(started)
        self._check_topic_ids()
        report(self._status, self._member.membership, self._assignment, self._feed, self._obstacles)

    def _rest(self, since: float) -> None:
        """Commits cost the broker more than records do, so let a few records gather. What will
        soon be due is done meanwhile, when no result waits for it: snapshots, and questions."""
        pace = self._settings.kafka.commit_pace
        self._advance({}, ahead=pace)
        self.doing = "poll"
        self._feed.refresh_ahead(wall_clock(), 2 * pace)
        self._outlets.refresh_ahead(2 * pace / 1000)
        time.sleep(max(since + pace / 1000 - time.monotonic(), 0))

    def _check_topic_ids(self) -> None:
        """A topic can be deleted and filled again between two fetches. A restore sorts it out."""
        if time.monotonic() - self._ids_checked_at < _IDS_SECONDS:
            return
        self._ids_checked_at = time.monotonic()
        places = [shard.place for shard in self._assignment.shards.values()]
        known = {(place.events_topic, place.events_id) for place in places}
        known |= {(place.labels_topic or "", place.cursor.labels_id) for place in places}
        for topic, topic_id in known:
            if topic_id and self._cluster.topic_id(topic) not in (None, topic_id):
                raise BrokerError(f"topic {topic} has been deleted")

    @property
    def _undisturbed(self) -> bool:
        """Whether the group's last deal still stands, and is the one that was taken over."""
        membership = self._member.membership
        return membership.assigned is not None and membership.deals == self._deals

    def _follow_group(self) -> bool:
        """Returns whether the last poll met a rebalance."""
        self._assignment.check_membership()
        if self._undisturbed:
            return False
        membership = self._member.membership
        self._feed.forget_all()
        self._assignment.suspend()
        if membership.assigned is not None:
            self._deals = membership.deals
            if self._cluster.partition_count(self._settings.topics.events) != self._layout.events:
                self._layout = prepare_topics(self._cluster, self._settings)
            self._assignment.take_over(membership.assigned)
        return True

    def _advance(self, inputs: Mapping[int, Input], *, last: bool = False, ahead: int = 0) -> None:
        self._score(inputs, last, ahead)
        if self._undisturbed:
            self._commit()
        else:
            self._follow_group()

    def _score(self, inputs: Mapping[int, Input], last: bool, ahead: int) -> None:
        now, assignment = wall_clock(), self._assignment
        jobs = {}
        for number, shard in sorted(assignment.shards.items()):
            snapshot, taken = shard.wants_snapshot(now + ahead, last=last), inputs.get(number)
            if taken and shard.passes_over(taken, now):
                self._status.move(shard)
                taken = None
            if number not in assignment.unsent and (snapshot or taken or shard.overdue(now)):
                jobs[number] = self._scorer.submit(
                    shard.advance, taken, self._layout, now, snapshot=snapshot
                )
        self._poll_until_done(jobs.values())
        for number, job in jobs.items():
            try:
                assignment.unsent[number] = job.result()
                self._feed.yields[number] = assignment.shards[number].yields
            except Exception as error:
                assignment.block(number, "scoring", error)

    def _commit(self) -> None:
        """An outbox with a record for an offline partition waits, and its shard with it."""
        shards, unsent = self._assignment.shards, self._assignment.unsent
        obstacles = {number: self._outlets.obstacle(outbox) for number, outbox in unsent.items()}
        self._obstacles = list(filter(None, obstacles.values()))
        due = {number: unsent[number] for number in unsent if not obstacles[number]}
        if not due:
            return
        self.doing = "snapshot" if any(outbox.parts for outbox in due.values()) else "commit"
        offsets = {shards[number].source: shards[number].place.cursor.events for number in due}
        self._committer.commit(due.values(), offsets)

        self._status.failing &= not any(outbox.steps for outbox in due.values())
        self._status.count(COMMITS)
        for number in due:
            try:
                self._account(shards[number], unsent.pop(number))
            except Exception as error:
                self._assignment.block(number, "measuring", error)
            if self._observer:
                self._observer(due[number].outputs)

    def _account(self, shard: Shard, outbox: Outbox) -> None:
        activity = shard.task.activity.take()
        activity.observe(RESULT_DELAY, (wall_clock() - outbox.arrivals) / 1000)
        self._status.publish(shard, activity.counts)
        for notice in activity.notices:
            log.info("%s: %s", shard.source, notice)
        if any(self._homes.first_split(shard.source.number, s.events) for s in outbox.steps):
            log.warning(SPLIT_KEY)

    def _poll_until_done(self, jobs: Collection[Future[Outbox]]) -> None:
        """However long the work takes, stay in the group."""
        while wait(jobs, _KEEPALIVE_SECONDS).not_done:
            if self._undisturbed:
                self._feed.pause_all()
            if self._member.poll(0):
                raise BrokerError("a paused partition returned records")
            self._status.polled()
            self._status.answered_at = time.monotonic()
