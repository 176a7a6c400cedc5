"""Which of the arrays in a file is the matrix, and which name its rows and columns."""

import logging
import math
from dataclasses import replace

import numpy as np

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats.binary.archives import Member, open_archive
from hmlc_cli.formats.binary.arrays import as_strings
from hmlc_cli.formats.source import Source
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import Role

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


def read_member(source: Source, role: Role) -> NamedMatrix:
    """The raw array that `source.part` names, or else the one that can only be meant, with any names."""
    with open_archive(source) as members:
        path = _named(source, members) if source.part else _only_matrix(source, members, role)
        name = source.name if source.part else f"{source.name}:{path}"
        values = members[path].load()
        if values.dtype.hasobject and values.ndim == 1:
            values = np.array(as_strings(values, name))
        folder = path[: path.rfind("/") + 1]
        others = {other: member for other, member in members.items() if other != path}
        ids = _names_beside(others, folder, "ids", values.shape, name)
        names = _names_beside(
            others, folder, "feature names" if role == "features" else "classes", values.shape, name
        )
    if values.ndim != 2 or (ids is None and names is None):
        return NamedMatrix(values, name, ids)
    matrix = NamedMatrix(values, name, ids, names, oriented=True)
    lengths = [None if given is None else len(given) for given in (ids, names)]
    if all(length in (None, size) for length, size in zip(lengths, values.shape, strict=True)):
        return matrix
    if all(length in (None, size) for length, size in zip(lengths, values.shape[::-1], strict=True)):
        log.info("%s has one instance a column, so it was transposed", name)
        return replace(matrix, ids=names, names=ids).transposed()
    raise HmlcError(
        f"{name} is {values.shape[0]} x {values.shape[1]}, but has {lengths[0]} ids and {lengths[1]} names"
    )


def read_member_names(source: Source, what: str) -> list[str]:
    """The "ids" or "classes" in a file of arrays."""
    with open_archive(source) as members:
        usual = [
            path
            for path in members
            if path.lower() in _USUAL_NAMES[what].split() and _is_vector(members[path])
        ]
        found = (
            [_named(source, members)] if source.part else usual or [p for p in members if members[p].is_text]
        )
        if len(found) != 1:
            raise HmlcError(
                f"{source.name}: name the {what}, as in {source.name}:NAME; it has {listing(members)}"
            )
        return as_strings(members[found[0]].load(), source.name)


def has_usual_member(source: Source, role: Role) -> bool:
    """Whether an array has one of the usual names for this role."""
    with open_archive(source) as members:
        return any(path.rpartition("/")[2].lower() in _USUAL_NAMES[role].split() for path in members)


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
    usual = [path for path in numeric if path.rpartition("/")[2].lower() in _USUAL_NAMES[role].split()]
    for found in ([path for path in usual if path in matrices], usual, matrices):
        if len(found) == 1:
            log.debug("%s: reading %s from %r", source.name, role, found[0])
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
            log.warning(
                "%s: ignored %r, whose %d names fit neither axis", name, by_name[key], math.prod(member.shape)
            )
            continue
        names = as_strings(member.load(), name)
        if repeated := repeats(names):
            rows = [str(i + 1) for i, item in enumerate(names) if item == repeated[0]]
            raise HmlcError(
                f"{name}: {by_name[key]} repeats {repeated[0]!r}, at {' and '.join(rows[:2])}; keep one"
            )
        return names
    return None
