"""A parsed table as matrices: describe it, shape it, and give its labels the meanings that the flags say."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.matrices import POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.reading.cells import Listed, to_matrix
from hmlc_cli.reading.describing.body import find_body
from hmlc_cli.reading.describing.describe import describe
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.layouts import inputs, rows, values
from hmlc_cli.reading.named import Matrices, NamedMatrix, orient
from hmlc_cli.reading.options import COLUMN_FLAGS, ReadOptions, Role
from hmlc_cli.reading.table import Table
from hmlc_cli.reading.values import is_missing, settle

log = logging.getLogger(__name__)


def read(table: Table, role: Role, options: ReadOptions, with_inputs: bool) -> Matrices:
    """The labels or scores, and the features with any text."""
    options = _for_table(table, options)
    if role == "features" and table.stated.labels == "values":  # bare lists, which may hold anything
        table = replace(table, stated=replace(table.stated, labels=None))
    body = find_body(_with_omitted(table, options), role, options)
    found = describe(body, role, options if body.header else replace(options, columns=None), with_inputs)
    rows.check_lengths(found)
    matrices = [_values(found, role, options) if found.values else None, _inputs(found, options)]
    if options.orientation and not all(matrices):
        matrices = [matrix and orient(matrix, None, None, options.orientation) for matrix in matrices]
    split, ignored = rows.row_splits(found), [found.body.name(column) for column in sorted(found.ignored)]
    if ignored and not options.columns:  # else the training rows have settled which columns count
        what = "the column" if len(ignored) == 1 else f"{counted(len(ignored), 'column')}:"
        remedy = "; see --feature-columns and --text" * (with_inputs or role == "features")
        level = logging.INFO if options.text and options.label_columns else logging.WARNING
        log.log(level, "%s: ignored %s %s%s", table.name, what, listing(ignored, 8), remedy)
    first, second = (
        matrix
        and replace(
            matrix,
            split=split,
            stated=table.stated,
            unread=ignored,
            used={*table.used, *found.used, *matrix.used},
            reading=found.told(role),
        )
        for matrix in matrices
    )
    return Matrices(None, first or second) if role == "features" else Matrices(first, second)


def _for_table(table: Table, options: ReadOptions) -> ReadOptions:
    """Without the flags that the format has applied itself, and with what it says of absent labels."""
    if not table.cells.num_rows:
        raise HmlcError(f"{table.name} has no rows")
    applied = dict.fromkeys(set(table.used).intersection(COLUMN_FLAGS))
    options = replace(options, absent=options.absent or table.stated.absent, **applied)  # type: ignore[arg-type]
    if table.stated.classes or table.stated.absent:  # such a format writes a negative only where it means one
        return replace(options, zeros="negative", absent=options.absent or options.zeros)
    return options


def _with_omitted(table: Table, options: ReadOptions) -> Table:
    """A few new records may all leave out a key that the training rows have, as any of those could."""
    if not (table.stated.omits and options.columns):
        return table
    names = [*options.columns.text, *(column.name for column in options.columns.features)]
    lacking = [names[at] for at in np.flatnonzero(match(names, table.cells.column_names) < 0)]
    if len(lacking) == len(names):
        return table
    for name in lacking:
        log.warning("%s: no record has %r, so it is missing in each", table.name, name)
        table = replace(table, cells=table.cells.append_column(name, pa.nulls(len(table.cells))))
    return table


def _values(found: Description, role: Role, options: ReadOptions) -> NamedMatrix:
    assert found.layout is not None
    table, shaped = found.body.table, values.LAYOUTS[found.layout](found, role)
    if isinstance(shaped, Listed):
        matrix = to_matrix(shaped, role, options)
    elif role == "labels":
        shaped = _with_blanks(shaped, found, options) if found.layout == "wide" else shaped
        matrix = replace(shaped, values=LabelMatrix.of(settle(shaped.values, table.name, options)))
    else:
        matrix = replace(shaped, values=ScoreMatrix.of(shaped.values))
    if role == "labels" and not (matrix.shape[1] or options.classes or options.text):
        raise HmlcError(f"{table.name} names no class; check --delimiter and --label-columns")
    taken = [*found.values, *(found.classes if found.layout != "long" else ())]
    return replace(matrix, taken=list(map(str, taken)), hierarchy=table.stated.hierarchy)


def _with_blanks(labels: NamedMatrix, found: Description, options: ReadOptions) -> NamedMatrix:
    """In a sheet of nothing but 1 and empty cells, only the user can say what the empty ones mean."""
    codes, body = labels.values, found.body
    if body.table.is_named or options.zeros == "unknown" or not codes.all() or codes.min() != UNKNOWN:
        return labels
    written = {word for column in found.values for word in body.words(column).words}
    if codes.max() != POSITIVE or any((word and is_missing(word)) or word == "0.5" for word in written):
        return labels
    if options.absent is None:
        raise HmlcError(
            f"{body.table.name} has only positive labels and empty cells; "
            "say what those mean with --absent negative or --absent unknown"
        )
    values = np.where(codes == UNKNOWN, np.int8(options.absent_label), codes)
    return replace(labels, values=values, used={"absent"})


def _inputs(found: Description, options: ReadOptions) -> NamedMatrix | None:
    if not (found.features or found.text or found.images):
        return None
    cells = found.body.table.cells
    if not any(pa.types.is_map(cells[column].type) for column in found.features):
        return inputs.features(found)
    if len(found.features) > 1:
        raise HmlcError(
            f"{found.body.table.name} has features by name, and others too; pick some with --feature-columns"
        )
    by_name = values.pairs(found, "features", found.features[0])
    assert isinstance(by_name, Listed)
    return inputs.with_rows(to_matrix(by_name, "features", options), found)
