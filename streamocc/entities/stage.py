"""The stage that gives each event the history of its entities, ahead of the groups."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pandas as pd

from streamocc.activity import Activity, Counted
from streamocc.arrays import Array, Bools
from streamocc.config import Settings
from streamocc.entities import numbers, partners, rates, shares
from streamocc.entities.clock import Clock
from streamocc.entities.rarity import Rarity
from streamocc.entities.topics import SIGNS, feature_names
from streamocc.entities.typical import Typical
from streamocc.features.schema import Schema
from streamocc.labels.join import tag_bytes
from streamocc.records import SIGN, Background, Events
from streamocc.state.packing import Changes, Parts
from streamocc.state.store import Store

ENTITY_EVICTIONS = Counted(
    "entity_evictions", "Entities whose history was dropped to make room for a new entity."
)


class Entities:
    """All that a partition knows of its entities, whatever kinds of events name them.

    It learns from the events and the labels alone, so it stands when the models start afresh.
    Damage to `saved` raises DamagedStateError.
    """

    def __init__(self, settings: Settings, activity: Activity, saved: Parts | None) -> None:
        self._fields, self._activity = settings.input.entities, activity
        self._labels, self._warned = settings.labels, False
        self._store = Store("entities", saved)
        stage = self._store.stage("entities", version=1)
        slots, fields = 1 + settings.detector.max_entities, len(self._fields)
        self._clock = stage.record("clock", Clock())
        self._rates = rates.Rates.declare(stage, slots, fields)
        self._numbers = numbers.Numbers(stage, slots, settings.input)
        self._partners = partners.Partners.declare(stage, slots, fields) if fields > 1 else None
        self._rarity = Rarity.declare(stage, fields, SIGNS - 1)
        self._typical = stage.record("typical", Typical.of(len(feature_names(self._fields))))
        self.shares = shares.Shares(stage, slots)
        self._store.loaded()

    @property
    def fields(self) -> Sequence[str]:
        return self._fields

    @property
    def count(self) -> int:
        return self._rates.slots.used

    @property
    def nbytes(self) -> int:
        """Once every slot is in use, with what the events that await a label keep of them."""
        own = self._store.nbytes + self._rates.slots.nbytes - self._numbers.spare_bytes
        return own + tag_bytes(1 + len(self._fields), self._labels)

    @property
    def unseen(self) -> list[str]:
        """The fields in which no event has named an entity."""
        held = self._rates.peers.values["events"]
        return [name for name, count in zip(self._fields, held, strict=True) if not count]

    def describe(self, events: Events, learn: Bools) -> Events:
        """The same events, with their background. Only those to `learn` leave a trace."""
        assert events.entities is not None
        count, fields = events.entities.shape

        def blank(*shape: int) -> Array:
            return np.full((count, fields, *shape), np.nan, np.float32)

        times, timed = self._clock.read(events.times, learn)
        signs = np.zeros((count, fields, SIGNS), SIGN)
        own = blank(len(rates.FEATURES) + len(shares.FEATURES))
        met = blank(fields - 1, len(partners.FEATURES))
        compared = blank(numbers.PLACES, len(numbers.FEATURES))
        visits = self._rates.visit(np.ascontiguousarray(events.entities), times, learn, own, signs)
        self.shares.recall(visits, own[:, :, len(rates.FEATURES) :], signs[:, :, -1:])
        if self._partners:
            self._partners.meet(visits, met)
        self._numbers.compare(events, visits, compared, signs[:, :, rates.BURSTS :])
        self._activity.count(ENTITY_EVICTIONS, visits.evicts.sum())
        features = np.hstack([block.reshape(count, -1) for block in (own, met, compared)])
        rarities, names = self._rarity.rate(signs, learn), tuple(self._numbers.names)
        self._typical.add(features, learn)
        background = Background(
            times, timed, features, rarities, signs, self._typical.medians, names
        )
        return msgspec.structs.replace(events, background=background)

    def learn(self) -> None:
        """From the labels that have been heard."""
        self.shares.learn(self._rates.slots)

    def end_block(self, schemas: Sequence[Schema]) -> None:
        self._numbers.choose(schemas, self._activity)
        self._rarity.review()
        self._typical.review()
        if not self._warned and self.unseen:
            self._activity.say(f"no event has held {', '.join(self.unseen)} (input.entities) yet")
        self._warned = True

    def is_like(self, other: "Entities") -> bool:
        """Whether their features mean the same."""
        return (self._fields, self._numbers.names) == (other._fields, other._numbers.names)

    def absorb(self, other: "Entities") -> None:
        """Another partition's, as far as there is room. Of an entity that both know, the busier
        history stands. Save and load before any use."""
        own, theirs = self._rates.entities, other._rates.entities.values
        used, slots = int(np.count_nonzero(own.flags)), np.arange(1, other.count + 1)
        known = pd.Index(own.values["hash"][1 : used + 1])
        seats = known.get_indexer(pd.Index(theirs["hash"][slots])) + 1
        new = np.flatnonzero(seats == 0)[: len(own.flags) - 1 - used]
        seats[new] = np.arange(used + 1, used + 1 + len(new))
        taken = (seats > 0) & (theirs["counts"][slots, -1] > own.values["counts"][seats, -1])
        taken[new], mine, others = True, self._numbers.names, other._numbers.names
        unlike = [f"usual-{place}" for place, name in enumerate(mine) if name != others[place]]
        self._store.copy_rows(other._store, len(own.flags), slots[taken], seats[taken], unlike)

    def save(self) -> Changes:
        return self._store.save()
