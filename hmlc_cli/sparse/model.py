"""Fitting the sparse method, and scoring new rows with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices.products import (
    by_rows,
    from_rows,
    in_blocks,
    lengths,
    only,
    ranks,
    spread,
    values_at,
    with_values,
)
from hmlc_cli.progress import Progress, silent
from hmlc_cli.sparse.effort import Effort
from hmlc_cli.sparse.evidence import Queries, gather
from hmlc_cli.sparse.linear import MOST_CLASSES, fit_linear
from hmlc_cli.sparse.memory import Collection, Lessons, Memory, PackedRows, guess_classes, remember
from hmlc_cli.sparse.names import NameIndex
from hmlc_cli.sparse.reranker import Examples, Reranker, fit_reranker
from hmlc_cli.sparse.table import telling_columns
from hmlc_cli.sparse.targets import Targets, make_targets
from hmlc_cli.sparse.tree import Tree
from hmlc_cli.text.vectoriser import Records, Vectoriser

FOLDS = 8
LEADERS = 20  # of a shortlist, which are all examples for the reranker
SAMPLED = 0.15  # the share of its other negatives that are
WEAK_NEIGHBORS = 40
FEWEST_DIMENSIONS = 8  # of numbers beside a text, for a cosine between them to mean much


@dataclass(frozen=True)
class Indexer:
    """A fitted model."""

    effort: Effort
    vectoriser: Vectoriser
    collection: Collection
    lessons: Lessons
    reranker: Reranker
    name_trust: float
    taught_on: int  # the labelled rows that the collection had when the reranker was fitted

    @cached_property
    def memory(self) -> Memory:
        return remember(self.collection, np.ones(self.collection.labels.shape[0], bool), self.lessons)

    def assigned(self, records: Records, top: int | None = None) -> csr_array:
        """For each class on a row's shortlist, the chance that it is assigned."""
        effort, memory = self.effort.listing(top), self.memory

        def score(rows: slice) -> csr_array:
            block = records[rows]
            bins = [binning.bins(block.features) for binning in self.collection.binnings]
            queries = Queries(self.vectoriser.transform(block), bins, block.texts)
            found = gather(self.collection, memory, queries, effort)
            chances = self.reranker.probabilities(found.table(), found.guesses())
            return with_values(found.cells, np.maximum(chances, self.name_trust * found.named))

        return by_rows(score, len(records))

    def implied(self, records: Records, top: int | None = None) -> csr_array:
        """The chance that a class or one under it is assigned."""
        return self.collection.tree.any_below(self.assigned(records, top))


@dataclass(frozen=True)
class Training:
    """Records and their labels."""

    records: Records
    targets: Targets
    copies: NDArray[np.intp]  # a number for each record, which its copies share
    hierarchy: Hierarchy
    names: Sequence[str]  # what people call the classes


@dataclass(frozen=True)
class Fitted:
    indexer: Indexer
    held: NDArray[np.intp]  # the records that were held out, each with all its copies
    chances: csr_array  # what `assigned` gave for those


def fit_indexer(training: Training, effort: Effort, seed: int = 0, progress: Progress = silent) -> Fitted:
    records, targets = training.records, training.targets
    if not targets.assigned.nnz:
        raise HmlcError("no training row has a positive label, so there is nothing to learn")
    progress(0, None, "indexing")
    labelled, binnings, used = records[targets.labelled], [], None
    if records.texts is not None and records.columns:
        distinct = np.sort(np.unique(training.copies[targets.labelled], return_index=True)[1])
        binnings = telling_columns(labelled.features[distinct], records.columns, targets.assigned[distinct])
        used = records.vector_features([b.features for b in binnings if b.knots is not None])
        used = used if len(used) >= FEWEST_DIMENSIONS else used[:0]
    vectoriser = Vectoriser.fit(records, effort.thorough, used)
    collection = Collection(
        [PackedRows.of(rows) for rows in vectoriser.transform(labelled)],
        binnings,
        [binning.bins(labelled.features) for binning in binnings],
        targets.assigned,
        targets.known,
        PackedRows.of(vectoriser.transform(records[targets.weak])[0]) if len(targets.weak) else None,
        targets.coarse,
        None if records.texts is None else NameIndex.build(training.names, records.texts),
        Tree.build(training.hierarchy),
    )
    return Teacher(collection, effort).fitted(vectoriser, training, seed, progress)


