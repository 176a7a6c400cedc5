"""An ARFF file's attributes as labels, features and ids."""

import logging
import re
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import IMPLIED, UNKNOWN
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats import codes
from hmlc_cli.formats.arff.clus import read_clus_labels
from hmlc_cli.formats.arff.mulan import find_label_xml, read_label_xml
from hmlc_cli.formats.arff.syntax import Arff, Attribute, parse_arff
from hmlc_cli.formats.headings import SPLITS
from hmlc_cli.formats.nominal import one_hot
from hmlc_cli.formats.numbers import Numbers
from hmlc_cli.formats.rows import warn_ignored
from hmlc_cli.formats.selection import present_columns, select_columns
from hmlc_cli.formats.source import Source
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match, repeats
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)


def read_arff(
    source: Source, options: ReadOptions, role: str = "labels"
) -> tuple[NamedMatrix | None, NamedMatrix | None]:
    """The labels (with the role "scores", their attributes' numbers) and the features.

    With the role "features", a file need not say which of its attributes are labels.
    """
    arff = parse_arff(source)
    names = [attribute.name for attribute in arff.attributes]
    chosen, hierarchy = _label_columns(arff, source, options)
    if not chosen and role != "features":
        raise HmlcError(
            f"{source.name}: which attributes are labels? Give Mulan's XML file with --label-xml, "
            "or name them with --label-columns (the last six are -6..)"
        )
    if repeated := repeats(names[c] for c in chosen):
        raise HmlcError(f"{source.name} declares the label {listing(repeated)} twice; rename one")
    skipped = {*chosen, *present_columns(names, options.ignore_columns, options.heeded)}
    ids, id_column = _ids(arff, source.name, options, skipped)
    rest = [c for c in range(len(names)) if c not in skipped and c != id_column]
    if options.feature_columns:
        options.heeded.add("feature_columns")
        kept = select_columns(names, options.feature_columns, f"{source.name}: --feature-columns")
    else:
        kept = [c for c in rest if not _keeps_books(arff.attributes[c])]
    warn_ignored(source.name, "attribute", [names[c] for c in sorted({*rest} - {*kept})], True)
    rest, labels = sorted({*rest} & {*kept}), None
    if role != "features":
        labels = replace(_labels(arff, chosen, source.name, options, role), ids=ids)
        labels = replace(labels, hierarchy=labels.hierarchy or hierarchy)
    features = _features(arff, rest, source.name)
    return labels, features and replace(features, ids=ids)


def _keeps_books(attribute: Attribute) -> bool:
    """Whether it holds the split. Its name alone says nothing, since "fold" may be a word of a text."""
    return len(attribute.levels) > 1 and all(level.lower() in SPLITS for level in attribute.levels)


def _label_columns(arff: Arff, source: Source, options: ReadOptions) -> tuple[list[int], Hierarchy | None]:
    names = [attribute.name for attribute in arff.attributes]
    if options.label_columns:
        return select_columns(names, options.label_columns, f"{source.name}: --label-columns"), None
    if hierarchical := [c for c, attribute in enumerate(arff.attributes) if attribute.kind == "hierarchical"]:
        return hierarchical[-1:], None
    if xml := options.label_xml or find_label_xml(source):
        hierarchy = read_label_xml(xml)
        found = match(hierarchy.names, names)
        if lost := [name for name, column in zip(hierarchy.names, found, strict=True) if column < 0]:
            raise HmlcError(
                f"{source.name} has no attribute {listing(lost)}, which {xml} lists; is that its XML?"
            )
        hierarchy = hierarchy.renamed(
            {name: names[c] for name, c in zip(hierarchy.names, found, strict=True)}
        )
        if between := sorted(set(range(found.min(), found.max())).difference(found.tolist())):
            log.warning(
                "%s does not list %s, which stand among the labels of %s, so they are features; "
                "if they are labels, add them to it or pass --ignore-columns",
                *(xml, listing(names[c] for c in between), source.name),
            )
        return sorted(found.tolist()), hierarchy if len(hierarchy.edges) else None
    # Weka's filters append their names to the relation, and leave its -C behind when they move attributes.
    moved = re.search(r"weka\.filters\.\w+\.attribute\.(Remove-|Reorder)", arff.relation)
    if not moved and (meka := re.search(r"(?:^|[\s:])-C\s+(-?\d+)", arff.relation)):
        count = int(meka[1])
        if not 0 < abs(count) <= len(names):
            raise HmlcError(
                f"{source.name}: @relation says -C {count}, but there are {len(names)} attributes"
            )
        return list(range(count) if count > 0 else range(len(names) + count, len(names))), None
    found = match(options.classes or options.known_classes, names)
    return sorted(found[found >= 0].tolist()), None


def _dense(arff: Arff, columns: list[int], name: str) -> NDArray:
    require_memory(8 * len(arff.lines) * len(columns), f"{name} ({len(arff.lines):,} x {len(columns):,})")
    block = arff.cells[:, columns]
    return block if isinstance(block, np.ndarray) else block.toarray()


