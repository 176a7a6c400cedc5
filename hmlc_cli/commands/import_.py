"""`hmlc import`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from hmlc_cli.commands.common.options import (
    DataOutput,
    HierarchyOption,
    Rename,
    argument,
    option,
    parse_pairs,
)
from hmlc_cli.commands.common.reading import LabelFlags, Meaning
from hmlc_cli.commands.common.streams import write_file
from hmlc_cli.errors import UsageError


@dataclass(frozen=True)
class Sources:
    """The files that hold rows."""

    table: str | None = argument(None, "Labels, with features or text, in one file.", "TABLE")
    val_table: str | None = option(None, "The validation rows, as TABLE.", "TABLE")
    test_table: str | None = option(None, "The test rows, as TABLE.", "TABLE")
    features: str | None = option(None, "Features: a table or an array.", "FILE")
    labels: str | None = option(None, "Labels: a wide or long table, a list per row, or an array.", "FILE")
    val_features: str | None = option(None, "The validation rows' features.", "FILE")
    val_labels: str | None = option(None, "The validation rows' labels.", "FILE")
    test_features: str | None = option(None, "The test rows' features.", "FILE")
    test_labels: str | None = option(None, "The test rows' labels, which go to /truth only.", "FILE")
    scores: str | None = option(None, "Any model's predictions.", "FILE")
    images: Path | None = option(
        None, "Images named by the labels' ids; without labels, a folder per class or none.", "DIR"
    )


@dataclass(frozen=True)
class ImportFlags:
    """What to make of them."""

    bands: str | None = option(None, "Use only these bands: 4,3,2 or B04,B8A. Default: all.", "LIST")
    pack: bool = option(False, "Copy the images into the data file.")
    text: list[str] | None = option(None, "The columns or JSON keys of text, the title first.", "COLUMNS")
    feature_columns: list[str] | None = option(
        None, "The columns of features. Default: those with no other role.", "COLUMNS"
    )
    class_names: str | None = option(None, "A table with each class's code and its name.", "FILE")
    hierarchy: HierarchyOption = None
    descendants: Meaning | None = option(
        None, "The classes under a row's coarse label. Default: unknown where most labels reach a leaf."
    )
    ids: str | None = option(None, "Names for rows that have none: train, then val, then test.", "FILE")
    val_ids: str | None = option(None, "The validation rows: a list, or a table's first column.", "FILE")
    test_ids: str | None = option(None, "The test rows, likewise.", "FILE")
    test_zeros: Meaning | None = option(None, "As --zeros, for the test file alone.")
    sparse: bool = option(False, "Store only the listed labels and scores, as --text does.")
    only_for: Literal["labels", "features", "scores"] | None = option(
        None, "Apply the flags from --layout to --ignore-columns to these files alone."
    )


def command(
    *,
    sources: Sources,
    output: DataOutput = "-",
    rename: Rename = None,
    flags: ImportFlags,
    reading: LabelFlags,
) -> None:
    """Make a data file from tables, records of text, ARFF, arrays or a folder of images.

    A file's format is told from its content: CSV, TSV, xlsx or Parquet (wide, long, or a list of labels per
    row), JSON, ARFF (Clus, Mulan, MEKA), LIBSVM, fastText, Annif, GAF, COCO, .npy, .npz, .mat, TagProp or
    HDF5, compressed or not. FILE:NAME picks an array or a sheet, and - is stdin. Rows are matched by id and
    classes by name, wherever both sides have names.

    A label is 1 or 0; empty, ?, NA and 0.5 are unknown. /truth receives every label, and /labels all but the
    test rows'. Where a file can be read in two ways, the command stops and names the flag that settles it.

    Examples:
      printf 'id,cat,dog\\na,1,0\\nb,0,?\\n' | hmlc import --labels - -o pets.h5
      printf 'size,weight,cat,dog\\n2,4.5,1,0\\n5,20,0,1\\n' | hmlc import --label-columns cat,dog -o pets.h5
      printf 'id,title,tags\\na,Purring,cat\\nb,Pets,cat;dog\\n' | hmlc import --text title -o texts.h5
    """
    from hmlc_cli.workflows.importing.request import read

    if not any((files := asdict(sources)).values()):
        files["table"], names = "-", (flags.ids, flags.val_ids, flags.test_ids, flags.class_names)
        if "-" in (*names, flags.hierarchy, reading.classes, reading.label_xml):
            raise UsageError("only one input can be stdin (-), and without TABLE that is the table; name one")
    write_file(
        read(**files, **asdict(flags), **asdict(reading), rename=parse_pairs(rename, "--rename")), output
    )
