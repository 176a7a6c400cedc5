"""What every reader returns, and how its rows and columns are matched with another file's."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.matrices import CellMatrix

if TYPE_CHECKING:
    from hmlc_cli.data.columns import Columns
    from hmlc_cli.data.provenance import Provenance
    from hmlc_cli.reading.table import Stated

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NamedMatrix:
    """Labels, scores or features, one instance a row.

    Labels are a `LabelMatrix`, and scores a `ScoreMatrix`, as precise as the file. Features are float32,
    an array or `scipy.sparse.csr_array`, with NaN for a missing value.

    `listed` says that the file names pairs (a long table or a label list), so that it is silent about
    rows and classes with none.
    """

    values: Any
    source: str
    ids: list[str] | None = None
    names: list[str] | None = None
    listed: bool = False
    oriented: bool = False  # the format or a flag says which axis holds the instances
    hierarchy: Hierarchy | None = None  # carried by the file
    split: NDArray[np.uint8] | None = None  # 0 train, 1 validation, 2 test
    provenance: Provenance | None = None  # the labels behind the scores or features of a data file
    inference: Mapping[str, str] | None = None  # attributes for /labels: what follows from the hierarchy
    stored: bool = False  # in a data file, where even in a list a row of NaN was not predicted
    derived: Collection[str] = ()  # the classes that follow from their children
    titles: Mapping[str, str] | None = None  # each class's name, where the file gives identifier and name
    text: list[str] | None = None  # each row's, beside its features
    columns: Columns | None = None  # what the features and the text were made from
    images: Any = None  # each row's file, as a column of Arrow's
    stated: Stated | None = None  # what its format says of it
    paths: Mapping[str, str] = field(default_factory=dict)  # the name given to each path of levels
    used: Collection[str] = ()  # the flags that applied to the file, and "column NAME" for each one ignored
    taken: Collection[str] = ()  # the columns or keys that the values came from
    unread: Collection[str] = ()  # the names of those that were given no role
    is_sparse_file: bool = False  # from a data file that stores only the listed cells
    reading: str = ""  # how the file was read, for a note

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def classes(self) -> Hierarchy | list[str]:
        """The names with any keys and titles that the file gives them, for matching."""
        names, titles = self.names or [], self.titles or {}
        if self.hierarchy is None and not titles:
            return names
        own = self.hierarchy.over(names) if self.hierarchy else Hierarchy(names)
        return own.titled({name: titles[name] for name in names if name in titles})

    def place(self, row: int, column: int) -> str:
        """The start of a message about one cell."""
        return (
            f"{self.source}, row {repr(self.ids[row]) if self.ids else row + 1}, "
            f"column {repr(self.names[column]) if self.names else column + 1}"
        )

    def transposed(self) -> NamedMatrix:
        """Rows for columns, names included."""
        values = self.values
        if isinstance(values, CellMatrix):
            values = values.transposed()
        else:
            values = np.ascontiguousarray(values.T) if isinstance(values, np.ndarray) else values.T.tocsr()
        return replace(
            self, values=values, ids=self.names, names=self.ids, oriented=True, split=None, columns=None
        )


class Matrices(NamedTuple):
    """From a format that says what it holds: the labels or scores, and the features with any text."""

    values: NamedMatrix | None
    inputs: NamedMatrix | None

    @classmethod
    def of(cls, role: str, matrix: NamedMatrix) -> Matrices:
        return cls(None, matrix) if role == "features" else cls(matrix, None)


def orient(
    matrix: NamedMatrix,
    rows: int | Sequence[str] | None,
    columns: int | Sequence[str] | None,
    orientation: str | None = None,
) -> NamedMatrix:
    """Turn `matrix`, if need be, to fit the instances and classes of another file.

    `rows` and `columns` are that file's names, or their number, or None where anything fits. Names decide
    where both sides have them, and sizes otherwise. It is an error if neither way fits or, without
    `orientation`, if both do. An axis that has names on both sides may differ in length.
    """
    if orientation and not matrix.oriented:
        matrix = matrix.transposed() if orientation == "columns" else replace(matrix, oriented=True)

    def fits(height: int, width: int) -> bool:
        return _fits(None, height, rows) and _fits(None, width, columns)

    if rows is not None or columns is not None:
        matrix = turned(matrix, _names(rows), _names(columns), fits)
    if not (_fits(matrix.ids, matrix.shape[0], rows) and _fits(matrix.names, matrix.shape[1], columns)):
        needed = [
            counted(axis if isinstance(axis, int) else len(axis), noun)
            for axis, noun in ((rows, "row"), (columns, "class"))
            if axis is not None
        ]
        raise HmlcError(
            f"{matrix.source} is {_size(matrix)}, which does not fit {' and '.join(needed)}; "
            "without names on both sides to match by, the sizes must agree"
        )
    return replace(matrix, oriented=True)


def turned(
    matrix: NamedMatrix,
    ids: Sequence[str],
    classes: Sequence[str],
    fits: Callable[[int, int], bool],
    flag: str = "--orientation",
) -> NamedMatrix:
    """With one instance a row, as another file's names show. With no names, the way round that `fits`."""

    def share(ours: list[str] | None, theirs: Sequence[str]) -> bool:
        return bool(ours and len(theirs) and (match(ours, theirs) >= 0).any())

    if matrix.oriented or share(matrix.names, classes) or share(matrix.ids, ids):
        return matrix
    height, width = matrix.shape
    if matrix.ids is not None or matrix.names is not None:
        is_crossed = share(matrix.ids, classes) or share(matrix.names, ids)
    else:
        is_crossed = fits(width, height) and matrix.shape != (1, 1)
        if is_crossed and fits(height, width):
            raise HmlcError(
                f"{matrix.source} is {_size(matrix)} with no names, so it fits either way round; "
                f"say where its instances are with {flag} rows or {flag} columns"
            )
    if is_crossed:
        log.info("%s has one instance a column, so it was transposed", matrix.source)
    return matrix.transposed() if is_crossed else matrix


def _fits(names: list[str] | None, length: int, expected: int | Sequence[str] | None) -> bool:
    if expected is None or isinstance(expected, int):
        return expected in (None, length)
    return names is not None or len(expected) == length


def _names(expected: int | Sequence[str] | None) -> Sequence[str]:
    return () if expected is None or isinstance(expected, int) else expected


def _size(matrix: NamedMatrix) -> str:
    return f"{matrix.shape[0]:,} x {matrix.shape[1]:,}"
