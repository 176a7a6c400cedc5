"""`hmlc explain`."""

import json
import os
import stat
import sys
from contextlib import nullcontext
from typing import Literal

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.images import Device
from hmlc_cli.commands.common.options import ImageRoot, Output, argument, option
from hmlc_cli.commands.common.streams import read_data, text_output
from hmlc_cli.commands.common.training import NewRows


def command(
    source: str | None = argument(None, "The row's data file, or whatever `hmlc predict` takes.", "DATA"),
    output: Output = "-",
    *,
    id_: str = option(..., "The row.", "ID"),
    class_: str = option(..., "The class, by its code or name.", "NAME"),
    model: str | None = option(None, "A model file. A file from solve-mlmg needs none.", "FILE"),
    format_: Literal["table", "json"] = option("table", "The layout."),
    top: int = option(5, "Lines of each kind in the table.", "N", min=1),
    grid: int = option(4, "Cut an image into N x N regions.", "N", min=2, max=32),
    table: NewRows,
    image_root: ImageRoot = None,
    device: Device = "auto",
) -> None:
    """Show why a class has its score in a row.

    An ML-MG score is split into parts that add up to it: the row's label, the prior, each neighbour, each
    class that occurs with this one, and the hierarchy. An ML-MG model needs no data file for the rows that
    it solved.

    For any model and a row that it scores from its inputs, each word, feature or region of the image is
    taken away in turn, to show how far the score falls. The sparse method also lists the rows that voted.

    Examples:
      hmlc example digits | hmlc knn-graph | hmlc solve-mlmg | hmlc explain --id digits-1200 --class three
    """
    from hmlc_cli.curation.explaining.explain import explain, explain_solved
    from hmlc_cli.curation.explaining.report import as_table
    from hmlc_cli.data.modelfile import ModelFile
    from hmlc_cli.learners.contract import Runtime
    from hmlc_cli.learners.stored import Trained

    if model is None:
        with read_data(source or "-") as data:
            found = explain_solved(data, id_, class_)
    else:
        source = source or ("-" if model != "-" and _is_fed() else None)
        with ModelFile.open(model) as file:
            trained, runtime = Trained(file), Runtime(device, image_root=image_root)
            with table.open([source], trained) if source else nullcontext() as rows:
                found = explain(trained, rows, id_, class_, runtime, grid)
    with text_output(output) as text:
        if format_ == "json":
            text.write(json.dumps(found, indent=2) + "\n")
        else:
            text.writelines(f"{console.printable(line)}\n" for line in as_table(found, top))


def _is_fed() -> bool:
    """Whether stdin is a pipe or a file."""
    mode = os.fstat(0).st_mode if sys.stdin is not None else 0
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)
