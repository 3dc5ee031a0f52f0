"""The kernels. Each row is computed alone, because BLAS rounds by the shape of the batch."""

from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from streamocc.arrays import Array, Floats, compiled, compiled_for_a_row, compiled_lean, quantile

KernelName = Literal["rbf", "laplacian", "polynomial", "linear"]
KERNELS: tuple[KernelName, ...] = get_args(KernelName)
RBF, LAPLACIAN, POLYNOMIAL, LINEAR = range(len(KERNELS))

_LANES = 16  # points that the processor compares at once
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
    def for_rows(cls, name: KernelName, rows: Array, sharpness: float = 1.0) -> Self:
        """The kernel whose γ is `sharpness` over the typical distance between these rows."""
        return cls.named(name, sharpness / float(typical_distance(name, rows)))

    def matrix(self, rows: Floats, points: Floats) -> Floats:
        return kernel_matrix(self, comparable(rows, points), _packed(points.T))

    def expand(self, rows: Floats, points: Array, weights: Floats) -> tuple[Floats, Floats]:
        """`expand_row` for each row, in the precision of `points`."""
        return expand_rows(self, comparable(rows, points), laid_out(points, weights))


def laid_out(points: Array, weights: Floats) -> Array:
    """As `lay_out` writes them."""
    points = np.ascontiguousarray(points, np.result_type(points, np.float32))
    columns = np.empty((points.shape[1] + 1, padded(len(points))), points.dtype)
    lay_out(points, weights, columns)
    return columns


def squared_gaps(rows: Floats, points: Floats) -> Floats:
    """The squared distance from each row to the nearest point, or infinity if there is none."""
    if not len(points):
        return np.full(len(rows), np.inf)
    return Kernel.named("rbf").expand(rows, points, np.zeros(len(points)))[1]


def comparable(rows: Array, points: Array) -> Floats:
    """The rows as the compiled kernels need them, which check no bounds."""
    if rows.shape[1:] != points.shape[1:]:
        raise ValueError(f"each row needs {points.shape[1]} features; got the shape {rows.shape}")
    return _packed(rows)


