"""NumPy's .npy, and .npz with the names beside the values. An unknown label is NaN, as -1 is ambiguous."""

import logging
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices import UNKNOWN
from hmlc_cli.writing.content import Wide

log = logging.getLogger(__name__)


def write_npy(content: Wide, stream: BinaryIO) -> None:
    np.lib.format.write_array(stream, _dense(content), allow_pickle=False)


def write_npz(content: Wide, stream: BinaryIO) -> None:
    """A matrix that is too large for an array is written as `scipy.sparse.save_npz` would."""
    names = {"ids": content.ids, "feature_names" if content.role == "features" else "classes": content.names}
    parts: dict[str, Any] = {key: np.array(value, str) for key, value in names.items() if value}
    if not content.is_too_large:
        parts[content.role.replace("decisions", "labels")] = _dense(content)
    else:
        log.info("the %s are too many for an array, so they are for scipy.sparse.load_npz", content.role)
        cells = content.values.stored
        parts |= {"format": b"csr", "shape": cells.shape, "data": _with_nan(cells.data)}
        parts |= {"indices": cells.indices, "indptr": cells.indptr}
    np.savez(stream, **parts)


def _dense(content: Wide) -> NDArray:
    return _with_nan(content.values.dense(f"an array of the {content.role}"))


def _with_nan(values: NDArray) -> NDArray:
    has_unknown = values.dtype == np.int8 and (values == UNKNOWN).any()
    return np.where(values == UNKNOWN, np.float32("nan"), values) if has_unknown else values
