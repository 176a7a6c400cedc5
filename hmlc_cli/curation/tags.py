"""The labels under audit, as *tags*: the positives that somebody gave, without those that they imply."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.closure import closed_upward, not_completed
from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.lazy import as_sparse
from hmlc_cli.data.presumed import share_from_counts
from hmlc_cli.data.regions import equal
from hmlc_cli.data.sparse import SparseMatrix, count
from hmlc_cli.data.sparse import values_at as labels_at
from hmlc_cli.sparse.matrices import lengths, only, values_at, with_values
from hmlc_cli.sparse.tree import Tree

CLOSED_SHARE = 0.8  # if this many tags came with their parents, the parents were filled in and not observed


@dataclass(frozen=True)
class Tags:
    """Each matrix has a line for each of `rows`, and a 1 in the cells that it marks."""

    rows: NDArray[np.intp]  # their positions in the file
    labels: SparseMatrix  # as the file has them
    given: csr_array
    earlier: csr_array  # the same with the mistakes that reviewers have mended
    tree: Tree
    derived: NDArray[np.bool_]
    nested: bool  # a tag and its ancestor can both be in `given`, since each was given for itself
    lists_only: bool  # hardly any negative was recorded, so an unknown cell is one that was not tagged
    confirmed: csr_array  # a reviewer said yes
    denied: csr_array  # a reviewer said no

    @classmethod
    def of(cls, data: DataFile, rows: NDArray[np.intp]) -> "Tags":
        hierarchy = data.hierarchy()
        tree, derived = Tree.build(hierarchy), data.derived() & ~hierarchy.is_leaf
        labels, named = (
            as_sparse(matrix[rows], (NEGATIVE, UNKNOWN))
            for matrix in (data.matrix("labels"), not_completed(data, "labels"))
        )
        given = with_values(named.cells_of(POSITIVE), 1)
        given = only(given, ~derived[given.indices])
        parents = given @ tree.parents
        parents = only(parents, ~derived[parents.indices])
        nested = bool(
            parents.nnz and np.average(values_at(given, parents), weights=parents.data) < CLOSED_SHARE
        )
        signs = (count(equal(labels, sign), axis=0) for sign in (POSITIVE, NEGATIVE))
        lists_only = share_from_counts(next(signs), next(signs), len(rows), hierarchy) > 0.5

        record, place = Amendments.of(data), np.full(data.n_rows, -1)
        place[rows] = np.arange(len(rows))
        record = record[place[record.rows] >= 0]
        closed = closed_upward(labels, hierarchy, data.derived())
        answers, changes = (
            part[labels_at(closed, place[part.rows], part.columns) == part.now]
            for part in (record.standing(), record[~derived[record.columns]].net())
        )

        def cells(chosen: Amendments) -> csr_array:
            return marks(place[chosen.rows], chosen.columns, given.shape)

        lost, gained = (
            (changes.now != changes.was) & (side == POSITIVE) for side in (changes.was, changes.now)
        )
        # An unknown cell was forgotten only from a list of tags, and only if the row had such a list.
        listed = lengths((given > cells(changes[gained])) + cells(changes[lost])) > 0
        gained &= (changes.was == NEGATIVE) | (lists_only & listed[place[changes.rows]])
        earlier = with_values(((given > cells(changes[gained])) + cells(changes[lost])).sorted_indices(), 1)
        given, earlier = (tags if nested else tree.most_specific(tags) for tags in (given, earlier))
        said = (cells(answers[answers.now == code]) for code in (POSITIVE, NEGATIVE))
        return cls(rows, labels, given, earlier, tree, derived, nested, lists_only, *said)

    @cached_property
    def unreviewed(self) -> "Tags":
        differs = self.earlier.nnz and (self.earlier != self.given).nnz
        return replace(self, given=self.earlier) if differs else self

    @cached_property
    def specific(self) -> csr_array:
        """The tags that no other tag of their row implies."""
        return self.tree.most_specific(self.given)

    @cached_property
    def closed(self) -> csr_array:
        """The tags and all their ancestors."""
        return with_values(self.given @ self.tree.lineage, 1)

    @cached_property
    def offspring(self) -> csr_array:
        """Row c marks c and all its descendants."""
        return self.tree.lineage.T.tocsr()

    @cached_property
    def counts(self) -> NDArray[np.float32]:
        return np.bincount(self.given.indices, minlength=self.given.shape[1]).astype(np.float32)


def marks(rows: NDArray, columns: NDArray, shape: tuple[int, int]) -> csr_array:
    """How often each cell is named."""
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)
