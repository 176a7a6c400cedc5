"""What the method keeps of the training rows, and the summaries of their labels that it makes from that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.graph.index import RowIndex
from hmlc_cli.hierarchy.dag import Hierarchy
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

    ids: list[str]  # of the labelled rows
    views: list[PackedRows]
    binnings: list[Binning]  # the telling columns of a table
    bins: list[csr_array]  # the labelled rows in each of those
    labels: csr_array  # their most specific classes
    known: Known
    weak: PackedRows  # the unlabelled and coarse rows, in the first view
    coarse: csr_array  # their classes
    names: NameIndex | None
    hierarchy: Hierarchy
    # By these `--init` knows the rows again, as a `Training` has them.
    contents: NDArray[np.uint64] | None
    weak_keys: NDArray[np.uint64] | None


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


class Memory:
    """What is made from the labels of the `seen` rows: all, or those that the reranker is not fitted on."""

    def __init__(self, collection: Collection, seen: NDArray[np.bool_], lessons: Lessons) -> None:
        self.collection, self.seen, self.lessons = collection, seen, lessons
        labels = self.labels = only_cells(collection.labels, spread(seen, collection.labels))
        members = labels.T.tocsr()
        self.counts = lengths(members).astype(np.float32)
        self.commonest = np.argsort(-self.counts, kind="stable")
        self.centroids = [_centroids(members, view.index) for view in collection.views]  # classes x terms
        self.centroid_lists = inverted(self.centroids[0], 1000)
        columns = zip(collection.bins, collection.binnings, strict=True)
        self.profiles = [Profile.of(members, bins, binning.doubt) for bins, binning in columns]
        self.profile_lists = [inverted(profile.ratios, COMPANIONS) for profile in self.profiles]
        # Row c: the share of c's rows that have each other class.
        companions = by_rows(lambda some: _companions(members[some], labels, some.start), len(self.counts))
        self.companions = largest_first(companions, COMPANIONS)
        # Row c averages over c's parents, or over its lineage; or has each child's share of c's rows.
        self.parents = unit_rows(with_values(collection.hierarchy.parent_matrix, 1), 1)
        self.mean_lineage, below = unit_rows(collection.hierarchy.lineage, 1), self.parents.T.tocsr()
        children = unit_rows(with_values(below, 1 + self.counts[below.indices]), 1)
        self.children = largest_first(children, COMPANIONS)


def vote_shares(cosines: csr_array) -> csr_array:
    """Each neighbour's share of a row's votes; near ones count far more."""
    return unit_rows(with_values(cosines, cosines.data**3), 1)


def guess_classes(cosines: csr_array, coarse: csr_array, labels: csr_array, lineage: csr_array) -> csr_array:
    """For weak rows, their neighbours' votes. A coarse row's all go to the classes under its own."""
    shares = vote_shares(cosines) @ labels
    fitting = (products_at(coarse, lineage, shares) > 0) | spread(lengths(coarse) == 0, shares)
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
