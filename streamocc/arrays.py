"""Array types, and the small array tools that every layer shares."""

import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

Array = np.ndarray[Any, np.dtype[Any]]
Bools = np.ndarray[Any, np.dtype[np.bool_]]
Bytes = np.ndarray[Any, np.dtype[np.uint8]]
Floats = np.ndarray[Any, np.dtype[np.float64]]
Hashes = np.ndarray[Any, np.dtype[np.uint64]]
Ints = np.ndarray[Any, np.dtype[np.int64]]

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with numba. Never with fastmath: a row must round alike in any batch."""
    return _jit(function)


def compiled_lean(function: Function) -> Function:
    """For kernels that allocate nothing: they skip counting references to the arrays they pass."""
    return _jit(function, _nrt=False)


def _jit(function: Function, **options: Any) -> Function:
    # numba renews a cached kernel only when its own file changes, though others are built into it.
    # The cache goes by name, so after an upgrade a new name keeps it from running stale code.
    function.__qualname__ += f"_{_kernels_checksum():08x}"
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return cast(Function, jit(function))


@cache
def _kernels_checksum() -> int:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return zlib.crc32(b"".join(source for source in sources if b"@compiled" in source))


def one_thread() -> AbstractContextManager[object]:
    """BLAS rounds by its number of threads, and our matrices are too small to gain from more."""
    return cast(AbstractContextManager[object], _thread_pools().limit(limits=1))


_thread_pools = cache(ThreadpoolController)


def scramble(numbers: Ints | Hashes) -> Hashes:
    """SplitMix64's output function: random draws that depend on a counter alone."""
    mixed = numbers.astype(np.uint64, order="C")
    _mix(mixed.reshape(-1))
    return mixed


@compiled_lean
def _mix(numbers: Hashes) -> None:
    for place, number in enumerate(numbers):
        mixed = (number + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        numbers[place] = mixed ^ (mixed >> np.uint64(31))


def quantile(values: Floats, share: float) -> Floats:
    """Along the last axis, ignoring NaN: the value of that rank, or NaN if there is none."""
    ordered = np.sort(values, axis=-1)
    return pick(ordered, (share * (~np.isnan(ordered)).sum(axis=-1)).astype(np.int64))


def pick(values: Floats, places: Ints) -> Floats:
    """One value from each line along the last axis."""
    lines = values.reshape(places.size, values.shape[-1])
    return lines[np.arange(len(lines)), places.ravel()].reshape(places.shape)
