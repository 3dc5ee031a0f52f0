"""Runs raw input through a task."""

from typing import NamedTuple

import numpy as np

from streamocc.feed.merge import Input, Refusal, refusals
from streamocc.formats.decoding import decode_events
from streamocc.kafka.transport import Partition
from streamocc.records import Events, Reason, Rejection
from streamocc.task import Output, Task

MAX_KEY_BYTES = 65_536  # a result goes under its event's key, and has to fit in a record


class Scored(NamedTuple):
    outputs: list[Output]
    bad_events: list[Refusal]


def score(task: Task, source: Partition, taken: Input) -> Scored:
    messages, labels = taken.messages, taken.labels
    values, long_keys = messages.values, set()
    if max(map(len, filter(None, messages.keys)), default=0) > MAX_KEY_BYTES:
        too_long = [len(key or b"") > MAX_KEY_BYTES for key in messages.keys]
        values = [None if refused else v for refused, v in zip(too_long, values, strict=True)]
        long_keys = set(messages.offsets[too_long].tolist())
    prefix = f"{source.topic}:{source.number}:"
    batches, rejections = decode_events(
        values, messages.offsets, messages.times, prefix, task.settings.input
    )
    detail = f"the Kafka key is longer than {MAX_KEY_BYTES} bytes"
    rejections = [
        Rejection(each.offset, Reason.TOO_LARGE, detail) if each.offset in long_keys else each
        for each in rejections
    ]

    outputs = []
    batches = [batch for batch in batches if len(batch)] or [Events.none()]
    for events in batches[:-1]:
        heard = int(np.searchsorted(labels.before, events.offsets[-1], "right"))
        outputs += task.process(events, labels[:heard])
        labels = labels[heard:]
    outputs += task.process(batches[-1], labels)
    rejections += [rejection for output in outputs for rejection in output.rejections]
    return Scored(outputs, refusals(source, messages, rejections))
