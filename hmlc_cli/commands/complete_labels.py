"""`hmlc complete-labels`."""

from hmlc_cli.commands.common.console import log
from hmlc_cli.commands.common.options import DataOutput, HierarchyOption, Input, Rename, option
from hmlc_cli.commands.common.streams import edit_data


def command(
    source: Input = "-",
    output: DataOutput = "-",
    negatives: bool = option(False, "Also make the unknown descendants of a negative negative."),
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
) -> None:
    """Make every ancestor of a positive label positive.

    This is the "Filling" of the ML-MG paper, applied to /labels and /truth. A parent marked negative above a
    positive child is a conflict: the child wins, and the report counts them (--verbose lists every class).
    /origin marks each inferred cell.

    Examples:
      hmlc example digits | hmlc mask --missing 0.5 | hmlc complete-labels -o filled.h5
    """
    from hmlc_cli.data.labels import complete_labels

    with edit_data(source, output, hierarchy, rename) as data:
        if len(data.hierarchy().edges) == 0:
            log.warning("%s has no hierarchy, so nothing follows; attach one with --hierarchy", data.name)
        complete_labels(data, negatives)
