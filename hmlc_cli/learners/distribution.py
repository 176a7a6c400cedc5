"""Any method's scores as a calibrated distribution, for rows that each lie on one path of the hierarchy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import specific_cells
from hmlc_cli.data.rules import own_shares, summed_upward
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import only_cells, rows_of, with_data

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PROPORTIONAL = (1.0, 0.0, 0.0, 0.0)  # the weights that merely scale a row's scores to sum to 1
BOUNDS = ((0.05, None), (0, None), (0, None), (None, None))  # a higher score always gets a higher share
PULL = np.array([1, 0.05, 1, 1])  # of each weight towards `PROPORTIONAL`, beside a loss summed over rows
LEAST_SCORE, LEAST_SHARE = 1e-12, 1e-30
STRAY_SHARE = 0.03  # of the rows may have two paths, and as many none
ENOUGH_ROWS = 10  # wholly known, or as much in parts


def lie_on_one_path(labels: LabelMatrix, hierarchy: Hierarchy) -> bool:
    """Whether nearly every labelled row has exactly one most specific class.

    Unknown labels hide paths, so a row counts as evidence by the share of its other leaves that are known.
    Lists of positives alone thus give none.
    """
    labels, leaves = labels[np.flatnonzero(labels.labelled())], np.flatnonzero(hierarchy.is_leaf)
    if len(hierarchy) < 2 or not len(labels):
        return False
    paths = np.diff(_most_specific(labels, hierarchy).indptr)
    of_leaves = labels.take_columns(leaves)
    known = (of_leaves == NEGATIVE).count(axis=1) / np.maximum((of_leaves != POSITIVE).count(axis=1), 1)
    evidence, chance = known[paths > 0].sum(), 3 * np.sqrt(known @ (1 - known))
    return bool(
        evidence >= min(ENOUGH_ROWS, 0.9 * len(labels))
        and np.count_nonzero(paths > 1) <= STRAY_SHARE * evidence
        and np.count_nonzero(paths) >= (1 - STRAY_SHARE) * known.sum() - chance
    )


def path_ends(labels: LabelMatrix, hierarchy: Hierarchy) -> NDArray[np.intp]:
    """Each row's one most specific class. -1 if it has none or several, or may yet lie deeper."""
    cells = _most_specific(labels, hierarchy)
    rows = np.flatnonzero(np.diff(cells.indptr) == 1)
    classes = np.full(len(labels), -1)
    classes[rows] = cells.indices[cells.indptr[rows]]
    children = hierarchy.parent_matrix.T.tocsr()[classes[rows]]
    above = rows[rows_of(children)]
    classes[above[labels.at(above, children.indices) == UNKNOWN]] = -1
    return classes


def _most_specific(labels: LabelMatrix, hierarchy: Hierarchy) -> csr_array:
    return specific_cells(labels.positives(), hierarchy).sorted_indices()


@dataclass(frozen=True)
class Distribution:
    """A softmax over the classes that a row can be assigned: the leaves, and the parents in `inner`.

    A class's logit is a weighted sum of log s, s and -log(1 - s), for its own score s. The first suits scores
    that are probabilities already, the second a regression's, and the third those of one class against the
    rest. A fourth weight is a bias for the parents.
    """

    inner: NDArray[np.bool_]
    weights: NDArray[np.float64]

    @classmethod
    def proportional(cls, labels: LabelMatrix, hierarchy: Hierarchy) -> Distribution:
        """The one that is not calibrated yet, over the classes that these labels assign."""
        assigned = np.isin(np.arange(len(hierarchy)), path_ends(labels, hierarchy))
        return cls(assigned & ~hierarchy.is_leaf, np.array(PROPORTIONAL))

    def apply(self, scores: ScoreMatrix, hierarchy: Hierarchy, assigned: bool = False) -> ScoreMatrix:
        """The chance that a row lies at or under each class, or with `assigned` at it."""
        cells, terms = self._terms(scores, hierarchy)
        chances = np.exp(_log_softmax(self.weights @ terms, rows_of(cells), len(scores)))
        shares = with_data(cells, np.maximum(chances, LEAST_SHARE).astype(np.float32))
        result = summed_upward(shares, hierarchy)
        if assigned:
            result = with_data(result, ScoreMatrix.of(shares, 0).at(rows_of(result), result.indices))
        return ScoreMatrix.of(result, -np.inf)

    def calibrated(
        self, scores: ScoreMatrix, classes: NDArray[np.intp], hierarchy: Hierarchy
    ) -> Distribution:
        """With the weights under which held-out rows' true `classes` are likeliest."""
        from scipy.optimize import minimize

        cells, terms = self._terms(scores, hierarchy)
        rows = rows_of(cells)
        true = cells.indices == classes[rows]
        found = np.isin(rows, rows[true])  # a row whose class is not on its shortlist cannot be helped
        rows, true, terms = rows[found], true[found], terms[:, found]

        def loss(weights: NDArray) -> tuple[float, NDArray]:
            logs, offset = _log_softmax(weights @ terms, rows, len(scores)), weights - PROPORTIONAL
            slope = PULL * offset + terms @ (np.exp(logs) - true)
            return (PULL * offset) @ offset / 2 - logs[true].sum(), slope

        return replace(self, weights=minimize(loss, PROPORTIONAL, jac=True, bounds=BOUNDS, tol=1e-6).x)

    def widened(self, count: int) -> Distribution:
        """For `count` classes, of which its own are the first."""
        return replace(self, inner=np.pad(self.inner, (0, count - len(self.inner))))

    def _terms(self, scores: ScoreMatrix, hierarchy: Hierarchy) -> tuple[csr_array, NDArray[np.float64]]:
        cells = own_shares(scores.stored, hierarchy) if self.inner.any() else scores.stored
        cells = only_cells(cells, hierarchy.is_leaf[cells.indices] | self.inner[cells.indices])
        own = np.clip(cells.data.astype(np.float64), LEAST_SCORE, 1 - 1e-6)
        return cells, np.stack([np.log(own), own, -np.log1p(-own), self.inner[cells.indices]])


def _log_softmax(logits: NDArray[np.float64], rows: NDArray[np.intp], count: int) -> NDArray[np.float64]:
    highest = np.full(count, -np.inf)
    np.maximum.at(highest, rows, logits)
    logits = logits - highest[rows]
    return logits - np.log(np.bincount(rows, np.exp(logits), count)[rows])
