"""Telling cells that are unknown at random from cells that are unknown because nobody lists an absence.

A learner that skips unknown cells is right only if positives and negatives are recorded equally often. Tag
lists record few negatives or none, so it would take nearly everything for positive. Presuming the unknown
cells negative in a share of the rows restores the balance: all for tags, none for cells hidden at random.
"""

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.hierarchy.dag import Hierarchy

CONFIDENCE = 0.99
# A slight bias costs less than presuming would. Beyond a clear one, presuming all costs little.
SLIGHT_BIAS, CLEAR_BIAS = 0.1, 0.4


def presume_negatives(labels: NDArray[np.int8], hierarchy: Hierarchy) -> NDArray[np.int8]:
    """The labels with the unknown cells negative in `presumed_share` of the rows.

    Rows are taken whole, or a close fit would rank a row's open cells by which of them were presumed. Such a
    row with no positive has not been tagged, whatever a reviewer rejected in it, and becomes wholly unknown.
    """
    share = presumed_share(labels, hierarchy)
    if share == 0:
        return labels
    drawn = np.random.default_rng(0).random((len(labels), 1)) < share
    tagged = labels.max(axis=1, keepdims=True) == POSITIVE
    as_tags = np.where(tagged, np.maximum(labels, NEGATIVE), np.int8(UNKNOWN))
    return np.where(drawn & (labels.min(axis=1, keepdims=True) == UNKNOWN), as_tags, labels)


def presumed_share(labels: NDArray[np.int8], hierarchy: Hierarchy) -> float:
    """From 0, if both signs were recorded equally often, to 1, if positives clearly were more often."""
    rows = np.count_nonzero(labels.max(axis=1, initial=UNKNOWN) != UNKNOWN)
    positives, negatives = (np.count_nonzero(labels == sign, axis=0) for sign in (POSITIVE, NEGATIVE))
    return share_from_counts(positives, negatives, int(rows), hierarchy)


def share_from_counts(positives: NDArray, negatives: NDArray, rows: int, hierarchy: Hierarchy) -> float:
    """`presumed_share` from each class's labels of either sign, and the rows that have any."""
    # The partly known leaves tell best: a parent can be known mostly where it is positive in any source.
    for counted in ((positives + negatives < rows) & hierarchy.is_leaf, slice(None)):
        if positives[counted].any():
            bias = _bias(positives[counted], negatives[counted], rows)
            return float(np.interp(bias, [SLIGHT_BIAS, CLEAR_BIAS], [0, 1]))
    return 0.0


def are_tags(positives: NDArray, negatives: NDArray, rows: int, hierarchy: Hierarchy) -> bool:
    """Whether the counts show lists of tags, in which an unknown cell is mostly a negative."""
    return share_from_counts(positives, negatives, rows, hierarchy) > 0.5


def _bias(positives: NDArray, negatives: NDArray, rows: int) -> float:
    """How much less often negatives were recorded than positives, from each class's counts; 1 is never.

    A first guess, that positives seldom outnumber negatives, moves only as far as the differences between
    classes demand. The bias is the slope of known cells on positives: hiding at random leaves every class as
    many known cells, whereas in a list of tags each further positive is one more.
    """
    guess = max(1 - negatives.sum() / positives.sum(), 0) ** 2
    classes, known, variance = len(positives), positives + negatives, positives.var()
    if classes < 3 or variance == 0:
        return guess
    from scipy.special import stdtrit

    slope = np.clip(np.cov(known, positives, ddof=0)[0, 1] / variance, 0, 1)
    scatter, unknown = np.std(known - slope * positives), max(rows - known.mean(), 1)
    margin = stdtrit(classes - 2, CONFIDENCE) * scatter / np.sqrt(variance * (classes - 2))
    # Classes that were annotated in very different numbers of rows have a slope for that reason alone.
    margin += 2 * scatter / unknown
    # So do classes that drew more positives by chance.
    by_chance = positives.mean() * unknown / rows / variance
    return np.clip(guess, slope - by_chance - margin, slope + margin)
