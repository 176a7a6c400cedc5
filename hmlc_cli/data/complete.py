"""Closing labels under the hierarchy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.inference import Completion
from hmlc_cli.data.labels import completion_of, read_given, store_inferred, stored_matrices


@dataclass
class Changes:
    """What completion did to one matrix, as counts per class."""

    positives: NDArray[np.int64]  # unknown cells that became positive
    conflicts: NDArray[np.int64]  # negatives that became positive
    negatives: NDArray[np.int64]  # unknown cells that became negative


def complete_labels(data: DataFile, negatives: bool = False) -> dict[str, Changes]:
    """Make every ancestor of a positive positive, in /labels and /truth, over an explicit negative too.

    With `negatives`, the unknown descendants of a negative then become negative.
    """
    if not data.has("truth"):
        data.require("labels")
    completion: Completion = "both" if negatives or completion_of(data) == "both" else "up"
    given = {matrix: read_given(data, matrix) for matrix in stored_matrices(data)}
    changes = {}
    for matrix, labels in given.items():
        before = data.label_matrix(matrix)
        after = store_inferred(data, matrix, labels, completion).values
        steps = ((UNKNOWN, POSITIVE), (NEGATIVE, POSITIVE), (UNKNOWN, NEGATIVE))
        changes[str(matrix)] = Changes(
            *(((before == old) & (after == new)).count(axis=0) for old, new in steps)
        )
    return changes
