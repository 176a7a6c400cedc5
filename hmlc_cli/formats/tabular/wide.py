"""Tables with a column for each class or feature."""

import logging

import numpy as np

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats import codes
from hmlc_cli.formats.matrix import Matrix
from hmlc_cli.formats.nominal import one_hot
from hmlc_cli.formats.numbers import is_missing
from hmlc_cli.formats.pairs import merge_spellings
from hmlc_cli.formats.tabular.columns import Columns

log = logging.getLogger(__name__)

_FREE_TEXT_ROWS = 20  # text that does not repeat in this many rows is a remark, not a nominal feature


def read_wide(columns: Columns, chosen: list[int]) -> Matrix:
    """Labels or scores."""
    source, names = columns.table.name, columns.names(chosen)
    if columns.role == "labels":
        _refuse_measurements(columns, chosen)
        cells = columns.grid.read(chosen, columns.about_rows, np.int8, codes.encode)
        codes.settle(cells.numbers, source, columns.options)
    else:
        cells = columns.grid.read(chosen, columns.about_rows, np.float64, codes.refuse_stray_nan)
    ids = columns.ids(cells)
    return Matrix(cells.numbers, source, ids.words if ids else None, names, split=columns.splits(cells))


def read_features(columns: Columns, chosen: list[int]) -> Matrix:
    """The numeric features, followed by the nominal ones, one-hot."""
    source = columns.table.name
    numbers = [c for c in chosen if columns.is_number(c)]
    texts = sorted(set(chosen).difference(numbers))
    remarks = [c for c in texts if len(columns.rows) >= _FREE_TEXT_ROWS and columns.is_unique(c)]
    nominals = [c for c in texts if c not in remarks]
    if not numbers and not nominals:
        raise HmlcError(f"{source} has no column of features; check --delimiter and --id-column")
    columns.note_ignored(remarks)
    names = columns.names(numbers)
    cells = columns.grid.read(numbers, nominals + columns.about_rows, np.float32)
    values = cells.numbers
    if nominals:
        log.info("%s: made a feature of each value of %s", source, listing(map(columns.name, nominals)))
        blocks, names = [values], [columns.name(c) for c in numbers]
        for c in nominals:
            column = merge_spellings(cells.texts[c], source, columns.options)
            levels = sorted(word for word in column.words if not is_missing(word) or word.lower() == "none")
            position = {level: i for i, level in enumerate(levels)}
            which = np.array([position.get(word, np.nan) for word in column.words])[column.codes]
            blocks.append(one_hot(which, len(levels), source))
            names += [f"{columns.name(c)}={level}" for level in levels]
        values = np.hstack(blocks)
    ids = columns.ids(cells)
    return Matrix(
        values,
        source,
        ids.words if ids else None,
        names,
        oriented=bool(nominals),
        split=columns.splits(cells),
    )


def _refuse_measurements(columns: Columns, chosen: list[int]) -> None:
    """Blame the column, not its first cell, where much of it is not labels."""
    varied = [c for c in chosen if len(set(columns.cells[c])) > 5]
    if measured := [c for c in varied if columns.is_number(c) and not columns.is_label(c)]:
        remedy = "are these scores?" if measured == chosen else "use --ignore-columns or --label-columns"
        raise HmlcError(
            f"{columns.table.name}: {columns.grid.column(measured[0])} holds numbers that are not labels "
            f"(1 or 0); {remedy}"
        )
