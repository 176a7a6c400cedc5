"""The record of which labels a result was computed from, and the one place that judges it.

Scores, features and models each carry a `Provenance`, and pass it on to whatever is computed from them.
Inside a data file a row is known by its id. A model may meet other rows under the same ids, so there each id
goes with a digest of the row's inputs.
"""

from __future__ import annotations

import base64
import functools
import hashlib
import operator
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import HIDDEN, NEGATIVE, SPLIT_NAMES, TEST, UNKNOWN, VAL
from hmlc_cli.data.container import Container
from hmlc_cli.data.copies import Groups, copies_of
from hmlc_cli.data.datafile import PROVENANCE, DataFile
from hmlc_cli.data.records import load_record, store_record
from hmlc_cli.data.row_keys import RowKeys, digests, positions
from hmlc_cli.data.upgrade import fitted_rows, saw_these_labels
from hmlc_cli.matrices import CellMatrix, LabelMatrix

# fitted: learned from. tuned: used to choose settings, an epoch or a threshold. presumed: may have been
# fitted, for all that the file can tell. out-of-fold: fitted for every row but their own.
Use = Literal["fitted", "tuned", "presumed", "out-of-fold"]
ANY_USE: tuple[Use, ...] = get_args(Use)
FITTED: tuple[Use, ...] = ("fitted", "presumed")

BLOCK_CELLS = 1 << 24


@dataclass(frozen=True)
class Seen:
    """The cells of some rows that were put to one use."""

    use: Use
    rows: RowKeys  # with inputs if they are not known to be those of the data file in hand
    classes: list[str]
    cells: CellMatrix  # a list of them, or as uint8 an array with eight to a byte

    @functools.cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.use, self.classes)).encode())
        for array in (*vars(self.rows).values(), *self.cells.arrays()):
            digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()[:16]

    def of_rows(self, rows: NDArray) -> Seen:
        return replace(self, rows=self.rows[rows], cells=self.cells[rows])

    def mask(self, rows: NDArray, columns: NDArray[np.intp]) -> CellMatrix:
        """A class that is not on record (-1) may be one that was renamed or derived, so it counts as seen."""
        cells = self.cells[rows]
        if cells.dtype == np.uint8:
            cells = CellMatrix(np.unpackbits(cells.dense(), axis=1, count=len(self.classes)).view(bool))
        is_affordable = not cells.is_thin or len(cells) * np.count_nonzero(columns < 0) <= BLOCK_CELLS
        return cells.take_columns(columns, True if is_affordable else None)


