"""`hmlc update`."""

from typing import Literal

from hmlc_cli.commands.common.options import DataOutput, Input, option, parse_pairs
from hmlc_cli.commands.common.streams import edit_data


def command(
    source: Input = "-",
    output: DataOutput = "-",
    add: list[str] | None = option(
        None, "A data file with more rows, labels or classes. Repeatable.", "FILE"
    ),
    hierarchy: str | None = option(None, "A new release of the vocabulary.", "FILE"),
    changes: str | None = option(None, "Write a table of all that changed.", "FILE"),
    rename: list[str] | None = option(None, "What became of a class that has no key. Repeatable.", "OLD=NEW"),
    new_classes: Literal["unknown", "negative"] = option("unknown", "What a new class is in the old rows."),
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
    from hmlc_cli.workflows.updating.update import update

    with edit_data(source, output) as data:  # which is written last, so it never changes without its record
        update(data, add or (), hierarchy, changes, parse_pairs(rename, "--rename"), new_classes)
