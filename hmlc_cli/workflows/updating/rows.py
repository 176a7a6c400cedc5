"""Appending another file's new rows, with their text, features and images."""

import logging
import os
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.codes import GIVEN, TRAIN
from hmlc_cli.data.columns import Columns
from hmlc_cli.data.datafile import MADE_BY, ORIGIN_OF, DataFile
from hmlc_cli.data.frames import is_numbering
from hmlc_cli.data.labels import stored_matrices
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.row_keys import digests, feature_digests
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.matrices import UNKNOWN
from hmlc_cli.workflows.updating.changes import Change

log = logging.getLogger(__name__)

_EMBEDDED_BY = ("backbone", "model", "text_model")
_RECORD = ("provenance", "fitted_splits")  # the attributes of /features that are not settings


def take_rows(data: DataFile, other: DataFile) -> tuple[NDArray[np.intp], list[Change]]:
    """Append the new rows of `other`, with unknown labels, and say where each of its rows then is.

    An old row keeps its inputs. It keeps its split too, unless it has no labels to have been learned from.
    """
    rows = match(other.ids, data.ids)
    shared = np.flatnonzero(rows >= 0)
    is_same = _same_inputs(data, other, rows[shared], shared) if len(shared) else None
    differing = [] if is_same is None else shared[~is_same].tolist()
    # A text may have been edited. But a picture is another, and a row's number says nothing of the row.
    suspects = differing if is_numbering(other.ids) or (data.has("images") and other.has("images")) else ()
    if clashing := [other.ids[row] for row in suspects if other.ids[row] == data.ids[rows[row]]]:
        raise HmlcError(
            f"{other.name} and {data.name} have different rows under the same ids: {listing(clashing, 3)}\n"
            "give the new rows ids of their own, by --id-column, --ids or the names of their images"
        )
    # An id that is spelled a little differently is another row's, unless the inputs show that it is not.
    doubtful = shared if is_same is None else differing
    near = {
        row: f"resembles {data.ids[rows[row]]}" for row in doubtful if other.ids[row] != data.ids[rows[row]]
    }
    if near:
        log.info("took as new rows, though old ids are alike: %s", listing(other.ids[row] for row in near))
    rows[list(near)] = -1
    new = np.flatnonzero(rows < 0)
    rows[new] = data.n_rows + np.arange(len(new))
    _append_rows(data, other, new)
    split, is_unused = data.split().copy(), data.split() == TRAIN
    for path in stored_matrices(data):
        is_unused &= ~data.label_matrix(path).labelled()
    split[rows[is_unused[rows]]] = other.split()[is_unused[rows]]
    data.set_codes("split", split)
    changes = [Change("new row", other.ids[row], detail=near.get(row, "")) for row in new]
    detail = f"{other.name} has other inputs"
    changes += [Change("conflict", other.ids[row], detail=detail) for row in differing if row not in near]
    return rows, changes


def _same_inputs(data: DataFile, other: DataFile, ours: NDArray, theirs: NDArray) -> NDArray[np.bool_] | None:
    """Whether some rows of each file agree, in the most lasting kind of input that both have."""
    if data.has("images") and other.has("images"):
        return _same_images(data, other, ours, theirs)
    if data.has("text") and other.has("text"):
        return digests(data.text())[ours] == digests(other.text())[theirs]
    if data.has("features") and other.has("features") and not _is_embedded(data):
        carried = _carried(other, Columns.load(data), data)
        return feature_digests(data.features())[ours] == feature_digests(carried)[theirs]
    return None


def _same_images(data: DataFile, other: DataFile, ours: NDArray, theirs: NDArray) -> NDArray[np.bool_]:
    """By their bytes, since cameras use each name again and again. One that is out of reach goes by name."""
    from hmlc_cli.images.rows import image_source

    old, new = image_source(data), image_source(other)

    def is_same(first: int, second: int) -> bool:
        path, other_path = old.root / old.paths[first], new.root / new.paths[second]
        try:
            is_one_file = path == other_path and not (old.packed or new.packed)
            return is_one_file or old.read(first) == new.read(second)
        except HmlcError:
            return path.name == other_path.name

    return np.array(list(map(is_same, ours.tolist(), theirs.tolist())))


def add_rows(data: DataFile, ids: Sequence[str]) -> None:
    """Append rows of which only the ids are known."""
    blank = DataFile.create(ids, [], "the list of new rows")
    if data.has("text"):
        blank.set_text([""] * len(ids))
    if data.has("features"):
        shape = (len(ids), data.shape("features")[1])
        blank.set_features(sparse.csr_array(shape) if data.is_sparse("features") else np.full(shape, np.nan))
    _append_rows(data, blank, np.arange(len(ids)))


