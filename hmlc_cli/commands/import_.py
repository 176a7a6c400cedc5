"""`hmlc import`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.options import HierarchyOption, Output, Rename, check_inputs, parse_renames
from hmlc_cli.commands.common.reading import LabelFlags, Meaning, columns_option
from hmlc_cli.commands.common.streams import check_binary_output, write_file


def _file(text: str, metavar: str = "FILE") -> Any:
    return typer.Option(metavar=metavar, help=text)


def command(
    table: Annotated[
        str | None,
        typer.Argument(metavar="TABLE", help="Labels, with features or text, in one file."),
    ] = None,
    output: Output = "-",
    val_table: Annotated[str | None, _file("The validation rows, as TABLE.", "TABLE")] = None,
    test_table: Annotated[str | None, _file("The test rows, as TABLE.", "TABLE")] = None,
    features: Annotated[str | None, _file("Features: a table or an array.")] = None,
    labels: Annotated[str | None, _file("Labels: a wide or long table, a list per row, or an array.")] = None,
    val_features: Annotated[str | None, _file("The validation rows' features.")] = None,
    val_labels: Annotated[str | None, _file("The validation rows' labels.")] = None,
    test_features: Annotated[str | None, _file("The test rows' features.")] = None,
    test_labels: Annotated[str | None, _file("The test rows' labels, which go to /truth only.")] = None,
    images: Annotated[
        Path | None,
        _file("Images named by the labels' ids; without labels, a folder per class or none.", "DIR"),
    ] = None,
    bands: Annotated[
        str | None, _file("Use only these bands: 4,3,2 or B04,B8A. Default: all.", "LIST")
    ] = None,
    pack: Annotated[bool, typer.Option("--pack", help="Copy the images into the data file.")] = False,
    scores: Annotated[str | None, _file("Any model's predictions.")] = None,
    *,
    text: Annotated[
        list[str] | None, columns_option("The columns or JSON keys of text to keep, the title first.")
    ] = None,
    class_names: Annotated[str | None, _file("A table with each class's code and its name.")] = None,
    sparse: Annotated[
        bool, typer.Option("--sparse", help="Store only the listed labels and scores, as --text does.")
    ] = False,
    flags: LabelFlags,
    feature_columns: Annotated[
        list[str] | None, columns_option("The columns of features. Default: those with no other role.")
    ] = None,
    only_for: Annotated[
        Literal["labels", "features", "scores"] | None,
        typer.Option(help="Apply the flags from --layout to --ignore-columns to these files alone."),
    ] = None,
    test_zeros: Annotated[Meaning | None, typer.Option(help="As --zeros, for the test file alone.")] = None,
    descendants: Annotated[
        Meaning | None,
        typer.Option(
            help="The classes under a row's coarse label. Default: unknown where most labels reach a leaf."
        ),
    ] = None,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    ids: Annotated[str | None, _file("Names for rows that have none: train, then val, then test.")] = None,
    val_ids: Annotated[str | None, _file("The validation rows: a list, or a table's first column.")] = None,
    test_ids: Annotated[str | None, _file("The test rows, likewise.")] = None,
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
    files: dict[str, Any] = {"table": table, "features": features, "labels": labels, "scores": scores}
    files |= {"val_table": val_table, "val_features": val_features, "val_labels": val_labels}
    files |= {"test_table": test_table, "test_features": test_features, "test_labels": test_labels}
    if not any((*files.values(), images)):
        files["table"] = "-"
    files |= {
        "hierarchy": hierarchy,
        "class_names": class_names,
        "ids": ids,
        "val_ids": val_ids,
        "test_ids": test_ids,
    }
    check_inputs(*files.values(), flags.classes, flags.label_xml)
    check_binary_output(output)

    from hmlc_cli.workflows.importing.request import read

    with console.progress("reading images") as progress:
        data = read(
            **files,
            **asdict(flags),
            images=images,
            bands=bands,
            pack=pack,
            rename=parse_renames(rename, hierarchy),
            text=text,
            feature_columns=feature_columns,
            sparse=sparse,
            test_zeros=test_zeros,
            descendants=descendants,
            only_for=only_for,
            progress=progress,
        )
    write_file(data, output)
