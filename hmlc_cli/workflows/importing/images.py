"""Images as a data file's rows: a folder, an archive, or a table's column."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import Bands, names_files, stored_bands
from hmlc_cli.matrices import UNKNOWN, LabelMatrix
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.workflows.importing.parts import Part


def folder_labels(
    root: Path, bands: Bands | None, hierarchy: Hierarchy | None, options: ReadOptions
) -> NamedMatrix:
    """A class for each folder, under the folders above it; with no folders, every label is unknown."""
    from hmlc_cli.images.find import folder_classes

    ids, classes, columns, pairs = folder_classes(root, names_files(bands))
    absent = options.absent_label if classes else UNKNOWN
    classes = classes or list(options.classes or (hierarchy.names if hierarchy else ()))
    ones, shape = np.ones(len(columns), np.int8), (len(ids), len(classes))
    values = LabelMatrix.from_cells(np.arange(len(columns)), columns, ones, shape, absent)
    labels = NamedMatrix(values, str(root), ids, classes, listed=True, oriented=True, used={"absent"})
    return replace(labels, hierarchy=Hierarchy.from_pairs(pairs, classes)) if pairs else labels


def add_images(data: DataFile, root: Path, bands: Bands | None, is_packed: bool) -> None:
    from hmlc_cli.images.find import find_images
    from hmlc_cli.images.rows import pack
    from hmlc_cli.images.source import ImageSource
    from hmlc_cli.images.survey import survey_images

    root = root.resolve()
    paths = find_images(root, data.ids)
    source = ImageSource(root, paths, bands)
    survey_images(source)
    data.update("images", paths, {"root": str(root), "bands": stored_bands(bands)})
    if is_packed:
        pack(data, map(source.read, range(data.n_rows)), data.n_rows)


def add_table_images(data: DataFile, parts: Sequence[Part]) -> None:
    """Pack the images that the tables hold as bytes, if they do."""
    columns = [part.features.images if part.features else None for part in parts]
    if all(column is None for column in columns):
        return
    from hmlc_cli.images.rows import put_packed

    for part, column in zip(parts, columns, strict=True):
        if column is None or column.null_count:
            raise HmlcError(f"{part.matrices[-1].source} has rows with no image; give each one, or remove it")
    put_packed(data, data.ids, (cell.as_py() for column in columns for cell in column or ()))
