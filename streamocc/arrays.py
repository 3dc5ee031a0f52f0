"""Array types, and the small array tools that every layer shares."""

import math
import mmap
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from threadpoolctl import ThreadpoolController

from streamocc.kernel_cache import KernelCache

Array = np.ndarray[Any, np.dtype[Any]]
Bools = np.ndarray[Any, np.dtype[np.bool_]]
Bytes = np.ndarray[Any, np.dtype[np.uint8]]
Floats = np.ndarray[Any, np.dtype[np.float64]]
Hashes = np.ndarray[Any, np.dtype[np.uint64]]
Ints = np.ndarray[Any, np.dtype[np.int64]]

Function = TypeVar("Function", bound=Callable[..., Any])

_LOOK_AHEAD, _CACHE_LINE, _MOST_FETCHED = 6, 64, 2560
_LARGEST = 2**63 - 1
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def compiled(function: Function) -> Function:
    """Compile with numba. Never with fastmath: a row must round alike in any batch."""
    return _jit(function, fastmath=False)


def compiled_lean(function: Function) -> Function:
    """For kernels that allocate nothing: they skip counting references to the arrays they pass."""
    return _jit(function, fastmath=False, _nrt=False, forceinline=True)


def compiled_for_a_row(function: Function) -> Function:
    """A lean kernel that sees a single row, and no NaN, so it may reorder its arithmetic."""
    return _jit(
        function, fastmath={"reassoc", "contract", "nsz", "nnan"}, _nrt=False, forceinline=True
    )


def _jit(function: Function, **options: Any) -> Function:
    # numba renews a cached kernel only when its own file changes, though others are built into it.
    # The cache goes by name, so after an upgrade a new name keeps it from running stale code.
    function.__qualname__ += f"_{_kernels_checksum():08x}"
    jit: Any = partial(numba.njit, function, error_model="numpy", no_cfunc_wrapper=True, **options)
    outer = jit(nogil=True)
    outer._cache = KernelCache(function)  # as cache=True does with numba's own
    # Other kernels see a twin that Python can't call, which takes far less time to compile.
    kernel: Any = update_wrapper(partial(outer), function)
    kernel._twin = jit(no_cpython_wrapper=True)
    kernel._numba_type_ = numba.typeof(kernel._twin)
    return cast(Function, kernel)


@cache
def _kernels_checksum() -> int:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    built_in = (source for source in sources if b"@compiled" in source or b"intrinsic(" in source)
    return zlib.crc32(b"".join(built_in))


@compiled_lean
def look_ahead(array: Array, places: Ints, step: int) -> None:
    """In a loop over `array[places[step]]`, start loading a later step's row into the cache."""
    if step + _LOOK_AHEAD < len(places) and places[step + _LOOK_AHEAD] != places[step]:
        prefetch(array, places[step + _LOOK_AHEAD])


@compiled_lean
def prefetch(array: Array, place: int) -> None:
    size = array.strides[0]
    start = np.int64(array.ctypes.data) + place * size
    for line in range(start - start % _CACHE_LINE, start + min(size, _MOST_FETCHED), _CACHE_LINE):
        _prefetch(line)


def _type_prefetch(_typing: Any, address: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        for_reading_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [builder.inttoptr(arguments[0], cgutils.voidptr_t), *for_reading_data])

    return numba.void(address), emit


_prefetch: Any = intrinsic(_type_prefetch)


def lazy_zeros(shape: tuple[int, ...], dtype: np.typing.DTypeLike) -> Array:
    """Zeros that take memory only once written. numpy's own come in huge pages of 2 MB."""
    count = math.prod(shape)
    pages = mmap.mmap(-1, max(count * np.dtype(dtype).itemsize, 1), access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, dtype, count).reshape(shape)


