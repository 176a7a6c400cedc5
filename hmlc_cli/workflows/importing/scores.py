"""Another program's predictions as a data file's /scores."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import TEST
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.sparse import SparseMatrix, dense, stack_rows
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match, repeats, unmatched
from hmlc_cli.hierarchy.spelling import other_names, refuse_positions, unambiguous
from hmlc_cli.reading.named import NamedMatrix, joined_provenance, orient, take

log = logging.getLogger(__name__)

_BLOCK_CELLS = 1 << 21


def add_scores(data: DataFile, scores: NamedMatrix, renames: Mapping[str, str], sparse: bool = False) -> None:
    """Store scores in the file's rows and classes.

    Rows without any are NaN. A parent without a column takes its children's maximum, and an absent pair of
    a long table or label list is minus infinity.
    """
    given = [name for name, derived in zip(data.classes, data.derived(), strict=True) if not derived]
    ids, classes = data.ids, data.classes
    if scores.ids is None and data.n_rows not in scores.shape and (data.split() == TEST).any():
        ids = [data.ids[row] for row in np.flatnonzero(data.split() == TEST)]
    if scores.names is None:
        classes = given  # the order of the classes that a hierarchy adds is nothing a user could know
    else:
        scores = replace(scores, names=_respell([renames.get(name, name) for name in scores.names], data))
    scores = orient(scores, ids, classes)
    if scores.ids is None and ids != list(map(str, range(len(ids)))):
        log.info(
            "%s has no ids, so its rows are taken in the labels' order: %s", scores.source, listing(ids, 3)
        )
    ids, classes = scores.ids or ids, scores.names or classes
    rows, columns = match(data.ids, ids), match(data.classes, classes)
    for noun, names, found in (("row", ids, rows), ("class", classes, columns)):
        extra = [names[i] for i in unmatched(found, len(names))]
        if len(extra) == len(names):
            ours = data.ids if noun == "row" else data.classes
            raise HmlcError(
                f"{scores.source} has {listing(extra, 3)} where the labels have {listing(ours, 3)}; "
                f"no {noun} matches, so name them alike"
            )
        if extra:
            log.warning(
                "%s: left out %s that the labels lack: %s",
                scores.source,
                counted(len(extra), noun),
                listing(extra),
            )
    hierarchy = data.hierarchy()
    lost = [data.classes[c] for c in np.flatnonzero((columns < 0) & hierarchy.is_leaf)]
    if lost and not scores.listed:
        raise HmlcError(
            f"{scores.source} has no scores for {listing(lost)}; add them, or leave them out with --classes"
        )
    values = _aligned(scores, rows, columns, hierarchy, sparse)
    if (rows < 0).any():
        log.info("%s has no scores for %s", scores.source, counted(int((rows < 0).sum()), "row"))
    attrs = {"method": "import"} | joined_provenance(scores, data, rows, columns).store(data)
    data.update("scores", values, attrs | ({"listed": True} if scores.listed else {}))


def _aligned(scores: NamedMatrix, rows: NDArray, columns: NDArray, hierarchy: Hierarchy, sparse: bool) -> Any:
    values = take(scores.values, rows, columns, np.nan)
    if not isinstance(values, SparseMatrix):
        values = _as_float32(values)
        if scores.listed:
            values[np.isnan(values) & (rows >= 0)[:, None] & ((columns >= 0) | hierarchy.is_leaf)] = -np.inf
        values = hierarchy.propagate_max(values, only=columns < 0) if (columns < 0).any() else values
        return SparseMatrix.from_dense(values, (-np.inf, np.nan)) if sparse and scores.listed else values
    from hmlc_cli.hierarchy.cells import propagate_max, with_data

    stored = with_data(values.stored, _as_float32(values.stored.data))
    if (columns[~hierarchy.is_leaf] < 0).any():
        step = _BLOCK_CELLS * len(values) // (stored.nnz + 1) + 1
        blocks = [
            propagate_max(stored[at : at + step], hierarchy, columns < 0)
            for at in range(0, len(values), step)
        ]
        stored = cast(SparseMatrix, stack_rows([SparseMatrix.of(block, -np.inf) for block in blocks])).stored
    values = SparseMatrix(stored, values.absent.astype(np.float32))
    return values if sparse else dense(values, scores.source)


def _as_float32(values: NDArray) -> NDArray[np.float32]:
    """Minus infinity stays, as the mark of a class that was not predicted."""
    largest = np.finfo(np.float32).max
    result = values.clip(-largest, largest).astype(np.float32, copy=False)
    result[values == -np.inf] = -np.inf
    return result


def _respell(names: list[str], data: DataFile) -> list[str]:
    """Turn a class's alias or code into its name, where that is unambiguous."""
    if set(names) <= set(data.classes):
        return names
    hierarchy = data.hierarchy(described=True)
    refuse_positions(names, hierarchy, data.classes)
    meanings = unambiguous(other_names(hierarchy))
    spelled = [name if name in hierarchy.index else meanings.get(name, name) for name in names]
    return names if repeats(spelled) else spelled
