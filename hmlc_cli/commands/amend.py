"""`hmlc amend`."""

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.options import DataOutput, Input, option
from hmlc_cli.commands.common.streams import edit_data, text_output


def command(
    source: Input = "-",
    output: DataOutput = "-",
    answers: str = option(..., "A table with the columns id, class and label; - reads stdin.", "FILE"),
    truth: bool = option(False, "Also correct /truth, which `hmlc score` grades by; allows test rows."),
    changes: str | None = option(None, "Write the file's whole record of amendments as a table.", "FILE"),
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
    from hmlc_cli.curation.amend import amend, amendments_table, read_answers
    from hmlc_cli.writing import delimited

    with edit_data(source, output) as data:
        amend(data, read_answers(answers, data), truth)
        table = amendments_table(data)
    if changes:
        with text_output(changes) as text:
            delimited.write(table, text, console.printable if text.isatty() else None)
