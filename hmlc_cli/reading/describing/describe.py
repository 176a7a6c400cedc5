"""Each column's role: by the flags, else as the format says, else by the rules, else by asking."""

from dataclasses import replace

from hmlc_cli.reading.describing import features, ids, layout
from hmlc_cli.reading.describing.body import find_body
from hmlc_cli.reading.describing.columns import Column
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.describing.long import take_long
from hmlc_cli.reading.describing.separator import find_separator
from hmlc_cli.reading.describing.values import named_values, unnamed_values
from hmlc_cli.reading.headings import SPLIT_WORD, SPLITS
from hmlc_cli.reading.options import COLUMN_FLAGS, ReadOptions, Role
from hmlc_cli.reading.table import Table


def describe(table: Table, role: Role, options: ReadOptions, with_inputs: bool) -> Description:
    """`with_inputs` is for a table that may hold features or text."""
    table, options = _as_stated(table, role, options)
    found, stated = Description(find_body(table, role, options), role, options, with_inputs), table.stated
    found.take(found.present(options.ignore_columns))
    found.id = found.take(found.flagged("id_column")[:1] if options.id_column != "none" else ())
    if with_inputs:
        features.take_named(found)
    named = found.take(named_values(found))
    found.values = [] if role == "features" else named
    found.classes = found.take(found.named(stated.classes))
    found.take(found.named(*stated.ignored, stated.labels, stated.scores))

    found.split = found.take(_split(found))
    found.ignored = found.take(list(filter(ids.holds_folds, found.free)))
    if not options.id_column:
        found.id = found.take(ids.named_ids(found))
    if found.classes or take_long(found):
        found.layout = "long"
    else:
        _describe_rows(found)
    found.ignored = sorted(found.ignored + found.free, key=lambda column: column.position)
    return found


def _describe_rows(found: Description) -> None:
    """Of a table that has a line for each row, or for each of its labels."""
    options, has_inputs = found.options, found.with_inputs and _has_inputs(found)
    if not (found.id or options.id_column):
        found.id = found.take(ids.unnamed_ids(found, has_inputs))
    found.ignored += found.take(list(filter(ids.is_other_numbering, found.free)))
    if found.role != "features" and not (found.values or (options.label_columns and found.text)):
        found.values = found.take(unnamed_values(found, has_inputs))
    if found.with_inputs:
        found.images = found.take([column for column in found.free if column.kind == "bytes"][:1])
    if has_inputs:
        features.take_rest(found)
    if found.values:
        found.layout = layout.find_layout(found)
    if found.layout == "list":
        found.separator = find_separator(found)


def _as_stated(table: Table, role: Role, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Without the flags that the format has applied itself, and with what it says of absent labels."""
    stated, applied = table.stated, dict.fromkeys(set(table.used).intersection(COLUMN_FLAGS))
    options = replace(options, absent=options.absent or stated.absent, **applied)  # type: ignore[arg-type]
    if stated.classes or stated.absent:  # such a format writes a negative only where it means one
        options = replace(options, zeros="negative", absent=options.absent or options.zeros)
    if role == "features" and stated.labels == "values":  # bare lists, which may hold anything
        table = replace(table, stated=replace(stated, labels=None))
    return features.with_omitted(table, options), options


def _split(found: Description) -> list[Column]:
    """The column that is named like a split and holds one, or that holds several and nothing else."""
    for column in found.free:
        if column.kind != "text" or SPLITS.keys().isdisjoint(map(str.lower, column.given)):
            continue
        splits = {SPLITS.get(word.lower()) for word in column.words.words}
        is_beside_others = found.table.width > 2 if column.name else column.position and found.table.width > 3
        could_be_classes = column.is_about_classes or found.table.is_ragged or not is_beside_others
        if column.is_called(SPLIT_WORD) or (len(splits) > 1 and None not in splits and not could_be_classes):
            return [column]
    return []


def _has_inputs(found: Description) -> bool:
    """Whether a table has more than ids and labels: by the flags, or by other numbers, dates or a vector."""
    if found.role == "features" or found.text or found.features:
        return True
    if found.values and not found.table.stated.labels:
        return True
    others = [column for column in found.free if not column.is_about_classes]
    if found.body.header:
        could_be_labels = len(found.free) == 1 and not found.values
    else:
        rest = others[1:]
        could_be_labels = len(rest) < 2 or layout.hold_names(found, rest) or layout.hold_pairs(found, rest)
    measured = [column for column in others if column.kind not in ("labels", "text", "lists", "bytes")]
    measured = [column for column in measured if column.position or column.kind != "codes"]  # or the ids
    return not (could_be_labels or found.options.layout) and any(map(features.could_be_feature, measured))
