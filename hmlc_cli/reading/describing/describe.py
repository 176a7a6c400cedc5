"""Each column's role: by the flags, else as the format says, else by the rules, else by asking."""

from dataclasses import replace

from hmlc_cli.data.columns import Columns
from hmlc_cli.reading import headings
from hmlc_cli.reading.describing import bookkeeping, features, layout, values
from hmlc_cli.reading.describing.description import Body, Description
from hmlc_cli.reading.describing.long import find_long
from hmlc_cli.reading.describing.sample import Column, Sample
from hmlc_cli.reading.describing.separator import find_separator, refuse_other_contents
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.selection import present_columns
from hmlc_cli.reading.values import is_missing
from hmlc_cli.reading.words import JOINT


def describe(body: Body, role: Role, options: ReadOptions, with_inputs: bool = False) -> Description:
    """`with_inputs` is for a table of labels that may hold features or text too."""
    sample, with_inputs = Sample(body, role, options), with_inputs or role == "features"
    sample.take(sample.present(options.ignore_columns))
    text, inputs = _named_inputs(sample) if with_inputs else ([], [])
    named = values.named_values(sample, with_inputs)
    spare = named + sample.present(options.id_column)
    sample.take(c for c in sample.named(*sample.stated.ignored, sample.stated.labels) if c not in spare)
    sample.take(c for c in sample.named(sample.stated.scores) if c not in spare)
    if role == "features":
        named, _ = [], sample.take(named)
    split = sample.take([bookkeeping.find_split(sample, sample.others(spare))])
    row_id = bookkeeping.named_id(sample, sample.others(named))
    used = {
        "layout",
        "id_column",
        *(f"column {item}" for item in present_columns(sample.names, options.ignore_columns)),
    }
    used |= {"feature_columns"} if with_inputs else set()
    used |= {"score_columns" if role == "scores" else "label_columns"}
    used |= set() if body.table.is_named else {"header", "decimal"}
    found = Description(body, split=_first(split), text=_positions(text), used=frozenset(used))

    if sample.stated.classes and row_id:
        long = [row_id, *named, *sample.named(sample.stated.classes)]
    else:
        long = [] if text or inputs else find_long(sample, row_id, named)
    if long:
        sample.take(long)
        row_id, value, *classes = long
        found = replace(found, layout="long", id=row_id.position, values=[value.position])
        return replace(found, classes=_positions(classes), ignored=_positions(sample.free))

    sample.take([row_id])
    ignored = sample.take(filter(bookkeeping.keeps_books, sample.others(named)))
    is_stated = bool(sample.stated.labels or sample.stated.scores)
    has_inputs = with_inputs and (
        role == "features"
        or bool(text or inputs or (named and not is_stated))
        or _has_measurement(sample, named)
    )
    row_id = row_id or next(iter(sample.take([_unnamed_id(sample, named, has_inputs)])), None)
    found = replace(found, id=None if row_id is None else row_id.position)
    if role != "features" and not (options.label_columns and text and not named):
        found = _with_values(found, sample, sample.take(named or values.find_values(sample, has_inputs)))
    if with_inputs:
        found = replace(found, images=_first(sample.take([c for c in sample.free if c.is_bytes][:1])))
    if has_inputs:
        found = _with_features(found, sample, inputs)
    return replace(found, ignored=sorted(_positions(ignored + sample.free)))


def describe_inputs(body: Body, columns: Columns, options: ReadOptions) -> Description:
    """A table of new rows, which has the columns that a model was trained on."""
    sample = Sample(body, "features", options)
    stated = sample.named(sample.stated.text)
    text = _positions(stated) if stated and len(columns.text) == 1 else None
    text = text or features.find_by_name(body, columns.text, "the model")
    chosen = features.find_by_name(body, [column.name for column in columns.features], "the model")
    sample.take(sample.columns[position] for position in text + chosen)
    free = [column for column in sample.free if not column.is_called(headings.CLASS_WORD)]
    row_id = bookkeeping.named_id(sample, free)
    if row_id is None and not options.id_column:
        row_id = next((c for c in free[:1] if (c.is_text or c.is_counter) and c.is_unique), None)
    found = Description(body, features=chosen, text=text, columns=columns)
    return replace(found, id=None if row_id is None else row_id.position)


def _named_inputs(sample: Sample) -> tuple[list[Column], list[Column]]:
    """The columns of text, and those of features if a flag or an earlier table names them."""
    options = sample.options
    wants_text = options.text or sample.role == "features"
    is_stated = wants_text and sample.stated.text and not sample.present(options.text)
    text = sample.take(sample.named(sample.stated.text) if is_stated else sample.flagged("text"))
    if options.columns is None or not sample.body.header:
        return text, sorted(sample.take(sample.flagged("feature_columns")), key=lambda c: c.position)
    names = [column.name for column in options.columns.features]
    found = features.find_by_name(sample.body, names, "the training rows")
    return text, sample.take(sample.columns[position] for position in found)


