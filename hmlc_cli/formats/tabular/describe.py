"""Deciding a table's layout and each column's role: by the flags, else by evidence, else by asking."""

import logging
import re
from copy import copy
from dataclasses import replace

from hmlc_cli.errors import listing
from hmlc_cli.formats import lists
from hmlc_cli.formats.headings import CLASS_WORD, LABEL_STUDIO, LEVEL_WORD, REMARK_WORD, SCORE_WORD
from hmlc_cli.formats.levels import doubt_levels
from hmlc_cli.formats.selection import present_columns
from hmlc_cli.formats.table import JOINT, Table
from hmlc_cli.formats.tabular import ids, shapes
from hmlc_cli.formats.tabular.columns import Columns
from hmlc_cli.formats.tabular.description import Description
from hmlc_cli.formats.tabular.long import find_long
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)

_FREE_TEXT_ROWS = 20  # text that does not repeat in this many rows is a remark, not a nominal feature
_NOTE = re.compile("(remark|comment|note)s?")


def describe(table: Table, role: Role, options: ReadOptions, with_inputs: bool = False) -> Description:
    """`with_inputs` is for a table of labels that may hold features or text too."""
    columns = Columns(table, role, options, with_inputs or role == "features")
    if columns.header and columns.width == 1 < table.width and not (options.delimiter or table.is_sheet):
        columns = Columns(Table(table.source, "\t"), role, options, False)  # under "labels", ";" joins them
    found = Description(columns.grid, columns.first_line)
    if columns.has_inputs:
        found.text = columns.take(columns.stated("text"))
    features = columns.take(columns.stated("feature_columns") if columns.has_inputs else ())
    stated = _stated_values(columns)
    if role == "features":
        found.ignored, stated = columns.take(stated), []
    spare = stated + present_columns(columns.names, options.id_column)
    if "annotation_id" in columns.names:
        found.ignored += columns.take(c for c in columns.others(spare) if columns.names[c] in LABEL_STUDIO)
    found.split = ids.take_split(columns, spare)
    if role == "labels" and columns.has_inputs and not (stated or features or found.text):
        columns.has_inputs = _has_features(columns)
    if parts := find_long(columns, stated):
        found.form, found.values, found.classes = "long", columns.take(parts[:1]), columns.take(parts[1:])
        if options.id_column or ids.named_ids(columns, columns.free):
            found.id = ids.take_id(columns, [])
        if found.id is None:
            found.id = min(columns.free, key=columns.is_index)
        found.ignored += columns.others([found.id])
        return found
    levels = columns.named(LEVEL_WORD) if options.text else []
    spare = stated or (columns.named(CLASS_WORD) + levels if role != "features" else [])
    found.id = ids.take_id(columns, spare)
    found.ignored += ids.take_bookkeeping(columns, stated)
    if role != "features":
        _describe_values(columns, found, columns.take(stated or _find_values(columns)))
    if columns.has_inputs:
        found.ignored += ids.take_bookkeeping(columns, [], of_features=True)
        _describe_features(columns, found, features or columns.take(() if found.text else columns.free))
    found.ignored += columns.free
    return found


def _stated_values(columns: Columns) -> list[int]:
    """The columns that a flag names. --label-columns may be meant for another of the command's files."""
    options = columns.options
    if columns.role == "scores" and options.score_columns:
        return columns.stated("score_columns")
    present = present_columns(columns.names, options.label_columns)
    if columns.role == "labels" and options.label_columns:  # records with text may be new, and have no labels
        return columns.stated("label_columns") if present or not options.text else []
    if columns.role == "labels":
        listed = set(map(fold, options.classes or ())) if columns.has_inputs and columns.header else set()
        return [c for c in columns.free if fold(columns.names[c]) in listed]
    if not columns.header or re.fullmatch(r"[-\d.,]*", options.label_columns or ""):
        return []
    has_better = columns.role == "scores" and any(columns.unfit(c) < 2 for c in columns.others(present))
    return (
        [] if has_better or (columns.role == "scores" and any(map(columns.is_number, present))) else present
    )


