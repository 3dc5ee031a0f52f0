import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamocc.errors import NewerStateError
from streamocc.kafka.state_log import StateLog
from streamocc.kafka.topics import MAX_RECORD_BYTES, topic_problem


class Compacted(dict):
    def write(self, stages, limit=None):
        for key, value in [record for stage in stages for record in stage.items()][:limit]:
            if value is None:
                self.pop(key, None)
            else:
                self[key] = value

    def owner(self, fenced=True):
        log = StateLog(fenced=fenced)
        return log, log.load(self)


def test_a_snapshot_writes_what_changed_and_deletes_what_it_replaces():
    topic, big = Compacted(), os.urandom(2_000_000)
    log, saved = topic.owner()
    assert saved is None
    topic.write(log.snapshot({"big": big, "small": b"1", "gone": b""}))
    assert max(map(len, topic.values())) < MAX_RECORD_BYTES
    for _ in range(3):
        log, _ = topic.owner()
        stages = log.snapshot({"big": None, "small": b"2"})
        assert sum(len(value or b"") for stage in stages for value in stage.values()) < 500
        topic.write(stages)
        topic.write(log.journal(b"entry"))
        assert len(topic) == 3 + 1 + 1 + 1
    assert topic.owner()[1] == ({"big": big, "small": b"2"}, [b"entry"], [])


@given(st.lists(st.tuples(st.sets(st.sampled_from("abc")), st.integers(0, 9)), max_size=6))
def test_a_crash_in_a_snapshot_leaves_the_old_state_or_the_new(rounds):
    topic = Compacted()
    topic.write(topic.owner()[0].snapshot(dict.fromkeys("abc", b"first")))
    for number, (changed, limit) in enumerate(rounds):
        log, before = topic.owner(fenced=False)
        changes = {name: b"%d" % number if name in changed else None for name in "abc"}
        topic.write(log.snapshot(changes), limit)
        new = {name: changes[name] or before.parts[name] for name in "abc"}
        assert topic.owner()[1] in [(before.parts, [], []), (new, [], [])]


def test_without_fencing_a_replaced_owner_cannot_harm_its_successor():
    topic = Compacted()
    zombie, _ = topic.owner(fenced=False)
    topic.write(zombie.snapshot({"a": b"shared"}))
    successor, _ = topic.owner(fenced=False)
    topic.write(successor.snapshot({"a": None}))
    topic.write(successor.journal(b"new"))
    topic.write(zombie.journal(b"stale"))
    topic.write(zombie.snapshot({"a": b"stale"}))
    assert topic.owner()[1] == ({"a": b"shared"}, [b"new"], [])


def test_an_owner_that_froze_before_its_first_snapshot_never_outranks_its_successor():
    topic = Compacted()
    zombie, successor = (topic.owner(fenced=False)[0] for _ in range(2))
    topic.write(successor.snapshot({"a": b"new"}))
    topic.write(zombie.snapshot({"a": b"stale"}))
    assert topic.owner()[1].parts == {"a": b"new"}


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_any_changed_byte_is_noticed(position, flip):
    topic = Compacted()
    log, _ = topic.owner()
    topic.write(log.snapshot({"a": b"some state"}) + log.journal(b"an entry"))
    key = sorted(topic)[position % 3]
    value = bytearray(topic[key])
    value[position % len(value)] ^= flip
    topic[key] = bytes(value)
    try:
        assert topic.owner()[1].damage
    except NewerStateError:
        assert position % len(value) in (4, 5)


@pytest.mark.parametrize(
    ("config", "state", "remedy"),
    [
        ({"cleanup.policy": "compact,delete"}, True, "set cleanup.policy=compact"),
        ({"cleanup.policy": "compact"}, False, "set cleanup.policy=delete"),
        ({"cleanup.policy": "delete", "max.message.bytes": "10000"}, False, "max.message.bytes"),
    ],
)
def test_an_unsafe_topic_is_named_with_its_remedy(config, state, remedy):
    assert remedy in topic_problem(config, "t", state=state)
