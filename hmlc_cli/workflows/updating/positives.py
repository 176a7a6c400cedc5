"""Positive labels as boolean SciPy matrices, by which they are followed through an update."""

import numpy as np
from scipy.sparse import csr_array

from hmlc_cli.data.codes import HIDDEN, OVER_NEGATIVE, OVER_UNKNOWN
from hmlc_cli.data.datafile import ORIGIN_OF, DataFile, LabelPath
from hmlc_cli.data.labels import completion_of, stored_matrices
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import POSITIVE, UNKNOWN


def closed(positives: csr_array, hierarchy: Hierarchy) -> csr_array:
    """With all their ancestors."""
    return positives @ hierarchy.lineage > 0


def stored_positives(data: DataFile) -> dict[LabelPath, csr_array]:
    return {path: data.label_matrix(path).positives() for path in stored_matrices(data)}


def keep_implied(data: DataFile, path: LabelPath, wanted: csr_array) -> None:
    """Make the `wanted` cells positive, as inferred ones, where a positive under them implies it.

    A class that was derived from its children, and now has labels of its own, would lose them otherwise.
    """
    values = data.label_matrix(path)
    positives = values.positives()
    rows, columns = (wanted.multiply(closed(positives, data.hierarchy())) > positives).nonzero()
    if not len(rows):
        return
    origin = data.origin_matrix(path)
    shown = origin.at(rows, columns) != HIDDEN
    rows, columns = rows[shown], columns[shown]
    over = np.where(values.at(rows, columns) == UNKNOWN, OVER_UNKNOWN, OVER_NEGATIVE)
    data.set_codes(path, values.with_cells(rows, columns, POSITIVE), {"completion": completion_of(data)})
    data.set_codes(ORIGIN_OF[path], origin.with_cells(rows, columns, over))
