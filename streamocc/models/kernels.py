"""The kernels. Each row is computed alone, because BLAS rounds by the shape of the batch."""

from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from streamocc.arrays import Floats, compiled, compiled_lean, quantile

KernelName = Literal["rbf", "laplacian", "polynomial", "linear"]
KERNELS: tuple[KernelName, ...] = get_args(KernelName)
RBF, LAPLACIAN, POLYNOMIAL, LINEAR = range(len(KERNELS))

_INFINITY_BITS = int(np.float64(np.inf).view(np.int64))
_LAGS = (1, 3, 7, 17)


class Kernel(NamedTuple):
    """exp(−γ‖x − y‖²), exp(−γ‖x − y‖₁), (γ x·y + 1)^degree or γ x·y."""

    shape: int
    gamma: float
    degree: int = 3

    @classmethod
    def named(cls, name: KernelName, gamma: float = 1.0, degree: int = 3) -> Self:
        return cls(KERNELS.index(name), float(gamma), degree)

    @classmethod
    def for_rows(cls, name: KernelName, rows: Floats, sharpness: float = 1.0) -> Self:
        """The kernel whose γ is `sharpness` over the typical distance between these rows."""
        return cls.named(name, sharpness / float(typical_distance(name, rows)))

    def matrix(self, rows: Floats, points: Floats) -> Floats:
        return kernel_matrix(self, _packed(rows), _packed(points.T))

    def expand(self, rows: Floats, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """`expand_row` for each row."""
        return _expand(self, _packed(rows), _packed(points.T), weights)


def typical_distance(name: KernelName, rows: Floats) -> Floats:
    """The median distance between distinct rows, as the kernel measures it, for each stack."""
    count = rows.shape[-2]
    # Neighbours in a stream are alike, so each row is paired with some from the other half.
    partners = (np.arange(count) + count // 2 + np.array(_LAGS)[:, None]) % count
    gaps = np.abs(rows[..., None, :, :] - rows[..., partners, :])
    distances = (gaps if name == "laplacian" else gaps**2).sum(axis=-1)
    distances = distances.reshape(*rows.shape[:-2], -1)
    median = quantile(np.where(distances > 1e-12, distances, np.nan), 0.5)
    return np.where(np.isnan(median), 1.0, median)


def _packed(rows: Floats) -> Floats:
    return np.ascontiguousarray(rows, np.float64)


@compiled
def kernel_matrix(kernel: Kernel, rows: Floats, columns: Floats) -> Floats:
    """`columns` holds one point in each column."""
    matrix = np.empty((len(rows), columns.shape[1]))
    for row in range(len(rows)):
        _compare(kernel, rows[row], columns, matrix[row])
        _finish(kernel, matrix[row], 0.0)
    return matrix


@compiled_lean
def expand_row(
    kernel: Kernel, row: Floats, columns: Floats, weights: Floats, scratch: Floats
) -> tuple[float, float]:
    """Σ wⱼ k(x, pⱼ) as `(factor, gap)`: the sum is factor × exp(−gap).

    For the radial kernels, `gap` is γ times the distance to the nearest point. Far from every
    point the sum itself underflows, while both of these keep their meaning.
    """
    terms = scratch[: len(weights)]
    _compare(kernel, row, columns, terms)
    nearest = 0.0
    if kernel.shape <= LAPLACIAN:
        # Distances order as their bits do, and a minimum of integers vectorises.
        bits, least = terms.view(np.int64), _INFINITY_BITS
        for point in range(len(bits)):
            least = min(least, bits[point])
        nearest = float(np.int64(least).view(np.float64))
    _finish(kernel, terms, nearest)
    factor = 0.0
    for point in range(len(terms)):
        factor += weights[point] * terms[point]
    return factor, kernel.gamma * nearest


@compiled_lean
def self_similarity(kernel: Kernel, row: Floats) -> float:
    """k(x, x)."""
    if kernel.shape <= LAPLACIAN:
        return 1.0
    product = 0.0
    for value in row:
        product += kernel.gamma * value * value
    return product if kernel.shape == LINEAR else (product + 1.0) ** kernel.degree


@compiled
def _expand(
    kernel: Kernel, rows: Floats, columns: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    factors, gaps, scratch = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(weights))
    for row in range(len(rows)):
        factors[row], gaps[row] = expand_row(kernel, rows[row], columns, weights, scratch)
    return factors, gaps


@compiled_lean
def _compare(kernel: Kernel, row: Floats, columns: Floats, totals: Floats) -> None:
    """The distance to each point, or the product with it."""
    for point in range(len(totals)):
        totals[point] = 0.0
    for feature in range(len(row)):
        value = row[feature]
        if kernel.shape == RBF:
            for point in range(len(totals)):
                totals[point] += (value - columns[feature, point]) ** 2
        elif kernel.shape == LAPLACIAN:
            for point in range(len(totals)):
                totals[point] += abs(value - columns[feature, point])
        else:
            for point in range(len(totals)):
                totals[point] += value * columns[feature, point]


@compiled_lean
def _finish(kernel: Kernel, totals: Floats, nearest: float) -> None:
    if kernel.shape <= LAPLACIAN:
        for point in range(len(totals)):
            totals[point] = _decay(kernel.gamma * (totals[point] - nearest))
    else:
        for point in range(len(totals)):
            product = kernel.gamma * totals[point]
            totals[point] = product if kernel.shape == LINEAR else (product + 1.0) ** kernel.degree


@compiled
def _decay(exponent: float) -> float:
    """exp(−exponent) to within 1e-13, in plain arithmetic, which vectorises where exp doesn't."""
    x = min(exponent, 64.0) * (-1 / 256)
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(8):
        power *= power
    return power
