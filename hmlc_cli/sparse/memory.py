"""What the method keeps of the training rows, and the summaries of their labels that it makes from that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.graph.index import RowIndex
from hmlc_cli.matrices.csr import only_cells, rows_of
from hmlc_cli.matrices.products import (
    by_rows,
    from_rows,
    in_blocks,
    inverted,
    largest,
    largest_first,
    lengths,
    products_at,
    reduce_rows,
    spread,
    stack,
    unit_rows,
    with_values,
)
from hmlc_cli.sparse.names import NameIndex
from hmlc_cli.sparse.table import Binning, Profile
from hmlc_cli.sparse.targets import Known
from hmlc_cli.sparse.tree import Tree

CENTROID_TERMS = 300
COMPANIONS = 50
GUESSES = 8


@dataclass(frozen=True)
class PackedRows:
    """Rows of unit length in few bytes, since they are most of a model."""

    values: NDArray[np.floating]
    columns: NDArray[np.integer]
    lengths: NDArray[np.integer]
    width: int

    @classmethod
    def of(cls, rows: csr_array) -> "PackedRows":
        columns = rows.indices.astype(np.uint16) if rows.shape[1] <= 1 << 16 else rows.indices
        return cls(rows.data.astype(np.float16), columns, lengths(rows), int(rows.shape[1]))

    @cached_property
    def index(self) -> RowIndex:
        rows = from_rows(self.values, self.columns, self.lengths, self.width)
        rows.check_format(full_check=True)  # they may come from a file, and kernels check no index
        return RowIndex(rows)


@dataclass(frozen=True)
class Collection:
    """The training rows. It stays the same whichever are held out."""

    views: list[PackedRows]  # of the labelled rows
    binnings: list[Binning]  # the telling columns of a table
    bins: list[csr_array]  # the labelled rows in each of those
    labels: csr_array  # their most specific classes
    known: Known
    weak: PackedRows  # the unlabelled and coarse rows, in the first view
    coarse: csr_array  # their classes
    names: NameIndex | None
    tree: Tree


@dataclass(frozen=True)
class Sources:
    """The evidence that not every collection gives. A reranker can use only what it was fitted with."""

    relatives: bool  # the classes have parents
    weak_rows: bool
    abstentions: bool  # some cells are unknown
    linear: bool


@dataclass(frozen=True)
class Lessons:
    """What is too slow to make from the labels each time that a model is opened."""

    sources: Sources
    guesses: csr_array  # the likely classes of the weak rows
    linear: list[csr_array]  # for each view, terms x classes


@dataclass(frozen=True)
class Memory:
    """What is made from labels. It is made again without the rows on which the reranker is fitted."""

    seen: NDArray[np.bool_]
    labels: csr_array  # empty in the rows not seen
    counts: NDArray[np.float32]
    commonest: NDArray[np.intp]
    centroids: list[csr_array]  # for each view, classes x terms
    centroid_lists: csr_array
    profiles: list[Profile]  # for each column of a table
    profile_lists: list[csr_array]
    companions: csr_array  # row c: the share of c's rows that have each other class
    children: csr_array  # row c: each child's share of c's rows
    lessons: Lessons


def remember(collection: Collection, seen: NDArray[np.bool_], lessons: Lessons) -> Memory:
    labels = only_cells(collection.labels, spread(seen, collection.labels))
    members = labels.T.tocsr()
    counts = lengths(members).astype(np.float32)
    centroids = [_centroids(members, view.index) for view in collection.views]
    columns = zip(collection.bins, collection.binnings, strict=True)
    profiles = [Profile.of(members, bins, binning.doubt) for bins, binning in columns]
    companions = by_rows(lambda classes: _companions(members[classes], labels, classes.start), len(counts))
    below = collection.tree.parents.T.tocsr()
    children = unit_rows(with_values(below, 1 + counts[below.indices]), 1)
    return Memory(
        seen,
        labels,
        counts,
        np.argsort(-counts, kind="stable"),
        centroids,
        inverted(centroids[0], 1000),
        profiles,
        [inverted(profile.ratios, COMPANIONS) for profile in profiles],
        largest_first(companions, COMPANIONS),
        largest_first(children, COMPANIONS),
        lessons,
    )


def vote_shares(cosines: csr_array) -> csr_array:
    """Each neighbour's share of a row's votes; near ones count far more."""
    return unit_rows(with_values(cosines, cosines.data**3), 1)


def guess_classes(cosines: csr_array, coarse: csr_array, labels: csr_array, tree: Tree) -> csr_array:
    """For weak rows, their neighbours' votes. A coarse row's all go to the classes under its own."""
    shares = vote_shares(cosines) @ labels
    fitting = (products_at(coarse, tree.lineage, shares) > 0) | spread(lengths(coarse) == 0, shares)
    total, kept = (reduce_rows(np.add, values, shares) for values in (shares.data, shares.data * fitting))
    scaled = np.minimum(shares.data * spread(total / np.maximum(kept, 1e-9), shares), 1)
    return largest(only_cells(with_values(shares, scaled), fitting), GUESSES)


def _centroids(members: csr_array, index: RowIndex) -> csr_array:
    terms = index.rows.shape[1] if index.is_dense else CENTROID_TERMS

    def centroids(classes: slice) -> csr_array:
        return unit_rows(largest(members[classes] @ index.rows, terms))

    return stack(list(in_blocks(centroids, lengths(members), 20_000, 2048)))


def _companions(members: csr_array, labels: csr_array, first: int) -> csr_array:
    together = members @ labels
    together = only_cells(together, together.indices != first + rows_of(together))
    shares = with_values(together, together.data / spread(lengths(members) + 1, together))
    return largest(shares, COMPANIONS)