class Teacher:
    """Learns from a collection whose first rows are the labelled records of a `Training`."""

    def __init__(self, collection: Collection, effort: Effort) -> None:
        self.collection, self.effort = collection, effort
        self.size = collection.labels.shape[0]

    def lessons(self, seen: NDArray[np.bool_]) -> Lessons:
        collection, guesses, linear = self.collection, None, []
        labels, tree = collection.labels, collection.tree
        if collection.weak is not None:
            near = only(self._weak_neighbors, seen[self._weak_neighbors.indices])
            guesses = by_rows(
                lambda rows: guess_classes(near[rows], collection.coarse[rows], labels, tree), near.shape[0]
            )
        if self.effort.thorough and labels.shape[1] <= MOST_CLASSES:
            import os
            pos = labels @ tree.lineage if os.environ.get("UP") else labels
            linear = [fit_linear(view.index.rows, pos, collection.known, seen, cost) for view, cost in zip(collection.views, (1, 0.3, 0.3))]
        return Lessons(guesses, linear)

    def fitted(self, vectoriser: Vectoriser, training: Training, seed: int, progress: Progress) -> Fitted:
        """Fit the reranker on rows that are held out in turn, and then the rest on all rows."""
        random, targets = np.random.default_rng(seed), training.targets
        folds = self._folds(training, random)
        parts: list[tuple[Examples, csr_array]] = []
        for done, held in enumerate(folds, 1):
            progress(done, len(folds) + 3, "holding rows out")
            parts += self._examples(training, held, seed)
        progress(len(folds) + 1, len(folds) + 3, "fitting the reranker")
        from hmlc_cli.matrices.products import stack
        from scipy import sparse

        cells = sparse.vstack([cells for _, cells in parts], format="csr")
        pieces, parts = [examples for examples, _ in parts], []
        examples = Examples.joined(pieces)
        reranker = fit_reranker(examples, random)
        # The reranker learns what a name alone is worth from held-out rows whose class has no other.
        name_trust = 0.5 / (1 + float(examples.truth @ examples.unseen) / 10)
        # The leaders alone were chosen without regard to the labels.
        leading = cells.data < LEADERS
        chances = reranker.probabilities(examples.table[leading], examples.guesses[leading])
        del examples
        progress(len(folds) + 2, len(folds) + 3, "fitting all rows")
        lessons = self.lessons(np.ones(self.size, bool))
        indexer = Indexer(self.effort, vectoriser, self.collection, lessons, reranker, name_trust, self.size)
        held = np.concatenate(folds)
        judged = np.flatnonzero(targets.complete[held])
        judged = judged[np.argsort(held[judged])]
        return Fitted(indexer, targets.labelled[held[judged]], with_values(only(cells, leading), chances)[judged])

    @cached_property
    def _weak_neighbors(self) -> csr_array:
        assert self.collection.weak is not None
        weak, index = self.collection.weak.index.rows, self.collection.views[0].index
        return by_rows(lambda rows: index.nearest(weak[rows], WEAK_NEIGHBORS), weak.shape[0])

    def _folds(self, training: Training, random: np.random.Generator) -> list[NDArray[np.intp]]:
        """Rows to hold out in turn, few enough at a time for their evidence to be like a new row's."""
        targets = training.targets
        copies = np.unique(training.copies[targets.labelled], return_inverse=True)[1]
        rows = np.flatnonzero(targets.complete) if targets.complete.any() else np.arange(len(copies))
        places = random.permutation(len(copies))[copies]
        rows = rows[np.argsort(places[rows], kind="stable")][: self.effort.reranker_rows]
        count = min(len(rows), -(-len(rows) * FOLDS // self.size))
        return [np.sort(fold) for fold in np.array_split(rows, count)]

    def _examples(
        self, training: Training, held: NDArray[np.intp], seed: int
    ) -> list[tuple[Examples, csr_array]]:
        """The reranker's examples from some rows, and their cells, which hold their places on the shortlists."""
        collection, targets = self.collection, training.targets
        copies = training.copies[targets.labelled]
        seen = np.ones(self.size, bool)
        seen[: len(copies)] = ~np.isin(copies, copies[held])  # a copy would vouch for the row
        memory = remember(collection, seen, self.lessons(seen))

        def examples(block: slice) -> tuple[Examples, csr_array]:
            rows = held[block]
            views = [view.index.rows[rows] for view in collection.views]
            texts = Records(training.records.texts)[targets.labelled[rows]].texts
            queries = Queries(views, [bins[rows] for bins in collection.bins], texts)
            found = gather(collection, memory, queries, self.effort)
            cells, places = found.cells, ranks(found.cells)
            truth = values_at(targets.assigned[rows], cells)
            chance = np.where((truth > 0) | (places < LEADERS), 1, SAMPLED).astype(np.float32)
            drawn = np.random.default_rng([seed, rows[0]]).random(cells.nnz) < chance
            kept = drawn & (targets.known[rows].at(cells) > 0) & spread(targets.complete[rows], cells)
            unseen = memory.counts[cells.indices] == 0
            columns = (found.table(), found.guesses(), truth, 1 / chance, unseen)
            return Examples(*(values[kept] for values in columns)), only(with_values(cells, places), kept)

        return list(in_blocks(examples, np.ones(len(held)), 512))
