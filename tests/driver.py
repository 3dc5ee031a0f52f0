"""Runs the real decoder, task and encoder with no broker."""

import json
from collections import Counter

import numpy as np

from streamocc.config import load_settings
from streamocc.formats.columns import to_events
from streamocc.formats.decoding import decode_events, decode_labels
from streamocc.formats.encoding import encode_alerts, encode_results
from streamocc.records import Labels
from streamocc.state.packing import is_changed
from streamocc.task import Task

START = 1_767_225_600_000


def settings_with(*overrides):
    return load_settings(None, overrides, environment={})


def as_message(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def changed_parts(changes, saved=None):
    """Packed, with None for each that is saved already as it is."""
    saved = changes if saved is None else saved
    return {n: bytes(p) if is_changed(p) or n not in saved else None for n, p in changes.items()}


class Driver:
    """Events arrive `interval` milliseconds apart."""

    def __init__(self, *overrides, interval=1000):
        self.settings = settings_with(*overrides)
        self.task = Task(self.settings)
        self.interval = interval
        self.offset = 0
        self.rejections = []
        self.alerts = []
        self.journal = []
        self.saved = {}
        self._counts = Counter()
        self.notices = []

    @property
    def now(self):
        return START + self.offset * self.interval

    def send(self, events):
        """Objects or raw messages in, parsed results out."""
        offsets, arrivals = self.advance(len(events))
        messages = [as_message(event) for event in events]
        batches, rejections = decode_events(messages, offsets, arrivals, "", self.settings.input)
        self.rejections += rejections
        outputs = [output for batch in batches for output in self.process(batch, Labels.none())]
        return [
            json.loads(line)
            for output in outputs
            for line in encode_results(output.results, output.step.decisions.audited)
        ]

    def feed(self, rows, **others):
        """A matrix of features x0, x1..., and any other columns, in; scores and flags out."""
        columns = {f"x{n}": column for n, column in enumerate(np.asarray(rows, float).T)} | others
        events, _ = to_events(columns, *self.advance(len(rows)), "", self.settings.input)
        results = [output.results for output in self.process(events, Labels.none())]
        return (
            np.concatenate([each.scores for each in results]),
            np.concatenate([each.flagged for each in results]),
        )

    def label(self, labels, at=None):
        offsets = np.arange(len(labels))
        arrivals = np.full(len(labels), self.now if at is None else at)
        messages = [as_message(label) for label in labels]
        heard, _, rejections = decode_labels(messages, offsets, arrivals, self.settings)
        self.rejections += rejections
        self.process(to_events({}, offsets[:0], None, "", self.settings.input)[0], heard)

    def snapshot(self):
        changes = changed_parts(self.task.snapshot(), self.saved)
        self.saved = {n: self.saved[n] if part is None else part for n, part in changes.items()}
        self.journal = []
        return changes

    def restart(self, *overrides):
        """Go on from the last snapshot and the journal since; with new settings, if any."""
        self._collect()
        self.settings = settings_with(*overrides) if overrides else self.settings
        self.task = Task(self.settings)
        self.task.restore(self.saved, self.journal)

    def count(self, name, value=""):
        self._collect()
        return self._counts[name, value]

    def said(self):
        self._collect()
        return self.notices

    def _collect(self):
        activity = self.task.activity.take()
        self.notices += activity.notices
        for (family, value), amount in activity.counts.items():
            self._counts[family.name, value] += amount

    def advance(self, count):
        offsets = self.offset + np.arange(count)
        self.offset += count
        return offsets, START + np.rint(offsets * self.interval).astype(np.int64)

    def process(self, events, labels):
        outputs = self.task.process(events, labels)
        self.rejections += [rejection for output in outputs for rejection in output.rejections]
        self.alerts += [json.loads(line) for each in outputs for line in encode_alerts(each.alerts)]
        self.journal += [output.step for output in outputs]
        self._collect()
        return [output for output in outputs if output.results]
