"""Which columns hold the labels or scores."""

import re
from itertools import combinations

from hmlc_cli.errors import listing
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading import headings
from hmlc_cli.reading.describing.layout import holds_pairs, name_classes
from hmlc_cli.reading.describing.sample import Column, Sample, are_prose
from hmlc_cli.reading.headings import CLASS_WORD, DECISION_WORD, LABELS_WORD, LEVEL_WORD, SCORE_WORD
from hmlc_cli.reading.packed import names_for, vector
from hmlc_cli.reading.words import JOINT


def named_values(sample: Sample, with_inputs: bool) -> list[Column]:
    """The columns that a flag or the format names. --label-columns may be meant for another file."""
    options, stated = sample.options, sample.stated
    sides = (stated.scores, stated.labels) if sample.role == "scores" else (stated.labels, stated.scores)
    by_format, present = sample.named(*sides)[:1], sample.present(options.label_columns)
    if sample.role == "scores":
        if options.score_columns or by_format:
            return sample.flagged("score_columns") or by_format
        has_better = any(column.unfitness < 2 for column in sample.others(present))
        return [] if has_better or any(column.is_number or not column.name for column in present) else present
    if sample.role == "features" or (options.label_columns and options.text and not present):
        return present or by_format  # records with text may be new, and have no labels
    if options.label_columns or by_format:
        return sample.flagged("label_columns") or by_format
    listed = set(map(fold, options.classes or ())) if with_inputs else set()
    return [column for column in sample.free if column.is_class and fold(column.name) in listed]


def says_classes(column: Column) -> bool:
    """Whether a heading says that the cells name or score classes, and they could."""
    if not column.is_called(CLASS_WORD, headings.TRUTH_WORD, DECISION_WORD, SCORE_WORD):
        return column.name == "y" and not column.is_number
    if not column.is_number:
        return not column.is_bytes
    if column.is_class or column.is_called(SCORE_WORD) or column.is_probability:
        return False
    is_coded = not column.given or not column.is_label or len(column.whole.words) > 3
    return is_coded and (column.is_whole or not column.given or column.is_called(CLASS_WORD))


def find_values(sample: Sample, has_inputs: bool) -> list[Column]:
    """By their headings, else the columns of numbers, else those of text."""
    free = [column for column in sample.free if not column.is_bytes]
    if not free and not has_inputs:
        raise sample.ask(f"no column is left for the {sample.role}; check --delimiter and --id-column")
    if not has_inputs and holds_pairs(sample, free):
        return free
    if not has_inputs and not sample.body.header:
        return _refusing_prose(sample, free)
    headed = _by_heading(sample, free, has_inputs)
    numbers = [column for column in free if column.is_number and not says_classes(column)]
    if sample.options.layout == "wide" and numbers:
        return numbers if has_inputs else [column for column in free if column.is_number]
    if headed and not _outweigh(sample, numbers, headed):
        return headed
    if has_inputs:
        return _among_inputs(sample, numbers)
    texts = [column for column in free if not column.is_number]
    are_values = any(column.is_label or sample.role == "scores" for column in numbers if column.given)
    if not texts or (are_values and sample.options.layout in (None, "wide")):
        slips = [
            c for c in texts if c.is_text and any(map(sample.numbers.holds, c.given)) and c not in headed
        ]
        return sorted(numbers + slips, key=lambda column: column.position) or free
    return _among_texts(sample, texts)


def scored_classes(sample: Sample, scores: Column) -> list[Column]:
    """The column that names the classes of each row's scores, as ``cat;dog`` does beside ``0.9;0.2``."""
    counts = [len(vector(cell)) for cell in scores.cells] if scores.is_vector else []
    for column in sorted(filter(says_classes, sample.free), key=lambda column: column.unfitness):
        if any(counts) and column.cells and not (column.is_vector or column.is_number):
            rows = [(cell, count) for cell, count in zip(column.cells, counts, strict=True) if cell != "?"]
            if all(names_for(cell, count) for cell, count in rows if count):
                return [column]
    return []


