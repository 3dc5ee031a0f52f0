"""Which fields are features. `features: auto` settles that from the events of the warm-up."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamocc.arrays import Bytes, Floats
from streamocc.config.detection import MAX_FIELDS
from streamocc.records import Cell, Events

_LARGEST = 1e100  # squares and sums of anything larger could overflow


class Survey(msgspec.Struct):
    """For each field seen so far, by how many its numbers outnumber its texts."""

    lead: dict[str, int] = {}

    def add(self, events: Events) -> None:
        present = events.cells != Cell.ABSENT
        leads = (events.cells == Cell.NUMBER).sum(axis=0) - (events.cells == Cell.TEXT).sum(axis=0)
        # In order of first appearance, so that the cap doesn't depend on how events are batched.
        found = zip(present.argmax(0), events.fields, leads.tolist(), present.any(0), strict=True)
        for _, name, lead, seen in sorted(found):
            if seen and (name in self.lead or len(self.lead) < MAX_FIELDS):
                self.lead[name] = self.lead.get(name, 0) + lead

    def numeric(self) -> tuple[str, ...]:
        """Fields that were only ever null are among them: they may fill later."""
        return tuple(sorted(name for name, lead in self.lead.items() if lead >= 0))


def select(events: Events, names: Sequence[str]) -> tuple[Floats, Bytes]:
    """The values and cells of these fields, in this order."""
    columns = {name: column for column, name in enumerate(events.fields)}
    targets = [target for target, name in enumerate(names) if name in columns]
    sources = [columns[names[target]] for target in targets]
    values = np.full((len(events), len(names)), np.nan)
    cells = np.full(values.shape, Cell.ABSENT, np.uint8)
    values[:, targets] = events.values[:, sources].clip(-_LARGEST, _LARGEST)
    cells[:, targets] = events.cells[:, sources]
    return values, cells
