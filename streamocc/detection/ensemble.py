"""The models that all keys of a partition share. They see each key's whitened features."""

import math
from typing import Self

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Floats, quantiles, squared_lengths
from streamocc.config import Settings
from streamocc.detection.counters import DEGENERATE_REFITS
from streamocc.detection.spheres import MIN_DISTANCE, TOLERANCE, spaced
from streamocc.models.deep_svdd import CollapseError, DeepSvdd
from streamocc.models.kernels import Kernel, typical_distance
from streamocc.models.ocsvm import OnlineSvm
from streamocc.models.svdd import Svdd

TRIMMED = 0.1

_SHARPNESS = 0.3
_SEED_ROWS = 128
_LANDMARKS = 64
_MIN_SPREAD, _MIN_MEMBER_SPREAD = 0.25, 0.7


def least_spread(model: str, width: int) -> float:
    """Tied scores have no spread of their own, so they get about what noisy features would give."""
    return _MIN_SPREAD / math.sqrt(width) if model == "svdd" else _MIN_MEMBER_SPREAD


def calibrate(scores: Floats, least: Floats | float) -> tuple[Floats, Floats]:
    """The median and spread, along the last axis, that put the 85th percentile at 1."""
    median, high = quantiles(scores, 0.5, 0.85)
    return median, np.maximum(high - median, least)


class Member(msgspec.Struct, frozen=True):
    """A model whose scores keep their scale from one refit to the next."""

    model: OnlineSvm | DeepSvdd | None  # without one, the distance from the origin serves
    median: float = 0.0
    spread: float = 1.0

    @classmethod
    def calibrated(cls, model: OnlineSvm | DeepSvdd | None, rows: Floats) -> Self:
        median, spread = calibrate(cls(model)(rows), _MIN_SPREAD / math.sqrt(rows.shape[1]))
        return cls(model, float(median), float(spread))

    def __call__(self, rows: Floats) -> Floats:
        scores = self.model.score(rows) if self.model else squared_lengths(rows)
        unit = max(self.model.radius**2, 1e-12) if isinstance(self.model, DeepSvdd) else 1.0
        return (scores / unit - self.median) / self.spread


Ensemble = dict[str, Member]


def refit(ensemble: Ensemble, rows: Floats, settings: Settings, activity: Activity) -> Ensemble:
    rows = rows[np.argsort(-squared_lengths(rows), kind="stable")]
    kept, detector, members = rows[int(TRIMMED * len(rows)) :], settings.detector, {}
    if "ocsvm" in settings.models:
        seeds = spaced(kept, _SEED_ROWS)
        distance = max(float(typical_distance("rbf", seeds)), MIN_DISTANCE / 2)
        sphere = Svdd.fit(seeds, Kernel.named("rbf", _SHARPNESS / distance), detector.nu, TOLERANCE)
        online = OnlineSvm.seeded(sphere, spaced(kept, _LANDMARKS), detector.nu)
        members["ocsvm"] = Member.calibrated(online, rows)
    if "deep_svdd" in settings.models:
        try:
            network = DeepSvdd.fit(kept, detector.nu, detector.deep_objective)
            members["deep_svdd"] = Member.calibrated(network, rows)
        except CollapseError as error:
            activity.count(DEGENERATE_REFITS, value="collapsed")
            activity.say(f"a refit of deep_svdd is refused: {error}")
            members["deep_svdd"] = ensemble.get("deep_svdd") or Member.calibrated(None, rows)
    return members


def update(ensemble: Ensemble, rows: Floats) -> None:
    """Between refits, river's model takes a gradient step on each block of events."""
    for member in ensemble.values():
        if isinstance(member.model, OnlineSvm) and len(rows):
            member.model.learn(rows)
