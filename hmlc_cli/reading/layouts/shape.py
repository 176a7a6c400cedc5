"""A described table as matrices."""

import logging
from dataclasses import replace

from hmlc_cli.errors import counted, listing
from hmlc_cli.reading.describing.description import Description
from hmlc_cli.reading.layouts.inputs import shape_inputs
from hmlc_cli.reading.layouts.rows import check_lengths, row_splits
from hmlc_cli.reading.layouts.values import shape_values
from hmlc_cli.reading.named import Matrices, NamedMatrix, orient

log = logging.getLogger(__name__)


def shape(found: Description) -> Matrices:
    """The labels or scores, and the features with any text."""
    check_lengths(found)
    options, ignored = found.options, list(map(str, found.ignored))
    values = shape_values(found) if found.values else None
    inputs = shape_inputs(found) if found.features or found.text or found.images else None
    if ignored and not options.columns:  # else the training rows have settled which columns count
        what = "the column" if len(ignored) == 1 else f"{counted(len(ignored), 'column')}:"
        remedy = "; see --feature-columns and --text" * found.with_inputs
        level = logging.INFO if options.text and options.label_columns else logging.WARNING
        log.log(level, "%s: ignored %s %s%s", found.table.name, what, listing(ignored, 8), remedy)

    def finished(matrix: NamedMatrix) -> NamedMatrix:
        if options.orientation and not (values and inputs):
            matrix = orient(matrix, None, None, options.orientation)
        matrix = replace(matrix, split=row_splits(found), stated=found.table.stated, unread=ignored)
        return replace(matrix, used=found.used.union(matrix.used), reading=str(found))

    if found.role == "features":  # whose values are those of a long table
        values, inputs = None, values or inputs
    return Matrices(values and finished(values), inputs and finished(inputs))
