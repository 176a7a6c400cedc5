"""A fitted model over other classes, and with more rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.row_keys import digests, positions
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices.csr import moves
from hmlc_cli.matrices.products import from_rows, stack
from hmlc_cli.sparse.memory import Lessons, PackedRows
from hmlc_cli.sparse.model import Fitted, Fitter, Indexer, Training
from hmlc_cli.sparse.targets import Known, most_specific

MOST_GROWTH = 1.25  # of the labelled rows since the reranker was fitted, before it is fitted again


def over_classes(indexer: Indexer, places: NDArray[np.intp], hierarchy: Hierarchy) -> Indexer:
    """`places` has each of the model's classes' place in the hierarchy, or -1. Merged classes share one.

    A class that the model lacked has no rows, so only its name speaks for it.
    """
    collection, lessons, kept = indexer.collection, indexer.lessons, np.flatnonzero(places >= 0)
    moved = moves(places, len(hierarchy))
    sources = np.full(len(hierarchy), -1)
    sources[places[kept]] = kept
    standing = sources[places] == np.arange(len(places))  # of merged classes, one stands for all
    own = moves(np.where(standing, places, -1), len(hierarchy))
    collection = replace(
        collection,
        labels=most_specific(collection.labels @ moved, hierarchy),
        known=Known(collection.known.usually, stack([collection.known.exceptions @ own])),
        coarse=most_specific(collection.coarse @ moved, hierarchy),
        names=collection.names and collection.names.over(sources, hierarchy.titles),
        hierarchy=hierarchy,
    )
    linear = [stack([weights @ own]) for weights in lessons.linear]
    lessons = Lessons(lessons.sources, stack([lessons.guesses @ moved]), linear)
    return replace(indexer, collection=collection, lessons=lessons)


def continued(indexer: Indexer, training: Training, seed: int = 0) -> Fitted:
    """The model with the rows of `training`, and after them its others.

    A row that it has already is not read again, but takes the labels that it is given now.
    """
    old, records, targets = indexer.collection, training.records, training.targets
    assert old.contents is not None and old.weak_keys is not None
    old_keys, keys = digests(old.ids) ^ old.contents, training.keys[targets.labelled]
    found, kept = positions(keys, old_keys), np.flatnonzero(~np.isin(old_keys, keys))
    kept_weak = np.flatnonzero(~np.isin(old.weak_keys, training.keys))
    new = records[targets.labelled[found < 0]]
    order = np.r_[np.where(found < 0, len(old_keys) - 1 + np.cumsum(found < 0), found), kept]
    vectoriser, columns = indexer.vectoriser.with_terms_of(new)
    views = zip(old.views, columns, vectoriser.transform(new), strict=True)
    weak = vectoriser.transform(records[targets.weak])[0]
    ids = [training.ids[row] for row in targets.labelled.tolist()] + [old.ids[row] for row in kept.tolist()]
    bins = zip(old.bins, old.binnings, strict=True)
    collection = replace(
        old,
        ids=ids,
        views=[PackedRows.of(stack([_widened(rows, at, more), more])[order]) for rows, at, more in views],
        bins=[stack([rows, binning.bins(new.features)])[order] for rows, binning in bins],
        labels=stack([targets.assigned, old.labels[kept]]),
        known=Known(
            np.r_[targets.known.usually, old.known.usually[kept]],
            stack([targets.known.exceptions, old.known.exceptions[kept]]),
        ),
        weak=PackedRows.of(stack([weak, _widened(old.weak, columns[0], weak)[kept_weak]])),
        coarse=stack([targets.coarse, old.coarse[kept_weak]]),
        contents=np.r_[training.contents[targets.labelled], old.contents[kept]],
        weak_keys=np.r_[training.keys[targets.weak], old.weak_keys[kept_weak]],
    )
    copied = positions(old.contents[kept], training.contents)
    copies = np.r_[training.copies[targets.labelled], np.where(copied < 0, -1, training.copies[copied])]
    fitter = Fitter(collection, indexer.effort, copies)
    # Only these records can be held out, since the model has no text of the others.
    enough = len(found) >= min(indexer.taught_on, indexer.effort.reranker_rows)
    if enough and fitter.size > MOST_GROWTH * indexer.taught_on:
        return fitter.fitted(vectoriser, training, seed)
    lessons = fitter.lessons(np.ones(fitter.size, bool), indexer.lessons.sources)
    return Fitted(replace(indexer, vectoriser=vectoriser, collection=collection, lessons=lessons))


def _widened(rows: PackedRows, columns: NDArray[np.intp], like: csr_array) -> csr_array:
    return from_rows(rows.values, columns[rows.columns], rows.lengths, like.shape[1])