@dataclass(frozen=True)
class Provenance:
    parts: tuple[Seen, ...] = ()

    @classmethod
    def of_labels(cls, data: DataFile, labels: LabelMatrix, use: Use = "fitted") -> Provenance:
        """The known cells of a label matrix over the file's rows and classes."""
        rows = np.flatnonzero(labels.labelled())
        known = labels[rows] != UNKNOWN
        cells = known if known.is_thin else CellMatrix(np.packbits(known.dense(), axis=1))
        keys = RowKeys(digests(data.ids[row] for row in rows.tolist()))
        return cls._of([Seen(use, keys, data.classes, cells)])

    @classmethod
    def _of(cls, parts: Iterable[Seen]) -> Provenance:
        return cls(tuple({part.digest: part for part in parts if len(part.rows.ids)}.values()))

    def __or__(self, other: Provenance) -> Provenance:
        return self._of(self.parts + other.parts)

    def __bool__(self) -> bool:
        return bool(self.parts)

    def passed_on(self) -> Provenance:
        """For a result that mixes rows: through the others, it has seen each row's own labels too."""
        return self._of(replace(p, use="fitted") if p.use == "out-of-fold" else p for p in self.parts)

    def leaving(self, keys: RowKeys) -> Provenance:
        """For a model trained on the rows `keys`, which may be applied to any file."""
        parts = []
        for part in self.parts:
            found = keys.find(part.rows)
            here = (found >= 0) & (not part.rows.has_inputs)
            parts += [replace(part.of_rows(here), rows=keys[found[here]]), part.of_rows(~here)]
        return self._of(parts)

    def arriving(self, keys: RowKeys) -> Provenance:
        """For a result on the rows `keys`. Other rows stay on record, for the models that learn from it."""
        parts = []
        for part in self.parts:
            here = keys.find(part.rows) >= 0
            parts += [replace(part.of_rows(here), rows=RowKeys(part.rows.ids[here])), part.of_rows(~here)]
        return self._of(parts)

    def renamed(self, ids: Mapping[str, str], classes: Mapping[str, str]) -> Provenance:
        """For a result that is joined to a file which spells some ids or classes otherwise."""
        old, new, parts = digests(ids), digests(ids.values()), []
        for part in self.parts:
            found, spelled = positions(part.rows.ids, old), part.rows.ids.copy()
            spelled[found >= 0] = new[found[found >= 0]]
            names = [classes.get(name, name) for name in part.classes]
            parts.append(replace(part, rows=replace(part.rows, ids=spelled), classes=names))
        return self._of(parts)

    def overlap(
        self,
        ids: Sequence[str],
        classes: Sequence[str],
        cells: Callable[[NDArray[np.intp]], CellMatrix],
        uses: Collection[Use] = ANY_USE,
    ) -> int:
        """How many cells were put to one of the `uses`, of those that `cells` marks in some rows."""
        parts = self._here(uses)
        if not parts:
            return 0
        keys, total = digests(ids), 0
        found = [positions(keys, part.rows.ids) for part in parts]
        columns = [positions(digests(classes), digests(part.classes)) for part in parts]
        rows = np.flatnonzero(np.max(found, axis=0) >= 0)
        is_thin = all(each.is_thin for each in (cells(rows[:1]), *(part.cells for part in parts)))
        for block in np.array_split(rows, 1 + len(rows) * (100 if is_thin else len(classes)) // BLOCK_CELLS):
            masks = []
            for part, places, order in zip(parts, found, columns, strict=True):
                inside = np.flatnonzero(places[block] >= 0)
                masks.append(part.mask(places[block[inside]], order).place_rows(inside, len(block), False))
            total += (cells(block) & functools.reduce(operator.or_, masks)).count()
        return int(total)

    def rows(self, ids: Sequence[str], uses: Collection[Use] = ANY_USE) -> NDArray[np.bool_]:
        """Whether any label of each row was put to one of the `uses`."""
        recorded = [part.rows.ids for part in self._here(uses)]
        return np.isin(digests(ids), np.concatenate(recorded)) if recorded else np.zeros(len(ids), dtype=bool)

    def copied_rows(self, data: DataFile, groups: Groups) -> NDArray[np.bool_]:
        """Whether each row of a file is a copy of another, here or elsewhere, whose labels were fitted."""
        learned = self.rows(data.ids, FITTED)
        copied = np.isin(groups, groups[learned])
        if elsewhere := [part.rows for part in self.parts if part.use in FITTED and part.rows.has_inputs]:
            copied |= copies_of(data, elsewhere)
        return copied & ~learned

    def splits(self, data: DataFile, uses: Collection[Use] = FITTED) -> list[str]:
        return [SPLIT_NAMES[code] for code in np.unique(data.split()[self.rows(data.ids, uses)])]

    def withheld(self, data: DataFile, uses: Collection[Use] = ANY_USE) -> int:
        """How many of its cells the file hides from learners, or holds out for testing."""
        if not self._here(uses):
            return 0
        hidden = (data.origin_matrix() == HIDDEN).fill_rows(data.split() == TEST, True)
        return self.overlap(data.ids, data.classes, hidden.__getitem__, uses)

    def _here(self, uses: Collection[Use]) -> list[Seen]:
        return [part for part in self.parts if part.use in uses and not part.rows.has_inputs]

    def store(self, file: Container) -> dict[str, Any]:
        """Put the record in a file, and return the attributes by which a result refers to it."""
        for part in self.parts:
            store_record(file, f"{PROVENANCE}/{part.digest}", part)
        names = [part.digest for part in self.parts]
        if not isinstance(file, DataFile):
            return {PROVENANCE: names}
        return {PROVENANCE: names, "fitted_splits": self.splits(file)}

    @classmethod
    def load(cls, file: Container, attrs: Mapping[str, Any]) -> Provenance:
        return cls(tuple(load_record(file, f"{PROVENANCE}/{name}", Seen) for name in attrs[PROVENANCE]))

    @classmethod
    def of(cls, data: DataFile, path: str) -> Provenance:
        """What is behind a file's /scores or /features."""
        attrs = data.attrs(path)
        if len(attrs.get(PROVENANCE, ())):
            return cls.load(data, attrs)
        named = np.atleast_1d(attrs.get("fitted_splits", [])).tolist()
        splits = [code for code, name in enumerate(SPLIT_NAMES) if name in named or code in named]
        if not splits:
            return cls()
        # A change of labels or split drops scores but not features, and a model may come from elsewhere.
        rows = np.isin(data.split(), splits) | (path == "features")
        if "model" in attrs or not data.has("labels"):
            return cls._of_version_1(data, rows, attrs)
        labels, split = data.label_matrix(), data.split()
        record = cls.of_labels(data, labels.fill_rows(~rows, UNKNOWN))
        record |= cls._presumed(data, rows & (split == TEST))
        if path == "scores" and data.has("solver/search"):  # which may have asked the validation rows
            record |= cls.of_labels(data, labels.fill_rows(split != VAL, UNKNOWN), "tuned")
        return record

    @classmethod
    def of_model(cls, model: Container, data: DataFile, features: Any = None) -> Provenance:
        """What is behind a model's results on a file. It may have read other `features` than those."""
        if PROVENANCE not in model.root_attrs:
            return cls._of_version_1(data, fitted_rows(model, data), model.attrs("fitted"))
        return cls.load(model, model.root_attrs).arriving(RowKeys.of(data, features))

    @classmethod
    def _of_version_1(cls, data: DataFile, rows: NDArray[np.bool_], attrs: Mapping[str, Any]) -> Provenance:
        if saw_these_labels(data, attrs):
            return cls.of_labels(data, data.label_matrix().fill_rows(~rows, UNKNOWN))
        return cls._presumed(data, rows)

    @classmethod
    def _presumed(cls, data: DataFile, rows: NDArray[np.bool_]) -> Provenance:
        """Every cell of some rows, where /labels cannot say which of them were fitted."""
        whole = LabelMatrix.empty((data.n_rows, data.n_classes), np.where(rows, NEGATIVE, UNKNOWN))
        return cls.of_labels(data, whole, "presumed")


def note_training_rows(data: DataFile) -> str:
    """The record in words, for a hierarchy's `source`: which rows of which file have training labels."""
    rows = np.packbits(data.visible_labels().labelled())
    return f"{_note_key(data)}{base64.b64encode(zlib.compress(rows.tobytes())).decode()}"


def behind_hierarchy(data: DataFile) -> NDArray[np.bool_]:
    """The rows whose labels helped to build the file's hierarchy, by such a note."""
    document = data.read_strings("hierarchy/yaml")[0] if data.has("hierarchy/yaml") else ""
    found = "labels:" in document and re.search(f"{_note_key(data)}([A-Za-z0-9+/=]+)", document)
    with suppress(ValueError, zlib.error):  # people edit these files
        if found:
            rows = np.frombuffer(zlib.decompress(base64.b64decode(found[1])), np.uint8)
            return np.unpackbits(rows, count=data.n_rows).view(bool)
    return np.zeros(data.n_rows, dtype=bool)


def _note_key(data: DataFile) -> str:
    return f"labels:{digests([chr(0).join(data.ids)])[0]:016x}:"
