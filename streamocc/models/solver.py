"""Sequential minimal optimisation, with second-order pair selection (Fan, Chen and Lin, 2005)."""

import numpy as np

from streamocc.arrays import Floats, compiled, compiled_lean, place_of_least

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

    # Each choice is a pass with no branch and then a search, so that both vectorise.
    ranks = np.empty(count)
    for _ in range(_MAX_STEPS_PER_ROW * count):
        for k in range(count):
            ranks[k] = np.inf if weights[k] >= upper[k] else gradient[k]
        rising = place_of_least(ranks)
        lowest, own, line = ranks[rising], diagonal[rising], gram[rising]
        for k in range(count):
            slope, curvature = gradient[k] - lowest, _curvature(own, diagonal[k], line[k])
            useful = (weights[k] > lower[k]) & (slope > tolerance)
            ranks[k] = -slope * slope / curvature if useful else 0.0
        falling = place_of_least(ranks)
        if ranks[falling] == 0.0:
            return

        step = (gradient[falling] - lowest) / _curvature(own, diagonal[falling], line[falling])
        room, reserve = upper[rising] - weights[rising], weights[falling] - lower[falling]
        step = min(step, room, reserve)
        weights[rising] = upper[rising] if step == room else weights[rising] + step
        weights[falling] = lower[falling] if step == reserve else weights[falling] - step
        for k in range(count):
            gradient[k] += step * (line[k] - gram[falling, k])


@compiled_lean
def _curvature(first: float, second: float, between: float) -> float:
    return max(first + second - 2.0 * between, _MIN_CURVATURE)
