"""The data file: typed, checked access, and what each change makes stale."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.classes import ClassFile
from hmlc_cli.data.codes import GIVEN, HIDDEN, NEGATIVE, OVER_UNKNOWN, POSITIVE, TEST, TRAIN, UNKNOWN, VAL
from hmlc_cli.data.container import Kind
from hmlc_cli.data.frames import by_name, column_names, label_codes
from hmlc_cli.data.upgrade import upgrade
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.files import StrPath
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.matrices import CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices import scores as score_module
from hmlc_cli.matrices.cell_matrix import BLOCK_CELLS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

log = logging.getLogger(__name__)

# Each path's shape, in rows n and classes m; "?" is any length.
SHAPES = {
    "labels": "nm",
    "truth": "nm",
    "origin": "nm",
    "truth_origin": "nm",
    "scores": "nm",
    "split": "n",
    "images": "n",
    "text": "n",
    "features": "n?",
    "hierarchy/derived": "m",
    "graph/instances": "nn",
    "graph/classes": "mm",
}
# The matrices that a file may hold sparse, and the values that their absent cells may have.
ABSENT: dict[str, tuple[float, ...]] = {
    "labels": (NEGATIVE, UNKNOWN),
    "truth": (NEGATIVE, UNKNOWN),
    "origin": (GIVEN, HIDDEN, OVER_UNKNOWN),
    "truth_origin": (GIVEN, HIDDEN, OVER_UNKNOWN),
    "scores": (-np.inf, np.nan),
}
LabelPath = Literal["labels", "truth"]
ORIGIN_OF: dict[LabelPath, str] = {"labels": "origin", "truth": "truth_origin"}
PROVENANCE = "provenance"  # a group of records, and the attribute by which a result names its own
MAKES_STALE = {
    "text": ("text_columns", "graph/instances", "scores"),
    "features": ("feature_names", "feature_columns", "graph/instances", "scores"),
    "graph/instances": ("scores",),
    "labels": ("graph/classes", "scores"),
    "split": ("graph/classes", "scores"),
    "hierarchy": ("graph/classes", "scores"),
    "scores": ("solver",),
}
MADE_BY = {
    "labels": "`hmlc import --labels`",
    "truth": "`hmlc import --labels`",
    "features": "`hmlc import --features` or `hmlc embed`",
    "images": "`hmlc import --images`",
    "text": "`hmlc import --text`",
    "graph/instances": "`hmlc knn-graph`",
    "scores": "`hmlc solve-mlmg`, `hmlc baseline` or `hmlc predict`",
    "solver": "`hmlc solve-mlmg`",
}


class DataFile(ClassFile):
    """Rows, classes and all that is known about them.

    Reading a part that is absent raises an error naming the command that makes it; ask `has` first where it
    is optional. `update` and the `set_` methods drop what they make stale.
    """

    FORMAT = "hmlc"

    @classmethod
    def create(cls, ids: Sequence[str], classes: Sequence[str], name: str = "data") -> Self:
        data = cls(name)
        data.put("ids", [str(item) for item in ids])
        data.put("classes", [str(item) for item in classes])
        data.validate()
        return data

    def validate(self) -> None:
        upgrade(self)
        for path in ("ids", "classes"):
            if len(self.shape(path)) != 1:
                raise self.error(path, "must be a list of strings")
            if len(set(names := getattr(self, path))) != len(names):
                raise self.error(path, f"repeats {listing(repeats(names))}; names must be unique")
        for path in filter(self.has, SHAPES):
            self._check_shape(path, self.shape(path))
        if self.has("feature_names") and self.has("features"):
            columns = self.shape("features")[1]
            if self.shape("feature_names") != (columns,):
                raise self.error("feature_names", f"must name each of the {columns} columns of /features")

    @property
    def n_rows(self) -> int:
        return self.shape("ids")[0]

    @cached_property
    def ids(self) -> list[str]:
        return self.read_strings("ids")

    def require(self, path: str) -> None:
        if not self.has(path):
            raise HmlcError(f"{self.name} has no /{path}; run {MADE_BY[path]} first")

    @property
    def holds_sparse(self) -> bool:
        """Whether its labels or scores are sparse. Labels that are then set become sparse too."""
        return any(map(self.is_sparse, ABSENT))

    def label_matrix(self, path: LabelPath = "labels") -> LabelMatrix:
        return self._checked_matrix(path, LabelMatrix)

    def visible_labels(self, refit: bool = False) -> LabelMatrix:
        """What a learner may fit: /labels in the training rows (and, with `refit`, the validation rows)."""
        return self.label_matrix().fill_rows(self.split() > (VAL if refit else TRAIN), UNKNOWN)

    def origin_matrix(self, of: LabelPath = "labels") -> CellMatrix:
        """Why each cell of /labels or /truth is what it is."""
        if self.has(ORIGIN_OF[of]):
            return self._checked_matrix(ORIGIN_OF[of], CellMatrix)
        shape = (self.n_rows, self.n_classes)
        if self.holds_sparse:
            return CellMatrix.empty(shape, np.uint8(GIVEN))
        return CellMatrix(np.full(shape, GIVEN, np.uint8))

    def score_matrix(self) -> ScoreMatrix:
        """Scores that are too many to hold are read as they are used, so keep the file open until then."""
        if not self.has("scores/data") or self.shape("scores/data")[0] <= score_module.HELD_CELLS:
            return self._checked_matrix("scores", ScoreMatrix)
        pointers = self.read("scores/indptr")
        if pointers.shape != (self.n_rows + 1,):
            raise self.error("scores", "is not a valid CSR matrix")

        def read_span(rows: NDArray[np.intp]) -> ScoreMatrix:
            first, last = (int(rows[0]), int(rows[-1])) if len(rows) else (0, -1)
            span = self._checked_matrix("scores", ScoreMatrix, slice(first, last + 1))
            return span if (np.diff(rows) == 1).all() else span[rows - first]

        def fetch(rows: NDArray[np.intp]) -> ScoreMatrix:
            order = np.argsort(rows, kind="stable")
            cuts = np.flatnonzero(np.diff(pointers[rows[order]] // (4 * BLOCK_CELLS))) + 1
            found = ScoreMatrix.stack([read_span(run) for run in np.split(rows[order], cuts)])
            return found if (np.diff(rows) >= 0).all() else found[np.argsort(order)]

        filled_rows = int(np.count_nonzero(np.diff(pointers)))
        return ScoreMatrix.fetched((self.n_rows, self.n_classes), int(pointers[-1]), filled_rows, fetch)

    def labels(self) -> NDArray[np.int8]:
        return self.label_matrix().dense(f"{self.name}: a dense copy of /labels")

    def training_labels(self, refit: bool = False) -> NDArray[np.int8]:
        return self.visible_labels(refit).dense(f"{self.name}: a dense copy of /labels")

    def truth(self) -> NDArray[np.int8]:
        return self.label_matrix("truth").dense(f"{self.name}: a dense copy of /truth")

    def scores(self, rows: slice | None = None) -> NDArray:
        scores = self._checked_matrix("scores", ScoreMatrix, rows)
        return scores.dense(f"{self.name}: a dense copy of /scores")

    def origin(self) -> NDArray[np.uint8]:
        return self.origin_matrix().dense(f"{self.name}: a dense copy of /origin")

    def split(self) -> NDArray[np.uint8]:
        if not self.has("split"):
            return np.zeros(self.n_rows, dtype=np.uint8)
        return self._checked("split", self.read("split"))

    def text(self) -> list[str]:
        self.require("text")
        return self.read_strings("text")

    def features(self) -> NDArray[np.float32] | csr_array:
        self.require("features")
        stored = self.read_sparse("features") if self.is_sparse("features") else self.read("features")
        return stored.astype(np.float32, copy=False)

    def derived(self) -> NDArray[np.bool_]:
        """True for each class that the hierarchy added and no input column gave."""
        if not self.has("hierarchy/derived"):
            return np.zeros(self.n_classes, dtype=bool)
        return self.read("hierarchy/derived").astype(bool)

    def never_assigned(self) -> NDArray[np.bool_]:
        """True for each class that is derived, or was until its labels had to outlast its children's."""
        once = set(self.read_strings("hierarchy/once_derived")) if self.has("hierarchy/once_derived") else ()
        return self.derived() | np.array([name in once for name in self.classes], dtype=bool)

    def history(self) -> list[str]:
        return self.read_strings("history") if self.has("history") else []

    def update(self, path: str, value: Any, attrs: Mapping[str, Any] | None = None) -> None:
        """`put`, with the shape checked and all that depends on `path` dropped."""
        if path in SHAPES:
            self._check_shape(path, (len(value),) if isinstance(value, list) else value.shape)
        self._drop_stale(path)
        self.put(path, value, attrs)

    def set_codes(self, path: str, values: Any, attrs: Mapping[str, Any] | None = None) -> None:
        """Replace /labels, /truth, /origin or /split, keeping its attributes. Equal values are no change."""
        if not isinstance(values, CellMatrix):
            what = f"{self.name}: /{path}"
            given = by_name(values, self.ids, None if path == "split" else self.classes, what)
            with np.errstate(invalid="ignore"):
                values = label_codes(given, what) if path in ORIGIN_OF else given.astype(np.uint8)
            if values.dtype == np.uint8 and not np.array_equal(values, given):
                raise self.error(path, f"cannot hold {given[values != given][0]}")
        self._check_shape(path, values.shape)
        attrs = self.attrs(path) | dict(attrs or {})
        if path == "split":
            unchanged = np.array_equal(values, self.split())
        else:
            values = self._held_alike(CellMatrix.of(values))
            old = self.read_matrix(path, CellMatrix) if self.has(path) else None
            unchanged = old is not None and old.shape == values.shape and not (old != values).count()
        (self.put if unchanged else self.update)(path, values, attrs)

    def _held_alike(self, codes: CellMatrix) -> CellMatrix:
        """Labels stay dense or sparse as the file has them, since its readers may count on that."""
        stored = next(filter(self.has, ORIGIN_OF), None)
        return codes.held_as(self.is_sparse(stored) or codes.is_large) if stored else codes

    def set_features(
        self, features: Any, names: Sequence[str] | None = None, attrs: Mapping[str, Any] | None = None
    ) -> None:
        """An array, a SciPy matrix, or a data frame whose index holds the ids."""
        names = column_names(features) if names is None else names
        values = by_name(features, self.ids, None, f"{self.name}: /features").astype(np.float32, copy=False)
        self.update("features", values.tocsr() if hasattr(values, "tocsr") else values, attrs)
        if names is not None:
            self.put("feature_names", list(names))

    def set_text(self, texts: Sequence[str], attrs: Mapping[str, Any] | None = None) -> None:
        """One string a row. Its first line counts as a title."""
        self.update("text", [text.replace("\0", " ") for text in texts], attrs)  # NUL ends a string in HDF5

    def set_hierarchy(
        self, hierarchy: Hierarchy, derived: NDArray[np.bool_], vocabulary: Hierarchy | None = None
    ) -> None:
        """Store a hierarchy whose names are `classes`, in order. `attach_hierarchy` matches one first."""
        if hierarchy.names != self.classes:
            raise HmlcError(f"{self.name}: the hierarchy's classes are not the file's")
        self._drop_stale("hierarchy")
        self.put("hierarchy/derived", np.asarray(derived, dtype=bool))
        self.put_hierarchy(hierarchy, vocabulary)

    def set_scores(self, scores: Any, method: str, attrs: Mapping[str, Any] | None = None) -> None:
        """Store scores. In a SciPy matrix, a cell that is not stored ranks last."""
        if not isinstance(scores, CellMatrix):
            numbers = by_name(scores, self.ids, self.classes, f"{self.name}: /scores")
            scores = ScoreMatrix.of(numbers.astype(np.float32, copy=False))
        self.update("scores", scores, {"method": method, "fitted_splits": [], **(attrs or {})})

    def save(self, path: StrPath) -> None:
        """Records of provenance that no result names any longer are left out."""
        in_use = [self.attrs(result).get(PROVENANCE, []) for result in ("scores", "features", "shard/arrays")]
        for name in set(self.children(PROVENANCE)).difference(*in_use):
            self.drop(f"{PROVENANCE}/{name}")
        super().save(path)

    def _drop_stale(self, path: str) -> None:
        for stale in MAKES_STALE.get(path, ()):
            is_the_users = self.has(f"{stale}/networks")  # from --edges, which rests on no inputs
            if self.has(stale) and not is_the_users:
                log.debug("dropping /%s, which depends on /%s", stale, path)
                self.drop(stale)
            self._drop_stale(stale)

    def _checked_matrix(self, path: str, kind: type[Kind], rows: slice | None = None) -> Kind:
        self.require(path)
        values, absent = self.read_matrix(path, kind, rows).held()
        values = self._checked(path, values)
        if absent is None:
            return kind(values)
        is_blank = np.isin(absent, ABSENT[path]) | (np.isnan(absent) & (path == "scores"))
        if self.shape(f"{path}/absent") != (self.n_rows,) or not is_blank.all():
            raise self.error(f"{path}/absent", f"must give each row {' or '.join(map(str, ABSENT[path]))}")
        return kind(values, absent.astype(values.dtype))

    def _checked(self, path: str, values: Any) -> Any:
        """An array or a CSR matrix in its usual type."""
        if path == "scores":
            return values.astype(np.result_type(values.dtype, np.float32), copy=False)
        cells = values if isinstance(values, np.ndarray) else values.data
        is_label = path in ORIGIN_OF
        lowest, highest = (UNKNOWN, POSITIVE) if is_label else (0, TEST if path == "split" else HIDDEN)
        in_range = cells.size == 0 or (lowest <= cells.min() and cells.max() <= highest)
        if not in_range or (cells.dtype.kind == "f" and (cells != np.round(cells)).any()):
            allowed = list(range(lowest, highest + 1))
            wrong = tuple(np.argwhere(~np.isin(cells, allowed))[0])
            row, *column = wrong if cells is values else [axis[wrong] for axis in values.tocoo().coords]
            where = f"row {self.ids[row]!r}" + "".join(f", class {self.classes[c]!r}" for c in column)
            raise self.error(path, f"holds {cells[wrong]} at {where}; the values must be {allowed}")
        return values.astype(np.int8 if is_label else np.uint8, copy=False)

    def _check_shape(self, path: str, shape: tuple[int, ...]) -> None:
        lengths = {"n": self.n_rows, "m": self.n_classes}
        wanted = [lengths.get(axis) for axis in SHAPES[path]]
        if len(shape) != len(wanted) or any(w not in (None, s) for w, s in zip(wanted, shape, strict=True)):
            sizes = f"{self.n_rows} rows in /ids and {self.n_classes} classes in /classes"
            raise self.error(path, f"has shape {' x '.join(map(str, shape)) or '()'}, but there are {sizes}")
