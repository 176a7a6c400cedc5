"""Version 1 has no /provenance. A result names its fitted rows, and has a digest of their labels."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import TRAIN, UNKNOWN, VAL
from hmlc_cli.data.container import Container


def rows_of(model: Container, data: Container) -> NDArray[np.bool_]:
    """Whether the model was fitted on each row of a data file."""
    if not model.has("fitted"):
        raise model.error("provenance", "is missing; make the model again")
    ids = data.read_strings("ids")
    if model.root_attrs["kind"] == "mlmg":
        return np.isin(ids, np.array(model.read_strings("ids"))[model.read("fitted").astype(bool)])
    images = map(os.path.basename, data.read_strings("images"))
    keys = [hashlib.sha256(repr(row).encode()).hexdigest()[:16] for row in zip(ids, images, strict=True)]
    return np.isin(keys, model.read_strings("fitted"))


def has_same_labels(data: Container, attrs: Mapping[str, Any]) -> bool | None:
    """Whether a result was fitted on the file's present training labels, or None if it does not say."""
    if "labels_fingerprint" not in attrs:
        return None
    if not data.has("labels") or data.is_sparse("labels"):
        return False
    labels = data.read("labels")
    split = data.read("split") if data.has("split") else np.full(len(labels), TRAIN)
    for last in (TRAIN, VAL):
        seen = np.where(split[:, None] > last, UNKNOWN, labels).astype(np.int8)
        if (
            hashlib.sha256(repr(seen.shape).encode() + seen.tobytes()).hexdigest()
            == attrs["labels_fingerprint"]
        ):
            return True
    return False
