"""Which layout a table has: wide, long, or a list of labels per row."""

import re

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.headings import CLASS_WORD, SCORE_WORD, unfitness, words
from hmlc_cli.formats.matrix import Matrix, fold
from hmlc_cli.formats.options import ReadOptions, Role
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import Table
from hmlc_cli.formats.tabular.columns import Columns
from hmlc_cli.formats.tabular.lists import read_lists
from hmlc_cli.formats.tabular.long import find_long, read_long
from hmlc_cli.formats.tabular.wide import read_features, read_wide

_CLASS_NUMBERS = re.compile(r"[\d ;|,]*")


def read_table(source: Source, role: Role, options: ReadOptions) -> Matrix:
    """A table that holds one thing: labels, scores or features."""
    columns = Columns(_open(source, options), role, options)
    if role == "labels" and options.label_columns and options.layout != "long":
        chosen = columns.select(options.label_columns, "--label-columns")
        columns.find_id(chosen)
        return _read_labels(columns, chosen)
    if options.layout in (None, "long") and (found := find_long(columns)):
        return read_long(columns, *found)
    columns.find_id(columns.named(CLASS_WORD) if role != "features" else [])
    if role == "features":
        return read_features(columns, columns.free)
    texts = [c for c in columns.free if not columns.is_number(c) and not columns.is_class(c)]
    numbers = sorted(set(columns.free).difference(texts))
    if options.layout == "list" or (options.layout is None and _is_list(columns, numbers, texts)):
        return read_lists(columns, _list_columns(columns, texts))
    if not numbers:
        raise HmlcError(f"{source.name} has no column of numbers; check --delimiter, or try --layout list")
    if not columns.header:
        return read_wide(columns, columns.free)  # which names the first cell that is text
    remarks = [c for c in texts if not any(map(str.isdigit, columns.cells[c]))]  # the rest hold slips
    columns.note_ignored(remarks)
    return read_wide(columns, sorted(set(columns.free).difference(remarks)))


def read_combined(source: Source, options: ReadOptions) -> tuple[Matrix, Matrix | None]:
    """The labels and the features of a table that may hold both."""
    columns = Columns(_open(source, options), "features", options)
    listed = set(map(fold, options.classes or ())) if columns.header else set()
    chosen = columns.select(options.label_columns, "--label-columns")
    chosen = chosen or [c for c in columns.free if fold(columns.name(c)) in listed]
    columns.find_id(chosen or columns.named(CLASS_WORD))
    if not chosen:
        numbers = [c for c in columns.free if columns.is_number(c)]
        binary = [c for c in numbers if columns.is_label(c)]
        if binary == numbers or options.layout or (len(columns.free) < 3 and not columns.header):
            return read_table(source, "labels", options), None
        chosen = [c for c in columns.named(CLASS_WORD) if c not in numbers or columns.is_integer(c)]
        if len(chosen) != 1 or chosen[0] in binary:
            chosen = binary if all(map(columns.is_class, binary)) else []
        if not chosen:
            hint = f" ({listing(map(columns.name, binary))} could be)" if binary else ""
            raise HmlcError(
                f"{source.name}: which columns are labels{hint}? "
                "Name them with --label-columns A,B or FIRST..LAST, or in a file with --classes"
            )
    rest = sorted(set(columns.free).difference(chosen))
    return _read_labels(columns, chosen), read_features(columns, rest) if rest else None


def _open(source: Source, options: ReadOptions) -> Table:
    table = Table(source, options.delimiter)
    title = table.titles[-1].cells if table.titles and not options.delimiter else []
    if len(title) == 1 and CLASS_WORD.fullmatch(words(title[0])) and not table.is_sheet:
        lists = Table(source, "\t")  # "labels" above "cat;dog" is no title, and the semicolon no delimiter
        if lists.width == 1 and not Columns(table, "labels", options).header:
            return lists
    return table


def _read_labels(columns: Columns, chosen: list[int]) -> Matrix:
    """Columns known to be labels: one for each class, or ones that name classes."""
    columns.role = "labels"
    layout = columns.options.layout
    coded = any(columns.is_label(c) or columns.is_class(c) for c in chosen)
    if layout == "list" or (layout is None and (not coded or _numbers_classes(columns, chosen))):
        return read_lists(columns, chosen)
    return read_wide(columns, chosen)


def _is_list(columns: Columns, numbers: list[int], texts: list[int]) -> bool:
    filled = [c for c in numbers if any(columns.cells[c])]
    if not filled:
        return not columns.header or not numbers or bool(texts or columns.named(CLASS_WORD))
    if _numbers_classes(columns, filled):
        return True
    if columns.header:  # categories, beside numbers that are not labels, such as their codes
        binary = [c for c in filled if columns.is_label(c)]
        is_named = binary != filled and not set(texts).isdisjoint(columns.named(CLASS_WORD))
        return bool(texts) and columns.role == "labels" and (is_named or not binary)
    whole = all(cell.isdigit() for c in filled for cell in columns.cells[c] if cell)
    return whole and not all(map(columns.is_label, filled)) and (bool(texts) or columns.is_ragged)


def _numbers_classes(columns: Columns, chosen: list[int]) -> bool:
    """Whether the one column holds classes by number (``3``, ``16 0``), not the labels of one class."""
    if len(chosen) != 1 or (columns.header and chosen[0] not in columns.named(CLASS_WORD)):
        return False
    cells = columns.cells[chosen[0]]
    decimals = columns.role == "scores" and max(cell.count(",") for cell in cells) == 1
    if decimals or not all(map(_CLASS_NUMBERS.fullmatch, cells)):
        return False
    if all(map(columns.values.is_code, cells)):  # a file sorted by class may start with only 0 and 1
        cells = tuple(columns.grid.read([], chosen).texts[chosen[0]].words)
    return not all(map(columns.values.is_code, cells))


def _list_columns(columns: Columns, texts: list[int]) -> list[int]:
    if not columns.header:
        return columns.free
    named = columns.named(CLASS_WORD)
    texts = _fittest(columns, texts)
    chosen = [c for c in named if c in texts] or texts or _fittest(columns, named) or columns.free
    marks = {cell for c in chosen for cell in columns.cells[c] if cell}
    if not named and len(chosen) > 1 and len(marks) <= 2 and columns.options.layout is None:
        raise HmlcError(
            f"{columns.table.name} marks its labels with {listing(sorted(marks))}; write 1 and 0, "
            "or pass --layout list if those are the names of classes"
        )
    columns.note_ignored([c for c in columns.free if c not in chosen])
    return chosen


def _fittest(columns: Columns, candidates: list[int]) -> list[int]:
    """Of "labels" beside "predicted labels", the columns that name the classes which the role asks for."""
    naming = [c for c in candidates if not SCORE_WORD.fullmatch(words(columns.name(c)))] or candidates
    ranks = [unfitness(columns.name(c), columns.role) for c in naming]
    best = min(ranks, default=0)
    return [c for c, rank in zip(naming, ranks, strict=True) if rank == best]
