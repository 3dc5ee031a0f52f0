"""Support vector data description (Tax and Duin, 2004), solved exactly."""

from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Floats
from streamocc.models.kernels import Rbf
from streamocc.models.solver import solve


class Svdd(msgspec.Struct, frozen=True, tag="svdd"):
    """The smallest sphere in the kernel's space that leaves at most a share ν of rows outside."""

    kernel: Rbf
    support_vectors: Floats
    alpha: Floats
    squared_centre_norm: float
    squared_radius: float

    @classmethod
    def fit(cls, rows: Floats, kernel: Rbf, nu: float) -> Self:
        gram = kernel(rows, rows)
        cap = 1.0 / (nu * len(rows))
        alpha = solve(2.0 * gram, -gram.diagonal(), cap)
        pull = gram @ alpha
        centre_norm = float(alpha @ pull)
        distances = gram.diagonal() - 2.0 * pull + centre_norm
        # Rows below the cap lie inside the sphere or on it; rows with any weight, on it or outside.
        outer = distances[alpha > 0].min()
        inner = distances[alpha < cap].max() if (alpha < cap).any() else outer
        return cls(kernel, rows[alpha > 0], alpha[alpha > 0], centre_norm, float(inner + outer) / 2)

    def score(self, rows: Floats) -> Floats:
        """−log Σ αᵢ k(x, xᵢ): it orders rows as `squared_distance` does, and never saturates."""
        factor, gap = self.kernel.expand(rows, self.support_vectors, self.alpha)
        return gap - np.log(factor)

    def squared_distance(self, rows: Floats) -> Floats:
        """From the centre, in the kernel's space. Beyond `squared_radius` a row is outside."""
        return 1.0 - 2.0 * np.exp(-self.score(rows)) + self.squared_centre_norm
