"""A shard from before a rebalance goes on only if nobody has written to its state since."""

import numpy as np
import pytest

from streamocc.kafka.state_log import StateLog
from streamocc.kafka.transport import Edge, Messages
from streamocc.worker.restore import Restorer
from streamocc.worker.shard import Shard
from tests.driver import settings_with


class StateTopic(list):
    """Its records in order, as a cluster and as a reader."""

    def write(self, *stages):
        self += [record for stage in stages for record in stage.items()]

    def take_over(self):
        log = StateLog(fenced=True)
        log.load({key: value for key, value in dict(self).items() if value is not None})
        parts, stages = log.snapshot({"place": b""})
        self.write(*parts, *stages)
        return log

    def offsets(self, partitions, edge):
        return dict.fromkeys(partitions, 0 if edge is Edge.START else len(self))

    known_offsets = offsets

    def reader(self):
        return self

    def read_from(self, partition, offset):
        keys, values = zip(*self[offset:], strict=True)
        offsets = np.arange(offset, len(self))
        self.polled = {partition: Messages.of(offsets, offsets, [*map(str.encode, keys)], values)}

    def poll(self, _timeout):
        return self.polled

    def position(self, _partition):
        return len(self)

    def topic_id(self, _topic):
        return None

    def close(self):
        pass


@pytest.mark.parametrize("last", ["snapshot", "journal", "note"])
def test_a_shard_is_dropped_once_another_owner_has_taken_a_snapshot(last):
    topic, former = StateTopic(), object.__new__(Shard)
    topic.take_over()
    former.log = topic.take_over()
    if last != "snapshot":
        topic.write(getattr(former.log, last)(b"steps"))
    restorer = Restorer(topic, settings_with(), 0, lambda _: None)
    assert restorer.restore(None, former) is former
    topic.take_over()
    assert restorer.restore(None, former) is not former
