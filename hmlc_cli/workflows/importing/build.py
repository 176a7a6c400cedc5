"""The rows, classes and labels of a new data file."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import SPLIT_NAMES, TEST, TRAIN, VAL
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match, match_classes, repeats
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix
from hmlc_cli.reading.named import NamedMatrix, orient
from hmlc_cli.reading.opening import Spec, open_source
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_names
from hmlc_cli.reading.values import is_integer
from hmlc_cli.resources import memory_limit
from hmlc_cli.workflows.importing.parts import Part
from hmlc_cli.workflows.other_scores import given_classes, laid_over

log = logging.getLogger(__name__)

_MANY_CELLS = 10**8


def new_file(
    parts: list[Part],
    classes: list[str],
    ids: Spec | None,
    val: Spec | None,
    test: Spec | None,
    are_images: bool,
) -> DataFile:
    """With its ids, classes and split. `ids` names the rows, and `val` and `test` list some of them."""
    data = DataFile.create(
        _own_ids(parts) if ids is None else _listed_ids(parts, ids), classes, "the imported data"
    )
    split = np.concatenate([part.splits() for part in parts])
    val_rows, test_rows = (_listed_rows(data.ids, spec, are_images) for spec in (val, test))
    if both := [data.ids[row] for row in val_rows[np.isin(val_rows, test_rows) | (split[val_rows] == TEST)]]:
        raise HmlcError(f"{val}: {listing(both)} would be both validation and test rows; choose one")
    split[val_rows], split[test_rows] = VAL, TEST
    data.set_codes("split", split)
    return data


def _own_ids(parts: Sequence[Part]) -> list[str]:
    """Every row's id. Rows with none, or that each file counts afresh, are numbered from 0."""
    starts = (0, 1) if len(parts) > 1 else (0,)
    if all(part.ids in (None, *([*map(str, range(n, n + len(part)))] for n in starts)) for part in parts):
        return list(map(str, range(sum(map(len, parts)))))
    ids = [
        name
        for part in parts
        for name in part.ids or (f"{SPLIT_NAMES[part.split]}-{row}" for row in range(len(part)))
    ]
    if repeated := repeats(ids):
        sources = " and ".join(part.matrices[0].source for part in parts if repeated[0] in (part.ids or ()))
        raise HmlcError(
            f"{sources} share {counted(len(repeated), 'id')}: {listing(repeated)}; "
            "a row belongs to one split, so remove them from one file or give them other ids"
        )
    return ids


def _listed_ids(parts: list[Part], spec: Spec) -> list[str]:
    source = open_source(spec)
    ids, count = read_names(source, "ids"), sum(map(len, parts))
    if named := [matrix.source for part in parts for matrix in part.matrices if matrix.ids is not None]:
        raise HmlcError(f"{named[0]} has ids of its own; leave out --ids")
    if len(ids) != count:
        raise HmlcError(
            f"{source.name} has {counted(len(ids), 'distinct id')} for {counted(count, 'row')}; give one each"
        )
    return ids


def _listed_rows(ids: list[str], spec: Spec | None, are_images: bool) -> np.ndarray:
    if spec is None:
        return np.empty(0, np.intp)
    wanted = read_names(source := open_source(spec), "ids")
    rows = match(wanted, ids)
    if are_images:  # a list may give "cat01" for the id "cats/cat01.jpg", or the reverse
        by_name = match([Path(name).name for name in wanted], [Path(name).name for name in ids])
        rows = np.where(rows < 0, by_name, rows)
    if lost := [wanted[i] for i in np.flatnonzero(rows < 0)]:
        raise HmlcError(
            f"{source.name} lists {counted(len(lost), 'id')} that the data lacks: {listing(lost)}; "
            f"write them as the data does ({listing(ids[:2])}), or remove them"
        )
    return rows


def all_classes(
    labels: list[NamedMatrix],
    scores: NamedMatrix | None,
    hierarchy: Hierarchy | None,
    renames: Mapping[str, str],
    options: ReadOptions,
) -> list[str]:
    """Those of --classes, less the ones that follow from their children; or else those of the files."""
    if options.classes:
        first = labels[0] if labels else None
        derived = (
            first.hierarchy.index.keys() - first.names if first and first.hierarchy and first.names else ()
        )
        return [name for name in options.classes if name not in derived]
    if not labels:
        return _classes_of([scores]) if scores else []
    classes = _classes_of(labels)
    if scores and all(matrix.listed for matrix in labels):
        classes += _only_predicted(scores, classes, hierarchy, renames)
    return classes


def _only_predicted(
    scores: NamedMatrix, classes: list[str], hierarchy: Hierarchy | None, renames: Mapping[str, str]
) -> list[str]:
    """The classes that a list of labels never names, so that predicting them counts as a mistake."""
    is_extra = match_classes(scores.classes, classes, scores.source, "the labels", renames).positions < 0
    if hierarchy is not None:
        nodes = match_classes(classes, hierarchy, "the labels", renames=renames).positions
        theirs = match_classes(scores.classes, hierarchy, scores.source, renames=renames).positions
        is_extra &= ~np.isin(theirs, hierarchy.with_ancestors(nodes[nodes >= 0].tolist()))
    names = scores.names or []
    return [names[at] for at in np.flatnonzero(is_extra)] if scores.listed or not is_extra.all() else []


