"""The detector as a river estimator."""

import math
from typing import Any

from river import base

from streamocc.api import Detector


class StreamOCC(base.AnomalyDetector):
    """Scores events as the streamocc worker does. Higher is more anomalous; warm-up scores 0.

    Parameters
    ----------
    settings
        The settings of the configuration file, as a dictionary.

    Examples
    --------
    >>> import random
    >>> from river import compose
    >>> model = compose.Select("latency") | StreamOCC()
    >>> draw = random.Random(0).gauss
    >>> for _ in range(300):
    ...     model.learn_one({"latency": draw(40, 2), "note": "ignored"})
    >>> model.score_one({"latency": 41}) < 1 < 10 < model.score_one({"latency": 90})
    True
    """

    def __init__(self, settings: dict[str, Any] | None = None) -> None:
        self.settings = settings
        self._detector = Detector(**(settings or {}))

    @property
    def threshold(self) -> float:
        """A score above it is an anomaly."""
        return self._detector.threshold

    def learn_one(self, x: dict[Any, Any]) -> None:
        self._detector.process([x])

    def score_one(self, x: dict[Any, Any]) -> float:
        score = float(self._detector.score([x])[0])
        return 0.0 if math.isnan(score) else score
