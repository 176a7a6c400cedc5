"""What `hmlc export` does with a data file."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from hmlc_cli.data.codes import SPLIT_NAMES, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.exporting import select
from hmlc_cli.formats.exporting.write import TextWriter, write_array
from hmlc_cli.formats.matrix import Matrix
from hmlc_cli.formats.native import matrix_of

log = logging.getLogger(__name__)

DEFAULT_THRESHOLD = 0.5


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

    @property
    def role(self) -> str:
        return "labels" if self.what == "truth" else self.what

    @property
    def decides(self) -> bool:
        return self.top is not None or self.threshold is not None


def export_text(data: DataFile, selection: Selection, writer: TextWriter) -> None:
    """Write a wide table, or a long one for `long`, `top` or `new`."""
    rows, columns = _rows(data, selection), _columns(data, selection)
    if selection.what == "classes":
        return writer.names(_names(data.classes, columns), "class")
    if selection.what == "ids":
        return writer.names(_names(data.ids, rows), "id")
    matrix, top, threshold = _matrix(data, selection), selection.top, selection.threshold
    if selection.new:
        if not selection.decides:
            threshold = float(data.attrs("scores").get("threshold", DEFAULT_THRESHOLD))
            log.info(
                "listing new labels that score at least %g; --threshold or --top changes that", threshold
            )
        labels = (
            data.labels()[rows][:, columns] if data.has("labels") else np.full(matrix.shape, UNKNOWN, np.int8)
        )
        writer.long(matrix, select.new_pairs(matrix, labels, top, threshold), "scores", with_given=True)
    elif top is not None or (selection.long and selection.decides):
        writer.long(matrix, select.best_pairs(matrix, top, threshold), "scores")
    elif selection.long:
        writer.long(matrix, select.every_pair(matrix, skip_nan=selection.role == "scores"), selection.role)
    elif not selection.decides:
        writer.wide(matrix, selection.role)
    elif writer.is_json:
        writer.label_lists(select.decided(matrix, top, threshold))
    else:
        writer.wide(select.decided(matrix, top, threshold), "labels")


def export_array(data: DataFile, selection: Selection, form: str, stream: BinaryIO) -> None:
    """Write "npy" or "npz". With `top` or `threshold`, the array holds labels."""
    matrix = _matrix(data, selection)
    if selection.decides:
        write_array(select.decided(matrix, selection.top, selection.threshold), "labels", form, stream)
    else:
        write_array(matrix, selection.role, form, stream)


def _rows(data: DataFile, selection: Selection) -> np.ndarray | slice:
    if selection.rows == "all":
        return slice(None)
    rows = np.flatnonzero(data.split() == SPLIT_NAMES.index(selection.rows))
    if not len(rows):
        raise HmlcError(f"{data.name} has no {selection.rows} rows; run `hmlc split`, or leave out --rows")
    return rows


def _columns(data: DataFile, selection: Selection) -> np.ndarray | slice:
    return np.flatnonzero(data.hierarchy().is_leaf) if selection.leaves else slice(None)


def _names(names: Sequence[str], chosen: np.ndarray | slice) -> list[str]:
    return np.array(names, dtype=object)[chosen].tolist()


def _matrix(data: DataFile, selection: Selection) -> Matrix:
    matrix, rows = matrix_of(data, selection.what), _rows(data, selection)
    if selection.leaves:
        columns = _columns(data, selection)
        matrix = replace(
            matrix, values=matrix.values[:, columns], names=_names(data.classes, columns), hierarchy=None
        )
    if isinstance(rows, slice):
        return matrix
    return replace(matrix, values=matrix.values[rows], ids=_names(data.ids, rows))
