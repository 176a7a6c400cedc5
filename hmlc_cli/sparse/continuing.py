"""A fitted model over other classes, and with more rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.matrices.products import from_rows, stack
from hmlc_cli.progress import Progress, silent
from hmlc_cli.sparse.memory import Lessons, PackedRows
from hmlc_cli.sparse.model import Fitted, Fitter, Indexer, Training
from hmlc_cli.sparse.targets import Known
from hmlc_cli.sparse.tree import Tree

MOST_GROWTH = 1.25  # of the labelled rows since the reranker was fitted, before it is fitted again


def over_classes(indexer: Indexer, places: NDArray[np.intp], tree: Tree, names: Sequence[str]) -> Indexer:
    """`places` has each of the model's classes' place in the `tree`, or -1. Merged classes share one.

    A class that the model lacked has no rows, so only its name speaks for it.
    """
    collection, lessons, kept = indexer.collection, indexer.lessons, np.flatnonzero(places >= 0)
    moves = from_rows(np.ones(len(kept)), places[kept], places >= 0, len(names))
    sources = np.full(len(names), -1)
    sources[places[kept]] = kept
    standing = sources[places] == np.arange(len(places))  # of merged classes, one stands for all
    own = from_rows(np.ones(standing.sum()), places[standing], standing, len(names))

    def moved(cells: csr_array) -> csr_array:
        return tree.most_specific(stack([cells @ moves]))

    collection = replace(
        collection,
        labels=moved(collection.labels),
        known=Known(collection.known.usually, stack([collection.known.exceptions @ own])),
        coarse=moved(collection.coarse),
        names=collection.names and collection.names.over(sources, names),
        tree=tree,
    )
    linear = [stack([weights @ own]) for weights in lessons.linear]
    return replace(
        indexer,
        collection=collection,
        lessons=Lessons(lessons.sources, stack([lessons.guesses @ moves]), linear),
    )


@dataclass(frozen=True)
class Overlap:
    """How the records of a `Training` stand to a model's rows."""

    places: NDArray[np.intp]  # of each labelled record among the model's labelled rows, or -1
    kept: NDArray[np.intp]  # the model's other labelled rows
    kept_copies: NDArray[np.intp]  # for each of those, the number of its copies among the records, or -1
    kept_weak: NDArray[np.intp]  # its weak rows that are not among the records


def continued(
    indexer: Indexer, training: Training, overlap: Overlap, seed: int = 0, progress: Progress = silent
) -> Fitted:
    """The model with the rows of `training`, and after them its others. Known rows are not read again."""
    old, records, targets = indexer.collection, training.records, training.targets
    progress(0, None, "indexing")
    found, kept, size = overlap.places, overlap.kept, old.labels.shape[0]
    new = records[targets.labelled[found < 0]]
    order = np.r_[np.where(found < 0, size - 1 + np.cumsum(found < 0), found), kept]
    vectoriser, columns = indexer.vectoriser.with_terms_of(new)
    views = zip(old.views, columns, vectoriser.transform(new), strict=True)
    weak = vectoriser.transform(records[targets.weak])[0]
    weak = stack([weak, _widened(old.weak, columns[0], weak.shape[1])[overlap.kept_weak]])
    bins = zip(old.bins, old.binnings, strict=True)
    collection = replace(
        old,
        views=[
            PackedRows.of(stack([_widened(rows, at, more.shape[1]), more])[order]) for rows, at, more in views
        ],
        bins=[stack([rows, binning.bins(new.features)])[order] for rows, binning in bins],
        labels=stack([targets.assigned, old.labels[kept]]),
        known=Known(
            np.r_[targets.known.usually, old.known.usually[kept]],
            stack([targets.known.exceptions, old.known.exceptions[kept]]),
        ),
        weak=PackedRows.of(weak),
        coarse=stack([targets.coarse, old.coarse[overlap.kept_weak]]),
    )
    fitter = Fitter(collection, indexer.effort, np.r_[training.copies[targets.labelled], overlap.kept_copies])
    # Only these records can be held out, since the model has no text of the others.
    enough = len(found) >= min(indexer.taught_on, indexer.effort.reranker_rows)
    if enough and fitter.size > MOST_GROWTH * indexer.taught_on:
        return fitter.fitted(vectoriser, training, seed, progress)
    lessons = fitter.lessons(np.ones(fitter.size, bool), indexer.lessons.sources)
    return Fitted(replace(indexer, vectoriser=vectoriser, collection=collection, lessons=lessons))


def _widened(rows: PackedRows, columns: NDArray[np.intp], width: int) -> csr_array:
    return from_rows(rows.values, columns[rows.columns], rows.lengths, width)
