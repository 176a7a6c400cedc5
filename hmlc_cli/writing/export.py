"""What `hmlc export` does with a data file."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Protocol

import numpy as np

from hmlc_cli.data import sparse
from hmlc_cli.data.closure import as_assigned
from hmlc_cli.data.codes import SPLIT_NAMES, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.lazy import is_sparse, part_of, stored_scores
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.formats.native import matrix_of
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.writing import select
from hmlc_cli.writing.select import Cut, Pairs
from hmlc_cli.writing.write import write_array, write_sparse

log = logging.getLogger(__name__)

DEFAULT_THRESHOLD = 0.5
MOST_CELLS = 10**8  # of a sparse matrix that is written out in full


class Writer(Protocol):
    form: str

    def wide(self, matrix: NamedMatrix, role: str) -> None:
        """A line for each row, with a value for every class."""

    def long(
        self,
        matrix: NamedMatrix,
        pairs: Iterable[Pairs],
        role: str,
        with_given: bool,
        titles: Sequence[str] | None,
    ) -> None:
        """A line for each pair. `titles` are the classes' names."""

    def names(self, columns: dict[str, Sequence[str]]) -> None:
        """Columns of text under their headers."""


@dataclass(frozen=True)
class Selection:
    """What to export; the fields are the flags of the same names."""

    what: str
    rows: str = "all"
    long: bool = False
    top: int | None = None
    threshold: float | None = None
    new: bool = False
    leaves: bool = False
    assigned: bool = False
    decided: bool = False
    names: bool = False

    @property
    def role(self) -> str:
        return "labels" if self.what == "truth" else self.what

    @property
    def decides(self) -> bool:
        return self.top is not None or self.threshold is not None


def export_table(data: DataFile, selection: Selection, writer: Writer) -> None:
    """Write a wide table, or a long one for any flag that lists cells."""
    listed = (
        selection.long or selection.assigned or selection.decided or selection.names or writer.form == "cafa"
    )
    selection = _with_threshold(data, selection)
    columns, role = _columns(data, selection), selection.role
    titles = _some(_titles(data), columns) if selection.names else None
    if selection.what == "classes":
        return writer.names({"class": _some(data.classes, columns)} | ({"name": titles} if titles else {}))
    if selection.what == "ids":
        return writer.names({"id": _some(data.ids, _rows(data, selection))})
    matrix = _matrix(data, selection)
    if _is_large(matrix) and not (listed or selection.new or selection.top):
        log.warning("the %s are sparse and too many for a wide table, so they are written as --long", role)
        listed = True
    pairs: Iterable[Pairs]
    if selection.new:
        pairs = _suggestions(matrix, _cut(data, selection))
    elif (
        selection.top is not None
        or (listed and selection.decides)
        or (writer.form, role) == ("cafa", "scores")
    ):
        pairs = select.best_pairs(matrix, _cut(data, selection))
    elif role == "labels" and (selection.assigned or writer.form == "cafa"):
        pairs = select.positive_pairs(matrix)
    elif listed and is_sparse(matrix.values) and (role == "scores" or _is_large(matrix)):
        _note_unknown_rows(matrix, role)
        pairs = select.stored_pairs(matrix)
    elif listed:
        pairs = select.every_pair(matrix, skip_nan=role == "scores")
    elif selection.decides:
        return writer.wide(select.decided(matrix, _cut(data, selection)), "decisions")
    else:
        return writer.wide(matrix, role)
    writer.long(matrix, pairs, role, selection.new, titles)


def export_array(data: DataFile, selection: Selection, form: str, stream: BinaryIO) -> None:
    """Write "npy" or "npz". With `top` or `threshold`, the array holds labels."""
    selection = _with_threshold(data, selection)
    matrix, role = _matrix(data, selection), selection.role
    if selection.decides:
        matrix, role = select.decided(matrix, _cut(data, selection)), "labels"
    if form == "npz" and _is_large(matrix):
        log.warning("the %s are too many for an array, so they are written for scipy.sparse.load_npz", role)
        _note_unknown_rows(matrix, role)
        write_sparse(matrix, role, stream)
    else:
        write_array(matrix, role, form, stream)