def _append_rows(data: DataFile, other: DataFile, new: NDArray[np.intp]) -> None:
    """Add the ids and inputs of the rows `new` of `other`, as training rows with no labels."""
    if unused := [path for path in ("text", "features", "images") if other.has(path) and not data.has(path)]:
        log.info("%s has no %s, so those of %s are left out", data.name, " or ".join(unused), other.name)
    if not len(new):
        return
    for path in ("text", "features", "images"):
        if data.has(path) and not other.has(path) and not (path == "features" and _is_embedded(data)):
            raise HmlcError(
                f"{other.name} has new rows ({listing((other.ids[row] for row in new), 3)}) "
                f"but no /{path}, which {data.name} has; run {MADE_BY[path]} for them"
            )
    old, total = np.arange(data.n_rows), data.n_rows + len(new)
    split = np.pad(data.split(), (0, len(new)))
    for path in stored_matrices(data):
        data.put(path, data.label_matrix(path).place_rows(old, total, UNKNOWN), data.attrs(path))
        if data.has(ORIGIN_OF[path]):
            data.put(ORIGIN_OF[path], data.origin_matrix(path).place_rows(old, total, GIVEN))
    if data.has("images"):
        _append_images(data, other, new)
    if data.has("features"):
        _append_features(data, other, new)
    for path in ("ids", "text", "tiles/scene"):
        if data.has(path) and other.has(path):
            theirs = other.read_strings(path)
            data.put(path, data.read_strings(path) + [theirs[row] for row in new], data.attrs(path))
    for path in ("tiles/window", "tiles/bounds"):
        if data.has(path) and other.has(path):
            data.put(path, np.concatenate([data.read(path), other.read(path)[new]]))
        else:
            data.drop("tiles" if path == "tiles/window" else path)
    vars(data).pop("ids", None)
    data.put("split", split, data.attrs("split"))
    data.drop("scores")
    data.drop("solver")
    if data.has("graph"):
        from hmlc_cli.graph.instances import make_room

        make_room(data)


def _is_embedded(data: DataFile) -> bool:
    return any(key in data.attrs("features") for key in _EMBEDDED_BY)


def _settings(data: DataFile) -> dict[str, list]:
    return {
        key: np.ravel(value).tolist() for key, value in data.attrs("features").items() if key not in _RECORD
    }


def _carried(other: DataFile, columns: Columns, data: DataFile) -> Any:
    """The features of `other` in the columns of `data`."""
    theirs, features = Columns.load(other), other.features()
    if columns.features and theirs.features:
        return columns.carry(features, theirs, other.name, data.name)
    if features.shape[1] != (width := data.shape("features")[1]):
        raise HmlcError(f"{other.name} has {features.shape[1]:,} features, but {data.name} has {width:,}")
    return features


def _append_features(data: DataFile, other: DataFile, new: NDArray[np.intp]) -> None:
    ours, attrs, columns = data.features(), data.attrs("features"), Columns.load(data)
    if _is_embedded(data) and not (other.has("features") and _settings(other) == _settings(data)):
        log.info(
            "%s no features yet; `hmlc embed` computes only those", counted(len(new), "row has", "rows have")
        )
        theirs: Any = np.full((len(new), ours.shape[1]), np.nan, np.float32)
    else:
        names = {column.name for column in columns.features if column.kind == "category"}
        wider = columns.joined(Columns(tuple(c for c in Columns.load(other).features if c.name in names)))
        ours = wider.carry(ours, columns, data.name, other.name)
        theirs = _carried(other, wider, data)[new]
        wider.store(data)
        if record := Provenance.of(other, "features"):
            attrs |= (Provenance.of(data, "features") | record).store(data)
    if sparse.issparse(ours):
        data.put("features", sparse.vstack([ours, sparse.csr_array(theirs)], "csr"), attrs)
    else:
        theirs = theirs.toarray() if sparse.issparse(theirs) else theirs
        data.put("features", np.vstack([ours, theirs]), attrs)


def _append_images(data: DataFile, other: DataFile, new: NDArray[np.intp]) -> None:
    from hmlc_cli.images.rows import image_source, pack

    ours, theirs = image_source(data), image_source(other)
    if ours.bands != theirs.bands:
        raise HmlcError(
            f"{other.name} and {data.name} have different bands; import both with the same --bands"
        )
    paths = [theirs.paths[row] for row in new]
    if ours.packed or theirs.packed:
        files = chain(map(ours.read, range(data.n_rows)), map(theirs.read, new.tolist()))
        pack(data, files, data.n_rows + len(new))
    elif ours.root != theirs.root:
        paths = [os.path.relpath(theirs.root / path, ours.root) for path in paths]
    data.put("images", [*ours.paths, *paths], data.attrs("images"))
