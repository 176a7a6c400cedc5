"""`hmlc split`."""

from hmlc_cli.commands.common.options import DataOutput, HierarchyOption, Input, Rename, Seed, option
from hmlc_cli.commands.common.streams import edit_data
from hmlc_cli.commands.common.training import Groups
from hmlc_cli.errors import UsageError


def command(
    source: Input = "-",
    output: DataOutput = "-",
    test: float | None = option(None, "The share of test rows.", "FRACTION", min=0, max=1),
    val: float | None = option(None, "The share of validation rows.", "FRACTION", min=0, max=1),
    shots: int | None = option(None, "Keep the labels of K training rows per leaf class.", "K", min=1),
    groups: Groups = None,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    seed: Seed = 0,
) -> None:
    """Choose validation and test rows, or a K-shot training set.

    Rows are drawn by iterative stratification, so that each part has its share of every class. Fractions are
    of all labelled rows. Rows of a part that you do not name stay where they are, and a hidden label never
    comes back. Copies of a text, an image or a row of features go to the same part. With --groups, so do
    rows that belong together (one patient, one scene). The fractions are met as nearly as whole groups allow.

    --shots draws K positive training rows per leaf class, keeps all the labels of those rows, and hides the
    labels of every other row, validation rows included. With one seed, a larger K contains a smaller one.

    Examples:
      hmlc example digits | hmlc split --test 0.2 --val 0.1 -o split.h5
      hmlc example digits | hmlc split --shots 4 --seed 1 -o four-shot.h5
    """
    if test is None and val is None and shots is None:
        raise UsageError("nothing to do: give --test, --val or --shots")
    if (test or 0) + (val or 0) >= 1:
        raise UsageError("--test and --val leave no training rows; together they must be below 1")
    if groups and test is None and val is None:
        raise UsageError("--groups needs --test or --val")
    from hmlc_cli.data.split import keep_shots, split_rows
    from hmlc_cli.reading.links import read_groups

    with edit_data(source, output, hierarchy, rename) as data:
        if test is not None or val is not None:
            split_rows(data, test, val, seed, read_groups(groups, data.ids) if groups else None)
        if shots is not None:
            keep_shots(data, shots, seed)
