"""numba's cache, for an install that may be read-only.

numba's own reads only where it can also write, and fails at import if there is no such place.
"""

import logging
from contextlib import suppress
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator

log = logging.getLogger(__name__)


class _ReadOnlyLocator(InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        pass


class _Implementation(CompileResultCacheImpl):
    _locator_classes = [*CompileResultCacheImpl._locator_classes, _ReadOnlyLocator]  # noqa: RUF012


class KernelCache(FunctionCache):
    """With nowhere to write, it reads the kernels beside the package and keeps no new ones."""

    _impl_class = _Implementation
    _asked = False

    def load_overload(self, signature: Any, context: Any) -> Any:
        """If the very first kernel is missing, they all are."""
        compiled = super().load_overload(signature, context)  # type: ignore[no-untyped-call]
        if compiled is None and not KernelCache._asked:
            log.info("compiling numeric kernels, once; a first run takes about half a minute more")
        KernelCache._asked = True
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)  # type: ignore[no-untyped-call]