def _has_features(columns: Columns) -> bool:
    """Whether a table has more than ids and labels: measurements, or a vector."""
    rest = columns.free[1:]
    if columns.options.layout or (not columns.header and (len(rest) < 2 or shapes.is_list(columns, rest))):
        return False
    trial = copy(columns)
    ids.take_id(trial, trial.named(CLASS_WORD))
    ids.take_bookkeeping(trial, [])
    free = trial.others(trial.named(CLASS_WORD))
    return any(columns.is_embedded(c) or (columns.is_number(c) and not columns.is_label(c)) for c in free)


def _find_values(columns: Columns) -> list[int]:
    """The columns of labels or scores, where no flag names them."""
    free, layout = columns.free, columns.options.layout
    numbers = [c for c in free if columns.is_number(c) or columns.is_class(c)]
    if columns.has_inputs:
        return [] if columns.options.label_columns else _labels_among_inputs(columns, numbers)
    texts = columns.others(numbers)
    if not free:
        raise columns.ask(f"no column is left for the {columns.role}; check --delimiter and --id-column")
    if shapes.holds_pairs(columns, free):
        return free
    if layout in ("list", "levels", "pairs") or (layout is None and shapes.is_list(columns, free)):
        return _naming_columns(columns, texts) if columns.header else _unnamed_list(columns)
    if not numbers and len(free) > 1:
        raise columns.ask("no column holds numbers; check --delimiter, or try --layout list")
    slips = [
        c
        for c in texts
        if not columns.header or any(map(columns.values.holds, filter(None, columns.cells[c])))
    ]
    return sorted(numbers + slips) or free


def _labels_among_inputs(columns: Columns, numbers: list[int]) -> list[int]:
    binary = [c for c in numbers if columns.is_label(c)]
    named = [c for c in columns.named(CLASS_WORD) if not columns.is_number(c) or columns.is_integer(c)]
    if len(named) == 1 and named[0] not in binary:
        return named
    if binary and (all(map(columns.is_class, binary)) or (columns.options.text and binary == columns.free)):
        return binary
    if columns.options.text and not binary and not named:
        return levels if len(levels := columns.named(LEVEL_WORD)) > 1 else []
    hint = f" ({listing(map(columns.name, sorted({*binary, *named})))} could be)" if binary or named else ""
    raise columns.ask(
        f"which columns are labels{hint}? "
        "Name them with --label-columns A,B or FIRST..LAST, or in a file with --classes"
    )


def _unnamed_list(columns: Columns) -> list[int]:
    """With no header, all the cells after the id are classes only if they are of one kind."""
    free = columns.free
    if columns.options.layout or columns.options.ignore_columns:
        return free
    kinds = [kind for c in free if (kind := set(columns.cells[c]) - {""})]
    apart = not columns.is_ragged and sum(map(len, kinds)) == len(set().union(*kinds))
    wordy = {all(cell.count(" ") > 2 for cell in kind) for kind in kinds}
    parts = [free] if columns.table.delimiter == " " else [[c] for c in free]
    is_long = len(free) == 1 < columns.width and not columns.is_unique(0)
    if (any(map(columns.is_prose, parts)) and not is_long) or (apart and len(wordy) > 1):
        shown = columns.joined(free)[0].replace(JOINT, ", ")
        raise columns.ask(
            f"nothing shows which cells of {shown[:60]!r} are classes; "
            f"name their columns with {columns.flag} (the first is 1), or pass --layout list if all are"
        )
    return free


