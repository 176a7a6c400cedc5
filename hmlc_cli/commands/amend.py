"""`hmlc amend`."""

from typing import Annotated

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.options import Input, Output, check_inputs
from hmlc_cli.commands.common.streams import edit_data, text_output
from hmlc_cli.errors import UsageError, counted
from hmlc_cli.files import check_writable


def command(
    answers: Annotated[
        str, typer.Option(metavar="FILE", help="A table with the columns id, class and label; - reads stdin.")
    ],
    source: Input = "-",
    output: Output = "-",
    truth: Annotated[
        bool,
        typer.Option("--truth", help="Also correct /truth, which `hmlc score` grades by; allows test rows."),
    ] = False,
    changes: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the file's whole record of amendments as a table."),
    ] = None,
) -> None:
    """Put a reviewer's answers into a data file's labels.

    A label of 1 or yes says that the row has the class, and makes its ancestors positive. 0 or no says that
    it has not, and makes its descendants negative. A line with no label is passed over. The class may be any
    of the file's vocabulary. A no for a label of the row, with a yes under it, replaces that label. Other
    answers that contradict each other are an error, and then nothing changes. Scores that rest on the old
    labels are dropped. The file records each answer and each change, and `hmlc audit` does not ask again.

    Examples:
      hmlc example digits -o digits.h5
      printf 'id,class,label\\ndigits-0007,three,yes\\n' > answers.csv
      hmlc amend digits.h5 --answers answers.csv --changes changes.tsv -o digits.h5
    """
    check_inputs(source, answers)
    if changes == output == "-":
        raise UsageError("--changes and the data cannot both go to stdout; name a file for one")
    if changes:
        check_writable(changes)
    from hmlc_cli.curation.amend import amend
    from hmlc_cli.curation.answers import read_answers
    from hmlc_cli.curation.tables import amendments_table
    from hmlc_cli.writing import delimited

    with edit_data(source, output) as data:
        had_scores = data.has("scores")
        made = amend(data, read_answers(answers, data), truth)
        changed = made.was != made.now
        console.log.info(
            "%s: %s changed and %s confirmed; %s more changed through the hierarchy%s",
            counted(made.answered.sum(), "answer"),
            counted((changed & made.answered).sum(), "label"),
            *(f"{cells.sum():,}" for cells in (made.answered & ~changed, changed & ~made.answered)),
            "; dropped /scores" if had_scores and not data.has("scores") else "",
        )
        table = amendments_table(data)
    if changes:
        with text_output(changes) as text:
            delimited.write(table, text, console.printable if text.isatty() else None)
