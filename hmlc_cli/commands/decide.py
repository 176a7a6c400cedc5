"""`hmlc decide`."""

from typing import Annotated, Literal

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.options import Input, Output, Seed, check_inputs
from hmlc_cli.commands.common.streams import edit_data
from hmlc_cli.errors import UsageError, counted


def command(
    source: Input = "-",
    output: Output = "-",
    precision: Annotated[
        float | None, typer.Option(metavar="P", help="At least this share of the accepted cells are right.")
    ] = None,
    recall: Annotated[
        float | None, typer.Option(metavar="R", help="At least this share of the true cells are accepted.")
    ] = None,
    confidence: Annotated[float, typer.Option(metavar="C", help="The chance that the promise holds.")] = 0.95,
    classes: Annotated[Literal["leaves", "all"], typer.Option(help="The classes to decide.")] = "leaves",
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

    Examples:
      hmlc example digits -o digits.h5
      hmlc train digits.h5 --method kernel --hold-out-val -o model.h5
      hmlc predict digits.h5 --model model.h5 --rows all | hmlc decide --precision 0.8 -o decided.h5
      hmlc export decided.h5 --decided --rows test -o accepted.tsv
    """
    if (precision is None) == (recall is None):
        raise UsageError("give one of --precision and --recall")
    check_inputs(source, scores)
    from hmlc_cli.workflows.deciding.decide import Promise, decide
    from hmlc_cli.workflows.other_scores import Scores

    promise = Promise(
        "precision" if recall is None else "recall", precision or recall or 0, confidence, classes
    )
    with edit_data(source, output) as data:
        made = decide(data, promise, Scores.read(scores, data) if scores else None, seed)
        console.log.info(
            "threshold %.6g: with confidence %g, %s is at least %g in rows like the %s that were checked\n"
            "there it accepts %s, with precision %.3f and recall %.3f\n"
            "the promise takes it that, as in this file, no row has more than %s",
            *(made.threshold, confidence, promise.measure, promise.level, f"{made.rows:,}"),
            *(counted(made.accepted, "cell"), made.right / made.accepted, made.right / made.true),
            counted(made.most, "accepted class" if recall is None else "true class"),
        )