def _level_values(attribute: Attribute) -> list[float] | None:
    """What a nominal's levels stand for, if they are label codes such as 0 and 1 or no and yes."""
    numbers = Numbers()
    try:
        values = [numbers[level] for level in attribute.levels]
    except ValueError:
        return None
    return values if all(map(codes.is_code, values)) else None


def _decoded(indices: NDArray, values: list[float]) -> NDArray:
    return np.array([*values, np.nan])[np.nan_to_num(indices, nan=len(values)).astype(np.intp)]


def _labels(arff: Arff, chosen: list[int], name: str, options: ReadOptions, role: str) -> NamedMatrix:
    attributes = [arff.attributes[c] for c in chosen]
    cells = _dense(arff, chosen, name)

    def place(row: int, column: int | None = None) -> str:
        return f"{name}, line {arff.lines[row]}" + (
            "" if column is None else f", {attributes[column].name!r}"
        )

    if len(attributes) == 1 and attributes[0].kind == "hierarchical":
        values, unknown, hierarchy = read_clus_labels(attributes[0], cells[:, 0], name, place)
        if role == "scores":
            values = np.where(unknown[:, None], np.float32("nan"), values)
        else:
            codes.settle(values, name, options)[unknown] = UNKNOWN
        return NamedMatrix(
            values, name, names=hierarchy.names, oriented=True, hierarchy=hierarchy, inference=IMPLIED
        )
    names = [attribute.name for attribute in attributes]
    for i, attribute in enumerate(attributes):
        levels = _level_values(attribute) if attribute.kind == "nominal" else None
        if levels is None and attribute.kind == "nominal" and len(attributes) == 1:  # one class a row
            cells, names = one_hot(cells[:, 0], len(attribute.levels), name), attribute.levels
        elif levels is None and attribute.kind != "numeric":
            raise HmlcError(f"{name}: the label {attribute.name!r} must be declared {{0,1}} or numeric")
        elif levels not in (None, [0, 1]):
            cells[:, i] = _decoded(cells[:, i], levels)
    if role == "scores":
        return NamedMatrix(codes.refuse_stray_nan(cells, place), name, names=names, oriented=True)
    return NamedMatrix(
        codes.settle(codes.encode(cells, place), name, options), name, names=names, oriented=True
    )


def _ids(
    arff: Arff, name: str, options: ReadOptions, skipped: set[int]
) -> tuple[list[str] | None, int | None]:
    if options.id_column == "none":
        return None, None
    candidates = [c for c, a in enumerate(arff.attributes) if a.kind == "string" and c not in skipped]
    if options.id_column:
        names = [attribute.name for attribute in arff.attributes]
        candidates = select_columns(names, options.id_column, f"{name}: --id-column")
    for column in candidates:
        attribute, cells = arff.attributes[column], _dense(arff, [column], name)[:, 0]
        if not np.isnan(cells).any() and len(np.unique(cells)) == len(cells):
            texts = attribute.levels or attribute.seen.words
            return [texts[int(cell)] if texts else f"{cell:.15g}" for cell in cells.tolist()], column
        if options.id_column:
            raise HmlcError(f"{name}: --id-column {attribute.name!r} has missing or repeated values")
    return None, None


def _features(arff: Arff, columns: list[int], name: str) -> NamedMatrix | None:
    """Nominals are one-hot, except that a binary one such as {0,1} stays one column."""

    def is_plain(column: int) -> bool:
        attribute = arff.attributes[column]
        return attribute.kind == "numeric" or attribute.levels == ["0", "1"]

    if texts := {c for c in columns if arff.attributes[c].kind not in ("numeric", "nominal")}:
        log.warning(
            "%s: ignored the text in %s", name, listing(arff.attributes[c].name for c in sorted(texts))
        )
    blocks: list[Any] = []
    names: list[str] = []
    for plain, group in groupby((c for c in columns if c not in texts), is_plain):
        run = list(group)
        if plain:
            with np.errstate(over="ignore"):
                blocks.append(arff.cells[:, run].astype(np.float32))
            names += [arff.attributes[c].name for c in run]
            continue
        for column in run:
            attribute, cells = arff.attributes[column], _dense(arff, [column], name)[:, 0]
            levels = _level_values(attribute)
            if levels in ([0, 1], [1, 0]):
                blocks.append(_decoded(cells, levels)[:, None].astype(np.float32))
                names.append(attribute.name)
            else:
                blocks.append(one_hot(cells, len(attribute.levels), name))
                names += [f"{attribute.name}={level}" for level in attribute.levels]
    if not blocks:
        return None
    if isinstance(arff.cells, np.ndarray):
        return NamedMatrix(np.ascontiguousarray(np.hstack(blocks)), name, names=names, oriented=True)
    from scipy import sparse

    values = sparse.csr_array(sparse.hstack([sparse.csc_array(block) for block in blocks]))
    return NamedMatrix(values, name, names=names, oriented=True)
