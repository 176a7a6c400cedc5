"""`hmlc cohere`."""

from contextlib import ExitStack
from typing import Literal

from hmlc_cli.commands.common.options import (
    DataOutput,
    HierarchyOption,
    Rename,
    argument,
    option,
    parse_renames,
)
from hmlc_cli.commands.common.reading import TableFlags
from hmlc_cli.commands.common.streams import write_file


def command(
    source: str = argument("-", "Any file that `hmlc score` reads; - or nothing is stdin.", "PREDICTIONS"),
    output: DataOutput = "-",
    method: Literal["isotonic", "max", "cssag"] = option(
        "isotonic", "The nearest coherent scores, parents raised to the maximum, or the best --top."
    ),
    top: int | None = option(None, "For cssag: the classes to keep, parents included.", "K", min=1),
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    sparse: bool = option(False, "Store only the scores that were given, and their ancestors'."),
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

    renames = parse_renames(rename, hierarchy)
    given = None if hierarchy is None else load_hierarchy(hierarchy)
    with ExitStack() as closing:
        write_file(cohere_file(source, closing, method, top, given, renames, flags.options(), sparse), output)
