"""`hmlc import` as a function: from the files that a user names to a data file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hmlc_cli.data.attach import attach_hierarchy, name_classes
from hmlc_cli.data.codes import TRAIN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import UsageError, check_choice
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import parse_bands
from hmlc_cli.reading.opening import encodings
from hmlc_cli.reading.options import Meaning
from hmlc_cli.reading.read import options_from_flags, read_scores
from hmlc_cli.reading.sides import beside
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.reading.vocabularies.mappings import read_class_names
from hmlc_cli.workflows.importing import build
from hmlc_cli.workflows.importing.features import add_inputs
from hmlc_cli.workflows.importing.images import add_images, add_table_images, folder_labels
from hmlc_cli.workflows.importing.parts import Files, Part, read_parts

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
    **flags: Any,
) -> DataFile:
    """Read files into a data file in memory. The keywords are the flags of `hmlc import`.

    /truth has every label, and /labels none of the test rows'.
    """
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
    chosen = parse_bands(bands if isinstance(bands, str) else ",".join(map(str, bands))) if bands else None
    renames = rename or {}

    with encodings(encoding):
        names = class_names if isinstance(class_names, Mapping | None) else read_class_names(class_names)
        if names and classes == class_names:
            flags["classes"] = list(names)
        given = hierarchy if isinstance(hierarchy, Hierarchy | None) else load_hierarchy(os.fspath(hierarchy))
        options = replace(
            options_from_flags(flags), known_classes=[*_spellings(given), *renames, *(names or ())]
        )
        folders = None
        if images is not None and not (table or labels) and files[1:] == (Files(), Files()):
            folders = folder_labels(Path(images), chosen, given, options)
        parts, later = read_parts(files, options, test_zeros, scores is not None, folders)
        labelled = [part.labels for part in parts if part.labels is not None]
        predicted = read_scores(scores, later.for_file("scores") if parts else later) if scores else None
        for matrix in reversed(labelled):
            predicted = predicted and beside(predicted, matrix)
        options.warn_unused(predicted, *(matrix for part in parts for matrix in part.matrices))
        found = build.all_classes(labelled, predicted, given, renames, options)
        rows = parts or [Part(TRAIN, predicted, None)]
        data = build.new_file(rows, found, ids, val_ids, test_ids, images is not None)

    vocabulary = given or build.carried_hierarchy(labelled)
    if descendants and vocabulary is None:
        raise UsageError("--descendants needs --hierarchy, to know what lies under a class")
    written = build.add_labels(data, parts, options) if labelled and (found or images is None) else None
    add_inputs(data, parts)
    if options.text and not data.has("text"):
        raise UsageError("--text found no text; give the file that has it as TABLE or --features")
    if vocabulary is not None:
        if labelled and labelled[0].inference is not None:  # Clus's rows and a data file's are settled
            descendants = descendants or "negative"
        attach_hierarchy(data, vocabulary, renames, descendants=descendants, written=written)
    if names:
        name_classes(data, names, renames)
    if images is None:
        add_table_images(data, parts)
    else:
        add_images(data, Path(images), chosen, pack)
    if predicted is not None:
        build.add_scores(data, predicted, renames, options)
    build.summarise(data)
    return data


def _is_xml(file: object) -> bool:
    return isinstance(file, str | os.PathLike) and str(file).lower().endswith(".xml")


def _spellings(hierarchy: Hierarchy | None) -> list[str]:
    if hierarchy is None:
        return []
    aliases = [alias for about in hierarchy.info.values() for alias in about.aliases]
    others = [*hierarchy.keys, *hierarchy.titles, *aliases]
    return [*hierarchy.names, *(text for text in others if not text.isdecimal())]
