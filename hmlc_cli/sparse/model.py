"""Fitting the sparse method, and scoring new rows with it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.folds import draw_parts
from hmlc_cli.data.row_keys import digests, feature_digests
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import CellMatrix
from hmlc_cli.matrices.csr import only_cells
from hmlc_cli.matrices.products import by_rows, in_blocks, ranks, spread, stack, values_at, with_values
from hmlc_cli.progress import tracked
from hmlc_cli.sparse.evidence import Effort, gather
from hmlc_cli.sparse.linear import MOST_CLASSES, fit_linear
from hmlc_cli.sparse.memory import Collection, Lessons, Memory, PackedRows, Sources, guess_classes
from hmlc_cli.sparse.names import NameIndex
from hmlc_cli.sparse.reranker import Examples, Reranker, fit_reranker
from hmlc_cli.sparse.table import telling_columns
from hmlc_cli.sparse.targets import Targets, implied_chances
from hmlc_cli.text.vectoriser import Records, Vectoriser

FOLDS = 8
LEADERS = 20  # of a shortlist, which are all examples for the reranker
SAMPLED = 0.15  # the share of its other negatives that are
WEAK_NEIGHBORS = 40
MOST_RECALLED = 60_000  # of so few examples, the reranker may learn some by heart
LINEAR_COSTS = (1.0, 0.3, 0.3)  # by view. Close fits suit clean labels and loose ones noisy labels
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
    taught_on: int  # how many labelled rows the collection had when the reranker was fitted

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.collection, np.ones(self.collection.labels.shape[0], bool), self.lessons)

    def assigned(self, records: Records, top: int | None = None) -> csr_array:
        """For each class on a row's shortlist, the chance that it is assigned."""
        effort, memory = replace(self.effort, candidates=max(self.effort.candidates, top or 0)), self.memory

        def score(rows: slice) -> csr_array:
            block = records[rows]
            bins = [binning.bins(block.features) for binning in self.collection.binnings]
            found = gather(memory, self.vectoriser.transform(block), bins, block.texts, effort)
            chances = self.reranker.probabilities(found.table(), found.guesses())
            return with_values(found.cells, np.maximum(chances, self.name_trust * found.named))

        return by_rows(score, len(records))

    def implied(self, records: Records, top: int | None = None) -> csr_array:
        """The chance that a class or one under it is assigned."""
        return implied_chances(self.assigned(records, top), self.collection.hierarchy)


@dataclass(frozen=True)
class Training:
    """Records and their labels."""

    ids: list[str]
    records: Records
    targets: Targets
    copies: NDArray[np.intp]  # a number for each record, which its copies share
    hierarchy: Hierarchy

    @cached_property
    def contents(self) -> NDArray[np.uint64]:
        """A digest of each record's text, or else its features."""
        texts = self.records.texts
        return feature_digests(self.records.features) if texts is None else digests(texts)

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        """A row is the same as another if its id and its content are."""
        return digests(self.ids) ^ self.contents


@dataclass(frozen=True)
class Fitted:
    indexer: Indexer
    held: NDArray[np.intp] | None = None  # the records that were held out, each with all its copies
    chances: csr_array | None = None  # what `assigned` gave for those


@dataclass(frozen=True)
class Block:
    """The examples from a few held-out rows."""

    examples: Examples
    cells: csr_array  # each example's rank on its row's shortlist
    unseen: float  # how many are positives of a class that no other row has


def fit_indexer(training: Training, effort: Effort, seed: int = 0) -> Fitted:
    records, targets = training.records, training.targets
    if not targets.assigned.nnz:
        raise HmlcError("no training row has a positive label, so there is nothing to learn")
    labelled, binnings, used = records[targets.labelled], [], None
    if records.texts is not None and records.columns:
        distinct = np.sort(np.unique(training.copies[targets.labelled], return_index=True)[1])
        binnings = telling_columns(labelled.features[distinct], records.columns, targets.assigned[distinct])
        used = records.vector_features([b.features for b in binnings if b.knots is not None])
        used = used if len(used) >= FEWEST_DIMENSIONS else used[:0]
    vectoriser = Vectoriser.fit(records, effort.thorough, used)
    collection = Collection(
        ids=[training.ids[row] for row in targets.labelled.tolist()],
        views=[PackedRows.of(rows) for rows in vectoriser.transform(labelled)],
        binnings=binnings,
        bins=[binning.bins(labelled.features) for binning in binnings],
        labels=targets.assigned,
        known=targets.known,
        weak=PackedRows.of(vectoriser.transform(records[targets.weak])[0]),
        coarse=targets.coarse,
        names=None if records.texts is None else NameIndex.build(training.hierarchy.titles, records.texts),
        hierarchy=training.hierarchy,
        contents=training.contents[targets.labelled],
        weak_keys=training.keys[targets.weak],
    )
    return Fitter(collection, effort, training.copies[targets.labelled]).fitted(vectoriser, training, seed)


