"""A fitted model with classes that came after it. They have no rows, so only their names speak for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices.products import Lists, from_rows, lengths
from hmlc_cli.sparse.model import Indexer
from hmlc_cli.sparse.tree import Tree


def widened(indexer: Indexer, hierarchy: Hierarchy, names: Sequence[str]) -> Indexer:
    """`hierarchy` and `names` start with the model's own classes, in their order."""
    collection, memory, size = indexer.collection, indexer.memory, len(hierarchy)
    added = size - len(memory.counts)

    def wider(matrix: csr_array) -> csr_array:
        return from_rows(matrix.data, matrix.indices, lengths(matrix), size)

    def longer(matrix: csr_array) -> csr_array:
        return from_rows(matrix.data, matrix.indices, np.pad(lengths(matrix), (0, added)), matrix.shape[1])

    def larger(lists: Lists) -> Lists:
        return replace(lists, starts=np.pad(lists.starts, (0, added), "edge"), width=size)

    collection = replace(
        collection,
        names=collection.names and collection.names.with_more(names[size - added :]),
        tree=Tree.build(hierarchy),
        known=replace(collection.known, exceptions=wider(collection.known.exceptions)),
    )
    memory = replace(
        memory,
        labels=wider(memory.labels),
        counts=np.pad(memory.counts, (0, added)),
        centroids=[longer(centroids) for centroids in memory.centroids],
        centroid_lists=replace(memory.centroid_lists, width=size),
        companions=larger(memory.companions),
        children=larger(memory.children),
        guesses=None if memory.guesses is None else wider(memory.guesses),
    )
    return replace(indexer, collection=collection, memory=memory)
