"""Any model's decision rule, learned from scores of rows that it was not fitted on."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from hmlc_cli.data.closure import closed_upward, raised
from hmlc_cli.data.presumed import are_tags
from hmlc_cli.data.rules import Rule, best_of_each, own_shares
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.learners.contract import HeldOut
from hmlc_cli.learners.distribution import Distribution, path_ends
from hmlc_cli.learners.stored import Trained
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix

MOST_CELLS, MOST_CALIBRATION_CELLS = 10_000_000, 1_000_000  # of held-out scores, to learn from
STEPS = 100  # thresholds to choose among, evenly spaced
MOST_ACCEPTED = 8  # the lowest of them accepts this many cells for each true one
SMOOTHING = 4  # steps, so that no threshold sits at the edge of one lucky row
FEWEST_POSITIVES = 10
BORROWED_POSITIVES = 3  # a class's siblings count as much as this many positives of its own
BORROWED_CLASSES = 2  # and all the classes as much as this many siblings
POWERS = np.linspace(0, 1, 11)


def learn_rule(training: TrainingSet, held_out: HeldOut | None) -> tuple[Rule, Distribution | None]:
    """The rule, and with one path the distribution that its scores are to be."""
    hierarchy, for_rare = training.hierarchy, training.aim.serves_rare
    distribution = Distribution.proportional(training.matrix, hierarchy) if training.one_path else None
    if held_out is None:
        return _untaught(training, distribution)
    scores = ScoreMatrix.of(held_out.scores)
    most = (MOST_CELLS if distribution is None else MOST_CALIBRATION_CELLS) / max(scores.row_cells, 1)
    some = np.sort(np.random.default_rng(0).permutation(len(scores))[: int(most) + 1])
    scores, labels = scores[some], training.labels_of(held_out.rows[some])
    if distribution is None:
        scores, labels = raised(scores, hierarchy), closed_upward(labels, hierarchy, training.derived)
        return best_thresholds(scores, labels, hierarchy, training.derived, for_rare), None
    classes = path_ends(labels, hierarchy)
    if not len(settled := np.flatnonzero(classes >= 0)):
        return _untaught(training, distribution)
    scores, classes, thresholds = scores[settled], classes[settled], None
    distribution = distribution.calibrated(scores, classes, hierarchy)
    if for_rare:
        counts = np.bincount(path_ends(training.matrix, hierarchy) + 1, minlength=len(hierarchy) + 1)[1:]
        thresholds = _favouring_rare(distribution.apply(scores, hierarchy), classes, counts, hierarchy)
    return Rule(0.0, "one", thresholds), distribution


def _untaught(training: TrainingSet, distribution: Distribution | None) -> tuple[Rule, Distribution | None]:
    """With no held-out row: the rule of the model that it continues, or else that for probabilities."""
    rule, for_rare = Rule() if distribution is None else Rule(0.0, "one"), training.aim.serves_rare
    if training.earlier is not None:
        earlier = Trained(training.earlier)
        match, old = match_classes(earlier.hierarchy, training.hierarchy), earlier.rule
        if distribution is not None and earlier.distribution is not None:
            inner = np.isin(np.arange(len(training.hierarchy)), match.positions[earlier.distribution.inner])
            inner = (distribution.inner | inner) & ~training.hierarchy.is_leaf
            distribution = replace(earlier.distribution, inner=inner)
        has_aim = (old.thresholds is not None) == for_rare
        if has_aim and old.paths == rule.paths and old.promise is None:  # which would no longer hold
            rule = old.over(match.columns)
    if for_rare and rule.thresholds is None:
        raise HmlcError(
            f"--aim f1_macro needs held-out scores, and no row of {training.name} could be held out\n"
            "train on more rows and without --init, or leave out --aim"
        )
    return rule, distribution


def best_thresholds(
    scores: ScoreMatrix, labels: LabelMatrix, hierarchy: Hierarchy, derived: NDArray[np.bool_], each: bool
) -> Rule:
    """One threshold for the best micro F1, or one for `each` class for the best macro F1."""
    classes, values, true, positives = _judged_cells(scores, labels, hierarchy, derived)
    if positives.sum() < FEWEST_POSITIVES or not len(values):
        return Rule()
    lowest = np.sort(values)[-min(MOST_ACCEPTED * positives.sum(), len(values))]
    grid = np.linspace(lowest, values.max(), STEPS, dtype=np.float32)
    bins = classes * (STEPS + 1) + np.searchsorted(grid, values, "right")

    def accepted(cells: NDArray[np.intp]) -> NDArray:
        """How many of them each class has at or above each threshold."""
        counts = np.bincount(cells, minlength=len(hierarchy) * (STEPS + 1)).reshape(len(hierarchy), -1)
        return counts[:, :0:-1].cumsum(axis=1)[:, ::-1]

    hits, sizes = accepted(bins[true]), accepted(bins) + positives[:, None]
    if not each:
        return Rule(float(grid[_peak(2 * hits.sum(axis=0) / sizes.sum(axis=0))]))
    f1, seen = 2 * hits / np.maximum(sizes, 1), positives > 0
    common, siblings = f1[seen].mean(axis=0), hierarchy.parent_matrix.astype(np.float32)
    family = siblings @ (siblings.T @ f1) + BORROWED_CLASSES * common
    family /= (siblings @ (siblings.T @ seen) + BORROWED_CLASSES)[:, None]
    thresholds = grid[_peak(positives[:, None] * f1 + BORROWED_POSITIVES * family)]
    return Rule(float(grid[_peak(common)]), thresholds=thresholds)


def _favouring_rare(
    scores: ScoreMatrix, classes: NDArray[np.intp], counts: NDArray[np.integer], hierarchy: Hierarchy
) -> NDArray[np.float32]:
    """For one path: each class's count to the power that gives the rows' true `classes` the best macro F1."""
    shares, rows, size = own_shares(scores.stored, hierarchy), scores.cell_rows, len(hierarchy)
    wanted = np.bincount(classes, minlength=size)
    options = [(np.maximum(counts, 1) / counts.max()) ** power for power in POWERS]

    def macro_f1(thresholds: NDArray) -> float:
        best = best_of_each(rows, shares.data / thresholds[shares.indices])
        answers = shares.indices[best]
        hits = np.bincount(answers, answers == classes[rows[best]], size)
        return (2 * hits / np.maximum(np.bincount(answers, minlength=size) + wanted, 1))[wanted > 0].mean()

    return max(options, key=macro_f1).astype(np.float32)


def _judged_cells(
    scores: ScoreMatrix, labels: LabelMatrix, hierarchy: Hierarchy, derived: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray, NDArray[np.bool_], NDArray[np.int64]]:
    """Each scored and known cell's class, score and truth; and each class's positives, scored or not.

    A parent counts only if it is assigned by name, and known throughout: where it follows from its children
    it is known mostly where it is positive. In lists of tags, what is not listed counts as negative.
    """
    positives, negatives = ((labels == sign).count(axis=0) for sign in (POSITIVE, NEGATIVE))
    tags = are_tags(positives, negatives, len(labels), hierarchy)
    judged = hierarchy.is_leaf | (~derived & (tags | (positives + negatives == len(labels))))
    classes = scores.stored.indices.astype(np.intp)
    truth = labels.at(scores.cell_rows, classes)
    kept = judged[classes] & (tags | (truth != UNKNOWN))
    return classes[kept], scores.stored.data[kept], truth[kept] == POSITIVE, positives * judged


def _peak(curves: NDArray) -> NDArray[np.intp]:
    """Where each curve is highest once it is smoothed; the middle of a plateau."""
    smooth = gaussian_filter1d(curves, SMOOTHING, mode="nearest")
    seen = (smooth >= smooth.max(axis=-1, keepdims=True) - 1e-9).cumsum(axis=-1)
    return (2 * seen >= seen[..., -1:]).argmax(axis=-1)
