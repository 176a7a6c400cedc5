"""What the method remembers of the training rows: where they lie, and what their labels add up to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.graph.index import RowIndex
from hmlc_cli.matrices.products import (
    Lists,
    by_rows,
    in_blocks,
    inverted,
    largest,
    largest_first,
    lengths,
    only,
    products_at,
    reduce_rows,
    spread,
    stack,
    unit_rows,
    with_values,
)
from hmlc_cli.sparse.names import NameIndex
from hmlc_cli.sparse.targets import Known
from hmlc_cli.sparse.tree import Tree

CENTROID_TERMS = 300
COMPANIONS = 50
GUESSES = 8


@dataclass(frozen=True)
class Collection:
    """What stays the same whichever rows are held out."""

    views: list[RowIndex]  # of the labelled rows
    weak: RowIndex | None  # the unlabelled and coarse rows, in the first view
    names: NameIndex | None
    tree: Tree
    known: Known  # which cells of the labelled rows are known


@dataclass(frozen=True)
class WeakRows:
    """Each weak row's cosines to its nearest labelled rows, and its coarse classes."""

    cosines: csr_array
    coarse: csr_array


@dataclass(frozen=True)
class Memory:
    """What is made from labels. It is made again without the rows on which the reranker is fitted."""

    seen: NDArray[np.bool_]
    labels: csr_array  # empty in the rows not seen
    counts: NDArray[np.float32]
    centroids: list[csr_array]  # for each view, classes x terms
    centroid_lists: Lists
    companions: Lists  # row c: the share of c's rows that have each other class
    children: Lists  # row c: each child's share of c's rows
    guesses: csr_array | None  # the likely classes of the weak rows


def remember(
    collection: Collection, labels: csr_array, weak: WeakRows | None, seen: NDArray[np.bool_]
) -> Memory:
    labels = only(labels, spread(seen, labels))
    members = labels.T.tocsr()
    counts = lengths(members).astype(np.float32)
    centroids = [_centroids(members, index) for index in collection.views]
    guesses = None
    if weak is not None:
        near, coarse = only(weak.cosines, seen[weak.cosines.indices]), weak.coarse
        guesses = by_rows(
            lambda rows: _guess(near[rows], coarse[rows], labels, collection.tree), near.shape[0]
        )
    companions = by_rows(lambda classes: _companions(members[classes], labels, classes.start), len(counts))
    below = collection.tree.parents.T.tocsr()
    children = unit_rows(with_values(below, 1 + counts[below.indices]), 1)
    return Memory(
        seen,
        labels,
        counts,
        centroids,
        inverted(centroids[0], 1000),
        largest_first(companions, COMPANIONS),
        largest_first(children, COMPANIONS),
        guesses,
    )


def vote_shares(cosines: csr_array) -> csr_array:
    """Each neighbour's share of a row's votes; near ones count far more."""
    return unit_rows(with_values(cosines, cosines.data**3), 1)


def _centroids(members: csr_array, index: RowIndex) -> csr_array:
    terms = index.rows.shape[1] if index.is_dense else CENTROID_TERMS

    def centroids(classes: slice) -> csr_array:
        return unit_rows(largest(members[classes] @ index.rows, terms))

    return stack(list(in_blocks(centroids, lengths(members), 20_000, 2048)))


def _companions(members: csr_array, labels: csr_array, first: int) -> csr_array:
    together = members @ labels
    together = only(together, together.indices != spread(np.arange(members.shape[0]) + first, together))
    shares = with_values(together, together.data / spread(lengths(members) + 1, together))
    return largest(shares, COMPANIONS)


def _guess(cosines: csr_array, coarse: csr_array, labels: csr_array, tree: Tree) -> csr_array:
    """The neighbours' votes. A coarse row's all go to the classes under its own."""
    shares = vote_shares(cosines) @ labels
    fitting = (products_at(coarse, tree.lineage, shares) > 0) | spread(lengths(coarse) == 0, shares)
    total, kept = (reduce_rows(np.add, values, shares) for values in (shares.data, shares.data * fitting))
    scaled = np.minimum(shares.data * spread(total / np.maximum(kept, 1e-9), shares), 1)
    return largest(only(with_values(shares, scaled), fitting), GUESSES)
