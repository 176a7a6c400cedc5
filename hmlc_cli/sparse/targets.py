"""The labels as the sparse method learns from them: what each row was assigned, and which cells are known."""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.closure import specific_cells
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, LabelMatrix
from hmlc_cli.matrices.csr import only_cells
from hmlc_cli.matrices.products import lengths, products_at, spread, stack, values_at, with_values

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Known:
    """Whether a cell is known is its row's `usually`, 1 or 0, plus its entry in `exceptions`, -1 or 1."""

    usually: NDArray[np.float32]
    exceptions: csr_array

    def __getitem__(self, rows: NDArray[np.intp]) -> "Known":
        return Known(self.usually[rows], self.exceptions[rows])

    @property
    def everywhere(self) -> bool:
        return bool(self.usually.all()) and not self.exceptions.nnz

    def at(self, cells: csr_array) -> NDArray[np.float32]:
        return spread(self.usually, cells) + values_at(self.exceptions, cells)

    def share(self, weights: csr_array, cells: csr_array) -> NDArray[np.float32]:
        """For each cell, the total of its row's `weights` on the rows here in which its class is known."""
        return spread(weights @ self.usually, cells) + values_at(weights @ self.exceptions, cells)


@dataclass(frozen=True)
class Targets:
    """The training rows in two parts, which overlap where a row has both fine and coarse classes.

    A class is *coarse* in a row if it is positive and all its children are unknown. A *weak* row has such a
    class, or no label at all.
    """

    labelled: NDArray[np.intp]
    assigned: csr_array  # for each labelled row, its most specific classes
    known: Known
    complete: NDArray[np.bool_]  # the labelled rows that show a negative, and so can fit the reranker
    weak: NDArray[np.intp]
    coarse: csr_array  # for each weak row


def most_specific(cells: csr_array, hierarchy: Hierarchy) -> csr_array:
    """A 1 for each cell that no other in its row implies."""
    return stack([specific_cells(cells > 0, hierarchy)])


def implied_chances(chances: csr_array, hierarchy: Hierarchy) -> csr_array:
    """For each cell and each of its ancestors, the chance of at least one cell at or below it.

    A parent's sum has every term of its child's, in the same order, so rounding cannot put it lower.
    """
    sums = with_values(chances, -np.log1p(-chances.data.clip(1e-12, 1 - 1e-6))) @ hierarchy.lineage
    return stack([with_values(sums, -np.expm1(-sums.data.astype(np.float64)))])


def make_targets(labels: LabelMatrix, hierarchy: Hierarchy) -> Targets:
    specific = most_specific(labels.positives(), hierarchy)
    usually = (labels.absent != UNKNOWN).astype(np.float32)
    flags = (labels.stored.data != UNKNOWN) - spread(usually, labels.stored)
    known = Known(usually, only_cells(with_values(labels.stored, flags), flags != 0))
    complete = (labels.absent == NEGATIVE) | (lengths(labels.cells_of(NEGATIVE)) > 0)
    if not complete.any():
        log.info(
            "no label is negative, so a score is the chance that a class is recorded, not that it is true"
        )
        complete = lengths(specific) > 0
        known = Known(complete.astype(np.float32), csr_array(labels.shape, dtype=np.float32))
    is_coarse = _is_coarse(specific, known, hierarchy)
    assigned, coarse = only_cells(specific, ~is_coarse), only_cells(specific, is_coarse)
    known = Known(known.usually, known.exceptions - coarse)
    is_labelled = (lengths(assigned) > 0) | (complete & (lengths(coarse) == 0))
    labelled, weak = np.flatnonzero(is_labelled), np.flatnonzero(~is_labelled | (lengths(coarse) > 0))
    return Targets(labelled, assigned[labelled], known[labelled], complete[labelled], weak, coarse[weak])


def _is_coarse(specific: csr_array, known: Known, hierarchy: Hierarchy) -> NDArray[np.bool_]:
    children = with_values(hierarchy.parent_matrix.T.tocsr(), 1)
    known_children = spread(known.usually, specific) * lengths(children)[specific.indices]
    known_children += products_at(known.exceptions, children, specific)
    # A class under which no row has anything is the finest that can be learnt there.
    used = np.zeros(specific.shape[1], np.float32)
    used[specific.indices] = 1
    has_finer = used @ hierarchy.lineage > used
    return (known_children == 0) & has_finer[specific.indices]
