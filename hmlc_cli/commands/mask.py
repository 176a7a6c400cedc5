"""`hmlc mask`."""

from typing import Literal

from hmlc_cli.commands.common.options import DataOutput, HierarchyOption, Input, Rename, Seed, option
from hmlc_cli.commands.common.streams import edit_data
from hmlc_cli.errors import UsageError


def command(
    source: Input = "-",
    output: DataOutput = "-",
    missing: float | None = option(None, "The share to hide.", "FRACTION", min=0, max=1),
    among: Literal["leaves", "all"] = option("leaves", "The classes to hide labels of."),
    unit: Literal["cells", "rows", "positives"] = option(
        "cells", "Hide each cell independently, or whole rows, or some positives and every negative."
    ),
    coarsen: float | None = option(
        None, "The share of training rows that keep no class below --to-level.", "FRACTION", min=0, max=1
    ),
    to_level: int | None = option(None, "With --coarsen. Default: 1, the roots.", "L", min=1),
    keep_positives: int | None = option(None, "Each training row keeps only K positive leaves.", "K", min=1),
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    seed: Seed = 0,
) -> None:
    """Hide training labels at random, to simulate missing, coarse or positive-only ones.

    /truth keeps them for `hmlc score`, and validation rows keep theirs. With one seed, a larger fraction
    hides all that a smaller one does.

    --missing hides positives and negatives alike. Labels that were inferred from the hierarchy are inferred
    again from what is left, so that a parent never gives a hidden cell away. --coarsen is the exception: the
    classes at the cut become labels of their own, in every row. Given together, --keep-positives acts first,
    then --coarsen, then --missing.

    Examples:
      hmlc example digits | hmlc mask --missing 0.6 --seed 1 -o masked.h5
      hmlc example digits | hmlc mask --coarsen 0.95 --to-level 1 -o coarse.h5
      hmlc example digits | hmlc mask --keep-positives 1 -o single.h5
    """
    if missing is None and coarsen is None and keep_positives is None:
        raise UsageError("say what to hide, with --missing, --coarsen or --keep-positives")
    if to_level is not None and coarsen is None:
        raise UsageError("--to-level goes with --coarsen FRACTION")
    if missing is None and (among, unit) != ("leaves", "cells"):
        raise UsageError("--among and --unit go with --missing FRACTION")
    from hmlc_cli.data import mask

    with edit_data(source, output, hierarchy, rename) as data:
        if keep_positives is not None:
            mask.keep_positives(data, keep_positives, seed)
        if coarsen is not None:
            mask.coarsen_labels(data, coarsen, to_level or 1, seed)
        if missing is not None:
            mask.mask_labels(data, missing, among, unit, seed)
