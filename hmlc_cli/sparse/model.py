"""Fitting the sparse method, and scoring new rows with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.sparse import SparseMatrix
from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.index import RowIndex
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices.products import by_rows, in_blocks, ranks, spread, values_at, with_values
from hmlc_cli.progress import Progress, silent
from hmlc_cli.sparse.effort import Effort
from hmlc_cli.sparse.evidence import Evidence, gather
from hmlc_cli.sparse.memory import Collection, Memory, WeakRows, remember
from hmlc_cli.sparse.names import NameIndex
from hmlc_cli.sparse.reranker import Examples, Reranker, fit_reranker
from hmlc_cli.sparse.targets import Targets, make_targets
from hmlc_cli.sparse.tree import Tree
from hmlc_cli.text.vectoriser import Records, Vectoriser

FOLDS = 8
LEADERS = 20  # of a shortlist, which are all examples for the reranker
SAMPLED = 0.15  # the share of its other negatives that are
WEAK_NEIGHBORS = 40


@dataclass(frozen=True)
class Indexer:
    """A fitted model."""

    effort: Effort
    vectoriser: Vectoriser
    collection: Collection
    memory: Memory
    reranker: Reranker
    name_trust: float
    labelled: NDArray[np.intp]  # the place of each of the collection's rows among the training records

    def assigned(self, records: Records, top: int | None = None) -> csr_array:
        """For each class on a row's shortlist, the chance that it is assigned."""
        effort = self.effort.listing(top)

        def score(rows: slice) -> csr_array:
            block = records[rows]
            found = gather(
                self.collection, self.memory, self.vectoriser.transform(block), block.texts, effort
            )
            chances = self.reranker.probabilities(found.table(), found.guesses())
            return with_values(found.cells, np.maximum(chances, self.name_trust * found.named))

        return by_rows(score, len(records))

    def implied(self, records: Records, top: int | None = None) -> csr_array:
        """The chance that a class or one under it is assigned."""
        return self.collection.tree.any_below(self.assigned(records, top))


def fit_indexer(
    records: Records,
    labels: SparseMatrix,
    hierarchy: Hierarchy,
    names: Sequence[str],
    effort: Effort,
    seed: int = 0,
    progress: Progress = silent,
) -> Indexer:
    tree, rng = Tree.build(hierarchy), np.random.default_rng(seed)
    targets = make_targets(labels, tree)
    if not targets.assigned.nnz:
        raise HmlcError("no training row has a positive label, so there is nothing to learn")
    folds = _folds(targets, effort.reranker_rows, rng)
    steps = len(folds) + 3
    progress(0, steps, "indexing")
    vectoriser = Vectoriser.fit(records, effort.word_parts)
    labelled = records[targets.labelled]
    views = [RowIndex(rows) for rows in vectoriser.transform(labelled)]
    others = RowIndex(vectoriser.transform(records[targets.weak])[0]) if len(targets.weak) else None
    name_index = None if records.texts is None else NameIndex.build(names, records.texts)
    collection = Collection(views, others, name_index, tree, targets.known)
    weak = None
    if others is not None:
        near = by_rows(lambda rows: views[0].nearest(others.rows[rows], WEAK_NEIGHBORS), len(targets.weak))
        weak = WeakRows(near, targets.coarse)

    def without(held: NDArray[np.intp]) -> Memory:
        seen = np.ones(len(labelled), bool)
        seen[held] = False
        return remember(collection, targets.assigned, weak, seen)

    parts: list[Examples] = []
    for done, held in enumerate(folds, 1):
        progress(done, steps, "holding rows out")
        parts += _examples(collection, without(held), labelled, targets, held, effort, seed)
    progress(steps - 2, steps, "fitting the reranker")
    examples = Examples.joined(parts)
    reranker = fit_reranker(examples, rng)
    # The reranker learns what a name alone is worth from held-out rows whose class has no other.
    name_trust = 0.5 / (1 + float(examples.truth @ examples.unseen) / 10)
    del examples
    progress(steps - 1, steps, "fitting all rows")
    return Indexer(
        effort, vectoriser, collection, without(folds[0][:0]), reranker, name_trust, targets.labelled
    )


def _folds(targets: Targets, wanted: int, rng: np.random.Generator) -> list[NDArray[np.intp]]:
    """Rows to hold out in turn, few enough at a time for their evidence to be like a new row's."""
    rows = rng.permutation(np.flatnonzero(targets.complete))[:wanted]
    if not len(rows):
        rows = rng.permutation(len(targets.labelled))[:wanted]
    count = min(len(rows), -(-len(rows) * FOLDS // len(targets.labelled)))
    return [np.sort(fold) for fold in np.array_split(rows, count)]


def _examples(
    collection: Collection,
    memory: Memory,
    records: Records,
    targets: Targets,
    held: NDArray[np.intp],
    effort: Effort,
    seed: int,
) -> list[Examples]:
    def examples(block: slice) -> Examples:
        rows = held[block]
        views = [index.rows[rows] for index in collection.views]
        found: Evidence = gather(collection, memory, views, records[rows].texts, effort)
        cells = found.cells
        truth = values_at(targets.assigned[rows], cells)
        chance = np.where((truth > 0) | (ranks(cells) < LEADERS), 1, SAMPLED).astype(np.float32)
        drawn = np.random.default_rng([seed, rows[0]]).random(cells.nnz) < chance
        kept = drawn & (targets.known[rows].at(cells) > 0) & spread(targets.complete[rows], cells)
        unseen = memory.counts[cells.indices] == 0
        return Examples(
            *(values[kept] for values in (found.table(), found.guesses(), truth, 1 / chance, unseen))
        )

    return list(in_blocks(examples, np.ones(len(held)), 512))
