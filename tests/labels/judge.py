"""The join and the scoreboard, fed decisions that a test makes up."""

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.labels.join import Join
from streamocc.labels.scoreboard import Scoreboard
from streamocc.labels.standing import Standing
from streamocc.records import Decisions, Events, Labels, Texts
from streamocc.state.packing import pack, unpack
from tests.driver import START, changed_parts, settings_with


class Judge:
    def __init__(self, *overrides):
        self.settings = settings_with(*overrides).labels
        self.activity = Activity()
        self.join = Join(self.settings, self.activity)
        self.scoreboard = Scoreboard.empty().under(self.settings)
        self.now = START
        self.saved = {}

    def emit(self, ids, flagged=False, audited=False, scores=1.0, chances=None):
        decisions = Decisions(*_columns(ids, scores, flagged, audited), chances=chances)
        return self.take(ids, decisions, Labels.none())

    def label(self, ids, anomalous):
        times, verdicts, places = _columns(ids, self.now, np.array(anomalous, bool), 0)
        nothing = Decisions(np.empty(0), np.empty(0, bool), np.empty(0, bool))
        return self.take([], nothing, Labels(Texts.of(list(ids)).hashes, times, verdicts, places))

    def take(self, ids, decisions, labels, times=None):
        arrivals = np.full(len(ids), self.now) if times is None else times
        events = msgspec.structs.replace(
            Events.none(),
            offsets=np.arange(len(ids)),
            arrivals=arrivals,
            times=arrivals,
            ids=Texts.of(list(ids)),
        )
        verdicts = self.join.process(events, decisions, labels, Standing())
        self.scoreboard.record(arrivals, decisions, verdicts, self.activity)
        return verdicts

    def snapshot(self):
        changes = changed_parts(self.join.snapshot())
        self.saved = {n: self.saved[n] if part is None else part for n, part in changes.items()}
        return changes

    def restart(self):
        self.snapshot()
        self.join = Join(self.settings, self.activity)
        assert self.join.load(self.saved) == []
        self.scoreboard = unpack(pack(self.scoreboard), Scoreboard).under(self.settings)

    def evidence(self, window=0):
        return self.scoreboard.evidence(self.settings.windows[window], self.now)

    def counts(self, name):
        counts = self.activity.counts.items()
        return {value: n for (family, value), n in counts if family.name == name and n}


def _columns(ids, *values):
    return (np.broadcast_to(value, len(ids)).copy() for value in values)