def _by_heading(sample: Sample, free: list[Column], has_inputs: bool) -> list[Column]:
    """Of "labels", "predicted labels" and "category", the columns that the role asks for."""
    found = [column for column in free if says_classes(column)]
    found = [column for column in found if not (has_inputs and column.unfitness > 1)]
    best = min((column.unfitness for column in found), default=1)
    found = [column for column in found if column.unfitness == best]
    found = [column for column in found if not column.is_number] or found
    surest = [column for column in found if column.is_called(LABELS_WORD)]
    levels = [c for c in free if c.is_text and c.is_called(LEVEL_WORD) and c.unfitness == best]
    if len(levels) > 1 and not (has_inputs and set(surest) - set(levels)):
        return [column for column in free if column in levels or (column in found and column.is_text)]
    found = surest or found
    if (has_inputs or any(column.is_nested for column in found)) and len(_stems(found)) > 1:
        raise _which(sample, found)
    return found


def _outweigh(sample: Sample, numbers: list[Column], headed: list[Column]) -> bool:
    """Whether the table has a column for each class, beside one that sums them up or describes the row."""
    if sample.options.layout or not numbers or holds_pairs(sample, headed) or headed[0].is_vector:
        return False
    if sample.role == "labels" and not all(column.is_label for column in numbers):
        return False
    mentioned = set(re.findall(r"\w+", " ".join(headed[0].cells)))
    if all(column.is_class or column.name in mentioned for column in numbers):
        return True
    if sample.role == "scores":
        return len(numbers) > 1 and not all(column.is_whole and not column.is_label for column in numbers)
    return len(numbers) > 1 and not (headed[0].is_nested or headed[0].is_called(LABELS_WORD))


def _among_inputs(sample: Sample, numbers: list[Column]) -> list[Column]:
    binary = [column for column in numbers if column.is_label]
    is_one = len(binary) == 1 and binary[0].is_called(LABELS_WORD)
    if binary and (
        is_one or all(c.is_class for c in binary) or (sample.options.text and binary == sample.free)
    ):
        return binary
    if sample.options.text and not binary:
        return []
    hint = f" ({listing(binary)} could be)" if binary else ""
    raise sample.ask(
        f"which columns are labels{hint}? "
        "Name them with --label-columns A,B or FIRST..LAST, or in a file with --classes"
    )


def _among_texts(sample: Sample, texts: list[Column]) -> list[Column]:
    plain = [column for column in texts if not column.is_called(headings.REMARK_WORD)]
    plain = [column for column in plain if len(texts) == 1 or not are_prose(column.cells, sample.known)]
    chosen = [column for column in plain if column.is_nested] or plain
    if sample.options.layout:
        return chosen or texts
    marks = {cell for column in chosen for cell in column.given}
    if len(chosen) > 1 and len(marks) <= 2 and not chosen[0].is_nested:
        raise sample.ask(
            f"it marks its labels with {listing(sorted(marks))}; write 1 and 0, "
            "or pass --layout list if those are the names of classes"
        )
    # Columns that draw on the same names may be the truth and a model's answer, unless they are numbered.
    names = [set(re.findall(r"\w+", " ".join(column.cells))) for column in chosen[:10]]
    share_names = any(2 * len(a & b) > max(len(a), len(b)) for a, b in combinations(names, 2))
    are_rivals = len(_stems(chosen)) > 1 and (
        chosen[0].is_nested or (share_names and sample.role == "scores")
    )
    if not chosen or are_rivals:
        raise _which(sample, texts)
    return chosen


def _refusing_prose(sample: Sample, free: list[Column]) -> list[Column]:
    if sample.options.layout or not name_classes(sample, free):
        return free
    joined = [cell.replace(JOINT, " ") for cell in sample.joined(free)]
    parts = [joined] if sample.body.table.delimiter == " " else [column.cells for column in free]
    is_line_for_each = len(free) == 1 < sample.body.width and not sample.columns[0].is_unique
    if not is_line_for_each and any(are_prose(cells, sample.known) for cells in parts):
        raise sample.ask(
            f"nothing shows which cells of {joined[0][:60]!r} are classes; "
            f"name their columns with {sample.flag} (the first is 1), or pass --layout list if all are"
        )
    return free


def _stems(columns: list[Column]) -> set[str]:
    return {re.sub(r"\d+", "", column.name) for column in columns}


def _which(sample: Sample, columns: list[Column]) -> Exception:
    return sample.ask(f"which of {listing(columns)} holds the {sample.role}? Name it with {sample.flag}")
