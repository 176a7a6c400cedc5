"""An .npz, MATLAB or HDF5 file: which of its arrays is the matrix, and which name its rows and columns."""

import logging
import math

import numpy as np

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.reading.formats.arrays import as_names, interpret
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
        usual = [path for path in _usual(members, what) if _is_vector(members[path])]
        texts = [path for path, member in members.items() if member.is_text]
        if len(found := [_named(source, members)] if source.part else usual or texts) != 1:
            raise HmlcError(f"name the {what}, as in {source.name}:NAME; it has {listing(members)}")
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
    rows, width = (None if given is None else len(given) for given in (ids, columns))
    if rows in (None, values.shape[0]) and width in (None, values.shape[1]):
        return NamedMatrix(values, name, ids, columns, oriented=True)
    if rows in (None, values.shape[1]) and width in (None, values.shape[0]):
        log.info("%s has one instance a column, so it was transposed", name)
        return NamedMatrix(values.T, name, ids, columns, oriented=True)
    raise HmlcError(f"{name} is {_size(members[path])}, but has {rows or 0} ids and {width or 0} names")


def _usual(members: dict[str, Member], what: str) -> list[str]:
    return [path for path in members if path.rpartition("/")[2].lower() in _USUAL_NAMES[what].split()]


def _named(source: Source, members: dict[str, Member]) -> str:
    part = (source.part or "").strip("/")
    for path, member in members.items():
        if path in (part, part.replace(".", "/")) or (member.is_elsewhere and part.startswith(f"{path}/")):
            return path
    raise HmlcError(f"{source.name}: no such array; the file has {listing(members, 10) or 'none'}")


def _only_matrix(source: Source, members: dict[str, Member], role: Role) -> str:
    numeric = [path for path, member in members.items() if not member.is_text]
    numeric = [path for path in numeric if members[path].shape or members[path].is_elsewhere]
    several = [path for path in numeric if math.prod(members[path].shape) > 1]
    matrices = [path for path in numeric if members[path].is_elsewhere or not _is_vector(members[path])]
    matrices, usual = matrices or several or list(members), [p for p in _usual(members, role) if p in numeric]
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
        if member.is_elsewhere or math.prod(member.shape) in shape:
            if repeated := repeats(found := as_names(member.load(), name)):
                raise HmlcError(f"{name}: {by_name[key]} repeats {listing(repeated)}; keep one of each")
            return found
        if key.startswith(folder.lower()) and member.is_text and len(shape) == 2:  # else of another array
            size = " x ".join(map(str, shape))
            raise HmlcError(f"{name} is {size}, but {by_name[key]} has {_size(member)} names; give one each")
    return None
