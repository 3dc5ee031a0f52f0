"""How recent labelled events score with and without an SVM that had not seen their labels."""

import msgspec
import numpy as np

from streamocc.arrays import Array, Floats, scramble
from streamocc.evaluation.curves import Curve

ENTRY = np.dtype(
    [
        ("id", "<u8"),
        ("score", "<f8"),
        ("corrected", "<f8"),  # NaN if there was no SVM to ask
        ("weight", "<f4"),
        ("anomalous", "?"),
        ("flagged", "?"),
        ("audited", "?"),
        ("linked", "?"),  # the event resembles the one before it
    ]
)

_CAPACITY = 2048
_TELLING = 32
_EASY, _THINNING = 1.0, 8
_MIN_REVIEWED = 20
_MIN_ANOMALIES = 2
_MIN_GAIN = 0.04  # in average precision
_RANKING_Z, _DECISION_Z = 1.4, 3.0
_INFORMATIVE_Z, _CLEAR_LIFT = 4.0, 0.1
_SCORES = "score", "corrected"
_RUN_GAP = 256  # normal events between two runs, where events follow on from each other


class Ledger(msgspec.Struct):
    content: Array = msgspec.field(default_factory=lambda: np.empty(0, np.uint8))
    news: int = 0

    @property
    def entries(self) -> Array:
        return self.content.view(ENTRY)

    def add(self, entries: Array) -> None:
        """Plainly normal events are thinned, so that rare anomalies stay in view for longer."""
        easy = np.fmax(entries["score"], entries["corrected"]) < _EASY
        easy &= ~(entries["anomalous"] | entries["flagged"] | entries["audited"])
        entries["weight"] = np.where(easy, _THINNING, 1)
        kept = entries[~easy | (scramble(entries["id"]) % np.uint64(_THINNING) == 0)]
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

    def weights(self, audit_share: float) -> tuple[Floats, bool]:
        """How many events each entry stands for, and whether unflagged events are represented.

        Labels volunteered for unflagged events are mostly complaints, so they count only when
        normal events get them about as often as audited ones do.
        """
        entries = self.entries
        weights, flagged = entries["weight"].astype(float), entries["flagged"]
        audited, normal = entries["audited"], ~entries["anomalous"]
        audits, others = (audited & normal).sum(), weights[~flagged & ~audited & normal].sum()
        if others >= _MIN_REVIEWED and others * audit_share >= audits * (1 - audit_share) / 3:
            return weights, True
        if audits >= _MIN_REVIEWED and audit_share:
            return flagged + audited / audit_share, True
        return flagged.astype(float), False

    def curve(self, weights: Floats, corrected: bool) -> Curve:
        entries = self.entries
        scores = entries["corrected" if corrected else "score"]
        rows = ~np.isnan(scores) & (weights > 0)
        return Curve.of(scores[rows], entries["anomalous"][rows], weights[rows])

    def favours_svm(self, weights: Floats, threshold: float, in_use: bool) -> bool:
        """To join, it must rank or decide better beyond chance. To stay takes less."""
        rows = ~np.isnan(self.entries["corrected"]) & (weights > 0)
        entries, weights = self.entries[rows], weights[rows]
        anomalous = entries["anomalous"]
        gain, ranks_better = 0.0, False
        if anomalous.sum() >= _MIN_ANOMALIES:
            plain, corrected = (Curve.of(entries[n], anomalous, weights) for n in _SCORES)
            before = plain.precision_at(entries["score"][anomalous])
            after = corrected.precision_at(entries["corrected"][anomalous])
            # A run of anomalies is one piece of evidence, however long.
            apart = np.where(entries["linked"], weights / _RUN_GAP, 1) * ~anomalous
            runs = np.bincount(np.cumsum(apart).astype(np.int64)[anomalous], after - before)
            gain, least = runs.sum(), _MIN_GAIN * anomalous.sum()
            # One incident is often much like the next, so linked events need twice the proof.
            noise = np.linalg.norm(runs) * (1 + entries["linked"].mean())
            needed = least / 4 if in_use else max(least, _RANKING_Z * noise)
            ranks_better = gain > needed and informative(corrected)
        was, now = ((entries[name] > threshold) == anomalous for name in _SCORES)
        votes = ~entries["linked"]  # a run of false alarms, however long, proves too little
        mended, broken = votes[now & ~was].sum(), votes[was & ~now].sum()
        needed = (_DECISION_Z / 2 if in_use else _DECISION_Z) * np.sqrt(mended + broken)
        return bool(ranks_better or (gain > -1e-9 and mended - broken > needed))


def informative(curve: Curve) -> bool:
    """Whether the scores and the labels have more to do with each other than chance would."""
    anomalies, normals = (np.count_nonzero(np.diff(n, prepend=0)) for n in (curve.tp, curve.fp))
    if not anomalies or not normals:
        return False
    chance = curve.tp[-1] / (curve.tp[-1] + curve.fp[-1])
    lift = (curve.average_precision - chance) / (1 - chance)
    noise = np.sqrt((1 / anomalies + 1 / normals) / 12)
    return bool(lift > _CLEAR_LIFT + chance or curve.roc_auc - 0.5 > _INFORMATIVE_Z * noise)