def _with_threshold(data: DataFile, selection: Selection) -> Selection:
    """The selection with the stored threshold, where its flags need one and give none."""
    attrs = data.attrs("scores")
    if selection.decided:
        data.require("scores")
        if not {"decided", "threshold"} <= attrs.keys():
            raise HmlcError(f"{data.name} holds no decision; run `hmlc decide` first, or give --threshold")
        leaves = selection.leaves or attrs["decided"] == "leaves"
        if selection.new or selection.top or selection.assigned or leaves != (attrs["decided"] == "leaves"):
            log.warning("the guarantee is for all the accepted cells together, and not for this part of them")
        return replace(selection, threshold=float(attrs["threshold"]), leaves=leaves)
    if selection.role == "scores" and (selection.new or selection.assigned) and not selection.decides:
        threshold = float(attrs.get("threshold", DEFAULT_THRESHOLD))
        what = "new labels" if selection.new else "classes"
        log.info("listing %s that score at least %g; --threshold or --top changes that", what, threshold)
        return replace(selection, threshold=threshold)
    return selection


def _cut(data: DataFile, selection: Selection) -> Cut:
    labels = None
    if selection.new:
        nothing = sparse.SparseMatrix.empty((data.n_rows, data.n_classes), np.int8(UNKNOWN))
        labels = _part(data.matrix("labels") if data.has("labels") else nothing, data, selection)
    echoes = (selection.new or selection.assigned) and not data.attrs("scores").get("assigned")
    return Cut(selection.top, selection.threshold, labels, echoes, selection.assigned)


def _suggestions(scores: NamedMatrix, cut: Cut) -> Iterable[Pairs]:
    pairs = select.new_pairs(scores, cut)
    if pairs is None:
        return ()
    if implied := int(np.sum(pairs.grounds != select.OWN)):
        ancestors = counted(implied, "ancestor")
        log.info("the list ends with %s of other labels; --assigned leaves such lines out", ancestors)
    return select.in_pieces(pairs)


def _is_large(matrix: NamedMatrix) -> bool:
    return is_sparse(matrix.values) and math.prod(matrix.shape) > MOST_CELLS


def _note_unknown_rows(matrix: NamedMatrix, role: str) -> None:
    if role == "labels" and (rows := int(np.count_nonzero(matrix.values.absent == UNKNOWN))):
        log.warning("in %s, the cells that are not written are unknown, not negative", counted(rows, "row"))


def _titles(data: DataFile) -> list[str]:
    """Each class's name, from `import --class-names` or else from an ontology."""
    if data.has("class_names"):
        return data.class_names()
    info = data.hierarchy(described=True).info
    titles = [(info[code].description if code in info else None) or code for code in data.classes]
    if titles == data.classes:
        raise HmlcError(
            f"{data.name} has no names for its classes; add them with `hmlc import --class-names`"
        )
    return titles


def _rows(data: DataFile, selection: Selection) -> np.ndarray | None:
    if selection.rows == "all":
        return None
    rows = np.flatnonzero(data.split() == SPLIT_NAMES.index(selection.rows))
    if not len(rows):
        raise HmlcError(f"{data.name} has no {selection.rows} rows; run `hmlc split`, or leave out --rows")
    return rows


def _columns(data: DataFile, selection: Selection) -> np.ndarray | None:
    return np.flatnonzero(data.hierarchy().is_leaf) if selection.leaves else None


def _some(names: Sequence[str], chosen: np.ndarray | None) -> list[str]:
    return list(names) if chosen is None else [names[position] for position in chosen.tolist()]


def _part(values: Any, data: DataFile, selection: Selection) -> Any:
    return part_of(values, _rows(data, selection), _columns(data, selection))


def _matrix(data: DataFile, selection: Selection) -> NamedMatrix:
    what = selection.what
    if what == "features":
        matrix = matrix_of(data, what)
    else:
        if what == "scores":
            values = stored_scores(data)
        else:
            path: Any = what
            values = as_assigned(data, path) if selection.assigned else data.matrix(path)
        names, hierarchy = _some(data.classes, _columns(data, selection)), data.hierarchy()
        matrix = NamedMatrix(
            values, data.name, names=names, hierarchy=None if selection.leaves else hierarchy
        )
    return replace(
        matrix, values=_part(matrix.values, data, selection), ids=_some(data.ids, _rows(data, selection))
    )
