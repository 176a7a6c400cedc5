"""Another program's predictions as a data file's /scores."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import raised
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match, match_classes, unmatched
from hmlc_cli.reading.named import NamedMatrix, joined_provenance, orient

log = logging.getLogger(__name__)


def only_predicted(
    scores: NamedMatrix, classes: list[str], hierarchy: Hierarchy | None, renames: Mapping[str, str]
) -> list[str]:
    """The classes that a list of labels never names, so that predicting them counts as a mistake."""
    is_extra = match_classes(scores.classes, classes, scores.source, "the labels", renames).positions < 0
    if hierarchy is not None:
        nodes = match_classes(classes, hierarchy, "the labels", renames=renames).positions
        theirs = match_classes(scores.classes, hierarchy, scores.source, renames=renames).positions
        is_extra &= ~np.isin(theirs, hierarchy.with_ancestors(nodes[nodes >= 0].tolist()))
    names = scores.names or []
    return [names[at] for at in np.flatnonzero(is_extra)] if scores.listed or not is_extra.all() else []


def add_scores(data: DataFile, scores: NamedMatrix, renames: Mapping[str, str], sparse: bool) -> None:
    """Store scores in the file's rows and classes.

    Rows without any are NaN. A parent without a column takes its children's maximum, and an absent pair of
    a long table or label list is minus infinity.
    """
    ids, classes = data.ids, data.classes
    if scores.ids is None and data.n_rows not in scores.shape and (data.split() == TEST).any():
        ids = [data.ids[row] for row in np.flatnonzero(data.split() == TEST)]
    if scores.names is None:  # the order of the classes that a hierarchy adds is nothing a user could know
        classes = [name for name, derived in zip(classes, data.derived(), strict=True) if not derived]
    scores = orient(scores, ids, classes)
    if scores.ids is None and ids != list(map(str, range(len(ids)))):
        log.info(
            "%s has no ids, so its rows are taken in the labels' order: %s", scores.source, listing(ids, 3)
        )
    rows = _rows(data, scores.ids or ids, scores.source)
    found = data.match_classes(replace(scores, names=scores.names or classes).classes, scores.source, renames)
    hierarchy, is_lacking = data.hierarchy(), found.columns < 0
    if is_lacking.all() or not scores.listed:
        needed = hierarchy.is_leaf | is_lacking.all()
        found.require(needed, "add their scores, spell them alike, or leave them out with --classes")
    if found.extra:
        log.warning("%s; left them out", found.message())
    values = found.take(
        scores.values.map(_as_float32).take_rows(rows, np.nan), None if scores.listed else np.nan
    )
    if (is_lacking & ~hierarchy.is_leaf).any():
        values = raised(values, hierarchy, is_lacking)
    attrs = {"method": "import"} | joined_provenance(scores, data, rows, found.columns).store(data)
    data.update("scores", values.held_as(sparse), attrs | ({"listed": True} if scores.listed else {}))


def _rows(data: DataFile, ids: list[str], source: str) -> NDArray[np.intp]:
    rows = match(data.ids, ids)
    extra = [ids[at] for at in unmatched(rows, len(ids))]
    if len(extra) == len(ids):
        raise HmlcError(
            f"{source} has {listing(extra, 3)} where the labels have {listing(data.ids, 3)}; "
            "no row matches, so name them alike"
        )
    if extra:
        log.warning(
            "%s: left out %s that the labels lack: %s", source, counted(len(extra), "row"), listing(extra)
        )
    if (rows < 0).any():
        log.info("%s has no scores for %s", source, counted((rows < 0).sum(), "row"))
    return rows


def _as_float32(values: NDArray) -> NDArray[np.float32]:
    """Minus infinity stays, as the mark of a class that was not predicted."""
    largest = np.finfo(np.float32).max
    result = values.clip(-largest, largest).astype(np.float32, copy=False)
    result[values == -np.inf] = -np.inf
    return result
