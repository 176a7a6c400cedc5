"""A folder of images as a data file's rows."""

from pathlib import Path

import numpy as np

from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import Bands, names_files, stored_bands
from hmlc_cli.progress import Progress
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions


def folder_labels(
    root: Path, bands: Bands | None, hierarchy: Hierarchy | None, options: ReadOptions
) -> NamedMatrix:
    """A class for each folder; with no folders, every label is unknown."""
    from hmlc_cli.images.find import labels_from_folders

    ids, classes, values = labels_from_folders(root, names_files(bands))
    if not classes:
        classes = list(options.classes or (hierarchy.names if hierarchy else ()))
        values = np.full((len(ids), len(classes)), UNKNOWN, dtype=np.int8)
    values[values == 0] = options.absent_label
    return NamedMatrix(values, str(root), ids, classes, listed=True, oriented=True)


def add_images(data: DataFile, root: Path, bands: Bands | None, pack: bool, progress: Progress) -> None:
    from hmlc_cli.images.find import find_images
    from hmlc_cli.images.source import ImageSource, pack_images
    from hmlc_cli.images.survey import survey_images

    root = root.resolve()
    paths = find_images(root, data.ids)
    source = ImageSource(root, paths, bands)
    survey_images(source, progress)
    data.update("images", paths, {"root": str(root), "bands": stored_bands(bands)})
    if pack:
        content, offsets = pack_images(source, progress=progress)
        data.put("image_data/bytes", content)
        data.put("image_data/offsets", offsets)
