"""`hmlc mask`."""

from typing import Annotated, Literal

import typer

from hmlc_cli.commands.common.options import HierarchyOption, Input, Output, Rename, Seed, finite
from hmlc_cli.commands.common.streams import edit_data


def command(
    missing: Annotated[
        float, typer.Option(min=0, max=1, callback=finite, metavar="FRACTION", help="The share to hide.")
    ],
    source: Input = "-",
    output: Output = "-",
    among: Annotated[
        Literal["leaves", "all"], typer.Option(help="The classes to hide labels of.")
    ] = "leaves",
    unit: Annotated[
        Literal["cells", "rows"], typer.Option(help="Hide each cell independently, or whole rows.")
    ] = "cells",
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    seed: Seed = 0,
) -> None:
    """Hide training labels at random, to simulate missing ones.

    Positives and negatives are hidden alike, and /truth keeps them for `hmlc score`. Labels that were
    inferred from the hierarchy are inferred again from what is left, so that a parent never gives a hidden
    cell away. With one seed, a larger fraction hides all that a smaller one does.

    Examples:
      hmlc example digits | hmlc mask --missing 0.6 --seed 1 -o masked.h5
    """
    from hmlc_cli.data.mask import mask_labels

    with edit_data(source, output, hierarchy, rename) as data:
        mask_labels(data, missing, among, unit, seed)
