"""The data file, format version 1: typed, checked access, and what each change makes stale."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import HIDDEN, POSITIVE, SPLIT_NAMES, TEST, TRAIN, UNKNOWN, VAL
from hmlc_cli.data.container import Container
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.dag import Hierarchy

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
    "features": "n?",
    "hierarchy/derived": "m",
    "graph/instances": "nn",
    "graph/classes": "mm",
}
MAKES_STALE = {
    "features": ("feature_names", "graph/instances", "scores"),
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
    "graph/instances": "`hmlc knn-graph`",
    "scores": "`hmlc solve-mlmg`, `hmlc baseline` or `hmlc predict`",
    "solver": "`hmlc solve-mlmg`",
}


class DataFile(Container):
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
        for path in ("ids", "classes"):
            if len(self.shape(path)) != 1:
                raise self.error(path, "must be a list of strings")
            names = self.ids if path == "ids" else self.classes
            if len(set(names)) != len(names):
                repeated = [name for name, count in Counter(names).items() if count > 1]
                raise self.error(path, f"repeats {listing(repeated)}; names must be unique")
        for path in SHAPES:
            if self.has(path):
                self._check_shape(path, self.shape(path))
        if self.has("feature_names") and self.has("features"):
            columns = self.shape("features")[1]
            if self.shape("feature_names") != (columns,):
                raise self.error("feature_names", f"must name each of the {columns} columns of /features")

    @property
    def n_rows(self) -> int:
        return self.shape("ids")[0]

    @property
    def n_classes(self) -> int:
        return self.shape("classes")[0]

    @cached_property
    def ids(self) -> list[str]:
        return self.read_strings("ids")

    @cached_property
    def classes(self) -> list[str]:
        return self.read_strings("classes")

    def require(self, path: str) -> None:
        if not self.has(path):
            raise HmlcError(f"{self.name} has no /{path}; run {MADE_BY[path]} first")

    def labels(self) -> NDArray[np.int8]:
        """/labels as stored. Learners call `training_labels`."""
        return self._codes("labels", UNKNOWN, POSITIVE, np.int8)

    def training_labels(self, refit: bool = False) -> NDArray[np.int8]:
        """What a learner may fit: /labels in the training rows (and, with `refit`, the validation rows)."""
        labels = self.labels().copy()
        labels[self.split() > (VAL if refit else TRAIN)] = UNKNOWN
        return labels

    def truth(self) -> NDArray[np.int8]:
        return self._codes("truth", UNKNOWN, POSITIVE, np.int8)

    def origin(self, path: str = "origin") -> NDArray[np.uint8]:
        """Why each cell of /labels (with "truth_origin", of /truth) is what it is."""
        if not self.has(path):
            return np.zeros((self.n_rows, self.n_classes), dtype=np.uint8)
        return self._codes(path, 0, HIDDEN, np.uint8)

    def split(self) -> NDArray[np.uint8]:
        if not self.has("split"):
            return np.zeros(self.n_rows, dtype=np.uint8)
        return self._codes("split", TRAIN, TEST, np.uint8)

    def features(self) -> NDArray[np.float32] | csr_array:
        self.require("features")
        stored = self.read_sparse("features") if self.is_sparse("features") else self.read("features")
        return stored.astype(np.float32, copy=False)

    def scores(self, rows: slice | None = None) -> NDArray:
        self.require("scores")
        values = self.read("scores", rows)
        return values.astype(np.result_type(values.dtype, np.float32), copy=False)

    def fitted_splits(self) -> list[int]:
        """The splits whose labels /scores records as fitted."""
        fitted = np.atleast_1d(self.attrs("scores").get("fitted_splits", [])).tolist()
        return [code for code, name in enumerate(SPLIT_NAMES) if name in fitted or code in fitted]

    def hierarchy(self, described: bool = False) -> Hierarchy:
        """The hierarchy over `classes`, in their order; all singletons if the file has none.

        `described` also parses /hierarchy/yaml, for edge kinds, codes, aliases and namespaces.
        """
        document = Hierarchy(self.classes)
        if self.has("hierarchy/yaml") and (described or not self.has("hierarchy/edges")):
            from hmlc_cli.hierarchy.document import parse_hierarchy

            text = self.read_strings("hierarchy/yaml")[0]
            document = parse_hierarchy(text, f"{self.name}: /hierarchy/yaml").over(self.classes)
        if not self.has("hierarchy/edges"):
            return document
        edges = self.read("hierarchy/edges")
        if edges.size and (edges.ndim != 2 or edges.shape[1] != 2 or (edges != np.round(edges)).any()):
            raise self.error("hierarchy/edges", "must be e x 2 integers: (parent, child) class indices")
        try:
            return Hierarchy(self.classes, edges, document.info, document.name, document.source)
        except HmlcError as error:
            raise HmlcError(f"{self.name}: {error}") from None

    def whole_hierarchy(self) -> Hierarchy:
        """The described hierarchy, with the branches that were left out for holding none of the classes."""
        if not self.has("hierarchy/whole"):
            return self.hierarchy(described=True)
        from hmlc_cli.hierarchy.document import parse_hierarchy

        return parse_hierarchy(self.read_strings("hierarchy/whole")[0], f"{self.name}: /hierarchy/whole")

    def derived(self) -> NDArray[np.bool_]:
        """True for each class that the hierarchy added and no input column gave."""
        if not self.has("hierarchy/derived"):
            return np.zeros(self.n_classes, dtype=bool)
        return self.read("hierarchy/derived").astype(bool)

    def history(self) -> list[str]:
        return self.read_strings("history") if self.has("history") else []

    def update(self, path: str, value: Any, attrs: Mapping[str, Any] | None = None) -> None:
        """`put`, with the shape checked and all that depends on `path` dropped."""
        if path in SHAPES:
            self._check_shape(path, (len(value),) if isinstance(value, list) else value.shape)
        self._drop_stale(path)
        self.put(path, value, attrs)

    def set_classes(self, classes: Sequence[str]) -> None:
        """Rename or resize the classes; the caller then replaces every array that has a class axis."""
        self.put("classes", list(classes), self.attrs("classes"))
        self.classes = list(classes)

    def set_codes(self, path: str, values: NDArray, attrs: Mapping[str, Any] | None = None) -> None:
        """Replace /labels, /truth, /origin or /split, keeping its attributes. Equal values are no change."""
        given = np.asarray(values)
        with np.errstate(invalid="ignore"):
            values = given.astype(np.int8 if path in ("labels", "truth") else np.uint8, copy=False)
        if values is not given and not np.array_equal(values, given):
            raise self.error(path, f"cannot hold {given[values != given][0]}; an unknown label is -1")
        attrs = self.attrs(path) | dict(attrs or {})
        if self.has(path):
            unchanged = self.shape(path) == values.shape and np.array_equal(self.read(path), values)
        else:
            unchanged = path == "split" and values.shape == (self.n_rows,) and not values.any()
        (self.put if unchanged else self.update)(path, values, attrs)

    def set_features(
        self,
        features: NDArray | csr_array,
        names: Sequence[str] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        self.update("features", features.astype(np.float32, copy=False), attrs)
        if names is not None:
            self.put("feature_names", list(names))

    def set_hierarchy(
        self, hierarchy: Hierarchy, derived: NDArray[np.bool_], whole: Hierarchy | None = None
    ) -> None:
        """Store a hierarchy whose names are `classes`, in order. `attach_hierarchy` matches one first."""
        if hierarchy.names != self.classes:
            raise HmlcError(f"{self.name}: the hierarchy's classes are not the file's")
        self._drop_stale("hierarchy")
        self.put("hierarchy/edges", hierarchy.edges)
        self.put("hierarchy/derived", np.asarray(derived, dtype=bool))
        self.describe_hierarchy(hierarchy, whole or hierarchy)

    def describe_hierarchy(self, hierarchy: Hierarchy, whole: Hierarchy) -> None:
        """Store the hierarchy's document, and that of the `whole` one if it was cut from a larger."""
        from hmlc_cli.hierarchy.document import dump_hierarchy

        self.put("hierarchy/yaml", dump_hierarchy(hierarchy))
        self.drop("hierarchy/whole")
        if len(whole) > len(hierarchy):
            self.put("hierarchy/whole", dump_hierarchy(whole))

    def set_scores(self, scores: NDArray, method: str, fitted: NDArray[np.int8] | None = None) -> None:
        """Store scores; `fitted` is the `training_labels` they came from, if from this file."""
        attrs: dict[str, Any] = {"method": method, "fitted_splits": []}
        if fitted is not None:
            splits = np.unique(self.split()[fitted.max(axis=1) != UNKNOWN])
            attrs["fitted_splits"] = [SPLIT_NAMES[code] for code in splits]
            attrs["labels_fingerprint"] = fingerprint(fitted)
        self.update("scores", scores.astype(np.float32, copy=False), attrs)

    def _drop_stale(self, path: str) -> None:
        for stale in MAKES_STALE.get(path, ()):
            if self.has(stale):
                log.debug("dropping /%s, which depends on /%s", stale, path)
                self.drop(stale)
            self._drop_stale(stale)

    def _codes(self, path: str, lowest: int, highest: int, dtype: type) -> NDArray:
        if path in MADE_BY:
            self.require(path)
        values = self.read(path)
        in_range = values.size == 0 or (lowest <= values.min() and values.max() <= highest)
        if not in_range or (values.dtype.kind == "f" and (values != np.round(values)).any()):
            allowed = list(range(lowest, highest + 1))
            place = np.argwhere(~np.isin(values, allowed))[0]
            where = f"row {self.ids[place[0]]!r}" + "".join(f", class {self.classes[c]!r}" for c in place[1:])
            raise self.error(path, f"holds {values[tuple(place)]} at {where}; the values must be {allowed}")
        return values.astype(dtype, copy=False)

    def _check_shape(self, path: str, shape: tuple[int, ...]) -> None:
        lengths = {"n": self.n_rows, "m": self.n_classes}
        wanted = [lengths.get(axis) for axis in SHAPES[path]]
        if len(shape) != len(wanted) or any(w not in (None, s) for w, s in zip(wanted, shape, strict=True)):
            raise self.error(
                path,
                f"has shape {' x '.join(map(str, shape)) or '()'}, but there are "
                f"{self.n_rows} rows in /ids and {self.n_classes} classes in /classes",
            )


def fingerprint(labels: NDArray[np.int8]) -> str:
    """A digest of a label matrix."""
    digest = hashlib.sha256(repr(labels.shape).encode())
    digest.update(np.ascontiguousarray(labels, dtype=np.int8).ravel().data)
    return digest.hexdigest()
