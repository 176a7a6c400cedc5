"""Compiling numerical loops with numba. Importing this module imports numba, which is slow."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache

log = logging.getLogger(__name__)


class _OptionalCache(FunctionCache):
    """A cache whose failures cost only time; numba's own ends the program."""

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


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile at the first call, free of the GIL, and keep the machine code if any folder can hold it."""
    dispatcher: Any = numba.njit(nogil=True, **options)(function)
    try:
        dispatcher._cache = _OptionalCache(function)
    except (RuntimeError, OSError):
        log.debug("no writable cache, so %s is compiled on every run; set NUMBA_CACHE_DIR", function.__name__)
    return dispatcher
