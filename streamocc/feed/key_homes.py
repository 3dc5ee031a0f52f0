"""Notices a value of `input.key` that comes in several partitions, each of which learns alone."""

import numpy as np

from streamocc.records import Events, Texts

_SLOTS = 2**16

SPLIT_KEY = (
    "events with the same input.key are in different partitions, so each model sees only part of "
    "its history: produce them with that value as their Kafka key"
)


class KeyHomes:
    """Remembers where recent keys were seen, in fixed memory."""

    def __init__(self) -> None:
        self._keys, self._homes = np.zeros(_SLOTS, np.uint64), np.zeros(_SLOTS, np.int32)
        self._found = False

    def first_split(self, partition: int, events: Events) -> bool:
        """True just once: for the first events with a key that another partition has had."""
        if self._found or not events.keys:
            return False
        keys = events.key_hashes()
        keys = keys[keys != Texts.of([None]).hashes]  # an event with no key may be anywhere
        slots = keys % np.uint64(_SLOTS)
        self._found = bool(((self._keys[slots] == keys) & (self._homes[slots] != partition)).any())
        self._keys[slots], self._homes[slots] = keys, partition
        return self._found
