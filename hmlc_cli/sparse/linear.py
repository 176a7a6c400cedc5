"""A linear support vector machine for each class, which learns the terms that tell like classes apart."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from hmlc_cli.compiled import kernel
from hmlc_cli.matrices.kernels import Csr
from hmlc_cli.matrices.products import from_rows, in_blocks, lengths, view
from hmlc_cli.sparse.targets import Known

MOST_CLASSES = 1000  # its time grows with rows x classes, so more go without it
LANES = 32  # classes that are fitted side by side, on vector instructions
PASSES = 3
NEGLIGIBLE = 0.04  # weights that are not kept


def fit_linear(
    rows: csr_array, positives: csr_array, known: Known, seen: NDArray[np.bool_], cost: float
) -> csr_array:
    """Weights, terms x classes, from the known cells of the `seen` rows. A lower `cost` fits less closely.

    There is no bias to learn: a row's product with them aims at 2 or more for its classes and at 0 or less
    for the others, so a class that has none of a row's terms is a negative already.
    """
    random = np.random.default_rng(0)
    order = np.concatenate([random.permutation(np.flatnonzero(seen)) for _ in range(PASSES)])
    used = np.unique(positives.indices)
    members, exceptions = positives.tocsc()[:, used], known.exceptions.tocsc()[:, used]

    def fit(classes: slice) -> csr_array:
        count = classes.stop - classes.start
        signs = np.zeros((rows.shape[0], LANES), np.float32)
        is_known = known.usually[:, None] + exceptions[:, classes].toarray()
        signs[:, :count] = np.where(members[:, classes].toarray() > 0, 1, -is_known)
        weights = np.zeros((rows.shape[1], LANES), np.float32)
        _descend(view(rows), order, signs, np.float32(0.5 / cost), weights)
        kept = np.flatnonzero(np.abs(weights) > NEGLIGIBLE)
        return csr_array((weights.ravel()[kept], np.divmod(kept, LANES)), (len(weights), count))

    weights = sparse.hstack(list(in_blocks(fit, np.ones(len(used)), LANES)), format="csr")
    return from_rows(weights.data, used[weights.indices], lengths(weights), positives.shape[1])


@kernel
def _descend(rows: Csr, order: NDArray, signs: NDArray, slack: float, weights: NDArray) -> None:
    """Coordinate descent on the dual of the squared hinge loss, as in LIBLINEAR. A sign of 0 is unknown."""
    duals, zero, one = np.zeros_like(signs), np.float32(0), np.float32(1)
    sums, steps = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    for i in order:
        sums[:] = 0
        for p in range(rows.starts[i], rows.starts[i + 1]):
            value, term = rows.values[p], weights[rows.columns[p]]
            for lane in range(LANES):
                sums[lane] += value * term[lane]
        for lane in range(LANES):
            sign, dual = signs[i, lane], duals[i, lane]
            slope = sign * (sums[lane] - one) - one + slack * dual
            duals[i, lane] = max(dual - slope / (one + slack), zero)
            steps[lane] = sign * (duals[i, lane] - dual)
        for p in range(rows.starts[i], rows.starts[i + 1]):
            value, term = rows.values[p], weights[rows.columns[p]]
            for lane in range(LANES):
                term[lane] += value * steps[lane]
