"""The numbers, categories and dates that come with a text, as evidence for its classes.

Each column is judged alone, by how much likelier a row's value is among a class's rows than among all rows.
A column that does not predict the labels of left-out rows is dropped, so noise changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from hmlc_cli.matrices.csr import rows_of
from hmlc_cli.matrices.products import from_rows, lengths, products_at, spread
from hmlc_cli.text.vectoriser import Features

BINS = (4, 10, 25)  # of a number
DOUBTS = (0.25, 1.0, 4.0, 16.0, 64.0)
LEAST_CERTAINTY = 3.0  # standard errors by which a column must help
MOST_JUDGED_ROWS = 20_000
MOST_COLUMNS = 16


@dataclass(frozen=True)
class Binning:
    """A column as bins. A row has a weight of 1 in all, and the last bin is for a missing or new value."""

    features: NDArray[np.intp]  # one for a number, or one for each value of a category
    knots: NDArray[np.float64] | None  # a number is shared between the two that it lies between
    doubt: float = 1.0  # a class counts as having this many more rows, which are like everyone's

    def bins(self, features: Features) -> csr_array:
        values = features[:, self.features]
        count = values.shape[0]
        if self.knots is None:
            places = np.nan_to_num(values @ np.arange(1.0, len(self.features) + 1)).astype(int) - 1
            width = len(self.features) + 1
            return from_rows(np.ones(count), places % width, np.ones(count, int), width)
        numbers = (values if isinstance(values, np.ndarray) else values.toarray())[:, 0]
        places = np.interp(numbers, self.knots, np.arange(len(self.knots)))
        places[np.isnan(numbers)] = len(self.knots)
        lower = np.minimum(places.astype(int), len(self.knots) - 1)
        weights = np.column_stack([lower + 1 - places, places - lower])
        columns = np.column_stack([lower, lower + 1])
        return from_rows(weights.ravel(), columns.ravel(), np.full(count, 2), len(self.knots) + 1)


@dataclass(frozen=True)
class Profile:
    """How one column's values lie in each class."""

    ratios: csr_array  # classes x bins: the class's rows in the bin, over the bin's share of all rows
    counts: NDArray[np.float32]
    doubt: float

    @classmethod
    def of(cls, members: csr_array, bins: csr_array, doubt: float) -> "Profile":
        together = members @ bins
        shares = together.sum(axis=0) / max(members.nnz, 1)
        together.data /= shares[together.indices]
        return cls(together, lengths(members).astype(np.float32), doubt)

    def lift(self, bins: csr_array, cells: csr_array) -> NDArray[np.float32]:
        """For each cell, the log of how much likelier the row's value is in that class than in any."""
        found = products_at(bins, self.ratios, cells)
        return np.log((found + self.doubt) / (self.counts[cells.indices] + self.doubt))


def telling_columns(
    features: Features, columns: Sequence[NDArray[np.intp]], labels: csr_array
) -> list[Binning]:
    """The columns that predict the `labels`, best first, each binned as suits it best."""
    step = 1 + labels.shape[0] // MOST_JUDGED_ROWS
    features, labels = features[::step], labels[::step]
    features = sparse.csc_array(features) if sparse.issparse(features) else features
    found = []
    for column in columns:
        trials = [_best_doubt(binning, features, labels) for binning in _binnings(features, column)]
        gain, error, best = max(trials, key=lambda trial: trial[0])
        if gain > LEAST_CERTAINTY * error:
            found.append((gain, best))
    return [best for _, best in sorted(found, key=lambda pair: -pair[0])[:MOST_COLUMNS]]


def _binnings(features: Features, column: NDArray[np.intp]) -> list[Binning]:
    if len(column) > 1:
        return [Binning(column, None)]
    values = features[:, column]
    numbers = (values if isinstance(values, np.ndarray) else values.toarray())[:, 0].astype(float)
    numbers = numbers[~np.isnan(numbers)] if not np.isnan(numbers).all() else np.zeros(1)
    return [Binning(column, np.unique(np.quantile(numbers, np.linspace(0, 1, count)))) for count in BINS]


def _best_doubt(binning: Binning, features: Features, labels: csr_array) -> tuple[float, float, Binning]:
    """The mean lift of the labels, each with its own row left out, and the standard error of that."""
    bins, members = binning.bins(features), labels.T.tocsr()
    mine = bins[rows_of(labels)].tocoo()  # a line for each label
    classes, others = labels.indices[mine.row], spread(lengths(labels), labels)[mine.row]
    together = members @ bins
    in_class = together[classes, mine.col] - mine.data
    in_all = together.sum(axis=0)[mine.col] - others * mine.data
    ratios = np.where(in_all > 1e-3, in_class * labels.nnz / np.maximum(in_all, 1e-3), np.nan)
    counts = lengths(members)[labels.indices] - 1
    ratios = np.where(np.isnan(ratios), counts[mine.row], ratios)  # a value of no other row says nothing
    found = np.bincount(mine.row, mine.data * ratios.clip(0), labels.nnz)
    lifts = {doubt: np.log((found + doubt) / (counts + doubt)) for doubt in DOUBTS}
    doubt = max(lifts, key=lambda doubt: lifts[doubt].mean())
    error = lifts[doubt].std() / labels.shape[0] ** 0.5 + 1e-4
    return lifts[doubt].mean(), error, Binning(binning.features, binning.knots, doubt)
