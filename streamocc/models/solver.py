"""Sequential minimal optimisation, with second-order pair selection (Fan, Chen and Lin, 2005)."""

import numpy as np

from streamocc.arrays import Floats, compiled

_MAX_STEPS = 1_000_000
_MIN_CURVATURE = 1e-12


def solve(quadratic: Floats, linear: Floats, cap: float, tolerance: float = 1e-7) -> Floats:
    """Minimise ½ αᵀQα + pᵀα subject to Σα = 1 and 0 ≤ α ≤ cap, and return α."""
    alpha = np.clip(1.0 - cap * np.arange(len(linear)), 0.0, cap)
    _descend(quadratic, quadratic @ alpha + linear, alpha, cap, tolerance)
    return alpha


@compiled
def _descend(
    quadratic: Floats, gradient: Floats, alpha: Floats, cap: float, tolerance: float
) -> None:
    for _ in range(_MAX_STEPS):
        rising, falling, step = _best_move(quadratic, gradient, alpha, cap, tolerance)
        if falling < 0:
            return
        room = cap - alpha[rising]
        step = min(step, room, alpha[falling])
        alpha[rising] = cap if step == room else alpha[rising] + step
        alpha[falling] -= step
        for k in range(len(alpha)):
            gradient[k] += step * (quadratic[rising, k] - quadratic[falling, k])


@compiled
def _best_move(
    quadratic: Floats, gradient: Floats, alpha: Floats, cap: float, tolerance: float
) -> tuple[int, int, float]:
    """Which weight should rise, which should fall (−1 at the optimum), and by how much."""
    rising, lowest = 0, np.inf
    for k in range(len(alpha)):
        if alpha[k] < cap and gradient[k] < lowest:
            rising, lowest = k, gradient[k]
    falling, best_gain, best_step = -1, 0.0, 0.0
    for k in range(len(alpha)):
        slope = gradient[k] - lowest
        if alpha[k] > 0.0 and slope > tolerance:
            curvature = quadratic[rising, rising] + quadratic[k, k] - 2.0 * quadratic[rising, k]
            step = slope / max(curvature, _MIN_CURVATURE)
            if slope * step > best_gain:
                falling, best_gain, best_step = k, slope * step, step
    return rising, falling, best_step
