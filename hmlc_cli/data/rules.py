"""Decision rules, which turn scores into answers. A model keeps one, and passes it on to its scores."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, UsageError, check_choice
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import find, only_cells, rows_of, with_data

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Measure = Literal["precision", "recall"]
Classes = Literal["leaves", "all"]
Paths = Literal["one", "many"]

Goal = Literal["f1_micro", "f1_macro"]
PathChoice = Literal["auto", "one", "many"]

_CHECK = "thresholds_crc32"  # HDF5 keeps no checksum of a large attribute
_ATTRIBUTES = ("threshold", "paths", "to_leaves", "decided")  # how the names of a rule's attributes start


@dataclass(frozen=True)
class Promise:
    """A precision or recall that new rows will reach, with some confidence."""

    measure: Measure
    level: float
    confidence: float = 0.95
    classes: Classes = "leaves"  # that it counts
    rows: int = 0  # that vouch for it
    exact: bool = True  # False if those rows helped to score one another, or the classes have changed since


@dataclass(frozen=True)
class Aim:
    """What a rule is to be good at. The fields are the flags of `hmlc train`."""

    aim: Goal | None = None  # as f1_micro
    paths: PathChoice = "auto"
    precision: float | None = None
    recall: float | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        check_choice("aim", self.aim or "f1_micro", Goal)
        check_choice("paths", self.paths, PathChoice)
        if (self.precision is not None) + (self.recall is not None) + self.serves_rare > 1:
            raise UsageError("a rule serves one aim; give one of --aim, --precision and --recall")
        for name in ("precision", "recall", "confidence"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1:
                raise UsageError(f"--{name} must lie between 0 and 1; no sample can show {value:g}")

    @property
    def serves_rare(self) -> bool:
        return self.aim == "f1_macro"

    @property
    def promise(self) -> Promise | None:
        if self.precision:
            return Promise("precision", self.precision, self.confidence)
        return Promise("recall", self.recall, self.confidence) if self.recall else None

    def after(self, earlier: Rule) -> Aim:
        """Where it asks for nothing, the aim of the model that is continued, so that no promise lapses."""
        if self.aim or self.promise:
            return self
        if promise := earlier.promise:
            return replace(self, confidence=promise.confidence, **{promise.measure: promise.level})  # type: ignore[arg-type]
        return replace(self, aim=None if earlier.thresholds is None else "f1_macro")


@dataclass(frozen=True, eq=False)
class Rule:
    """With many paths, a row gets each class whose score reaches its threshold, and their ancestors.

    With one path, the scores are a distribution. The answer is the deepest class that reaches `threshold` on
    the way from the best root to each best child. With `thresholds`, it is instead the class whose own share
    is the greatest multiple of its threshold.
    """

    threshold: float = 0.5
    paths: Paths = "many"
    thresholds: NDArray[np.float32] | None = None  # each class's own
    promise: Promise | None = None
    assigned: bool = False  # the scores leave out what a class has from those below it
    to_leaves: bool = False  # no row ends at a parent, whose own share is then only what --top has cut away

    @classmethod
    def of(cls, attrs: Mapping[str, Any]) -> Rule | None:
        """From the attributes of /scores, or the root attributes of a model."""
        if attrs.get("threshold") is None:
            return None
        try:
            threshold, promise = float(attrs["threshold"]), None
            each = np.ravel(attrs["thresholds"]).astype("<f4") if "thresholds" in attrs else None
        except (TypeError, ValueError):
            raise HmlcError("the stored `threshold` must be a number, and `thresholds` numbers") from None
        if each is not None and attrs.get(_CHECK) not in (None, zlib.crc32(each.tobytes())):
            raise HmlcError("the stored `thresholds` are damaged; make the file again")
        for measure in get_args(Measure):
            if (level := attrs.get(f"decided_{measure}")) is not None:
                vouched = int(attrs["decided_rows"]), bool(attrs["decided_exact"])
                promise = Promise(measure, level, attrs["decided_confidence"], attrs["decided"], *vouched)
        paths: Paths = "one" if attrs.get("paths") == "one" else "many"
        return cls(threshold, paths, each, promise, bool(attrs.get("assigned")), bool(attrs.get("to_leaves")))

    def attrs(self) -> dict[str, Any]:
        attrs: dict[str, Any] = {"threshold": self.threshold, "paths": self.paths}
        if self.to_leaves:
            attrs["to_leaves"] = True
        if self.thresholds is not None:
            each = self.thresholds.astype("<f4")
            attrs |= {"thresholds": each, _CHECK: zlib.crc32(each.tobytes())}
        if promise := self.promise:
            attrs |= {"decided": promise.classes, f"decided_{promise.measure}": promise.level}
            attrs |= {f"decided_{part}": getattr(promise, part) for part in ("confidence", "rows", "exact")}
        return attrs

    @property
    def one_path(self) -> bool:
        return self.paths == "one"

    def over(self, columns: NDArray[np.intp]) -> Rule:
        """For other classes, given each one's place among the rule's. One at -1 gets their median."""
        if self.thresholds is None:
            return self
        usual = np.median(self.thresholds)
        return replace(self, thresholds=np.where(columns >= 0, self.thresholds[columns], usual))

    def describe(self) -> str:
        least, each = f"that scores at least {self.threshold:.4g}", self.thresholds
        if self.one_path:
            text = "one class a row: " + (f"the deepest {least}" if self.threshold else "the likeliest")
            text += "" if each is None else ", favouring rare ones"
        elif each is None:
            text = f"every class {least}"
        else:
            text = f"a threshold for each class, from {each.min():.4g} to {each.max():.4g}"
        return f"{text}, for {self.promise.measure} {self.promise.level:g}" if self.promise else text

    def decide(self, scores: ScoreMatrix, hierarchy: Hierarchy) -> LabelMatrix:
        """The decided classes, with all their ancestors. A row that was not scored is unknown."""
        if self.thresholds is not None and len(self.thresholds) != len(hierarchy):
            raise HmlcError(f"{len(self.thresholds)} `thresholds` are stored for {len(hierarchy)} classes")
        choose = self._answers if self.one_path else self._passing
        blocks = []
        for block in [block for _, block in scores.blocks()] or [scores]:
            closed = choose(block, hierarchy) @ hierarchy.lineage
            absent = np.where(block.predicted(), NEGATIVE, UNKNOWN)
            blocks.append(LabelMatrix.of(with_data(closed, np.full(closed.nnz, POSITIVE, np.int8)), absent))
        return LabelMatrix.stack(blocks)

    def _passing(self, scores: ScoreMatrix, hierarchy: Hierarchy) -> csr_array:
        # In the scores' own precision, so that a score printed as 0.7 reaches the threshold 0.7.
        limits = np.full(len(hierarchy), self.threshold if self.thresholds is None else self.thresholds)
        limits = limits.astype(scores.dtype)
        if self.promise and self.promise.classes == "leaves":
            limits[~hierarchy.is_leaf] = np.inf
        near = (scores >= limits.min(initial=np.inf)).as_csr()
        return only_cells(near, scores.at(rows_of(near), near.indices) >= limits[near.indices])

    def _answers(self, scores: ScoreMatrix, hierarchy: Hierarchy) -> csr_array:
        cells, steps = self.descend(scores, hierarchy)
        chosen = np.zeros(cells.nnz, bool)
        chosen[np.concatenate(steps)] = True
        chosen &= cells.data >= cells.dtype.type(self.threshold)
        return only_cells(with_data(cells, chosen), chosen)

    def descend(self, scores: ScoreMatrix, hierarchy: Hierarchy) -> tuple[csr_array, list[NDArray[np.intp]]]:
        """The scored cells and, for each step down, those that the rows reach: a root, its child, and so on.

        A path ends at a class whose own share is greater than its best child's score.
        """
        cells = summed_upward(scores.stored, hierarchy) if self.assigned else scores.stored
        values, rows, (child, parent) = cells.data, rows_of(cells), _edges(cells, hierarchy)
        below = np.bincount(parent, values[child], cells.nnz)
        own = values - below
        if self.to_leaves:  # but a leaf that has since been given children keeps its share
            own[below > 0] = 0
        if self.thresholds is not None:
            return cells, [best_of_each(rows, own / self.thresholds[cells.indices])]
        best = best_of_each(parent, values[child])
        best = best[values[child[best]] >= own[parent[best]]]
        following = np.full(cells.nnz, -1)
        following[parent[best]] = child[best]
        roots = np.flatnonzero(hierarchy.is_root[cells.indices])
        steps = [roots[best_of_each(rows[roots], values[roots])]]
        while (reached := following[steps[-1]]).max(initial=-1) >= 0:
            steps.append(reached[reached >= 0])
        return cells, steps


def without_rule(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attrs.items() if not key.startswith(_ATTRIBUTES)}


def summed_upward(shares: csr_array, hierarchy: Hierarchy) -> csr_array:
    """Each class's own share plus those of all below it, each counted once."""
    sums = shares @ hierarchy.lineage
    sums.sort_indices()
    return with_data(sums, np.minimum(sums.data, 1))


def own_shares(scores: csr_array, hierarchy: Hierarchy) -> csr_array:
    """What each class has beyond its children together."""
    child, parent = _edges(scores, hierarchy)
    below = np.bincount(parent, scores.data[child], scores.nnz)
    return with_data(scores, np.maximum(scores.data - below, 0).astype(scores.dtype))


def _edges(cells: csr_array, hierarchy: Hierarchy) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each stored child and its stored parent, as positions in the matrix's `data`."""
    above = hierarchy.parent_matrix[cells.indices]
    child = rows_of(above)
    parent = find(cells, rows_of(cells)[child], above.indices)
    return child[parent >= 0], parent[parent >= 0]


def best_of_each(groups: NDArray[np.intp], values: NDArray) -> NDArray[np.intp]:
    """The position of each group's highest value; the first, if several tie."""
    order = np.lexsort((-values, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]
