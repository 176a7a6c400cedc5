"""Find the image files under a folder, and match row ids to them."""

import logging
import os
import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.tars import is_archive_name, members, read_file
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.images.bands import band_files, band_groups, band_name, group_name, surely_bands

log = logging.getLogger(__name__)

SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp"})
MOST_LISTED = 1000


def is_image_name(name: str) -> bool:
    """Whether a file name ends as an image's does, in any letter case."""
    return os.path.splitext(name)[1].lower() in SUFFIXES


def list_images(root: Path) -> list[str]:
    """The sorted relative paths of all images under `root`, or failing any, in the tar archives there.

    Links are followed, and hidden files left out.
    """
    if not (root.is_dir() or (root.is_file() and is_archive_name(root.name))):
        raise HmlcError(f"{root}: no such folder; name the folder or tar archive that holds the images")
    files = list(_walk(root, "", frozenset())) if root.is_dir() else []
    if not any(map(is_image_name, files)):
        archives = filter(is_archive_name, files) if root.is_dir() else [""]
        files = [posixpath.join(each, name) for each in archives for name in members(root / each)]
    paths = sorted(path for path in files if is_image_name(path) and not _is_hidden(path))
    if not paths:
        raise HmlcError(f"{root}: no JPEG, PNG or TIFF files in it or its subfolders; check the path")
    return paths


def name_images(root: Path, paths: Sequence[str], band_files_only: bool = False) -> dict[str, str]:
    """An id for each image among the files `paths`, and its path.

    Band files are one image if they fill a folder of their own name, or can be nothing else. Elsewhere B01
    may be a well of a plate, and it takes `band_files_only`, which leaves out every other file.
    """
    groups, sizes = band_groups(paths), Counter(map(posixpath.dirname, paths))

    def fills_folder(joint: str) -> bool:
        whole, alone = os.path.abspath(root / joint), len(groups[joint]) == sizes[posixpath.dirname(joint)]
        return alone and group_name(whole) == os.path.dirname(whole)

    apart = [joint for joint in groups if not (band_files_only or surely_bands(joint) or fills_folder(joint))]
    if apart:
        names = ",".join(map(band_name, band_files(apart[0])))
        log.warning(
            "each file of %s is taken as an image; to join them as bands, use `hmlc import --bands %s`",
            *(apart[0], names),
        )
        groups = {joint: groups[joint] for joint in groups.keys() - set(apart)}
    joined = {file for files in groups.values() for file in files}
    others = [path for path in paths if path not in joined]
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


class Filing(NamedTuple):
    """How a folder's images are filed."""

    ids: list[str]
    classes: list[str]
    columns: NDArray[np.intp]  # each image's class; empty where there are no classes
    pairs: list[tuple[str, str]]  # (parent, child), from folders within folders


def folder_classes(root: Path, band_files_only: bool = False) -> Filing:
    """Each image's class: the folder that it lies in, or in a WebDataset shard its ``.cls`` file's content.

    The folders above are the class's ancestors, unless a name comes under several, as in ``train/cat`` and
    ``test/cat``: the levels down to that one then say something else. A plain folder has no classes.
    """
    ids = list(name_images(root, list_images(root), band_files_only))
    chains = [_folders_of(root, path) for path in ids]
    if not any(chains):
        return Filing(ids, [], np.zeros(0, np.intp), [])
    if strays := [path for path, chain in zip(ids, chains, strict=True) if not chain]:
        raise HmlcError(
            f"{root}: {counted(len(strays), 'image')} outside any class folder ({listing(strays)}); "
            "put each in a folder named after its class, or give --labels TABLE"
        )
    classes, columns = np.unique([chain[-1] for chain in chains], return_inverse=True)
    return Filing(ids, classes.tolist(), columns, _nesting(set(chains)))


def _folders_of(root: Path, path: str) -> tuple[str, ...]:
    *folders, name = PurePosixPath(path).parts
    inside = [at + 1 for at, folder in enumerate(folders) if is_archive_name(folder)]
    if not (inside or is_archive_name(root.name)):
        return tuple(folders)
    start = inside[0] if inside else 0
    archive, folders = root.joinpath(*folders[:start]), folders[start:]
    label = posixpath.join(*folders, f"{name.partition('.')[0]}.cls")
    if archive.is_file() and label in members(archive):
        return (read_file(archive / label).decode(errors="backslashreplace").strip(),)
    return tuple(folders)


def _nesting(chains: set[tuple[str, ...]]) -> list[tuple[str, str]]:
    """The edges that remain once each name has one place, and no single folder holds all the others."""
    while True:
        places = {chain[: depth + 1] for chain in chains for depth in range(len(chain))}
        if len({place[-1] for place in places}) == len(places) and len({chain[0] for chain in chains}) > 1:
            return sorted((place[-2], place[-1]) for place in places if len(place) > 1)
        if min(map(len, chains)) == 1:
            return []
        chains = {chain[1:] for chain in chains}


def _is_hidden(path: str) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.split("/"))


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    real = folder.resolve()
    if real in above:  # a link to one of its own ancestors
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not _is_hidden(entry.name)]
    except OSError as error:
        raise HmlcError(f"{folder}: cannot list it ({error.strerror}); check its permissions") from error
    for entry in entries:
        if entry.is_dir():
            yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", above | {real})
        else:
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
    most = MOST_LISTED if len(missing) < len(ids) else 5
    problems = (
        (missing, f"no image for {len(missing):,} of {counted(len(ids), 'id')}", "add files or remove rows"),
        (ambiguous, f"several images fit {counted(len(ambiguous), 'id')}", "give the whole path as the id"),
        (shared, "different ids name the same image", "keep one row for each"),
    )
    if lines := [f"{root}: {what}: {listing(some, most)}; {cure}" for some, what, cure in problems if some]:
        raise HmlcError("\n".join(lines))
