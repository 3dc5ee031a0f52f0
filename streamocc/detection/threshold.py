"""The score that normal events pass at a given rate, found among events that aren't all normal."""

import math

import numpy as np

from streamocc.arrays import Floats

_BULK = 0.1  # the largest share of anomalies that the rule withstands
_MAX_WIDENING = 1.3
_MIN_EVIDENCE = 4


def threshold_for(scores: Floats, false_alarm_rate: float) -> float:
    """Walk out from the bulk of the scores, halving the share that is left at each stride.

    The tail of normal scores widens gradually, so a stride may be only a little longer than the
    last. A leap leads to anomalies and is cut short. Past the data, strides keep their length.
    """

    def passed_by(share: float) -> float:
        return float(np.quantile(scores, 1.0 - share))

    share = max(_BULK, false_alarm_rate)
    threshold = passed_by(share)
    stride = max(threshold - passed_by(2 * _BULK), (threshold - passed_by(4 * _BULK)) / 2)
    while share > false_alarm_rate:
        following = max(share / 2, false_alarm_rate)
        halvings = math.log2(share / following)
        if following * len(scores) >= _MIN_EVIDENCE:
            seen = (passed_by(following) - threshold) / halvings
            stride = min(max(seen, 0.0), _MAX_WIDENING * stride)
        threshold += stride * halvings
        share = following
    return threshold
