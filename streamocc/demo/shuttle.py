"""NASA's Shuttle data, which ships inside river, as a stream with late labels."""

import msgspec
from river.datasets import Shuttle

from streamocc.config import Settings
from streamocc.kafka.transport import Outgoing, Writer

LABEL_DELAY = 2000  # events
# With all nine, the one-class models catch every anomaly at once, and leave labels little to show.
SENSORS = "f1", "f2", "f4", "f6"


def messages() -> tuple[list[bytes], list[bytes]]:
    """The events, and their labels."""
    events, labels, encode = [], [], msgspec.json.encode
    for number, (row, label) in enumerate(Shuttle()):
        events.append(encode({"id": f"e{number}"} | {name: row[name] for name in SENSORS}))
        labels.append(encode({"id": f"e{number}", "label": label}))
    return events, labels


class ShuttleStream:
    def __init__(self, writer: Writer, settings: Settings) -> None:
        self._writer, self._topics = writer, settings.topics
        self._events, self._labels = messages()
        self.events_sent = self.labels_sent = 0

    def __len__(self) -> int:
        return len(self._events)

    def send_up_to(self, events: int, delay: int = LABEL_DELAY) -> None:
        events = min(max(events, self.events_sent), len(self))
        labels = max(events - delay, self.labels_sent)
        self._send(self._topics.events, self._events[self.events_sent : events])
        self._send(self._topics.labels, self._labels[self.labels_sent : labels])
        self.events_sent, self.labels_sent = events, labels

    def _send(self, topic: str | None, values: list[bytes]) -> None:
        if topic and values:
            self._writer.send(Outgoing(topic, 0, [None] * len(values), values))
            self._writer.flush()
