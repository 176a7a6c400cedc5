"""`hmlc cohere`."""

from contextlib import ExitStack
from typing import Annotated, Literal

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.options import HierarchyOption, Output, Rename, check_inputs, parse_renames
from hmlc_cli.commands.common.reading import TableFlags
from hmlc_cli.commands.common.streams import check_binary_output, write_file


def command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="PREDICTIONS",
            help="Any file that `hmlc score` reads; - or nothing is stdin.",
            show_default=False,
        ),
    ] = "-",
    output: Output = "-",
    method: Annotated[
        Literal["isotonic", "max", "cssag"],
        typer.Option(help="The nearest coherent scores, parents raised to the maximum, or the best --top."),
    ] = "isotonic",
    top: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="For cssag: the classes to keep, parents included.")
    ] = None,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    sparse: Annotated[
        bool, typer.Option("--sparse", help="Store only the scores that were given, and their ancestors'.")
    ] = False,
    *,
    flags: TableFlags,
) -> None:
    """Make any model's scores obey a hierarchy: parent >= child.

    The isotonic projection is exact on any DAG, and moves only the scores that are in conflict. A parent with
    no scores of its own becomes its children's maximum. The output is a data file, for `hmlc score` or
    `hmlc export`. cssag chooses K classes for each row, each with all its parents, and ranks the rest last.

    Examples:
      hmlc example digits | hmlc knn-graph | hmlc solve-mlmg --no-hierarchy | hmlc cohere | hmlc score
    """
    from hmlc_cli.reading.vocabularies.load import load_hierarchy
    from hmlc_cli.workflows.cohere import cohere_file

    check_binary_output(output)
    check_inputs(source, hierarchy, flags.classes)
    renames = parse_renames(rename, hierarchy)
    given = None if hierarchy is None else load_hierarchy(hierarchy)
    with ExitStack() as closing, console.progress("projecting") as progress:
        data = cohere_file(source, given, renames, flags.options(), method, closing, progress, top, sparse)
        write_file(data, output)
