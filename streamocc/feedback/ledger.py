"""How recent labelled events score with and without an SVM that had not seen their labels."""

import msgspec
import numpy as np

from streamocc.arrays import Array, scramble
from streamocc.feedback.evidence import Coverage, Evidence

ENTRY = np.dtype(
    [
        ("id", "<u8"),
        ("score", "<f8"),
        ("corrected", "<f8"),  # NaN if there was no SVM to ask
        ("weight", "<f4"),
        ("anomalous", "?"),
        ("flagged", "?"),
        ("audited", "?"),
        ("sampled", "?"),  # thinning would have kept it under either label
        ("linked", "?"),  # the event resembles the one before it
        ("clustered", "?"),  # it resembles many recent false alarms
    ]
)

_CAPACITY = 2048
_TELLING = 32
_EASY, _THINNING = 1.0, 8
_MIN_REVIEWED = 20


class Ledger(msgspec.Struct):
    content: Array = msgspec.field(default_factory=lambda: np.empty(0, np.uint8))
    news: int = 0

    @property
    def entries(self) -> Array:
        return self.content.view(ENTRY)

    def add(self, entries: Array) -> None:
        """Plainly normal events are thinned, so that rare anomalies stay in view for longer."""
        easy = np.fmax(entries["score"], entries["corrected"]) < _EASY
        easy &= ~(entries["flagged"] | entries["audited"])
        entries["sampled"] = ~easy | (scramble(entries["id"]) % np.uint64(_THINNING) == 0)
        entries["weight"] = np.where(easy & ~entries["anomalous"], _THINNING, 1)
        kept = entries.compress(entries["sampled"] | entries["anomalous"])
        joined = np.concatenate([self.content, kept.view(np.uint8)])
        self.content = joined[-_CAPACITY * ENTRY.itemsize :]
        # A plainly normal event is less news than a flag or an anomaly.
        self.news += len(kept) + _TELLING * int((kept["flagged"] | kept["anomalous"]).sum())

    def take_news(self) -> bool:
        """Whether enough has been added since the last time for a fresh look to be worth it."""
        enough = self.news > len(self.entries) // 2
        self.news *= not enough
        return enough

    def withdraw(self, ids: Array) -> None:
        self.content = self.entries[~np.isin(self.entries["id"], ids)].view(np.uint8)

    def evidence(self, audit_share: float) -> Evidence:
        """Labels volunteered for unflagged events are mostly complaints, so they count only when
        normal events get them about as often as audited ones do."""
        entries = self.entries
        weights, flagged = entries["weight"].astype(float), entries["flagged"]
        audited, normal = entries["audited"], ~entries["anomalous"]
        audits, others = (audited & normal).sum(), weights[~flagged & ~audited & normal].sum()
        if others >= _MIN_REVIEWED and others * audit_share >= audits * (1 - audit_share) / 3:
            return Evidence(entries, weights, Coverage.ALL)
        if audits >= _MIN_REVIEWED and audit_share:
            return Evidence(entries, flagged + audited / audit_share, Coverage.AUDITS)
        return Evidence(entries, flagged.astype(float), Coverage.FLAGS)
