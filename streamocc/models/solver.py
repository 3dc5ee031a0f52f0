"""Sequential minimal optimisation, with second-order pair selection (Fan, Chen and Lin, 2005)."""

import numpy as np

from streamocc.arrays import Floats, compiled

_MAX_STEPS_PER_ROW = 1000
_MIN_CURVATURE = 1e-12


@compiled
def solve(
    gram: Floats, linear: Floats, weights: Floats, lower: Floats, upper: Floats, tolerance: float
) -> None:
    """Minimise ½ wᵀKw + pᵀw in place, keeping `weights` within their bounds and their sum as is."""
    count = len(weights)
    gradient, diagonal = linear.copy(), np.empty(count)
    for row in range(count):
        diagonal[row] = gram[row, row]
        for k in range(count):
            gradient[k] += weights[row] * gram[row, k]

    for _ in range(_MAX_STEPS_PER_ROW * count):
        rising, lowest = 0, np.inf
        for k in range(count):
            if gradient[k] < lowest and weights[k] < upper[k]:
                rising, lowest = k, gradient[k]
        falling, best_gain, step = -1, 0.0, 0.0
        for k in range(count):
            slope = gradient[k] - lowest if weights[k] > lower[k] else 0.0
            curvature = max(diagonal[rising] + diagonal[k] - 2.0 * gram[rising, k], _MIN_CURVATURE)
            if slope * abs(slope) > best_gain * curvature and slope > tolerance:
                falling, best_gain, step = k, slope * slope / curvature, slope / curvature
        if falling < 0:
            return

        room, reserve = upper[rising] - weights[rising], weights[falling] - lower[falling]
        step = min(step, room, reserve)
        weights[rising] = upper[rising] if step == room else weights[rising] + step
        weights[falling] = lower[falling] if step == reserve else weights[falling] - step
        for k in range(count):
            gradient[k] += step * (gram[rising, k] - gram[falling, k])
