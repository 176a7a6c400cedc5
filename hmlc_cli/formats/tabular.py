"""Labels, scores and features from a table, whether wide, long or a list of labels per row."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats import codes, pairs
from hmlc_cli.formats.cells import Cells, TextColumn
from hmlc_cli.formats.columns import CLASS_WORD, SPLITS, VALUE_WORD, Columns
from hmlc_cli.formats.matrix import Matrix, fold, repeats
from hmlc_cli.formats.nominal import one_hot
from hmlc_cli.formats.numbers import is_missing
from hmlc_cli.formats.options import ReadOptions, Role
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import Table

log = logging.getLogger(__name__)


def read_table(source: Source, role: Role, options: ReadOptions) -> Matrix:
    """A table that holds one thing: labels, scores or features."""
    columns = Columns(Table(source, options.delimiter), role, options)
    if role == "labels" and options.label_columns and options.layout != "long":
        chosen = columns.select(options.label_columns, "--label-columns")
        return _read_labels(columns, columns.take_id(chosen), chosen)
    if options.layout in (None, "long") and (found := _find_long(columns)):
        return _read_long(columns, *found)
    id_column = columns.take_id()
    texts = [c for c in columns.free if not columns.is_number(c)]
    numbers = sorted(set(columns.free).difference(texts))
    if role == "features":
        return _read_features(columns, id_column, numbers, texts)
    if options.layout == "list" or (options.layout is None and _is_list(columns, id_column, numbers, texts)):
        return _read_lists(columns, id_column, _list_columns(columns, texts))
    if not numbers:
        raise HmlcError(f"{source.name} has no column of numbers; check --delimiter, or try --layout list")
    if texts and (columns.header is None or any(fold(columns.name(c)) in columns.known for c in texts)):
        numbers, texts = columns.free, []  # reading them names the cell at fault
    _note_ignored(columns, texts)
    return _read_wide(columns, id_column, numbers)


def read_combined(source: Source, options: ReadOptions) -> tuple[Matrix, Matrix | None]:
    """The labels and the features of a table that may hold both."""
    columns = Columns(Table(source, options.delimiter), "features", options)
    if options.label_columns:
        chosen = columns.select(options.label_columns, "--label-columns")
    else:
        listed = set(map(fold, options.classes or ()))
        chosen = [c for c in columns.free if columns.header and fold(columns.name(c)) in listed]
    id_column = columns.take_id(chosen)
    if not chosen:
        measured = [c for c in columns.free if columns.is_number(c) and not columns.is_label(c)]
        if not measured or options.layout or (len(columns.free) < 3 and not columns.header):
            return read_table(source, "labels", options), None
        chosen = [c for c in columns.named(CLASS_WORD) if not columns.is_number(c)]
        binary = [c for c in columns.free if columns.is_number(c) and c not in measured]
        if not chosen and columns.known.issuperset(fold(columns.name(c)) for c in binary):
            chosen = binary
    if not chosen:
        names = [columns.name(c) for c in columns.free if columns.is_label(c)]
        hint = f" ({listing(names)} could be)" if names else ""
        raise HmlcError(
            f"{source.name}: which columns are labels{hint}? "
            "Name them with --label-columns A,B or FIRST..LAST, or in a file with --classes"
        )
    labels = _read_labels(columns, id_column, chosen)
    rest = [c for c in columns.free if c not in chosen]
    numbers = [c for c in rest if columns.is_number(c)]
    if not rest:
        return labels, None
    return labels, _read_features(columns, id_column, numbers, sorted(set(rest).difference(numbers)))


def _read_labels(columns: Columns, id_column: int | None, chosen: list[int]) -> Matrix:
    """Columns known to be labels: one for each class, or ones that name classes."""
    columns.role = "labels"
    coded = [c for c in chosen if columns.is_label(c) or fold(columns.name(c)) in columns.known]
    if columns.options.layout == "list" or (not coded and columns.options.layout is None):
        return _read_lists(columns, id_column, chosen)
    return _read_wide(columns, id_column, chosen)


def _find_long(columns: Columns) -> tuple[int, int, int] | None:
    """The id, class and value columns, if the table is long."""
    forced = columns.options.layout == "long"
    free = [c for c in columns.free if columns.name(c)] if len(columns.free) == 4 else columns.free
    if len(free) < 3 or (
        columns.role == "features" and not forced and columns.header != ["id", "feature", "value"]
    ):
        return None
    values = [c for c in columns.named(VALUE_WORD) if columns.is_number(c) and c != free[0]]
    values.sort(key=lambda c: columns.name(c).lower() == "label")
    classes = [c for c in columns.named(CLASS_WORD) if c not in values[:1]]
    classes = [c for c in classes if not columns.is_number(c) or (columns.is_integer(c) and len(free) < 5)]
    classes.sort(key=lambda c: (c == free[0], columns.is_number(c)))
    if values and classes and len(free) <= 6 and fold(columns.name(values[0])) not in columns.known:
        id_column = columns.take_id([classes[0], values[0]])
        rest = [c for c in free if c not in (classes[0], values[0])]
        return rest[0] if id_column is None else id_column, classes[0], values[0]
    first, second, third = free[:3]
    if forced:
        return first, second, third
    if len(free) > 3 or not columns.is_number(third) or not any(columns.cells(third)):
        return None
    if not columns.is_number(second):
        repeats = not columns.is_unique(first) or not columns.header
        return (first, second, third) if repeats or columns.name(third) == "value" else None
    if not columns.header and columns.is_integer(second) and not columns.is_label(second):
        if not columns.is_unique(first) and not columns.is_number(first):
            return first, second, third
        if columns.is_integer(first) and not columns.is_unique(first):
            raise HmlcError(
                f"{columns.table.name} could hold three classes, or a row number, a class number and a value; "
                "pass --layout wide or --layout long"
            )
    return None


def _read_long(columns: Columns, id_column: int, class_column: int, value_column: int) -> Matrix:
    cells = columns.grid.read([value_column], [id_column, class_column])
    return pairs.from_pairs(
        columns.table.name,
        cells.texts[id_column],
        cells.texts[class_column],
        cells.numbers[:, 0],
        lambda pair: columns.table.place(cells.lines[pair]),
        columns.role,
        columns.options,
    )


def _read_wide(columns: Columns, id_column: int | None, numbers: list[int]) -> Matrix:
    table, role = columns.table, columns.role
    names = _names(columns, numbers)
    if role == "labels":
        _refuse_other_numbers(columns, numbers)
        cells = columns.grid.read(numbers, _row_columns(columns, id_column), np.float32, codes.encode)
        codes.settle(cells.numbers, table.name, columns.options)
    else:
        cells = columns.grid.read(
            numbers, _row_columns(columns, id_column), np.float64, codes.refuse_stray_nan
        )
    ids = _ids(columns, cells, id_column)
    return Matrix(cells.numbers, table.name, ids, names, split=_split(columns, cells))


def _read_features(columns: Columns, id_column: int | None, numbers: list[int], texts: list[int]) -> Matrix:
    table = columns.table
    if not numbers and not texts:
        raise HmlcError(f"{table.name} has ids but no features; check --delimiter and --id-column")
    free_text = [c for c in texts if len(columns.rows) >= 20 and columns.is_unique(c)]
    _note_ignored(columns, free_text)
    texts = [c for c in texts if c not in free_text]
    names = _names(columns, numbers)
    cells = columns.grid.read(numbers, texts + _row_columns(columns, id_column), np.float32)
    values = cells.numbers
    if texts:
        log.info("%s: made one feature for each value of %s", table.name, listing(map(columns.name, texts)))
        blocks, names = [values], names or [columns.name(c) for c in numbers]
        for c in texts:
            column = pairs.merge_spellings(cells.texts[c], table.name, columns.options)
            levels = sorted(word for word in column.words if not is_missing(word) or word.lower() == "none")
            position = {level: i for i, level in enumerate(levels)}
            which = np.array([position.get(word, np.nan) for word in column.words])[column.codes]
            blocks.append(one_hot(which, len(levels), table.name))
            names += [f"{columns.name(c)}={level}" for level in levels]
        values = np.hstack(blocks)
    ids = _ids(columns, cells, id_column)
    return Matrix(values, table.name, ids, names, oriented=bool(texts), split=_split(columns, cells))


def _is_list(columns: Columns, id_column: int | None, numbers: list[int], texts: list[int]) -> bool:
    filled = [c for c in numbers if any(columns.cells(c))]
    if not filled:
        return not columns.header or bool(texts) or bool(columns.named(CLASS_WORD)) or not numbers
    if not all(columns.is_integer(c) or set(columns.cells(c)) > {""} for c in filled):
        return bool(texts) and columns.role == "labels" and not any(map(columns.is_label, filled))
    if any(map(columns.is_label, filled)):
        return False
    whole = all(cell.isdigit() for c in filled for cell in columns.cells(c) if cell)
    if columns.header:
        return (bool(texts) and columns.role == "labels") or (whole and filled == columns.named(CLASS_WORD))
    return bool(texts) or (whole and (columns.is_ragged or len(filled) == 1))


def _list_columns(columns: Columns, texts: list[int]) -> list[int]:
    named = columns.named(CLASS_WORD)
    chosen = [c for c in named if c in texts] or texts or named or columns.free
    if not columns.header:
        return columns.free
    vocabulary = {cell for c in chosen for cell in columns.cells(c) if cell}
    if not named and len(chosen) > 1 and len(vocabulary) <= 2:
        raise HmlcError(
            f"{columns.table.name} marks its labels with {listing(sorted(vocabulary))}; write 1 and 0, "
            "or pass --layout list if those are the names of classes"
        )
    _note_ignored(columns, [c for c in columns.free if c not in chosen])
    return chosen


def _read_lists(columns: Columns, id_column: int | None, chosen: list[int]) -> Matrix:
    table, options = columns.table, columns.options
    split = None
    open_ended = columns.is_ragged and (not columns.header or chosen[-1:] == [columns.width - 1])
    if open_ended or not chosen or (not columns.header and (columns.width > 2 or options.layout)):
        ids, count, rows, cells = _ragged_cells(columns, id_column, chosen)
    else:
        read = columns.grid.read([], chosen + _row_columns(columns, id_column))
        parts = [read.texts[c] for c in chosen]
        merged = TextColumn.of(word for part in parts for word in part.words)
        starts = np.cumsum([0] + [len(part.words) for part in parts])
        cells = TextColumn(
            np.concatenate(
                [merged.codes[start + part.codes] for start, part in zip(starts, parts, strict=False)]
            ),
            merged.words,
        )
        ids, count, rows = None, len(read.lines), np.arange(len(read.lines))
        if id_column is not None:
            ids, rows = _named_rows(columns, read.texts[id_column], read.lines), read.texts[id_column].codes
            count = len(ids)
        if (by_line := _split(columns, read)) is not None:
            split = np.zeros(count, np.uint8)
            split[rows] = by_line
        rows = np.tile(rows, len(chosen))
    one_each = len(rows) > count
    lists = pairs.split_labels(cells.words, table.name, options, one_each)
    matrix = pairs.from_lists(table.name, ids, count, rows, lists, cells.codes, columns.role, options)
    return replace(matrix, split=split)


def _ragged_cells(
    columns: Columns, id_column: int | None, chosen: list[int]
) -> tuple[list[str] | None, int, NDArray, TextColumn]:
    """Rows that hold as many cells as they have labels."""
    read = [row for row in columns.table.rows(columns.grid.start) if row.cells[0][:1] != "#"]
    if not columns.header and columns.options.id_column is None:
        firsts = {row.cells[0] for row in read}
        are_labels = all(len(row.cells) == 1 for row in read) or (
            not columns.is_number(0)
            and (
                firsts.intersection(cell for row in read for cell in row.cells[1:])
                or columns.known.issuperset(map(fold, firsts))
            )
        )
        id_column = None if are_labels else 0
    skipped = {id_column} | (set(range(columns.width)).difference(chosen) if columns.header else set())
    kept = [[cell for c, cell in enumerate(row.cells) if cell and c not in skipped] for row in read]
    lines = np.array([row.line for row in read])
    if id_column is None:  # with nothing else to mark it, a row with no labels is a blank line
        above = columns.table.sample[0].line if columns.header else 0
        ids, rows = None, lines - (1 + above if not columns.table.titles or above else lines[0])
    else:
        names = TextColumn.of(row.cells[id_column] for row in read)
        ids, rows = _named_rows(columns, names, lines), names.codes
    cells = TextColumn.of(cell for row in kept for cell in row)
    return ids, int(rows.max()) + 1, np.repeat(rows, [len(row) for row in kept]), cells


def _row_columns(columns: Columns, id_column: int | None) -> list[int]:
    return [c for c in (id_column, columns.split) if c is not None]


def _names(columns: Columns, chosen: list[int]) -> list[str] | None:
    if not columns.header:
        return None
    names = [columns.name(c) for c in chosen]
    place = columns.table.place(columns.table.sample[0].line)
    if "" in names:
        raise HmlcError(
            f"{place}: column {chosen[names.index('')] + 1} has no name; name it, or skip it with --ignore-columns"
        )
    if repeated := repeats(names):
        raise HmlcError(
            f"{place}: the header repeats {listing(repeated)}; rename or remove one of the columns"
        )
    return names


def _named_rows(columns: Columns, column: TextColumn, lines: NDArray) -> list[str]:
    if "" in column.words:
        line = lines[np.argmax(column.codes == column.words.index(""))]
        raise HmlcError(f"{columns.table.place(line)} has no id; fill it in or remove the row")
    return column.words


def _ids(columns: Columns, cells: Cells, id_column: int | None) -> list[str] | None:
    if id_column is None:
        return None
    column = cells.texts[id_column]
    ids = _named_rows(columns, column, cells.lines)
    if len(ids) < len(column.codes):
        again = int(np.argmax(column.codes != np.arange(len(column.codes))))
        first = column.codes[again]
        raise HmlcError(
            f"{columns.table.place(cells.lines[again])} repeats the id {ids[first]!r} of "
            f"{'row' if columns.table.is_sheet else 'line'} {cells.lines[first]}; "
            "keep one, or choose another column with --id-column"
        )
    return ids


def _split(columns: Columns, cells: Cells) -> NDArray[np.uint8] | None:
    if columns.split is None:
        return None
    column = cells.texts[columns.split]
    split = np.array([SPLITS.get(word.lower(), 255) for word in column.words], np.uint8)[column.codes]
    if split.max() == 255:
        row = int(split.argmax())
        raise HmlcError(
            f"{columns.table.place(cells.lines[row])}: {column.words[column.codes[row]]!r} is not a split; "
            "write train, val or test"
        )
    return split


def _refuse_other_numbers(columns: Columns, numbers: list[int]) -> None:
    other = [
        c
        for c in numbers
        if len(set(columns.cells(c))) > 5 and not columns.is_label(c) and columns.is_number(c)
    ]
    if other:
        remedy = (
            "is this the file of scores?"
            if len(other) == len(numbers)
            else "use --ignore-columns or --label-columns"
        )
        raise HmlcError(
            f"{columns.table.name}: {columns.grid.column(other[0])} holds numbers that are not labels (1 or 0); {remedy}"
        )


def _note_ignored(columns: Columns, ignored: list[int]) -> None:
    if ignored:
        names = listing(map(columns.name, ignored))
        log.warning("%s: ignored the column%s %s", columns.table.name, "s" * (len(ignored) > 1), names)
