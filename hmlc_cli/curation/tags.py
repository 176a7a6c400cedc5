"""The labels under audit, as *tags*: the positives that somebody gave, without those that they imply."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.amendments import Amendments, comes_with_ancestors
from hmlc_cli.data.closure import given_positives, own_classes
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.presumed import are_tags
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, LabelMatrix
from hmlc_cli.matrices.products import lengths, with_values
from hmlc_cli.sparse.targets import most_specific


@dataclass(frozen=True)
class Tags:
    """Each matrix has a line for each of `rows`, and a 1 in the cells that it marks.

    Copies of a record must not vouch for each other, so only the first of each group counts as evidence.
    """

    rows: NDArray[np.intp]  # their positions in the file
    groups: NDArray[np.intp]  # each one's group of copies
    firsts: NDArray[np.intp]  # each group's first line
    labels: LabelMatrix  # as the file has them
    given: csr_array
    mended: csr_array  # 1 where a reviewer added a forgotten tag, and -1 where one removed a wrong tag
    confirmed: csr_array  # a reviewer said yes
    denied: csr_array  # a reviewer said no
    hierarchy: Hierarchy
    derived: NDArray[np.bool_]
    nested: bool  # a tag and its ancestor can both be in `given`, since each was given for itself
    lists_only: bool  # hardly any negative was recorded, so an unknown cell is one that was not tagged

    @classmethod
    def of(cls, data: DataFile, rows: NDArray[np.intp], copies: NDArray[np.intp]) -> "Tags":
        hierarchy, labels = data.hierarchy(), data.label_matrix()[rows]
        derived, nested = ~own_classes(hierarchy, data.derived()), not comes_with_ancestors(data, "labels")
        positives, negatives = ((labels == sign).count(axis=0) for sign in (POSITIVE, NEGATIVE))
        lists_only = are_tags(positives, negatives, len(rows), hierarchy)
        given = with_values(given_positives(data, "labels")[rows], 1)

        record = Amendments.of(data).net()
        record = record[np.isin(record.rows, rows)]

        def cells(chosen: NDArray[np.bool_]) -> csr_array:
            return marks(np.searchsorted(rows, record.rows[chosen]), record.columns[chosen], given.shape)

        changed = (record.now != record.was) & ~derived[record.columns]
        removed, added = cells(changed & (record.was == POSITIVE)), changed & (record.now == POSITIVE)
        # An unknown cell was forgotten only from a list of tags, and only if the row had such a list.
        had_list = lengths((given > cells(added)) + removed)[np.searchsorted(rows, record.rows)] > 0
        added &= (record.was == NEGATIVE) | (lists_only & had_list)
        before = with_values(((given > cells(added)) + removed).sorted_indices(), 1)
        if not nested:
            given, before = most_specific(given, hierarchy), most_specific(before, hierarchy)
        confirmed, denied = (cells(record.answered & (record.now == sign)) for sign in (POSITIVE, NEGATIVE))
        firsts, groups = np.unique(copies[rows], return_index=True, return_inverse=True)[1:]
        mended = given - before
        return cls(
            rows,
            groups,
            firsts,
            labels,
            given,
            mended,
            confirmed,
            denied,
            hierarchy,
            derived,
            nested,
            lists_only,
        )

    def groups_of(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """For rows that are given by their positions in the file."""
        return self.groups[np.searchsorted(self.rows, rows)]

    @cached_property
    def before_review(self) -> "Tags":
        return replace(self, given=(self.given - self.mended).sorted_indices()) if self.mended.nnz else self

    @cached_property
    def specific(self) -> csr_array:
        """The tags that no other tag of their row implies."""
        return most_specific(self.given, self.hierarchy)

    @cached_property
    def closed(self) -> csr_array:
        """The tags and all their ancestors."""
        return with_values((self.given @ self.hierarchy.lineage).sorted_indices(), 1)

    @cached_property
    def offspring(self) -> csr_array:
        """Line c marks c and all its descendants."""
        return self.hierarchy.lineage.T.tocsr()

    @cached_property
    def by_group(self) -> csr_array:
        """The tags that count as evidence, with a line for each group."""
        return self.given[self.firsts]

    @cached_property
    def counts(self) -> NDArray[np.float32]:
        """How many groups have each tag."""
        return self.by_group.sum(axis=0)

    @cached_property
    def closed_counts(self) -> NDArray[np.float32]:
        """How many groups have each class, or one under it."""
        return self.closed[self.firsts].sum(axis=0)


def marks(rows: NDArray, columns: NDArray, shape: tuple[int, int]) -> csr_array:
    """How often each cell is named."""
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)
