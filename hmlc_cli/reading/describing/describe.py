"""Each column's role: by the flags, else as the format says, else by the rules, else by asking."""

from hmlc_cli.reading.describing import bookkeeping, features, layout, values
from hmlc_cli.reading.describing.description import Body, Description, Layout
from hmlc_cli.reading.describing.sample import Sample
from hmlc_cli.reading.describing.separator import find_separator
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.selection import present_columns


def describe(body: Body, role: Role, options: ReadOptions, with_inputs: bool = False) -> Description:
    """`with_inputs` is for a table of labels that may hold features or text too."""
    sample, with_inputs = Sample(body, role, options), with_inputs or role == "features"
    _follow_flags(sample, with_inputs)
    sample.give("split", bookkeeping.find_split(sample))
    sample.give("id", bookkeeping.named_id(sample))
    form = "long" if layout.is_long(sample) else _row_by_row(sample, with_inputs)
    separator, whole_names = find_separator(sample) if form == "list" else (None, frozenset())

    used = {"layout", "id_column", "score_columns" if role == "scores" else "label_columns"}
    used |= {f"column {item}" for item in present_columns(sample.names, options.ignore_columns)}
    for flag, applies in (("feature_columns", with_inputs), ("separator", form == "list")):
        used |= {flag} if applies else set()
    used |= set() if body.table.is_named else {"header", "decimal"}
    sample.give("ignored", sample.free)
    roles = {name: [column.position for column in columns] for name, columns in sample.roles.items()}
    return Description(body, form, features.meanings(sample), separator, whole_names, used, **roles)


def _follow_flags(sample: Sample, with_inputs: bool) -> None:
    options, stated = sample.options, sample.stated
    sample.give("dropped", sample.present(options.ignore_columns))
    sample.give("id", sample.flagged("id_column")[:1] if options.id_column != "none" else ())
    if with_inputs:
        features.give_named(sample)
    sample.give(
        "dropped" if sample.role == "features" else "values", values.named_values(sample, with_inputs)
    )
    sample.give("classes", sample.named(stated.classes))
    sample.give("dropped", sample.named(*stated.ignored, stated.labels, stated.scores))


def _row_by_row(sample: Sample, with_inputs: bool) -> Layout | None:
    """The roles in a table that has a line for each row, or for each of its labels; and its layout."""
    roles, options = sample.roles, sample.options
    is_flagged = roles["text"] or roles["features"] or (roles["values"] and not sample.stated.labels)
    has_inputs = sample.role == "features" or (with_inputs and bool(is_flagged or _has_measurement(sample)))
    sample.give("id", bookkeeping.unnamed_id(sample, has_inputs))
    sample.give("ignored", [c for c in sample.free if not c.says_classes and bookkeeping.keeps_books(c)])
    if sample.role != "features" and not (roles["values"] or (options.label_columns and roles["text"])):
        sample.give("values", values.find_values(sample, has_inputs))
    if with_inputs:
        sample.give("images", [column for column in sample.free if column.is_bytes][:1])
    if has_inputs:
        features.give_rest(sample)
    return layout.find_layout(sample) if roles["values"] else None


def _has_measurement(sample: Sample) -> bool:
    """Whether a table has more than ids and labels: numbers that are not labels, dates or a vector."""
    free = [column for column in sample.free if not column.says_classes]
    if sample.body.header:
        could_be_labels = len(free) == len(sample.free) == 1 and not sample.roles["values"]
    else:
        could_be_labels = len(free) < 3 or layout.name_classes(sample, free[1:])
        could_be_labels = could_be_labels or layout.holds_pairs(sample, free[1:])
    measured = [c for c in free if c.is_vector or c.is_map or c.is_date or (c.is_number and not c.is_label)]
    return not (could_be_labels or sample.options.layout) and any(map(features.could_be_feature, measured))
