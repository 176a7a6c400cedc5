"""Closing labels under the hierarchy."""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.inference import Completion
from hmlc_cli.data.labels import completion_of, read_given, store_inferred, stored_matrices
from hmlc_cli.errors import counted, listing

log = logging.getLogger(__name__)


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
        _report(matrix, changes[matrix], data.classes)
    return changes


def _report(matrix: str, changes: Changes, classes: list[str]) -> None:
    positives, conflicts, negatives = (int(counts.sum()) for counts in vars(changes).values())
    worst = [classes[column] for column in np.argsort(-changes.conflicts)[:3] if changes.conflicts[column]]
    log.info(
        "/%s: added %s and %s; %s",
        *(matrix, counted(positives + conflicts, "positive"), counted(negatives, "negative")),
        counted(conflicts, "conflict") + (f" with a negative, most in {listing(worst)}" if worst else ""),
    )
    for name, *counts in zip(classes, *vars(changes).values(), strict=True):
        if any(counts):
            log.debug("  %s: %d positive over unknown, %d over negative, %d negative", name, *counts)
