"""`hmlc update`."""

from typing import Annotated, Literal

import typer

from hmlc_cli.commands.common.options import Input, Output, check_inputs, parse_pairs
from hmlc_cli.commands.common.streams import edit_data, text_output
from hmlc_cli.errors import UsageError
from hmlc_cli.files import check_writable


def command(
    source: Input = "-",
    output: Output = "-",
    add: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A data file with more rows, labels or classes. Repeatable."),
    ] = None,
    hierarchy: Annotated[
        str | None, typer.Option(metavar="FILE", help="A new release of the vocabulary.")
    ] = None,
    changes: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write a table of all that changed.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="What became of a class that has no identifier. Repeatable."),
    ] = None,
    new_classes: Annotated[
        Literal["unknown", "negative"], typer.Option(help="What a new class is in the old rows.")
    ] = "unknown",
) -> None:
    """Add rows and labels to a data file, or apply a new release of its vocabulary.

    Reviewers' answers, the split and the features stay. Rows are matched by id, and classes by their
    identifiers. New labels fill unknown cells and add positives, but never overturn an answer. In a new
    release, a replaced class hands its labels on; the labels of one with no replacement are kept apart, and
    listed with their candidates.

    Examples:
      printf 'id,tags\\na,cat\\nb,dog\\n' | hmlc import -o archive.h5
      printf 'id,tags\\nb,cat\\nc,owl\\n' | hmlc import -o january.h5
      hmlc update archive.h5 --add january.h5 --changes changes.tsv -o archive.h5
    """
    check_inputs(source, hierarchy, *(add or ()))
    if changes == output:
        raise UsageError(f"--changes {changes} is also where the data goes; name another file")
    if changes:
        check_writable(changes)
    from hmlc_cli.workflows.updating.changes import write_changes
    from hmlc_cli.workflows.updating.update import updated

    with edit_data(source, output) as data:
        made = updated(data, add or (), hierarchy, parse_pairs(rename, "--rename"), new_classes)
        if changes:  # first, so that the file never changes without its record
            with text_output(changes) as text:
                write_changes(made, text)