def _naming_columns(columns: Columns, texts: list[int]) -> list[int]:
    """Of "labels", "predicted labels" and "title", the columns that name the classes this role asks for."""
    scoring = columns.named(SCORE_WORD, texts)
    naming = [c for c in texts if c not in scoring] or texts or columns.named(CLASS_WORD) or columns.free
    if columns.role == "scores" and scoring and not all(map(columns.is_embedded, scoring)):
        naming = scoring
    best = min(map(columns.unfit, naming))
    fittest = [c for c in naming if columns.unfit(c) == best]
    named, levels = columns.named(CLASS_WORD, fittest), columns.named(LEVEL_WORD, fittest)
    plain = [c for c in fittest if not columns.is_called(c, REMARK_WORD)]
    plain = [
        c for c in plain if len(fittest) == 1 or columns.names[c][-1:].isdigit() or not columns.is_prose([c])
    ]
    chosen = sorted({*named, *levels}) if len(levels) > 1 else named or plain or levels
    if columns.options.layout:
        return chosen or fittest
    marks = {cell for c in chosen for cell in columns.cells[c] if cell}
    if not named and len(chosen) > 1 and len(marks) <= 2:
        raise columns.ask(
            f"it marks its labels with {listing(sorted(marks))}; write 1 and 0, "
            "or pass --layout list if those are the names of classes"
        )
    # Columns that draw on the same names may be the truth and a model's answer, unless they are numbered.
    stems = {re.sub(r"\d+", "", columns.names[c]) for c in plain}
    rivals = len(stems) > 1 and len(levels) < 2 and columns.share_names(plain)
    if not chosen or (rivals and columns.role == "scores" and not (named and best < 2)):
        shown = listing(map(columns.name, fittest))
        raise columns.ask(f"which of {shown} holds the {columns.role}? Name it with {columns.flag}")
    return chosen


def _describe_values(columns: Columns, found: Description, chosen: list[int]) -> None:
    if not chosen:
        return
    scoring = [c for c in columns.named(SCORE_WORD, columns.free + chosen) if columns.is_embedded(c)]
    naming = [c for c in chosen if c not in scoring]
    if columns.role == "scores" and len(naming) == 1 and scoring:  # "cat;dog" beside "0.9;0.2"
        if lists.holds_vectors(columns.cells[naming[0]], "labels", columns.known):
            found.ignored, chosen = found.ignored + naming, scoring[:1]
        else:
            found.form, found.classes, found.values = "pairs", naming, scoring[:1]
        columns.take(scoring[:1])
    if not found.values:
        found.form = shapes.form_of(columns, chosen)
        found.values = chosen if found.form == "levels" else sorted(chosen)
        if found.form == "pairs":
            found.values = shapes.numbered_pairs(columns, chosen) or found.values
        elif found.form == "list" and not columns.options.layout:
            doubt_levels([columns.cells[c] for c in found.values[:6]], columns.table.name)
    if found.form != "wide":
        found.grid = replace(found.grid, short_rows=True, long_rows=columns.width - 1 in found.values)
        return
    varied = [c for c in chosen if columns.role == "labels" and len(set(columns.cells[c])) > 5]
    if measured := [c for c in varied if columns.is_number(c) and not columns.is_label(c)]:
        remedy = (
            "if they name classes, pass --layout list"
            if measured == chosen
            else "use --ignore-columns or --label-columns"
        )
        raise columns.ask(
            f"{found.grid.column(measured[0])} holds numbers that are not labels (1 or 0); {remedy}"
        )


def _describe_features(columns: Columns, found: Description, chosen: list[int]) -> None:
    for c in sorted(chosen):
        if columns.values.mostly(columns.cells[c]):
            found.features.append(c)
            if (
                c == 0
                and len(columns.rows) > 9
                and columns.counts_up(c)
                and not columns.options.feature_columns
            ):
                message = "%s: the feature in %s only numbers the rows; see --id-column and --ignore-columns"
                log.warning(message, columns.table.name, found.grid.column(c))
        elif columns.is_embedded(c):
            found.embedded.append(c)
        elif (
            (len(columns.rows) >= _FREE_TEXT_ROWS and columns.is_unique(c))
            or columns.is_prose([c])
            or columns.is_called(c, _NOTE)
        ):
            (found.nominal if columns.options.feature_columns else found.ignored).append(c)
        else:
            found.nominal.append(c)
    if columns.role == "features" and not found.has_inputs:
        raise columns.ask(
            "no column holds features; check --delimiter and --id-column, or name text with --text"
        )