def _has_measurement(sample: Sample, named: list[Column]) -> bool:
    """Whether a table has more than ids and labels: numbers that are not labels, or a vector."""
    free = [column for column in sample.others(named) if not values.says_classes(column)]
    if not sample.body.header:
        rest = free[1:]
        if len(rest) < 2 or layout.name_classes(sample, rest) or layout.holds_pairs(sample, rest):
            return False
    elif not named and len(free) == len(sample.free) == 1:
        return False
    measured = [c for c in free if c.is_vector or c.is_map or c.is_date or (c.is_number and not c.is_label)]
    return not sample.options.layout and any(features.could_be_feature(sample, c) for c in measured)


def _unnamed_id(sample: Sample, named: list[Column], has_inputs: bool) -> Column | None:
    spare = sample.named(sample.stated.text) + (named or [c for c in sample.free if values.says_classes(c)])
    if not named and sample.role != "features":
        levels = [column for column in sample.free if column.is_called(headings.LEVEL_WORD)]
        spare += levels if len(levels) > 1 else []
    free = sample.others(spare)
    if len(free) > 1 and not (sample.body.header or named or has_inputs or sample.options.id_column):
        if layout.holds_pairs(sample, free):
            return None
        if sample.options.layout in ("list", "levels") or layout.name_classes(sample, free[1:]):
            return bookkeeping.id_of_list(sample, free[0], free[1:])
    return bookkeeping.unnamed_id(sample, free, has_inputs)


def _with_values(found: Description, sample: Sample, chosen: list[Column]) -> Description:
    if not chosen:
        return found
    if sample.role == "scores" and len(chosen) == 1 and (classes := values.scored_classes(sample, chosen[0])):
        return replace(
            found, layout="pairs", values=_positions(chosen), classes=_positions(sample.take(classes))
        )
    form = layout.find_layout(sample, chosen)
    if form == "levels":
        chosen = chosen if sample.options.layout else layout.top_down(chosen)
    else:
        chosen = sorted(chosen, key=lambda column: column.position)
        chosen = (form == "pairs" and layout.numbered_pairs(chosen)) or chosen
    found = replace(found, layout=form, values=_positions(chosen))
    if form == "list":
        return _with_separator(found, sample, chosen)
    varied = [c for c in chosen if c.is_number and not c.is_label and len(set(c.cells)) > 5]
    if form == "wide" and sample.role == "labels" and varied:
        remedy = "if they name classes, pass --layout list"
        remedy = remedy if varied == chosen else "use --ignore-columns or --label-columns"
        raise sample.ask(f"column {str(varied[0])!r} holds numbers that are not labels (1 or 0); {remedy}")
    return found


def _with_separator(found: Description, sample: Sample, chosen: list[Column]) -> Description:
    flag, cells = sample.options.separator, sample.body.joined(found.values)
    items = list(dict.fromkeys(item for cell in cells.words for item in cell.split(JOINT)))
    whole = frozenset(items) if flag == "none" else sample.options.known.intersection(items)
    found = replace(found, whole_names=whole, used=found.used | {"separator"})
    if flag or any(column.is_nested for column in chosen):
        refuse_other_contents(sample, [] if flag else [item for item in items if item not in whole])
        return replace(found, separator={"space": " ", "none": None}.get(flag or "none", flag))
    repeats = found.id is not None and not sample.columns[found.id].is_unique
    one_each = repeats or any(JOINT in cell for cell in cells.words)
    return replace(found, separator=find_separator(sample, [i for i in items if not is_missing(i)], one_each))


def _with_features(found: Description, sample: Sample, chosen: list[Column]) -> Description:
    earlier = sample.options.columns if sample.body.header else None
    if not chosen and earlier is None and (not found.text or sample.options.features_beside_text):
        chosen = sample.take([column for column in sample.free if features.could_be_feature(sample, column)])
    if sample.role == "features" and not (chosen or found.text or found.images is not None):
        raise sample.ask(
            "no column holds features; check --delimiter and --id-column, or name text with --text"
        )
    likes = earlier.features if earlier else [None] * len(chosen)
    meanings = tuple(features.meaning(sample, *pair) for pair in zip(chosen, likes, strict=True))
    columns = Columns(meanings, tuple(map(sample.body.name, found.text)))
    return replace(found, features=_positions(chosen), columns=columns)


def _positions(columns: list[Column]) -> list[int]:
    return [column.position for column in columns]


def _first(columns: list[Column]) -> int | None:
    return columns[0].position if columns else None
