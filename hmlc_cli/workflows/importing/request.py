"""`hmlc import` as a function: its flags, checked and turned into inputs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import UsageError, check_choice
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import Bands, parse_bands
from hmlc_cli.progress import Progress, silent
from hmlc_cli.reading.opening import encodings
from hmlc_cli.reading.options import Meaning
from hmlc_cli.reading.read import options_from_flags
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.reading.vocabularies.names import read_class_names
from hmlc_cli.workflows.importing.build import Files, Inputs, import_data

File = str | os.PathLike[str] | None


def read(
    table: File = None,
    *,
    val_table: File = None,
    test_table: File = None,
    features: File = None,
    labels: File = None,
    val_features: File = None,
    val_labels: File = None,
    test_features: File = None,
    test_labels: File = None,
    images: File = None,
    bands: str | Sequence[int | str] | None = None,
    pack: bool = False,
    scores: File = None,
    hierarchy: Hierarchy | File = None,
    rename: Mapping[str, str] | None = None,
    class_names: Mapping[str, str] | File = None,
    ids: File = None,
    val_ids: File = None,
    test_ids: File = None,
    test_zeros: Meaning | None = None,
    descendants: Meaning | None = None,
    encoding: str | Sequence[str] | None = None,
    progress: Progress = silent,
    **flags: Any,
) -> DataFile:
    """Read files into a data file in memory. The keywords are the flags of `hmlc import`."""
    if table and _is_xml(labels):  # Mulan calls it the labels file
        flags["label_xml"], labels = labels, None
    if _is_xml(classes := flags.get("classes")):
        flags |= {"label_xml": flags.get("label_xml") or classes, "classes": None if table else classes}
    files = (
        Files(table, features, labels),
        Files(val_table, val_features, val_labels),
        Files(test_table, test_features, test_labels),
    )
    for part, prefix in zip(files, ("", "val-", "test-"), strict=True):
        if part.table and part.labels:
            raise UsageError(
                f"{part.table} and --{prefix}labels both give labels; pass the first as --{prefix}features"
            )
    for is_wrong, message in (
        (all(part == Files() for part in files) and not (images or scores), "name a file to read"),
        ((bands or pack) and images is None, "--bands and --pack apply to --images, which was not given"),
        (rename and hierarchy is None, "--rename matches classes to --hierarchy, which was not given"),
        (test_zeros and not (test_table or test_labels), "--test-zeros needs --test-table or --test-labels"),
    ):
        if is_wrong:
            raise UsageError(message)
    for name, value in (("test_zeros", test_zeros), ("descendants", descendants)):
        check_choice(name, value or "negative", Meaning)
    with encodings(encoding):
        names = class_names if isinstance(class_names, Mapping | None) else read_class_names(class_names)
        if names and classes == class_names:
            flags["classes"] = list(names)
        options = options_from_flags(flags)
        inputs = Inputs(
            *files,
            ids=ids,
            val_ids=val_ids,
            test_ids=test_ids,
            scores=scores,
            images=None if images is None else Path(images),
            bands=_bands(bands) if bands else None,
            pack=pack,
            hierarchy=hierarchy
            if isinstance(hierarchy, Hierarchy | None)
            else load_hierarchy(os.fspath(hierarchy)),
            renames=rename or {},
            class_names=names or {},
            test_zeros=test_zeros,
            descendants=descendants,
        )
        return import_data(inputs, options, progress)


def _is_xml(file: object) -> bool:
    return isinstance(file, str | os.PathLike) and str(file).lower().endswith(".xml")


def _bands(bands: str | Sequence[int | str]) -> Bands:
    return parse_bands(bands if isinstance(bands, str) else ",".join(map(str, bands)))
