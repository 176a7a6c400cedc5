"""ARFF files, in the multi-label dialects of Clus, Mulan and MEKA."""

import logging
import re
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import IMPLIED
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match_classes, repeats
from hmlc_cli.reading.cells import typed
from hmlc_cli.reading.formats.arff.clus import read_clus_labels
from hmlc_cli.reading.formats.arff.syntax import Arff, Attribute, parse_arff
from hmlc_cli.reading.formats.mulan import find_label_xml, read_label_xml
from hmlc_cli.reading.headings import SPLITS, SURE_ID, words
from hmlc_cli.reading.named import Matrices, NamedMatrix
from hmlc_cli.reading.opening import Source, Spec
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.selection import present_columns, select_columns
from hmlc_cli.reading.values import Numbers
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)


def matches(source: Source, options: ReadOptions) -> bool:
    return "".join(source.first_lines[:1]).lower().startswith(("@relation", "@attribute"))


def read(source: Source, options: ReadOptions, role: Role, with_inputs: bool) -> Matrices:
    """For the role "features", a file need not say which of its attributes are labels."""
    arff = parse_arff(source)
    names = [attribute.name for attribute in arff.attributes]
    chosen, hierarchy = _label_columns(arff, names, source, options)
    if not chosen and role != "features":
        raise HmlcError(
            f"{source.name}: which attributes are labels? Give Mulan's XML file with --label-xml, "
            "or name them with --label-columns (the last six are -6..)"
        )
    if repeated := repeats(names[c] for c in chosen):
        raise HmlcError(f"{source.name} declares the label {listing(repeated)} twice; rename one")
    ignored = present_columns(names, options.ignore_columns)
    rest = sorted(set(range(len(names))).difference(chosen, *ignored.values()))
    ids, id_column = _ids(arff, names, rest, options)
    used = {"id_column", "label_columns", "label_xml", "feature_columns", *(f"column {n}" for n in ignored)}
    labels = features = None
    if role != "features":
        labels = _labels(arff, chosen, options, role)
        labels = replace(labels, ids=ids, hierarchy=labels.hierarchy or hierarchy, reading="ARFF", used=used)
    if role == "features" or with_inputs:
        free = [column for column in rest if column != id_column]
        features = _features(arff, _feature_columns(arff, names, free, options))
    return Matrices(labels, features and replace(features, ids=ids, reading="ARFF", used=used))


def _label_columns(
    arff: Arff, names: list[str], source: Source, options: ReadOptions
) -> tuple[list[int], Hierarchy | None]:
    """By --label-columns, Clus's attribute, Mulan's XML, MEKA's -C or the known classes, in that order."""
    if options.label_columns:
        return sorted(select_columns(names, options.label_columns, f"{source.name}: --label-columns")), None
    if hierarchical := [c for c, attribute in enumerate(arff.attributes) if attribute.kind == "hierarchical"]:
        return hierarchical[-1:], None
    if xml := options.label_xml or find_label_xml(source):
        return _listed_columns(arff, names, xml, options)
    # Weka's filters append their names to the relation, and leave its -C behind when they move attributes.
    is_moved = re.search(r"weka\.filters\.\w+\.attribute\.(Remove-|Reorder)", arff.relation)
    if not is_moved and (meka := re.search(r"(?:^|[\s:])-C\s+(-?\d+)", arff.relation)):
        if not 0 < abs(count := int(meka[1])) <= len(names):
            raise HmlcError(
                f"{source.name}: @relation says -C {count}, but there are {len(names)} attributes"
            )
        return list(range(count) if count > 0 else range(len(names) + count, len(names))), None
    known = match_classes(names, sorted(set(options.classes or options.known_classes)), source.name)
    return np.flatnonzero(known.positions >= 0).tolist(), None


def _listed_columns(
    arff: Arff, names: list[str], xml: Spec, options: ReadOptions
) -> tuple[list[int], Hierarchy | None]:
    """Those in Mulan's XML, and a few 0/1 attributes among them that it has forgotten."""
    hierarchy = read_label_xml(xml)
    found = match_classes(names, hierarchy, arff.name, str(xml)).columns
    if lost := [name for name, column in zip(hierarchy.names, found, strict=True) if column < 0]:
        raise HmlcError(f"{arff.name} has no attribute {listing(lost)}, which {xml} lists; is that its XML?")
    hierarchy = hierarchy.respelled({name: names[c] for name, c in zip(hierarchy.names, found, strict=True)})
    between = set(range(found.min(), found.max())).difference(found.tolist())
    for flag in (options.ignore_columns, options.feature_columns):
        between.difference_update(*present_columns(names, flag).values())
    if 10 * len(between) > len(found) or not all(_label_values(arff.attributes[c]) for c in between):
        between = set()  # the labels are merely scattered among the features
    if forgotten := [names[c] for c in sorted(between)]:
        log.info(
            "%s does not list %s, which stand among the labels and are read as such", xml, listing(forgotten)
        )
    hierarchy = hierarchy.over([*hierarchy.names, *forgotten])
    return sorted(between.union(found.tolist())), hierarchy if len(hierarchy.edges) else None


