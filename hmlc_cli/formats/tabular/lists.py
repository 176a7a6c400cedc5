"""Tables whose cells name classes: a list in one cell, a label a line, a label a cell, or categories."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats.matrix import Matrix, fold
from hmlc_cli.formats.pairs import from_lists, split_labels
from hmlc_cli.formats.table import Row, is_remark
from hmlc_cli.formats.tabular.columns import Columns
from hmlc_cli.formats.tabular.grid import Cells
from hmlc_cli.formats.vocabulary import TextColumn


def read_lists(columns: Columns, chosen: list[int]) -> Matrix:
    source, options = columns.table.name, columns.options
    if columns.header:
        open_ended = columns.width == 1 or (columns.is_ragged and columns.width - 1 in chosen)
    else:
        open_ended = columns.is_ragged or columns.width != 2 or options.layout == "list"
        open_ended = open_ended or not (
            columns.is_number(0) or set(columns.cells[0]).isdisjoint(columns.cells[1])
        )
    read, entry_lines, entries = (
        _read_open_ended(columns, chosen) if open_ended or not chosen else _read_regular(columns, chosen)
    )
    ids = columns.ids(read, unique=False)
    rows: NDArray
    if ids is not None:
        rows, count = ids.codes, len(ids.words)
    elif open_ended:  # with nothing else to mark it, a row with no labels is a blank line
        first_line = columns.header_line + 1 if columns.header or not columns.table.titles else read.lines[0]
        rows = read.lines - first_line
        count = int(rows[-1]) + 1
    else:
        rows, count = np.arange(len(read.lines)), len(read.lines)
    lists = split_labels(entries.words, source, options, one_each=len(entry_lines) > count)
    if ids is not None and max(map(len, lists), default=0) > 1:  # whole lists, so a second line is a slip
        columns.ids(read, unique=True)
    if not any(lists) and columns.role == "labels" and not options.classes:
        raise HmlcError(f"{source} names no class; check --delimiter and --label-columns")
    matrix = from_lists(
        source,
        ids.words if ids else None,
        count,
        rows[entry_lines],
        lists,
        entries.codes,
        columns.role,
        options,
    )
    return replace(matrix, split=columns.splits(read))


def _read_regular(columns: Columns, chosen: list[int]) -> tuple[Cells, NDArray, TextColumn]:
    """The columns about the rows; then the cells that name classes, and the row of each."""
    read = columns.grid.read([], chosen + columns.about_rows)
    parts = [read.texts[c] for c in chosen]
    merged = TextColumn.of(word for part in parts for word in part.words)
    starts = np.cumsum([0] + [len(part.words) for part in parts[:-1]])
    codes = np.concatenate(
        [merged.codes[start + part.codes] for start, part in zip(starts, parts, strict=True)]
    )
    return read, np.tile(np.arange(len(read.lines)), len(chosen)), TextColumn(codes, merged.words)


def _read_open_ended(columns: Columns, chosen: list[int]) -> tuple[Cells, NDArray, TextColumn]:
    """As `_read_regular`, for rows that have as many cells as labels."""
    rows = [row for row in columns.table.rows(columns.grid.start) if not is_remark(row.cells)]
    if not rows:
        raise HmlcError(f"{columns.table.name} holds only comments")
    if not columns.header and columns.options.id_column is None:
        columns.id = None if _start_with_labels(columns, rows) else 0
    skipped = set(range(columns.width)).difference(chosen) if columns.header else {columns.id}
    kept = [[cell for c, cell in enumerate(row.cells) if cell and c not in skipped] for row in rows]
    about = {c: TextColumn.of("".join(row.cells[c : c + 1]) for row in rows) for c in columns.about_rows}
    read = Cells(np.empty((len(rows), 0)), about, np.array([row.line for row in rows]))
    entry_lines = np.repeat(np.arange(len(rows)), [len(cells) for cells in kept])
    return read, entry_lines, TextColumn.of(cell for cells in kept for cell in cells)


def _start_with_labels(columns: Columns, rows: list[Row]) -> bool:
    """Whether the first cells are classes too, and not ids."""
    firsts = {row.cells[0] for row in rows}
    others = {cell for row in rows for cell in row.cells[1:] if cell}
    if not others or columns.known.issuperset(map(fold, firsts)):
        return True
    if firsts.isdisjoint(others):
        return False
    if columns.is_number(0) and len(firsts) == len(rows):
        raise HmlcError(
            f"{columns.table.name}: the first number of each line could be its id or a class; "
            "pass --id-column 1 or --id-column none"
        )
    return True