@contextmanager
def one_thread() -> Iterator[None]:
    """BLAS rounds by its number of threads, and our matrices are too small to gain from more."""
    # threadpoolctl's own `limit` describes every library each time, which takes ten times as long.
    pools = [(pool, n) for pool in _thread_pools().lib_controllers if (n := pool.num_threads) != 1]
    for pool, _ in pools:
        pool.set_num_threads(1)
    try:
        yield
    finally:
        for pool, threads in pools:
            pool.set_num_threads(threads)


_thread_pools = cache(ThreadpoolController)


def scramble(numbers: Ints | Hashes) -> Hashes:
    """`scrambled` for each."""
    mixed = numbers.astype(np.uint64, order="C")
    _scramble_all(mixed.ravel())
    return mixed


@compiled_lean
def _scramble_all(numbers: Hashes) -> None:
    for place, number in enumerate(numbers):
        numbers[place] = scrambled(number)


@compiled_lean
def scrambled(number: np.uint64) -> np.uint64:
    """SplitMix64's output function: a random draw that depends on a counter alone."""
    mixed = (number + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def quantile(values: Floats, share: float) -> Floats:
    """Along the last axis, ignoring NaN: the value of that rank, or NaN if there is none."""
    return np.asarray(quantiles(values, share)[0])


def quantiles(values: Floats, *shares: float) -> Floats:
    """One `quantile` for each share, along a new first axis."""
    lines = np.sort(values, axis=-1).reshape(-1, values.shape[-1])
    return _ranked(lines, np.array(shares)).reshape(len(shares), *values.shape[:-1])


@compiled
def _ranked(lines: Floats, shares: Floats) -> Floats:
    found = np.empty((len(shares), len(lines)))
    for line in range(len(lines)):
        known = count_known(lines[line])
        for place, share in enumerate(shares):
            found[place, line] = lines[line, int(share * known)]
    return found


@compiled_lean
def count_known(ordered: Floats) -> int:
    """How many values come before the NaNs, which sort last."""
    known = len(ordered)
    while known and np.isnan(ordered[known - 1]):
        known -= 1
    return known


@compiled_lean
def place_of_least(values: Floats) -> int:
    """`argmin`, several times as fast: only a minimum of integers vectorises. No NaN."""
    bits, least, place = values.view(np.int64), _LARGEST, 0
    for each in range(len(bits)):
        least = min(least, _in_order(bits[each]))
    while bits[place] != _in_order(least):
        place += 1
    return place


@compiled_lean
def _in_order(bits: int) -> int:
    """The bits of negative floats run backwards. This turns them round, and is its own inverse."""
    return bits ^ ((bits >> 63) & _LARGEST)


@compiled
def squared_lengths(rows: Floats) -> Floats:
    """A NaN counts for nothing."""
    lengths = np.empty(len(rows))
    for row in range(len(rows)):
        total = 0.0
        for value in rows[row]:
            total += 0.0 if np.isnan(value) else value * value
        lengths[row] = total
    return lengths


@compiled_lean
def asinh(x: float) -> float:
    """To within 1e-7, in plain arithmetic, which vectorises where the C library's doesn't."""
    size = abs(x) if abs(x) < 1e150 else 1e150
    bits = np.float64(size + math.sqrt(size * size + 1)).view(np.int64)
    # The argument of the logarithm is 2^power × fraction, with the fraction from √½ to √2.
    power = (bits - _ROOT_HALF_BITS) >> 52
    fraction = np.int64(bits - (power << 52)).view(np.float64)
    t = (fraction - 1) / (fraction + 1)
    series = 2 * t * (1 + t * t * (1 / 3 + t * t * (1 / 5 + t * t / 7)))
    return x if np.isnan(x) else math.copysign(np.int32(power) * math.log(2) + series, x)


@compiled_lean
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def spaced(windows: Floats, count: int) -> Floats:
    """At most `count` rows of each window, evenly spaced."""
    size = windows.shape[-2]
    count = min(count, size)
    return np.asarray(windows.take((2 * np.arange(count) + 1) * size // (2 * count), axis=-2))