@compiled_lean
def padded(count: int) -> int:
    """The room that `lay_out` needs for so many points."""
    return -(-count // _LANES) * _LANES


def typical_distance(name: KernelName, rows: Floats, share: float = 0.5) -> Floats:
    """This quantile of the kernel's distances between distinct rows, for each stack."""
    stacks = _packed(rows).reshape(-1, *rows.shape[-2:])
    found = quantile(_some_distances(stacks, name == "laplacian"), share).reshape(rows.shape[:-2])
    return np.where(np.isnan(found), 1.0, found)


@compiled
def _some_distances(stacks: Floats, absolute: bool) -> Floats:
    """Neighbours in a stream are alike, so each row is paired with some from the other half."""
    _, count, width = stacks.shape
    distances = np.empty((len(stacks), len(_LAGS) * count))
    for stack, rows in enumerate(stacks):
        for turn, lag in enumerate(_LAGS):
            for row in range(count):
                partner, total = rows[(row + count // 2 + lag) % count], 0.0
                for feature in range(width):
                    gap = rows[row, feature] - partner[feature]
                    total += abs(gap) if absolute else gap * gap
                distances[stack, turn * count + row] = total if total > 1e-12 else np.nan
    return distances


def _packed(rows: Floats) -> Floats:
    return np.ascontiguousarray(rows, np.float64)


@compiled
def kernel_matrix(kernel: Kernel, rows: Floats, columns: Floats) -> Floats:
    """`columns` holds one point in each column."""
    matrix = np.empty((len(rows), columns.shape[1]))
    for row in range(len(rows)):
        compare(kernel.shape, rows[row], columns, matrix[row])
        _finish(kernel, matrix[row], 0.0)
    return matrix


@compiled_lean
def lay_out(points: Array, weights: Floats, columns: Array) -> int:
    """Write each point in a column, with its weight last. Returns how many columns are in use.

    Weightless copies of the last point fill the last lanes, which spares a slow remainder loop.
    """
    count = padded(len(points))
    for place in range(count):
        for feature, value in enumerate(points[min(place, len(points) - 1)]):
            columns[feature, place] = value
        columns[-1, place] = weights[place] if place < len(points) else 0.0
    return count


@compiled_for_a_row
def expand_row(kernel: Kernel, row: Floats, columns: Array, terms: Array) -> tuple[float, float]:
    """Σ wⱼ k(x, pⱼ) as `(factor, gap)`: the sum is factor × exp(−gap).

    `columns` is from `lay_out`, and `terms` is room for one number for each that is in use.
    For the radial kernels, `gap` is γ times the distance to the nearest point. Far from every
    point the sum itself underflows, while both of these keep their meaning.
    """
    real = terms.dtype.type
    compare(kernel.shape, row, columns, terms)
    nearest = _nearest(terms) if kernel.shape <= LAPLACIAN and len(terms) else 0.0
    _finish(kernel, terms, nearest)
    factor, weights = real(0), columns[-1]
    for point in range(len(terms)):
        factor += weights[point] * terms[point]
    return factor, kernel.gamma * nearest


@compiled_lean
def _nearest(distances: Array) -> float:
    """Distances order as their bits do, and only a minimum of integers vectorises."""
    if distances.itemsize == 4:
        return float(np.float64(np.int32(_least(distances.view(np.int32))).view(np.float32)))
    return float(np.int64(_least(distances.view(np.int64))).view(np.float64))


@compiled_lean
def _least(numbers: Array) -> int:
    least: int = numbers[0]
    for place in range(len(numbers)):
        least = min(least, numbers[place])
    return least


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
def expand_rows(kernel: Kernel, rows: Floats, columns: Array) -> tuple[Floats, Floats]:
    factors, gaps, terms = np.empty(len(rows)), np.empty(len(rows)), np.empty_like(columns[0])
    for row in range(len(rows)):
        factors[row], gaps[row] = expand_row(kernel, rows[row], columns, terms)
    return factors, gaps


@compiled_for_a_row
def compare(shape: int, row: Floats, columns: Array, totals: Array) -> None:
    """The distance to each point, or the product with it. Four features a pass spare stores."""
    real, rest = totals.dtype.type, len(row) % 4
    for point in range(len(totals)):
        totals[point] = 0
    for feature in range(rest):
        value, line = real(row[feature]), columns[feature]
        for point in range(len(totals)):
            totals[point] += _term(shape, value, line[point])
    for feature in range(rest, len(row), 4):
        values, lines = row[feature : feature + 4], columns[feature : feature + 4]
        a, b, c, d = real(values[0]), real(values[1]), real(values[2]), real(values[3])
        for point in range(len(totals)):
            totals[point] += (
                _term(shape, a, lines[0, point])
                + _term(shape, b, lines[1, point])
                + _term(shape, c, lines[2, point])
                + _term(shape, d, lines[3, point])
            )


@compiled_for_a_row
def _term(shape: int, value: float, other: float) -> float:
    gap = value - other
    return gap * gap if shape == RBF else abs(gap) if shape == LAPLACIAN else value * other


@compiled_for_a_row
def _finish(kernel: Kernel, totals: Array, nearest: float) -> None:
    real = totals.dtype.type
    if kernel.shape > LAPLACIAN:
        for point in range(len(totals)):
            product = kernel.gamma * totals[point]
            totals[point] = product if kernel.shape == LINEAR else (product + 1.0) ** kernel.degree
        return
    # exp(x) as exp(x / 256)²⁵⁶, in plain arithmetic, which vectorises where the library's doesn't.
    rate, one = real(-kernel.gamma / 256), real(1)
    for point in range(len(totals)):
        x = max(rate * (totals[point] - real(nearest)), real(-0.25))
        tail = real(1 / 24) + x * (real(1 / 120) + x * real(1 / 720))
        power = one + x * (one + x * (real(1 / 2) + x * (real(1 / 6) + x * tail)))
        for _ in range(8):
            power *= power
        totals[point] = power
