"""Numbers in two bytes: bfloat16, which has the range of a float32 and is good to 0.4%."""

import numpy as np

from streamocc.arrays import Array, compiled_lean

COMPACT = np.dtype("<u2")
_LARGEST = 1e37


@compiled_lean
def compact(value: float) -> np.uint16:
    """NaN stays NaN, and zeros mean 0."""
    bounded = _LARGEST if value > _LARGEST else -_LARGEST if value < -_LARGEST else value
    return np.uint16((np.float32(bounded).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


def expanded(compacted: Array) -> Array:
    """As float32."""
    return np.left_shift(compacted, 16, dtype=np.uint32).view(np.float32)
