"""Compiling kernels with numba, where a cache that cannot be used costs only time."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache

log = logging.getLogger(__name__)

# Sums may be reordered and fused, as vector instructions need; no kernel meets NaN or infinity.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nnan", "ninf", "nsz", "reassoc"},
}


class _OptionalCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception as error:  # unreadable, or cut short by a full disk
            log.debug("cannot read the compile cache: %s", error)
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception as error:
            log.debug("cannot write the compile cache: %s", error)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, releasing the GIL, and keep the result on disk if possible."""
    dispatcher = numba.njit(**OPTIONS)(function)
    try:
        dispatcher._cache = _OptionalCache(function)
    except (RuntimeError, OSError):
        log.debug("no writable compile cache for %s; NUMBA_CACHE_DIR can name one", function.__name__)
    return dispatcher


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call; it is cached as part of them."""
    return numba.njit(**OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
