"""Compiling numerical loops with numba. Importing this module imports numba, which is slow."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numba

log = logging.getLogger(__name__)


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile at the first call, free of the GIL, and keep the machine code if any folder can hold it."""
    try:
        return numba.njit(nogil=True, cache=True, **options)(function)
    except RuntimeError:
        log.debug("no writable cache, so %s is compiled on every run; set NUMBA_CACHE_DIR", function.__name__)
        return numba.njit(nogil=True, **options)(function)


# Sums may be reordered and fused, as vector instructions need; no kernel meets NaN or infinity.
kernel = partial(compiled, error_model="numpy", fastmath={"contract", "nnan", "ninf", "nsz", "reassoc"})
