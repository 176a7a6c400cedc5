"""All that a learner is given. It holds no data file, so /truth is out of its reach."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import Completion, as_implied, as_named, closed_upward, has_implied_ancestors
from hmlc_cli.data.codes import GIVEN, POSITIVE, TEST, TRAIN, UNKNOWN, VAL
from hmlc_cli.data.copies import Groups, copies_in
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.folds import draw_parts
from hmlc_cli.data.labels import Labels, completion_of, infer, retract
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.rules import Aim
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.distribution import lie_on_one_path
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix

USUAL_TOP = 100
TOP_PER_LABEL = 15
PARTS = 5
MOST_SET_ASIDE = 5000


@dataclass
class Prior:
    """Another model's probabilities: ML-MG's prior, or MAPLE's teacher."""

    values: ScoreMatrix  # a row of NaN has none
    name: str
    provenance: Provenance | None  # None if the scores are not ours


@dataclass(frozen=True)
class TrainingSet:
    """The inputs of all rows, labelled or not, and the labels that may be seen."""

    inputs: Inputs
    hierarchy: Hierarchy
    split: NDArray[np.uint8]
    derived: NDArray[np.bool_]  # the classes that the hierarchy added
    _labels: LabelMatrix  # of the training and validation rows
    _given: Callable[[], LabelMatrix]  # the same with all inference undone
    groups: Callable[[], Groups]  # the rows that must stay on one side of any fold, such as copies
    completion: Completion = "none"
    implied: bool = False  # the source named only each row's most specific classes
    aim: Aim = Aim()  # noqa: RUF009 (it is frozen)
    one_path: bool = False  # each row lies on one path of the hierarchy, so siblings exclude one another
    prior: Prior | None = None
    earlier: ModelFile | None = None  # the model to continue from
    vouching: NDArray[np.intp] | None = None  # rows that are hidden so as to vouch for a promise
    refit: bool = False
    _consulted: list[bool] = field(default_factory=list)  # shared by all its copies

    @classmethod
    def of(cls, data: DataFile, kinds: Collection[str], image_root: str | None = None) -> TrainingSet:
        if data.has("labels"):
            labels = data.visible_labels(refit=True)
        else:
            labels = LabelMatrix(np.full((data.n_rows, data.n_classes), UNKNOWN, np.int8))
        hierarchy, derived, implied = data.hierarchy(), data.derived(), has_implied_ancestors(data)
        origin = data.origin_matrix().fill_rows(data.split() == TEST, GIVEN)

        def given() -> LabelMatrix:
            retracted = retract(LabelMatrix(labels.dense()), origin, hierarchy, derived)
            return LabelMatrix(as_named(retracted.dense(), hierarchy)) if implied else retracted

        inputs, groups = Inputs.of(data, kinds, image_root), cache(lambda: copies_in(data, image_root))
        training = cls(inputs, hierarchy, data.split(), derived, labels, given, groups, completion_of(data))
        return replace(training, implied=implied, one_path=lie_on_one_path(labels, hierarchy))

    @property
    def name(self) -> str:
        return self.inputs.name

    @property
    def shape(self) -> tuple[int, int]:
        return self._labels.shape

    @property
    def is_large(self) -> bool:
        """Whether the labels are too many to be worth an array."""
        return self._labels.is_large

    @cached_property
    def matrix(self) -> LabelMatrix:
        """The labels to fit. Those of the other rows are unknown."""
        return self._labels.fill_rows(self.split > (VAL if self.refit else TRAIN), UNKNOWN)

    @cached_property
    def labels(self) -> NDArray[np.int8]:
        """`matrix` as an array."""
        try:
            return self.matrix.dense(f"{self.name}: this method's dense copy of /labels")
        except HmlcError as error:
            raise HmlcError(f"{error}\n--method sparse keeps the labels sparse") from None

    @cached_property
    def labelled(self) -> NDArray[np.intp]:
        """The rows that have a known label to fit."""
        return np.flatnonzero(self.matrix.labelled())

    @cached_property
    def usual_top(self) -> int:
        """How many classes of a row to keep where all are too many: enough not to cap the recall."""
        positives = closed_upward(self.matrix[self.labelled], self.hierarchy) == POSITIVE
        return max(USUAL_TOP, round(TOP_PER_LABEL * positives.count() / max(len(positives), 1)))

    @property
    def validation_rows(self) -> NDArray[np.intp]:
        """Those that have a known label."""
        return np.flatnonzero(self._labels.labelled() & (self.split == VAL))

    @cached_property
    def distinct(self) -> NDArray[np.intp]:
        """The first of each group of copies, as positions among the `labelled` rows."""
        return np.sort(np.unique(self.groups()[self.labelled], return_index=True)[1])

    @cached_property
    def uncopied(self) -> NDArray[np.bool_]:
        """Whether each of the `labelled` rows has no copy among them, and so can be left out by itself."""
        groups = self.groups()[self.labelled]
        return np.bincount(groups)[groups] == 1

    def labels_of(self, rows: NDArray[np.intp]) -> LabelMatrix:
        """The labels of some rows. If any is a validation row, that is on record as for `validation`."""
        return (self.with_validation() if (self.split[rows] == VAL).any() else self).matrix[rows]

    def given(self) -> NDArray[np.int8]:
        """`labels` with all inference undone, so that the unknown cells are missing at random."""
        return self._given().fill_rows(~self.matrix.labelled(), UNKNOWN).dense()

    def named(self, labels: NDArray[np.int8]) -> NDArray[np.int8]:
        return as_named(labels, self.hierarchy) if self.implied else labels

    def validation(self) -> LabelMatrix:
        """The labels of the validation rows, to choose by. Asking for them goes on the result's record."""
        self._consulted.append(True)
        return self._labels.fill_rows(self.split != VAL, UNKNOWN)

    def with_validation(self) -> TrainingSet:
        """The same with the validation rows among the labels to fit, on record as for `validation`."""
        self._consulted.append(True)
        return replace(self, refit=True)

    @property
    def validated(self) -> bool:
        return bool(self._consulted)

    def without_rows(self, rows: NDArray[np.bool_]) -> TrainingSet:
        """The same with these rows as test rows."""
        split = np.where(rows, np.uint8(TEST), self.split)
        return replace(self, split=split, _labels=self._labels.fill_rows(rows, UNKNOWN))

    def set_aside(self, seed: int) -> NDArray[np.bool_]:
        """A fifth of the labelled rows, with its share of every class. Copies of a row stay together."""
        rows, chosen = self.labelled, np.zeros(len(self.split), bool)
        if len(np.unique(groups := self.groups()[rows])) >= PARTS:
            size = min(len(rows) // PARTS, MOST_SET_ASIDE)
            positives, random = self.matrix[rows] == POSITIVE, np.random.default_rng(seed)
            chosen[rows] = draw_parts(positives, [len(rows) - size, size], random, groups) == 1
        return chosen

    def with_validation_rows(self, seed: int) -> TrainingSet:
        """The same, or if no validation row has a label, with some rows set aside as such."""
        if len(self.validation_rows):
            return self
        return replace(self, split=np.where(self.set_aside(seed), np.uint8(VAL), self.split))

    def without_labels(self) -> TrainingSet:
        return replace(self.without_rows(np.ones(len(self.split), bool)), split=self.split)

    def showing(self, given: LabelMatrix) -> TrainingSet:
        """The same with only these labels, all to be fitted: a part of `given()`, or if large of `matrix`."""
        split, labels = np.where(self.split == VAL, np.uint8(TRAIN), self.split), given
        if not self.is_large:
            implied = LabelMatrix(as_implied(given.dense(), self.hierarchy)) if self.implied else given
            labels = infer(Labels(implied), self.hierarchy, self.derived, self.completion)[0]
        return replace(self, split=split, _labels=labels, _given=lambda: given)
