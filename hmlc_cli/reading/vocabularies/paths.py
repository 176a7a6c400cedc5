"""A list of paths, or a table with one column for each level."""

import re
from collections.abc import Sequence

from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.paths import Naming, from_paths
from hmlc_cli.reading.headings import LEVEL_WORD, words
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.table import tidy
from hmlc_cli.reading.vocabularies.doubts import check_first_row, doubt
from hmlc_cli.reading.vocabularies.sheet import MISSING, NAME_HEADINGS, Sheet, find_column, read_sheet

_SEPARATORS = (" > ", "/", "->", ">", "::", "|", "\\")
_PATHS = ("path", "paths", "full path", "class path", "category path", "lineage")
_RANKS = ("leaf", "label", "name", "parent", "child", "grandparent", "path", "make", "model")
_NUMBERED_LEVEL = re.compile(r"(?:.* )?(?:l|lvl|level|tier|depth) ?(\d+)")


def read_paths(
    source: Source,
    columns: Sequence[str] = (),
    header: bool | None = None,
    separator: str | None = None,
    naming: Naming = "short",
    as_written: bool = False,
) -> Hierarchy:
    """Read `a/b/c` lines, a column of such paths, or levels from left to right (or in `columns`)."""
    lines = None if columns else _lines(source, header, separator)
    sheet = lines or read_sheet(source, _is_header, header, columns)
    levels = sheet.chosen or (_level_columns(sheet.header) if sheet.header else range(sheet.width))
    sheet.note_unused(*levels)
    paths = [[row.cell(column) for column in levels] for row in sheet.rows]
    for path in paths:
        while len(path) > 1 and path[-1] in MISSING:
            path.pop()
    divider = separator or _usual_separator([text for path in paths for text in path])
    wide = [path for path in paths if len(path) > 1]
    if wide and not (columns or as_written):
        _check_levels(wide, divider, sheet, header)
    if not wide:
        texts = [text.removeprefix(divider).removesuffix(divider) for (text,) in paths]
        paths = [list(map(tidy, text.split(divider))) for text in texts]
    for row, path in zip(sheet.rows, paths, strict=True):
        if not all(path):
            raise HmlcError(
                f"{sheet.place(row)}: a level of this path is empty; "
                "give every class with all its ancestors, or choose the levels with --columns"
            )
    if max(map(len, paths)) == 1 and not as_written:
        raise doubt(f"{sheet.name}: no path has a second level", "give --separator")
    try:
        return from_paths(paths, (separator or "/") if wide else divider, naming)
    except HmlcError as error:
        raise HmlcError(f"{sheet.name}: {error}") from None


def names_levels(cells: Sequence[str]) -> bool:
    """Whether a row reads as the headings of levels, such as `level 1, level 2` or `genus, species`."""
    headings = [words(text) for text in cells if text]
    return 2 * sum(text in _RANKS or bool(LEVEL_WORD.fullmatch(text)) for text in headings) > len(headings)


def _lines(source: Source, header: bool | None, separator: str | None) -> Sheet | None:
    """The file as one column, unless it is more like a table. Names in a path may hold commas."""
    if source.kind != "text":
        return None
    sheet = read_sheet(source, lambda cells: words(cells[0]) in _PATHS, header, delimiter="\t")
    texts = [row.cell(0) for row in sheet.rows]
    divider = separator or _usual_separator(texts)
    paths = sum(divider in text for text in texts)
    tables = sum(bool(re.search(r"[,;]\S" if paths else "[,;]", text)) for text in texts)
    return sheet if sheet.width == 1 and (separator in (",", ";") or 2 * tables <= paths) else None


def _is_header(cells: list[str]) -> bool:
    is_named = names_levels(cells) or find_column(cells, _PATHS) is not None
    return (is_named and (len(cells) > 1 or words(cells[0]) in _PATHS)) or len(_numbered_levels(cells)) > 1


def _level_columns(header: list[str]) -> list[int]:
    """A column of paths; else numbered levels in their order, then a label; else all but ids and codes."""
    if (path := find_column(header, _PATHS)) is not None:
        return [path]
    if len(numbered := _numbered_levels(header)) > 1:
        label = find_column(header, ("leaf", *NAME_HEADINGS))
        return numbered if label is None else [*numbered, label]
    return [column for column, text in enumerate(header) if words(text) not in ("", "id", "index", "code")]


def _numbered_levels(header: list[str]) -> list[int]:
    found = [(_NUMBERED_LEVEL.fullmatch(words(text)), column) for column, text in enumerate(header)]
    return [column for _, column in sorted((int(level[1]), column) for level, column in found if level)]


def _usual_separator(texts: Sequence[str]) -> str:
    counts = {separator: sum(separator in text for text in texts) for separator in _SEPARATORS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else "/"


def _check_levels(paths: list[list[str]], divider: str, sheet: Sheet, header: bool | None) -> None:
    if 2 * sum(any(divider in text for text in path) for path in paths) > len(paths) > 1:
        raise HmlcError(
            f"{sheet.name}: has both several columns and {divider!r} within them; "
            "name the column of paths, or those of the levels, with --columns"
        )
    if header is None and not sheet.header:
        check_first_row(paths, sheet.place(sheet.rows[0]))
    ends = {(path[0], path[-1]) for path in paths}
    firsts, lasts = map(set, zip(*ends, strict=True))
    if len(set(map(len, paths))) == 1 and len(ends) == len(firsts) > len(lasts):
        raise doubt(
            f"{sheet.name} looks upside down: it puts {paths[0][0]!r} above {paths[0][-1]!r}",
            "give the levels from the top with --columns",
        )
