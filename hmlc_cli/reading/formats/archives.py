"""An .npz, MATLAB or HDF5 file: which of its arrays is the matrix, and which name its rows and columns."""

import logging
import math
from dataclasses import replace

import numpy as np

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.reading.formats.arrays import as_names, interpret, turned
from hmlc_cli.reading.formats.members import Member, open_archive
from hmlc_cli.reading.named import Matrices, NamedMatrix
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)

_COLUMN_NAMES = "col_names colnames columns block0_items"  # the last, like axis1, is pandas's
_USUAL_NAMES = {
    "labels": "truth y_true labels label targets target y gt ground_truth",
    "scores": "scores score predictions prediction preds pred probabilities probs proba logits "
    "y_score y_pred y_prob",
    "features": "features feature embeddings x data",
    "ids": "ids id image_ids sample_ids row_ids row_names rownames filenames index axis1",
    "classes": f"classes class_names classnames label_names labels {_COLUMN_NAMES}",
    "feature names": f"feature_names {_COLUMN_NAMES}",
}


def matches(source: Source, options: ReadOptions) -> bool:
    return source.kind in ("hdf5", "npz", "mat")


def read(source: Source, options: ReadOptions, role: Role, with_inputs: bool) -> Matrices:
    with open_archive(source) as members:
        matrix = interpret(_raw(source, members, role), role, options)
        if role == "features" or source.part or not (with_inputs and _usual(members, "features")):
            return Matrices.of(role, matrix)
        return Matrices(matrix, interpret(_raw(source, members, "features"), "features", options))


def names(source: Source, what: str) -> list[str]:
    """The "ids" or "classes"."""
    with open_archive(source) as members:
        found = [path for path in _usual(members, what) if _is_vector(members[path])]
        found = (
            [_named(source, members)] if source.part else found or [p for p in members if members[p].is_text]
        )
        if len(found) != 1:
            raise HmlcError(
                f"{source.name}: name the {what}, as in {source.name}:NAME; it has {listing(members)}"
            )
        return as_names(members[found[0]].load(), source.name)


def _raw(source: Source, members: dict[str, Member], role: Role) -> NamedMatrix:
    """The array that `source.part` names, or else the one that can only be meant, with any names."""
    path = _named(source, members) if source.part else _only_matrix(source, members, role)
    name, values = source.name if source.part else f"{source.name}:{path}", members[path].load()
    if values.dtype.hasobject and values.ndim == 1:
        values = np.array(as_names(values, name))
    others = {other: member for other, member in members.items() if other != path}
    ids, columns = (
        _names_beside(others, path[: path.rfind("/") + 1], what, values.shape, name)
        for what in ("ids", "feature names" if role == "features" else "classes")
    )
    if values.ndim != 2 or (ids is None and columns is None):
        return NamedMatrix(values, name, ids)
    matrix = NamedMatrix(values, name, ids, columns, oriented=True)
    for laid in (matrix, turned(replace(matrix, ids=columns, names=ids))):
        if all(
            given is None or len(given) == size
            for given, size in zip((ids, columns), laid.shape, strict=True)
        ):
            if laid is not matrix:
                log.info("%s has one instance a column, so it was transposed", name)
            return laid
    raise HmlcError(
        f"{name} is {_size(members[path])}, but has {len(ids or ())} ids and {len(columns or ())} names"
    )


def _usual(members: dict[str, Member], what: str) -> list[str]:
    return [path for path in members if path.rpartition("/")[2].lower() in _USUAL_NAMES[what].split()]


def _named(source: Source, members: dict[str, Member]) -> str:
    part = (source.part or "").strip("/")
    for path in (part, part.replace(".", "/")):
        if path in members:
            return path
    for path, member in members.items():
        if member.is_elsewhere and part.startswith(f"{path}/"):
            return path
    raise HmlcError(f"{source.name}: no such array; the file has {listing(members, 10) or 'none'}")


def _only_matrix(source: Source, members: dict[str, Member], role: Role) -> str:
    linked = [path for path, member in members.items() if member.is_elsewhere]  # each could be the one
    numeric = [path for path, member in members.items() if not member.is_text and member.shape]
    several = [path for path in numeric if math.prod(members[path].shape) > 1]
    matrices = (
        [path for path in several if not _is_vector(members[path])] + linked or several or list(members)
    )
    numeric += linked
    usual = [path for path in _usual(members, role) if path in numeric]
    for found in ([path for path in usual if path in matrices], usual, matrices):
        if len(found) == 1:
            return found[0]
    if not members:
        raise HmlcError(f"{source.name} holds no array")
    shown = ", ".join(f"{path} ({_size(members[path])})" for path in matrices[:8])
    raise HmlcError(
        f"{source.name} holds several arrays: {shown}; "
        f"name the {role}, as in {source.name}:{(usual or matrices)[0]}"
    )


def _size(member: Member) -> str:
    return "a link to another file" if member.is_elsewhere else " x ".join(map(str, member.shape))


def _is_vector(member: Member) -> bool:
    return sum(length != 1 for length in member.shape) <= 1


def _names_beside(
    members: dict[str, Member], folder: str, what: str, shape: tuple[int, ...], name: str
) -> list[str] | None:
    by_name = {path.lower(): path for path in members}
    for key in (prefix.lower() + usual for prefix in (folder, "") for usual in _USUAL_NAMES[what].split()):
        member = members.get(by_name.get(key, ""))
        if member is None or not _is_vector(member) or (key.endswith("labels") and not member.is_text):
            continue
        if not member.is_elsewhere and math.prod(member.shape) not in shape:
            if (
                not key.startswith(folder.lower()) or not member.is_text or len(shape) != 2
            ):  # of another array
                continue
            size = " x ".join(map(str, shape))
            raise HmlcError(f"{name} is {size}, but {by_name[key]} has {_size(member)} names; give one each")
        found = as_names(member.load(), name)
        if repeated := repeats(found):
            rows = [str(i + 1) for i, item in enumerate(found) if item == repeated[0]]
            raise HmlcError(
                f"{name}: {by_name[key]} repeats {repeated[0]!r}, at {' and '.join(rows[:2])}; keep one"
            )
        return found
    return None
