"""Holding the section 5 pages to real files."""

import re

import h5py

from man import generate


def undocumented(file, *pages):
    """The paths and attributes of an HDF5 file that no page names."""
    text = "".join((generate.FOLDER / page).read_text() for page in pages)
    with h5py.File(file) as root:
        paths = []
        root.visit(paths.append)
        names = {name for path in ["/", *paths] for name in root[path].attrs}
    paths = [path for path in paths if not re.search(r"/(indptr|indices|data)$|^weights/", path)]
    return [path for path in paths if not re.search(f"`/{path}[`/]", text)] + [
        name for name in names if not re.search(f"`{name}[` ]", text)
    ]
