"""Find the image files under a folder, and match row ids to them."""

from __future__ import annotations

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing

SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp"})
MOST_LISTED = 1000


def is_image_name(name: str) -> bool:
    """Whether a file name ends as an image's does, in any letter case."""
    return os.path.splitext(name)[1].lower() in SUFFIXES


def list_images(root: Path) -> list[str]:
    """The sorted relative paths of all images under `root`. Links are followed; hidden files are not."""
    if not root.is_dir():
        raise HmlcError(f"{root}: no such folder; name the folder that holds the images")
    paths = sorted(_walk(root, "", frozenset()))
    if not paths:
        raise HmlcError(f"{root}: no JPEG, PNG or TIFF files in it or its subfolders; check the path")
    return paths


def find_images(root: Path, ids: Sequence[str]) -> list[str]:
    """The relative path of each id's image.

    An id is a file name or the end of a path, with or without the extension. Failing that, it may have
    another image extension, another letter case, or leading folders that `root` does not have.
    """
    exact: defaultdict[str, list[str]] = defaultdict(list)
    loose: defaultdict[str, list[str]] = defaultdict(list)
    for path in list_images(root):
        stem = os.path.splitext(path)[0]
        for key in (f"/{path}", f"/{stem}", *_tails(path), *_tails(stem)):
            exact[key].append(path)
        for key in _tails(_fold(stem)):
            loose[key].append(path)

    def candidates(row_id: str) -> list[str]:
        name = row_id.strip().replace("\\", "/").removeprefix("./")
        if found := exact.get(f"/{name}") or exact.get(name):
            return found
        stem = _fold(os.path.splitext(name)[0] if is_image_name(name) else name)
        if found := loose.get(stem):
            return found
        # Only the file's whole relative path may stand for a longer id: cat/1 never gets dog/1.jpg.
        whole = (path for tail in _tails(stem) for path in loose.get(tail, ()) if _is_whole(tail, path))
        return list(whole)

    matches = [candidates(row_id) for row_id in ids]
    _refuse_unmatched(root, ids, matches)
    return [found[0] for found in matches]


def labels_from_folders(root: Path) -> tuple[list[str], list[str], NDArray[np.int8]]:
    """Paths, class names and 0/1 labels, where each image lies in a folder named after its class."""
    paths = list_images(root)
    folders = [PurePosixPath(path).parent.name for path in paths]
    if strays := [path for path, folder in zip(paths, folders, strict=True) if not folder]:
        raise HmlcError(
            f"{root}: {counted(len(strays), 'image')} outside any class folder ({listing(strays)}); "
            "put each in a folder named after its class, or give --labels TABLE"
        )
    classes, columns = np.unique(folders, return_inverse=True)
    labels = np.zeros((len(paths), len(classes)), dtype=np.int8)
    labels[np.arange(len(paths)), columns] = 1
    return paths, classes.tolist(), labels


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    real = folder.resolve()
    if real in above:  # a link to one of its own ancestors
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise HmlcError(f"{folder}: cannot list it ({error.strerror}); check its permissions") from error
    for entry in entries:
        if entry.is_dir():
            yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", above | {real})
        elif is_image_name(entry.name):
            yield prefix + entry.name


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _is_whole(tail: str, path: str) -> bool:
    return tail == _fold(os.path.splitext(path)[0])


def _refuse_unmatched(root: Path, ids: Sequence[str], matches: list[list[str]]) -> None:
    pairs = list(zip(ids, matches, strict=True))
    missing = [row_id for row_id, found in pairs if not found]
    ambiguous = [f"{row_id} ({' or '.join(found[:3])})" for row_id, found in pairs if len(found) > 1]
    owners: defaultdict[str, set[str]] = defaultdict(set)
    for row_id, found in pairs:
        if len(found) == 1:
            owners[found[0]].add(row_id)
    shared = [f"{path} ({' and '.join(sorted(names))})" for path, names in owners.items() if len(names) > 1]
    problems = []
    if missing:
        most = MOST_LISTED if len(missing) < len(ids) else 5
        problems.append(
            f"{root}: no image for {len(missing):,} of {counted(len(ids), 'id')}: {listing(missing, most)}; "
            "add the files or remove the rows"
        )
    if ambiguous:
        problems.append(
            f"{root}: several images fit {counted(len(ambiguous), 'id')}: {listing(ambiguous, MOST_LISTED)}; "
            "give the subfolder and extension in the id"
        )
    if shared:
        problems.append(
            f"{root}: different ids name the same image: {listing(shared, MOST_LISTED)}; "
            "keep one row for each"
        )
    if problems:
        raise HmlcError("\n".join(problems))