class Fitter:
    """Learns from a collection whose first rows are the labelled records of a `Training`."""

    def __init__(self, collection: Collection, effort: Effort, copies: NDArray[np.intp]) -> None:
        self.collection, self.effort, self.copies = collection, effort, copies
        self.size, classes = collection.labels.shape
        self.sources = Sources(
            relatives=bool(len(collection.hierarchy.edges)),
            weak_rows=bool(len(collection.weak.lengths)),
            abstentions=not collection.known.everywhere,
            linear=effort.thorough and classes <= MOST_CLASSES,
        )

    def lessons(self, seen: NDArray[np.bool_], sources: Sources) -> Lessons:
        collection, labels = self.collection, self.collection.labels
        near, coarse = only_cells(self._weak_neighbors, seen[self._weak_neighbors.indices]), collection.coarse
        lineage = collection.hierarchy.lineage
        guesses = by_rows(
            lambda rows: guess_classes(near[rows], coarse[rows], labels, lineage), near.shape[0]
        )
        costs = zip(collection.views, LINEAR_COSTS if sources.linear else (), strict=False)
        linear = [fit_linear(view.index.rows, labels, collection.known, seen, cost) for view, cost in costs]
        return Lessons(sources, guesses, linear)

    def fitted(self, vectoriser: Vectoriser, training: Training, seed: int) -> Fitted:
        """Fit the reranker on rows that are held out in turn, and then the rest on all rows."""
        random, targets = np.random.default_rng(seed), training.targets
        folds = self._folds(targets, random)
        parts = [part for rows in tracked("training", folds) for part in self._examples(training, rows, seed)]
        cells, unseen = stack([part.cells for part in parts]), sum(part.unseen for part in parts)
        examples = Examples(*map(np.concatenate, zip(*(part.examples for part in parts), strict=True)))
        del parts
        reranker = fit_reranker(examples, random)
        # The reranker learns what a name alone is worth from held-out rows whose class has no other.
        name_trust = 0.5 / (1 + unseen / 10)
        is_odd = spread(np.repeat(np.arange(len(folds)) % 2 == 1, [len(rows) for rows in folds]), cells)
        leading = cells.data < LEADERS  # these alone were chosen without regard to the labels
        chances = only_cells(with_values(cells, _fair_chances(reranker, examples, is_odd, random)), leading)
        del examples
        lessons = self.lessons(np.ones(self.size, bool), self.sources)
        indexer = Indexer(self.effort, vectoriser, self.collection, lessons, reranker, name_trust, self.size)
        held = np.concatenate(folds)
        order = np.argsort(held)
        order = order[targets.complete[held[order]]]
        return Fitted(indexer, targets.labelled[held[order]], chances[order])

    @cached_property
    def _weak_neighbors(self) -> csr_array:
        weak, index = self.collection.weak.index.rows, self.collection.views[0].index
        if not weak.shape[0]:  # so the index need not be made
            return csr_array((0, self.size), dtype=np.float32)
        return by_rows(lambda rows: index.nearest(weak[rows], WEAK_NEIGHBORS), weak.shape[0])

    def _folds(self, targets: Targets, random: np.random.Generator) -> list[NDArray[np.intp]]:
        """Rows to hold out in turn, few enough at a time for their evidence to be like a new row's."""
        is_complete = targets.complete
        rows = np.flatnonzero(is_complete) if is_complete.any() else np.arange(len(is_complete))
        held, copies = min(len(rows), self.effort.reranker_rows), self.copies[rows]
        count = min(held, -(-held * FOLDS // self.size))
        sizes = [len(fold) for fold in np.array_split(rows[:held], count)] + [len(rows) - held]
        # By chance alone: a stratified fold would never take all of a rare class, as new rows meet one.
        unlabelled = CellMatrix.empty((len(rows), 1), np.False_)
        parts = draw_parts(unlabelled, sizes[: len(np.unique(copies))], random, copies)
        return [rows[parts == fold][:held] for fold in np.unique(parts[parts < count])]

    def _examples(self, training: Training, held: NDArray[np.intp], seed: int) -> list[Block]:
        """The reranker's examples from some rows, which are held out together."""
        collection, targets = self.collection, training.targets
        seen = ~np.isin(self.copies, self.copies[held])  # a copy would vouch for the row
        memory = Memory(collection, seen, self.lessons(seen, self.sources))

        def examples(block: slice) -> Block:
            rows = held[block]
            views = [view.index.rows[rows] for view in collection.views]
            texts = Records(training.records.texts)[targets.labelled[rows]].texts
            found = gather(memory, views, [bins[rows] for bins in collection.bins], texts, self.effort)
            cells, places = found.cells, ranks(found.cells)
            truth = values_at(targets.assigned[rows], cells)
            chance = np.where((truth > 0) | (places < LEADERS), 1, SAMPLED).astype(np.float32)
            drawn = np.random.default_rng([seed, rows[0]]).random(cells.nnz) < chance
            kept = drawn & (targets.known[rows].at(cells) > 0) & spread(targets.complete[rows], cells)
            every = Examples(found.table(), found.guesses(), truth, np.reciprocal(chance))
            unseen = float(truth[kept & (memory.counts[cells.indices] == 0)].sum())
            return Block(every.only(kept), only_cells(with_values(cells, places), kept), unseen)

        return list(in_blocks(examples, np.ones(len(held)), 512))


def _fair_chances(
    reranker: Reranker, examples: Examples, half: NDArray[np.bool_], random: np.random.Generator
) -> NDArray[np.float32]:
    """The examples' chances. If they are few, each half gets those of a reranker fitted on the other."""
    chances = np.empty(len(half), np.float32)
    few = len(half) <= MOST_RECALLED and half.any()
    for judged in (half, ~half):
        judge = fit_reranker(examples.only(~judged), random) if few else reranker
        for block in np.array_split(np.flatnonzero(judged), 1 + len(half) // MOST_RECALLED):
            chances[block] = judge.probabilities(examples.table[block], examples.guesses[block])
    return chances
