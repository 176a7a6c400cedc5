"""`hmlc decide`."""

from dataclasses import replace
from typing import Literal

from hmlc_cli.commands.common.options import DataOutput, Input, Seed, option
from hmlc_cli.commands.common.streams import edit_data
from hmlc_cli.commands.common.training import Confidence
from hmlc_cli.errors import UsageError


def command(
    source: Input = "-",
    output: DataOutput = "-",
    precision: float | None = option(None, "At least this share of the accepted cells are right.", "P"),
    recall: float | None = option(None, "At least this share of the true cells are accepted.", "R"),
    confidence: Confidence = 0.95,
    classes: Literal["leaves", "all"] | None = option(
        None, "The classes to decide. Default: the leaves, or with one path the deepest sure one."
    ),
    scores: str | None = option(None, "Any model's scores, as for `hmlc score`, to replace /scores.", "FILE"),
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
    from hmlc_cli.data.rules import Aim
    from hmlc_cli.workflows.deciding.promising import decide
    from hmlc_cli.workflows.other_scores import Scores

    if (precision is None) == (recall is None):
        raise UsageError("give one of --precision and --recall")
    promise = Aim(precision=precision, recall=recall, confidence=confidence).promise
    assert promise is not None
    with edit_data(source, output) as data:
        given = Scores.read(scores, data) if scores else None
        decide(data, replace(promise, classes=classes or "leaves"), given, seed, by_cell=classes is not None)
