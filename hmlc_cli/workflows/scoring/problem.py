"""Predictions and truth as two aligned matrices, with the groups of classes to report on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.data.lazy import LazyRows, as_sparse, is_sparse
from hmlc_cli.data.row_keys import digests
from hmlc_cli.data.sparse import Matrix, cellwise, take_columns
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.metrics.blocks import Selection, own_blocks
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.workflows.scoring.classes import plan_classes
from hmlc_cli.workflows.scoring.doubts import (
    check_truth,
    note_if_perfect,
    note_kind_of_scores,
    note_other_hierarchy,
)
from hmlc_cli.workflows.scoring.gather import closed_labels, gathered_scores
from hmlc_cli.workflows.scoring.inputs import Inputs
from hmlc_cli.workflows.scoring.rows import check_fitted, plan_rows
from hmlc_cli.workflows.scoring.scale import Scale, find_scale
from hmlc_cli.workflows.scoring.settings import Settings
from hmlc_cli.workflows.scoring.spelling import Speller
from hmlc_cli.workflows.scoring.threshold import Threshold


@dataclass(frozen=True)
class Group:
    """Classes that are graded together, and their place in the result: ``("levels", "2")``."""

    path: tuple[str, ...]
    columns: NDArray[np.intp]
    rows: NDArray[np.bool_] | None = None  # None is every graded row

    @property
    def is_whole(self) -> bool:
        """Whether the classes make up a hierarchy, roots to leaves."""
        return self.path[0] in ("all", "namespaces")


@dataclass(frozen=True)
class Problem:
    truth: Matrix  # closed upward, or as assigned; unknown in each cell that is not graded
    closed_truth: Matrix  # the same, closed in any case
    whole_truth: Matrix  # that, with the cells that --cells hidden leaves out
    scores: Matrix | LazyRows
    scale: Scale
    threshold: Threshold
    hierarchy: Hierarchy  # of the graded classes
    levels: NDArray[np.int32]  # as they were before any class was excluded
    groups: list[Group]
    units: NDArray[np.uint64]  # a digest of each row's id
    split_name: str
    counts: dict[str, int]
    # The labels that class frequencies are learned from, over every class of `full_hierarchy`.
    reference: Matrix
    reference_name: str
    full_hierarchy: Hierarchy
    graded: NDArray[np.intp]

    @property
    def hidden_only(self) -> bool:
        return self.closed_truth is not self.whole_truth


def align(inputs: Inputs, settings: Settings) -> Problem:
    """Match rows by id and classes by name, and settle what is graded."""
    if settings.assigned and settings.cafa:
        raise UsageError("--convention cafa closes the truth upward, and --assigned does not; drop one")
    _check_renames(inputs, settings)
    speller = Speller(inputs.hierarchy, settings.rename)
    predictions = replace(inputs.predictions, matrix=speller.columns(inputs.predictions.matrix))
    truth = replace(inputs.truth, matrix=speller.columns(inputs.truth.matrix))
    note_other_hierarchy(predictions, truth, speller)
    classes = plan_classes(predictions.matrix, truth.matrix, speller, settings)
    full, graded = classes.truth, classes.graded
    hierarchy = full.among(graded)
    rows = plan_rows(predictions, truth, hierarchy.names, speller, settings)

    def labels_of(side: NamedMatrix, at: NDArray[np.intp], assigned: bool) -> tuple[Matrix, int]:
        if is_sparse(predictions.matrix.values):  # then so is the baseline's work
            side = replace(side, values=as_sparse(side.values, (NEGATIVE, UNKNOWN)))
        return closed_labels(side, at, full, inputs.absent, assigned)

    def to_grade(labels: Matrix) -> Matrix:
        if rows.hidden is None:
            return labels
        return cellwise(lambda hidden, codes: np.where(hidden, codes, np.int8(UNKNOWN)), rows.hidden, labels)

    given, added = labels_of(truth.matrix, rows.in_truth, settings.assigned)
    closed = labels_of(truth.matrix, rows.in_truth, False)[0] if settings.assigned else given
    whole = take_columns(closed, graded, UNKNOWN)
    labels = closed_truth = to_grade(whole)
    if settings.assigned:
        labels = to_grade(take_columns(given, graded, UNKNOWN))
    check_truth(labels, truth.matrix.source)
    fitted = check_fitted(predictions, rows, labels, hierarchy.names, speller, settings)
    scores = gathered_scores(
        predictions.matrix, rows.in_predictions, classes.score_columns, classes.scores, graded, classes.raised
    )
    scale = find_scale(scores, settings.logits)
    if scale == "labels":
        note_if_perfect(labels, scores, predictions.matrix.source)
    if len(hierarchy.edges):
        note_kind_of_scores(predictions, settings.assigned)
    stored = predictions.data.attrs("scores").get("threshold") if predictions.data else None

    if inputs.training is None:
        reference, reference_name = given, "the graded truth, for want of training labels"
    else:
        training = speller.columns(inputs.training)
        reference = labels_of(training, np.arange(training.shape[0]), settings.assigned)[0]
        reference_name = counted(int((reference.max(axis=1) > UNKNOWN).sum()), "training row")
        if fitted or (
            inputs.training_beside_truth and rows.hidden is None and rows.split_name in ("all", "train")
        ):
            reference_name += ", the graded ones among them"
    counts = rows.counts | classes.counts | {"positives_added_by_closure": added, "fitted_cells": fitted}
    return Problem(
        truth=labels,
        closed_truth=closed_truth,
        whole_truth=whole,
        scores=scores,
        scale=scale,
        threshold=Threshold.of(
            settings, scale, None if stored is None else float(stored), predictions.matrix.source
        ),
        hierarchy=hierarchy,
        levels=full.levels[graded],
        groups=_groups(full, graded, closed, settings.cafa),
        units=digests(truth.ids[row] for row in rows.in_truth.tolist()),
        split_name=rows.split_name,
        counts=counts,
        reference=reference,
        reference_name=reference_name,
        full_hierarchy=full,
        graded=graded,
    )


def _groups(full: Hierarchy, graded: NDArray[np.intp], closed: Matrix, cafa: bool) -> list[Group]:
    def annotated(columns: NDArray[np.intp] | None) -> NDArray[np.bool_] | None:
        blocks = own_blocks(Selection(closed, None, columns))
        rows = np.concatenate([block.max(axis=1) == POSITIVE for block in blocks])
        return None if rows.all() else rows

    rows = annotated(None) if cafa else None  # CAFA's benchmark is the annotated targets
    levels = full.levels[graded]
    groups = [
        Group(("all",), np.arange(len(graded)), rows),
        Group(("leaf",), np.flatnonzero(full.is_leaf[graded]), rows),
    ]
    groups += [
        Group(("levels", str(level)), np.flatnonzero(levels == level), rows) for level in np.unique(levels)
    ]
    spaces = np.array([full.info[name].namespace or "" if name in full.info else "" for name in full.names])
    if len(names := sorted(set(spaces.tolist()) - {""})) > 1:
        for name in names:
            inside = spaces == name
            groups.append(
                Group(("namespaces", name), np.flatnonzero(inside[graded]), annotated(np.flatnonzero(inside)))
            )
    return groups


def _check_renames(inputs: Inputs, settings: Settings) -> None:
    known = {
        *inputs.predictions.names,
        *inputs.truth.names,
        *(inputs.hierarchy.names if inputs.hierarchy else ()),
    }
    if absent := [old for old in settings.rename if old not in known]:
        raise HmlcError(f"--rename: no class is called {listing(absent)}; give OLD as the file spells it")
