"""Find the image files under a folder, and match row ids to them."""

from __future__ import annotations

import logging
import os
import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.images.bands import band_files, band_groups, band_name, group_name

log = logging.getLogger(__name__)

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


def name_images(root: Path, paths: Sequence[str], band_files_only: bool = False) -> dict[str, str]:
    """An id for each image among the files `paths`, and its path.

    Band files are one image if they fill a folder of their own name. Elsewhere B01 may as well be a well
    of a plate, so they are joined only with `band_files_only`, which leaves out every other file.
    """
    groups, sizes = band_groups(paths), Counter(map(posixpath.dirname, paths))

    def fills_folder(joint: str) -> bool:
        whole = os.path.abspath(root / joint)
        return len(groups[joint]) == sizes[posixpath.dirname(joint)] and group_name(whole) == os.path.dirname(
            whole
        )

    if not band_files_only and (apart := [joint for joint in groups if not fills_folder(joint)]):
        names = ",".join(map(band_name, band_files(apart[0])))
        log.warning(
            "each file of %s is taken as an image; to join them as bands, use `hmlc import --bands %s`",
            *(apart[0], names),
        )
        groups = {joint: groups[joint] for joint in groups.keys() - set(apart)}
    members = {file for files in groups.values() for file in files}
    others = [path for path in paths if path not in members]
    if band_files_only and groups and others:
        log.warning("leaving out what is no band file: %s", listing(others))
        others = []
    names_used = Counter([*map(group_name, groups), *others])
    ids = {joint: group_name(joint) if names_used[group_name(joint)] == 1 else joint for joint in groups}
    place = {path: at for at, path in enumerate(paths)}
    found = sorted([*others, *groups], key=lambda path: place[groups.get(path, [path])[0]])
    return {ids.get(path, path) or root.resolve().name: path for path in found}


def find_images(root: Path, ids: Sequence[str]) -> list[str]:
    """The relative path of each id's image.

    An id is a file name or the end of a path, with or without the extension. Failing that, it may have
    another image extension, another letter case, or leading folders that `root` does not have. An id that
    fits no file may name band files, by what their names share or by their folder.
    """
    exact: defaultdict[str, list[str]] = defaultdict(list)
    loose: defaultdict[str, list[str]] = defaultdict(list)
    grouped: defaultdict[str, list[str]] = defaultdict(list)
    paths = list_images(root)
    for joint in band_groups(paths):
        name, folder = group_name(joint) or root.name, posixpath.dirname(joint)
        grouped[f"/{name}"].append(joint)
        for key in {joint, *_tails(name), *_tails(folder)} - {""}:
            grouped[key].append(joint)
    for path in paths:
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
        if found := loose.get(stem) or grouped.get(f"/{name}") or grouped.get(name):
            return found
        # Only the file's whole relative path may stand for a longer id: cat/1 never gets dog/1.jpg.
        whole = (path for tail in _tails(stem) for path in loose.get(tail, ()) if _is_whole(tail, path))
        return list(whole)

    matches = [candidates(row_id) for row_id in ids]
    _refuse_unmatched(root, ids, matches)
    return [found[0] for found in matches]


def labels_from_folders(
    root: Path, band_files_only: bool = False
) -> tuple[list[str], list[str], NDArray[np.int8]]:
    """Ids, class names and 0/1 labels, where each image lies in a folder named after its class.

    A plain folder of images has no classes.
    """
    paths = list(name_images(root, list_images(root), band_files_only))
    folders = [PurePosixPath(path).parent.name for path in paths]
    if not any(folders):
        return paths, [], np.zeros((len(paths), 0), dtype=np.int8)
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
