"""What `hmlc export` takes from a data file."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import as_assigned, most_specific
from hmlc_cli.data.codes import SPLIT_NAMES
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.rules import Rule
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import rows_of, with_data
from hmlc_cli.writing.content import Lines, Wide
from hmlc_cli.writing.ranking import OWN, Cut, Ranked, ranked

log = logging.getLogger(__name__)

BLOCK_LINES = 1 << 18
_HEADINGS = {"scores": ("class", "score"), "labels": ("class", "label"), "features": ("feature", "value")}

_Cells = Sequence[NDArray]  # rows, columns, values, and any further column
_Matrix = TypeVar("_Matrix", bound=CellMatrix)


@dataclass
class Export:
    """Part of a data file. The fields after `data` are the flags of the same names."""

    data: DataFile
    what: str
    rows: str = "all"
    long: bool = False
    top: int | None = None
    threshold: float | None = None
    new: bool = False
    leaves: bool = False
    assigned: bool = False
    decided: bool = False
    names: bool = False

    def table(self) -> Wide | Lines:
        """Wide, unless a flag lists cells."""
        if self.what == "ids":
            return Lines({"id": self._ids}, [[np.arange(len(self._ids))]])
        if self.what == "classes":
            columns = {"class": self._classes} | ({"name": self._titles} if self.names else {})
            return Lines(dict(columns), [[np.arange(len(self._classes))] * len(columns)])
        if self.long or self.top or self.new or self.assigned or self.decided or self.names:
            return self.lines()
        if (wide := self.wide()).is_too_large:
            log.info("the %s are too many for a wide table, so they are written as --long", self._role)
            return self.lines()
        return wide

    def wide(self) -> Wide:
        """Scores that a flag chooses among become labels."""
        if not self._chooses:
            return self._whole
        blocks = []
        for some, predicted, found in ranked(self._whole.values, self._cut):  # type: ignore[arg-type]
            cells = found.rows - some.start, found.columns, np.full(len(found.rows), POSITIVE, np.int8)
            shape, absent = (len(predicted), len(self._classes)), np.where(predicted, NEGATIVE, UNKNOWN)
            blocks.append(LabelMatrix.from_cells(*cells, shape, absent))
        return replace(self._whole, role="decisions", values=LabelMatrix.stack(blocks))

    def lines(self, predictions: bool = False) -> Lines:
        """A line for each cell. With `predictions`, only the positive labels, or the scores from the best."""
        whole, (named, valued) = self._whole, _HEADINGS[self._role]
        columns: dict[str, Any] = {"id": whole.ids, named: whole.headings, valued: whole.values.dtype}
        blocks: Iterable[_Cells]
        if self.new:
            columns["given"], blocks = ("negative", "unknown"), self._suggestions()
        elif self._chooses or (predictions and self._role == "scores"):
            blocks = self._choices()
        else:
            blocks = _listed(whole, only_positives=self.assigned or predictions)
        if self.names:
            columns["class_name"], blocks = self._titles, ([*block, block[1]] for block in blocks)
        return Lines(columns, blocks)

    def _choices(self) -> Iterator[_Cells]:
        """With --decided, a row that was predicted but gets no class has a line with none."""
        unanswered = 0
        for some, predicted, found in ranked(self._whole.values, self._cut):  # type: ignore[arg-type]
            empty = np.setdiff1d(np.flatnonzero(predicted) + some.start, found.rows)
            unanswered += len(empty)
            places = np.searchsorted(found.rows, empty if self.decided else [])
            rows, columns = (
                np.insert(found.rows, places, empty[: len(places)]),
                np.insert(found.columns, places, -1),
            )
            yield rows, columns, np.ma.array(np.insert(found.scores, places, 0), mask=columns < 0)
        if unanswered and self._rule:
            log.info("no class is sure enough for %s", counted(unanswered, "row"))

    def _suggestions(self) -> Iterator[_Cells]:
        """Of all rows together: those that stand on their own, the best first; then the rest."""
        parts = [found for *_, found in ranked(self._whole.values, self._cut)]  # type: ignore[arg-type]
        found = Ranked(*map(np.concatenate, zip(*parts, strict=True)))
        found = found.take(np.lexsort((-found.scores, found.grounds)))
        if implied := np.count_nonzero(found.grounds != OWN):
            log.info("the list ends with %s of other labels; see --assigned", counted(implied, "ancestor"))
        for start in range(0, len(found.rows), BLOCK_LINES):
            rows, columns, scores, _ = found.take(slice(start, start + BLOCK_LINES))
            yield rows, columns, scores, (self._given.at(rows, columns) == UNKNOWN).astype(np.intp)

    @property
    def _role(self) -> str:
        return "labels" if self.what == "truth" else self.what

    @property
    def _chooses(self) -> bool:
        return self.top is not None or self.threshold is not None or self._rule is not None

    @cached_property
    def _rule(self) -> Rule | None:
        """The stored rule, if the flags follow it."""
        is_cut = self.top is not None or self.threshold is not None
        if not (self.decided or (self._role == "scores" and (self.new or self.assigned) and not is_cut)):
            return None
        self.data.require("scores")
        rule = Rule.of(self.data.attrs("scores"))
        if rule is None and self.decided:
            raise HmlcError(f"{self.data.name} has no decision rule; run `hmlc decide`, or give --threshold")
        rule = rule or Rule()
        log.info("listing %s; --threshold or --top changes that", rule.describe())
        if self.decided and rule.promise and not rule.one_path:
            of_leaves = rule.promise.classes == "leaves"
            if self.new or self.top or ((self.leaves or self.assigned) and not of_leaves):
                log.warning(
                    "the guarantee is for all the decided cells together, and not for this part of them"
                )
        return rule

    @cached_property
    def _cut(self) -> Cut:
        hierarchy = self.data.hierarchy().among(self._columns)
        # The scores of `predict --assigned` do not repeat their children's, but a rule adds ancestors.
        echoes = (self.new or self.assigned) and bool(
            self._rule or not self.data.attrs("scores").get("assigned")
        )
        return Cut(
            hierarchy, self.top, self.threshold, self._given if self.new else None, echoes, self.assigned
        )

    @cached_property
    def _given(self) -> LabelMatrix:
        if self.data.has("labels"):
            return self._part(self.data.label_matrix())
        return LabelMatrix.empty(self._whole.values.shape, np.int8(UNKNOWN))

    @cached_property
    def _whole(self) -> Wide:
        data, path = self.data, self.what
        if path == "features":
            names = data.read_strings("feature_names") if data.has("feature_names") else None
            features = data.features()
            values = CellMatrix.of(features, None if isinstance(features, np.ndarray) else 0)
            return Wide(path, self._ids, names, values.take_rows(self._rows, 0))
        if path == "scores":
            values = data.score_matrix().take_rows(self._rows, np.nan)
            values = values.by_blocks(self._decided) if self._rule else values
            return Wide(path, self._ids, self._classes, values.take_columns(self._columns))
        labels = as_assigned(data, path) if self.assigned else data.label_matrix(path)  # type: ignore[arg-type]
        whole = Wide("labels", self._ids, self._classes, self._part(labels))
        if whole.is_too_large and not self.assigned and (rows := np.sum(whole.values.absent == UNKNOWN)):
            log.warning("in %s, a label that is not written is unknown, not negative", counted(rows, "row"))
        return whole

    def _decided(self, scores: ScoreMatrix) -> ScoreMatrix:
        """The scores of the classes that the rule decides; with one path, only of each row's answer."""
        assert self._rule is not None
        labels = self._rule.decide(scores, self.data.hierarchy())
        cells = (most_specific(labels, self.data.hierarchy()) if self._rule.one_path else labels).positives()
        absent = np.where(scores.predicted(), -np.inf, np.nan)
        return ScoreMatrix.of(with_data(cells, scores.at(rows_of(cells), cells.indices)), absent)

    def _part(self, matrix: _Matrix) -> _Matrix:
        return matrix.take_rows(self._rows, UNKNOWN).take_columns(self._columns)

    @cached_property
    def _rows(self) -> NDArray[np.intp]:
        if self.rows == "all":
            return np.arange(self.data.n_rows)
        if not len(rows := np.flatnonzero(self.data.split() == SPLIT_NAMES.index(self.rows))):
            raise HmlcError(
                f"{self.data.name} has no {self.rows} rows; run `hmlc split`, or leave out --rows"
            )
        return rows

    @cached_property
    def _columns(self) -> NDArray[np.intp]:
        """All, or the leaves: by the flag, or because a guarantee is for those alone."""
        promise = self._rule.promise if self._rule and self.decided and not self._rule.one_path else None
        if self.leaves or (promise and promise.classes == "leaves"):
            return np.flatnonzero(self.data.hierarchy().is_leaf)
        return np.arange(self.data.n_classes)

    @cached_property
    def _ids(self) -> list[str]:
        return [self.data.ids[row] for row in self._rows.tolist()]

    @cached_property
    def _classes(self) -> list[str]:
        return [self.data.classes[column] for column in self._columns.tolist()]

    @property
    def _titles(self) -> list[str]:
        titles = self.data.class_names()
        return [titles[column] for column in self._columns.tolist()]


def _listed(whole: Wide, only_positives: bool) -> Iterator[_Cells]:
    """Every cell, less those that a long table need not name.

    Those are scores that rank last or were not predicted, and the usual value of a matrix too large to spell
    out or of thin features. A row or feature that is left with no line gets one, so that it is not lost.
    """
    is_thinned = whole.is_too_large or (whole.role == "features" and whole.values.is_thin)
    is_whole = not (is_thinned or only_positives or whole.role == "scores")
    for some, block in whole.values.blocks(dense=is_whole):
        if is_whole:
            rows, columns = np.divmod(np.arange(block.shape[0] * block.shape[1]), block.shape[1])
        elif whole.role == "scores" or only_positives:
            rows, columns = (
                (block > -np.inf if whole.role == "scores" else block == POSITIVE).as_csr().nonzero()
            )
        else:
            bare = np.flatnonzero((block.absent_counts == block.shape[1]) & (block.absent != UNKNOWN))
            named = block.shape[1] if some.start == 0 and whole.role == "features" else 0
            stored = block.cell_rows * block.shape[1] + block.stored.indices
            rows, columns = np.divmod(np.unique(np.r_[stored, bare * block.shape[1], :named]), block.shape[1])
        yield rows + some.start, columns, block.at(rows, columns)