def _classes_of(matrices: Sequence[NamedMatrix]) -> list[str]:
    """The classes of all the label files, in order of appearance; numbers from 0 if none has names."""
    classes: list[str] = []
    for matrix in matrices:
        if matrix.names is not None:
            new = match_classes(matrix.classes, classes, matrix.source, matrices[0].source).extra
            if classes and len(new) == len(matrix.names) and not matrix.listed:
                raise HmlcError(
                    f"{matrix.source} has the classes {listing(new, 3)}, and none of {listing(classes, 3)}; "
                    "give all the label files the same class names"
                )
            classes += new
    if all(matrix.listed for matrix in matrices) and all(map(is_integer, classes)):
        classes.sort(key=int)
    return classes or list(map(str, range(matrices[0].shape[1])))


def carried_hierarchy(labels: list[NamedMatrix]) -> Hierarchy | None:
    """The one that files such as Clus's or COCO's hold themselves."""
    carried = [matrix.hierarchy for matrix in labels if matrix.hierarchy is not None]
    if len(carried) < 2:
        return carried[0] if carried else None
    pairs = [pair for hierarchy in carried for pair in hierarchy.pairs()]
    return Hierarchy.from_pairs(pairs, [name for each in carried for name in each.names], carried[0].info)


def _stays_sparse(matrices: list[NamedMatrix], data: DataFile, cell_bytes: int, options: ReadOptions) -> bool:
    """Only listed cells are stored for those who ask, for text, and where all would not fit in memory."""
    if options.sparse or any(matrix.is_sparse_file for matrix in matrices):
        return True
    if not all(matrix.listed or matrix.values.is_large for matrix in matrices):
        return False
    cells = data.n_rows * data.n_classes
    if options.text or data.holds_sparse or cell_bytes * cells > memory_limit()[0]:
        return True
    if cells > _MANY_CELLS:
        log.info("writing all %s cells; --sparse would keep only those that are listed", f"{cells:,}")
    return False


def add_labels(data: DataFile, parts: list[Part], options: ReadOptions) -> CellMatrix:
    """Returns the cells that a list calls negative in so many words."""
    labelled = [part for part in parts if part.labels is not None]
    labels = [part.labels for part in parts if part.labels is not None]
    if titles := {name: title for matrix in labels for name, title in (matrix.titles or {}).items() if title}:
        data.put_vocabulary(Hierarchy(data.classes).titled(titles))
    blocks = [_over_classes(part, data.classes, part is parts[0], options) for part in parts]
    truth, inference = LabelMatrix.stack(blocks), labels[0].inference
    truth = truth.held_as(_stays_sparse(labels, data, 4, options))
    is_complete = options.classes is None and labelled[-1].absent_label == NEGATIVE
    listed = {"listed": True} if is_complete and all(matrix.listed for matrix in labels) else {}
    data.set_codes("truth", truth, {**(inference or {}), **listed})
    data.set_codes("labels", truth.fill_rows(data.split() == TEST, UNKNOWN), inference)
    written = [
        CellMatrix.of(block.cells_of(NEGATIVE), False)
        if part.labels and part.labels.listed
        else CellMatrix.empty(block.shape, np.False_)
        for part, block in zip(parts, blocks, strict=True)
    ]
    return CellMatrix.stack(written)


def _over_classes(part: Part, classes: list[str], is_first: bool, options: ReadOptions) -> LabelMatrix:
    if (labels := part.labels) is None:
        return LabelMatrix.empty((len(part), len(classes)), np.int8(UNKNOWN))
    if labels.names is None:
        is_fixed = labels.oriented or part.features is not None or is_first
        return orient(replace(labels, oriented=is_fixed), None, len(classes)).values
    found = match_classes(
        labels.classes, classes, labels.source, "--classes" if options.classes else "the other labels"
    )
    if options.classes and (not labels.listed or len(found.extra) == len(found.given) > 0):
        found.require()
    if (lacking := found.lacking()) and not labels.listed:
        log.warning("%s has no column for %s, which are unknown in its rows", labels.source, listing(lacking))
    if found.extra:
        log.warning("%s; left them out", found.message())
    return found.take(labels.values, None if labels.listed else UNKNOWN)


def add_scores(data: DataFile, matrix: NamedMatrix, renames: Mapping[str, str], options: ReadOptions) -> None:
    def as_float32(values: NDArray) -> NDArray[np.float32]:
        """Minus infinity stays, as the mark of a class that was not predicted."""
        largest = np.finfo(np.float32).max
        return np.where(values == -np.inf, values, values.clip(-largest, largest)).astype(np.float32)

    scores = laid_over(
        replace(matrix, values=matrix.values.map(as_float32)), data, given_classes(data), renames
    )
    attrs = {"method": "import", **(scores.record or Provenance()).store(data)}
    values = scores.values.held_as(_stays_sparse([matrix], data, 8, options))
    data.update("scores", values, attrs | ({"listed": True} if matrix.listed else {}))


def summarise(data: DataFile) -> None:
    sizes = np.bincount(data.split(), minlength=3).tolist()
    shares = ", ".join(f"{size:,} {name}" for size, name in zip(sizes, SPLIT_NAMES, strict=True) if size)
    facts = [counted(data.n_rows, "row") + (f" ({shares})" if sizes[TRAIN] < data.n_rows else "")]
    facts.append(
        counted(data.n_classes, "class")
        + (f" ({derived:,} derived)" if (derived := int(data.derived().sum())) else "")
    )
    if data.has("features"):
        facts.append(counted(data.shape("features")[1], "feature"))
    facts += [kind for kind in ("text", "images") if data.has(kind)]
    if data.has("truth"):
        truth = data.label_matrix("truth")
        positives, unknown = (truth == POSITIVE).count(), (truth == UNKNOWN).count()
        facts.append(counted(positives, "positive label"))
        facts += [f"{unknown:,} unknown"] * bool(unknown)
    log.info("%s", ", ".join(facts))
