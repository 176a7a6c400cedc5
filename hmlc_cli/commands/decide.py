"""`hmlc decide`."""

from typing import Annotated, Literal

import typer

from hmlc_cli.commands.common.options import Input, Output, Seed, check_inputs
from hmlc_cli.commands.common.streams import edit_data
from hmlc_cli.commands.common.training import Confidence
from hmlc_cli.errors import UsageError


def command(
    source: Input = "-",
    output: Output = "-",
    precision: Annotated[
        float | None, typer.Option(metavar="P", help="At least this share of the accepted cells are right.")
    ] = None,
    recall: Annotated[
        float | None, typer.Option(metavar="R", help="At least this share of the true cells are accepted.")
    ] = None,
    confidence: Confidence = 0.95,
    classes: Annotated[
        Literal["leaves", "all"] | None,
        typer.Option(
            help="The classes to decide. Default: the leaves, or with one path the deepest sure one."
        ),
    ] = None,
    scores: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Any model's scores, as for `hmlc score`. They replace /scores."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Choose a threshold that guarantees a precision or a recall.

    The scores are checked on the validation rows of the data file, which must not have fitted or tuned the
    model. The promise is for all the cells together, in new rows that are drawn like those. If there are too
    few rows, the error says about how many are needed. `hmlc export --decided` lists the accepted cells.
    `hmlc train --precision` does the same in one step, and keeps the rule in the model.

    Examples:
      hmlc example digits -o digits.h5
      hmlc train digits.h5 --method kernel --hold-out-val -o model.h5
      hmlc predict digits.h5 --model model.h5 --rows all | hmlc decide --precision 0.8 -o decided.h5
      hmlc export decided.h5 --decided --rows test -o accepted.tsv
    """
    if (precision is None) == (recall is None):
        raise UsageError("give one of --precision and --recall")
    check_inputs(source, scores)
    from hmlc_cli.data.rules import Promise
    from hmlc_cli.workflows.deciding.decide import decide
    from hmlc_cli.workflows.other_scores import Scores

    measure: Literal["precision", "recall"] = "precision" if recall is None else "recall"
    promise = Promise(measure, precision or recall or 0, confidence, classes or "leaves")
    with edit_data(source, output) as data:
        decide(
            data, promise, Scores.read(scores, data) if scores else None, seed, by_cell=classes is not None
        )