def _labels(arff: Arff, chosen: list[int], options: ReadOptions, role: Role) -> NamedMatrix:
    attributes = [arff.attributes[c] for c in chosen]
    names, hierarchy, only = [a.name for a in attributes], None, attributes[0] if len(chosen) == 1 else None
    if only is not None and only.kind == "hierarchical":
        cells, hierarchy = read_clus_labels(arff, chosen[0])
        names = hierarchy.names
    elif only is not None and only.kind == "nominal" and not _label_values(only):  # one class a row
        cells, names = _one_hot(arff, chosen[0]), only.declared
    else:
        cells = arff.dense(chosen)
        for at, attribute in enumerate(attributes):
            if not (values := _label_values(attribute)) and attribute.kind != "numeric":
                raise HmlcError(
                    f"{arff.name}: the label {attribute.name!r} must be declared {{0,1}} or numeric"
                )
            if values not in ([], [0, 1]):
                cells[:, at] = _decoded(cells[:, at], values)

    def place(row: int, column: int) -> str:
        return f"{arff.name}, line {arff.lines[row]}, {names[column]!r}"

    matrix = NamedMatrix(cells, arff.name, None, names, oriented=True, hierarchy=hierarchy)
    return typed(replace(matrix, inference=IMPLIED if hierarchy else None), role, options, place)


def _ids(
    arff: Arff, names: list[str], free: list[int], options: ReadOptions
) -> tuple[list[str] | None, int | None]:
    """Those of --id-column, or of the first string attribute whose values all differ; and its position."""
    if options.id_column == "none":
        return None, None
    candidates = [c for c in free if arff.attributes[c].kind == "string"]
    if options.id_column:
        candidates = select_columns(names, options.id_column, f"{arff.name}: --id-column")
    for column in candidates:
        texts, cells = list(arff.attributes[column].levels), arff.dense([column])[:, 0]
        if not np.isnan(cells).any() and len(np.unique(cells)) == len(cells):
            return [texts[int(cell)] if texts else f"{cell:.15g}" for cell in cells.tolist()], column
        if options.id_column:
            raise HmlcError(f"{arff.name}: --id-column {names[column]!r} has missing or repeated values")
    return None, None


def _feature_columns(arff: Arff, names: list[str], free: list[int], options: ReadOptions) -> list[int]:
    """Those of --feature-columns, or else all but text, the split, and a number that only counts the rows."""
    kept = {c for c in free if arff.attributes[c].kind in ("numeric", "nominal")}
    if options.feature_columns:
        kept.intersection_update(
            select_columns(names, options.feature_columns, f"{arff.name}: --feature-columns")
        )
    else:
        kept = {c for c in kept if not _holds_split(arff.attributes[c]) and not _numbers_rows(arff, c)}
    if left := [names[c] for c in free if c not in kept]:
        log.info("%s: ignored %s; see --feature-columns", arff.name, listing(left, 8))
    return sorted(kept)


def _holds_split(attribute: Attribute) -> bool:
    return len(attribute.levels) > 1 and all(level.lower() in SPLITS for level in attribute.levels)


def _numbers_rows(arff: Arff, column: int) -> bool:
    """Whether it has whole numbers, and is named like an id or rises from each row to the next."""
    attribute = arff.attributes[column]
    if attribute.kind != "numeric" or len(arff.lines) < 10 or not isinstance(arff.cells, np.ndarray):
        return False
    cells = arff.cells[:, column]
    is_suspect = SURE_ID.fullmatch(words(attribute.name)) or (np.diff(cells) > 0).all()
    return bool(is_suspect and not (cells % 1).any() and cells.max() > 1)


def _features(arff: Arff, columns: list[int]) -> NamedMatrix | None:
    """Nominals are one-hot, except that a binary one such as {0,1} stays one column."""

    def is_plain(column: int) -> bool:
        return arff.attributes[column].kind == "numeric" or arff.attributes[column].declared == ["0", "1"]

    blocks: list[Any] = []
    names: list[str] = []
    for plain, group in groupby(columns, is_plain):
        if plain:
            blocks.append(arff.cells[:, run := list(group)])
            names += [arff.attributes[c].name for c in run]
            continue
        for column in group:
            attribute = arff.attributes[column]
            if sorted(values := _label_values(attribute)) == [0, 1]:
                blocks.append(_decoded(arff.dense([column]), values))
                names.append(attribute.name)
            else:
                blocks.append(_one_hot(arff, column))
                names += [f"{attribute.name}={level}" for level in attribute.declared]
    if not blocks:
        return None
    from scipy import sparse

    with np.errstate(over="ignore"):  # what overflows is refused with the infinite values
        if isinstance(arff.cells, np.ndarray):
            features = np.ascontiguousarray(np.hstack(blocks, dtype=np.float32))
        else:
            features = sparse.hstack(list(map(sparse.csc_array, blocks)), "csr", np.float32)
    return NamedMatrix(features, arff.name, names=names, oriented=True)


def _label_values(attribute: Attribute) -> list[float]:
    """What a nominal's levels stand for, if they are label values such as 0 and 1 or no and yes."""
    numbers = Numbers()
    is_label = attribute.kind == "nominal" and all(map(numbers.is_code, attribute.declared))
    return [numbers[level] for level in attribute.declared] if is_label else []


def _decoded(places: NDArray, values: list[float]) -> NDArray:
    return np.array([*values, np.nan])[np.nan_to_num(places, nan=-1).astype(np.intp)]


def _one_hot(arff: Arff, column: int) -> NDArray[np.float32]:
    places, count = arff.dense([column]), len(arff.attributes[column].declared)
    require_memory(5 * len(places) * count, f"{arff.name} (a nominal attribute with {count:,} values)")
    return np.where(np.isnan(places), np.float32("nan"), places == np.arange(count))
