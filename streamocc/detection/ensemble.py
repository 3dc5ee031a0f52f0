"""The models as fitted on one window, with their scores put on a common scale."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Floats
from streamocc.detection.scaling import Scaler
from streamocc.models.kernels import Rbf
from streamocc.models.ocsvm import OnlineSvm
from streamocc.models.svdd import Svdd

_SCALING_ROWS = 1024
_FITTING_ROWS = 384
_LANDMARKS = 128
_TRIMMED = 0.1
_MIN_SPREAD = 1e-3


class Member(msgspec.Struct, frozen=True):
    """A model whose score is 0 for the window's median row and 1 at its 85th percentile."""

    model: Svdd | OnlineSvm
    median: float
    spread: float

    @classmethod
    def calibrated(cls, model: Svdd | OnlineSvm, scores: Floats) -> Self:
        median, high = np.quantile(scores, [0.5, 0.85]).tolist()
        return cls(model, median, max(high - median, _MIN_SPREAD))

    def rescale(self, scores: Floats) -> Floats:
        return (scores - self.median) / self.spread


class Ensemble(msgspec.Struct, frozen=True):
    scaler: Scaler
    members: dict[str, Member]
    window_scores: Floats

    @classmethod
    def fit(cls, window: Floats, names: Sequence[str], nu: float) -> Self:
        """Fit, drop the worst rows, and fit again, so that anomalies don't shape the models."""
        sample = window[:_SCALING_ROWS]
        rough = Scaler.fit(sample)
        rows = rough(sample)
        order = np.argsort(_sphere(rows, nu).score(rows), kind="stable")
        kept = sample[np.sort(order[: round(len(order) * (1 - _TRIMMED))])]

        scaler = Scaler.fit(kept, fallback=rough)
        rows = scaler(kept)
        sphere = _sphere(rows, nu)
        # Landmarks score too well to stand for events yet to come.
        unseen = scaler(window[_LANDMARKS:])
        members, scores = {}, []
        for name in names:
            model = sphere if name == "svdd" else OnlineSvm.seeded(sphere, rows[:_LANDMARKS], nu)
            raw = model.score(unseen)
            members[name] = Member.calibrated(model, raw)
            scores.append(members[name].rescale(raw))
        return cls(scaler, members, np.mean(scores, axis=0))

    def score(self, scaled: Floats) -> dict[str, Floats]:
        return {
            name: member.rescale(member.model.score(scaled))
            for name, member in self.members.items()
        }

    def learn(self, scaled: Floats) -> None:
        for member in self.members.values():
            if isinstance(member.model, OnlineSvm):
                member.model.learn(scaled)


def _sphere(rows: Floats, nu: float) -> Svdd:
    kernel = Rbf(Rbf.for_rows(rows).gamma / 2)
    return Svdd.fit(rows[:_FITTING_ROWS], kernel, nu)
