"""Runs raw input through a task."""

from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.config import Settings
from streamocc.feed.framing import first_reasons, to_json
from streamocc.feed.merge import Input, Refusal, refusals
from streamocc.formats.decoding import decode_events
from streamocc.formats.envelopes.reader import MessageReader
from streamocc.kafka.transport import Messages, Partition
from streamocc.records import Events, Reason, Rejection
from streamocc.task import Output, Task

MAX_KEY_BYTES = 65_536  # a result goes under its event's key, and has to fit in a record


class Scored(NamedTuple):
    outputs: list[Output]
    bad_events: list[Refusal]


def decode(
    messages: Messages, source: Partition, settings: Settings, reader: MessageReader | None = None
) -> tuple[list[Events], list[Rejection]]:
    values, rejections = to_json(messages, settings, source.topic)
    if (messages.sizes > MAX_KEY_BYTES).any():
        too_long = [len(key or b"") > MAX_KEY_BYTES for key in messages.keys]
        values = [b"" if refused else v for refused, v in zip(too_long, values, strict=True)]
        detail = f"the Kafka key is longer than {MAX_KEY_BYTES} bytes"
        rejections += [
            Rejection(n, Reason.TOO_LARGE, detail) for n in messages.offsets[too_long].tolist()
        ]
    prefix = f"{source.topic}:{source.number}:"
    batches, refused = decode_events(
        values, messages.offsets, messages.times, prefix, settings.input, reader
    )
    return batches, first_reasons(rejections + refused)


def score(
    task: Task, reader: MessageReader, source: Partition, taken: Input, partitions: int
) -> Scored:
    """`partitions` is the number that the topic has."""
    messages, labels = taken.messages, taken.labels
    batches, rejections = decode(messages, source, task.settings, reader)
    if partitions > 1 and any(batch.keys for batch in batches) and None in messages.keys:
        batches = [_adrift(batch, messages) for batch in batches]
    if taken.traffic and task.settings.threshold.reviews_per_day:
        allot = partial(taken.traffic.allowances, source.number, partitions, settings=task.settings)
        batches = [msgspec.structs.replace(batch, allowances=allot(batch)) for batch in batches]
    outputs, sieve = [], taken.sieve
    batches = [batch for batch in batches if len(batch)] or [Events.none()]
    for events in batches[:-1]:
        heard, labels = labels.split(events.offsets[-1])
        outputs += task.process(events, heard, sieve)
    outputs += task.process(batches[-1], labels, sieve)
    if sieve:
        sieve.leap(task.join, taken.cursor.clock)
    rejections += [rejection for output in outputs for rejection in output.rejections]
    return Scored(outputs, refusals(source, messages, first_reasons(rejections)))


def _adrift(events: Events, messages: Messages) -> Events:
    rows = np.searchsorted(messages.offsets, events.offsets).tolist()
    adrift = np.array([messages.keys[row] is None for row in rows], bool)
    return msgspec.structs.replace(events, adrift=adrift)
