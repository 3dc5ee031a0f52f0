"""NASA's Shuttle data, which ships inside river, as a stream with late labels."""

import msgspec
from river.datasets import Shuttle

from streamocc.config import Settings
from streamocc.kafka.transport import Outgoing, Writer

LABEL_DELAY = 2000  # events


class ShuttleStream:
    def __init__(self, writer: Writer, settings: Settings) -> None:
        self._writer, self._topics = writer, settings.topics
        rows = list(enumerate(Shuttle()))
        encode = msgspec.json.encode
        self._events = [encode({"id": f"e{n}", **sensors}) for n, (sensors, _) in rows]
        self._labels = [encode({"id": f"e{n}", "label": label}) for n, (_, label) in rows]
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
