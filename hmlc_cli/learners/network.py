"""Learning from networks: a row has the classes' frequencies, plus what its neighbours have beyond them.

Each network and each length of walk has a weight, fitted to held-out labels, so a useless one gets none.
Networks are weighted by a regression in "GeneMANIA: a real-time multiple association network integration
algorithm for predicting gene function" too.
"""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, sparse

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.folds import draw_folds
from hmlc_cli.data.presumed import are_tags
from hmlc_cli.errors import counted, listing
from hmlc_cli.graph.weights import degrees, in_units, rescaled
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.learners.contract import HeldOut, Learner, Model, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import NEGATIVE, POSITIVE, UNKNOWN, LabelMatrix
from hmlc_cli.matrices.csr import with_data
from hmlc_cli.progress import tracked

log = logging.getLogger(__name__)

LENGTHS = np.array([0, 1, 2, 2, 3, 3, 3, 3])  # walks of 1 to 8 steps share four weights
USUAL_WEIGHTS = np.array([1.0, 1.0, 0.2, 0.1])  # of a lone network, until labels show better ones
RIDGE = 0.01  # the pull towards those, in units of one row's squared error
FOLDS, SKETCH_COLUMNS, WALKED_COLUMNS = 10, 96, 128
HELD_OUT_CELLS = 1 << 24


@dataclass
class NetworkModel(Model):
    """It knows rows by their ids. One that is in no network gets the frequencies."""

    ids: list[str]
    steps: list[sparse.csr_array]  # a `_step` for each network
    weights: NDArray[np.float64]  # networks x walks of 1, 2, ... steps
    frequencies: NDArray[np.float32]
    # A row's labels less the frequencies, with 0 where unknown, are `listed` less `complete` x `frequencies`.
    listed: sparse.csr_array
    complete: NDArray[np.float32]

    @property
    def block_rows(self) -> int:  # type: ignore[override]
        return max(2 * HELD_OUT_CELLS // len(self.frequencies), 1)

    def predict(self, inputs: Inputs, runtime: Runtime) -> NDArray[np.float32]:
        rows = match(inputs.ids, self.ids) if inputs.named else np.full(len(inputs), -1)
        if new := [inputs.ids[row] for row in np.flatnonzero(rows < 0)]:
            log.info(
                "the model's networks lack %s, so add nothing there: %s",
                counted(len(new), "row"),
                listing(new),
            )
        scores = np.tile(self.frequencies, (len(rows), 1))
        scores[rows >= 0] = self.scores(rows[rows >= 0])
        return scores

    def scores(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """The walks start from the rows or from the classes, whichever are fewer."""
        count = len(self.frequencies)
        scores = np.tile(self.frequencies, (len(rows), 1))
        for start in range(0, min(len(rows), count), WALKED_COLUMNS):
            some = slice(start, start + WALKED_COLUMNS)
            if count <= len(rows):
                excess = self.excess(sparse.eye_array(count, format="csc")[:, some])
                scores[:, some] += self._spread(excess)[rows]
                continue
            starts = np.zeros((len(self.ids), len(rows[some])), np.float32)
            starts[rows[some], np.arange(starts.shape[1])] = 1
            reached = self._spread(starts)
            scores[some] += (self._by_class @ reached).T - np.outer(self.complete @ reached, self.frequencies)
        return scores.clip(0, 1, out=scores)

    def excess(self, mixture: NDArray | sparse.sparray) -> NDArray[np.float32]:
        """Every row's labels less the frequencies, times a matrix of classes x columns."""
        listed = self.listed @ mixture
        listed = listed if isinstance(listed, np.ndarray) else listed.toarray()
        return (listed - np.outer(self.complete, self.frequencies @ mixture)).astype(np.float32)

    @cached_property
    def _by_class(self) -> sparse.csr_array:
        return self.listed.T.tocsr()

    def _spread(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        total = np.zeros_like(values)
        for step, weights in zip(self.steps, self.weights, strict=True):
            reached = values
            for weight in np.trim_zeros(weights, "b").astype(np.float32):
                reached = step @ reached
                total += weight * reached
        return total


@dataclass(frozen=True, kw_only=True)
class Network(Learner):
    """Spreads labels along the networks of `knn-graph --edges`, each weighted by held-out labels."""

    needs = ("graph",)

    def fit(self, training: TrainingSet, runtime: Runtime) -> NetworkModel:
        graph, rows, labelled = training.inputs.graph, training.inputs.rows, training.labelled
        assert graph is not None
        networks = graph.networks or {"the graph": graph.weights}
        steps = [_step(network[rows][:, rows]) for network in networks.values()]
        model = NetworkModel(training.inputs.ids, steps, np.zeros((len(steps), 0)), *_excess(training))
        folds = draw_folds(training.matrix, min(FOLDS, len(training.distinct)), self.seed, training.groups())
        held = [labelled[folds[labelled] == fold] for fold in np.unique(folds[labelled])]
        model.weights = _weights(model, held, np.random.default_rng(self.seed))
        model.held_out = _held_out(model, held)
        if len(networks) > 1:
            shares = zip(networks, model.weights.sum(axis=1) / max(model.weights.sum(), 1e-9), strict=True)
            log.info("weights: %s", ", ".join(f"{name} {share:.0%}" for name, share in shares))
        return model


def _step(network: sparse.csr_array) -> sparse.csr_array:
    """The weights, divided by the root of each end's degree.

    Every row counts as having one more average edge, which leads nowhere. So one with weak ties gets little.
    """
    weights = in_units(network)
    return rescaled(weights, 1 / np.sqrt(degrees(weights) + 1))


def _excess(training: TrainingSet) -> tuple[NDArray[np.float32], sparse.csr_array, NDArray[np.float32]]:
    """`NetworkModel`'s frequencies, `listed` and `complete`."""
    labels = closed_upward(training.matrix, training.hierarchy, training.derived)
    positives, negatives = ((labels == sign).count(axis=0) for sign in (POSITIVE, NEGATIVE))
    if are_tags(positives, negatives, len(training.labelled), training.hierarchy):
        # In a list of tags, what a row lacks is most likely negative.
        is_tagged = labels.row_max() == POSITIVE
        labels = LabelMatrix.of(labels.positives().astype(np.int8), np.where(is_tagged, NEGATIVE, UNKNOWN))
    frequencies = (positives / np.maximum((labels != UNKNOWN).count(axis=0), 1)).astype(np.float32)
    cells, complete = labels.stored, (labels.absent == NEGATIVE).astype(np.float32)
    newly_known = (cells.data != UNKNOWN) - complete[labels.cell_rows]
    listed = with_data(cells, (cells.data == POSITIVE) - newly_known * frequencies[cells.indices])
    return frequencies, listed, complete


def _weights(model: NetworkModel, folds: list[NDArray], random: np.random.Generator) -> NDArray[np.float64]:
    """The non-negative weights with which the other folds' labels best predict each fold's.

    Many classes are first mixed at random into a few columns, which keeps sums of squares much as they are.
    """
    count, kinds = len(model.frequencies), len(USUAL_WEIGHTS)
    mixture = np.eye(count) if count <= SKETCH_COLUMNS else random.normal(size=(count, SKETCH_COLUMNS))
    excess, products = model.excess(mixture), np.zeros((len(model.steps) * kinds + 1,) * 2)
    for held in tracked("weighing the networks", folds):
        shown, terms = excess.copy(), np.zeros((len(products), len(held), excess.shape[1]))
        shown[held], terms[-1] = 0, excess[held]
        for number, step in enumerate(model.steps):
            reached = shown
            for kind in LENGTHS:
                reached = step @ reached
                terms[number * kinds + kind] += reached[held] / np.count_nonzero(kind == LENGTHS)
        products += np.tensordot(terms, terms, ([1, 2], [1, 2]))
    usual = np.tile(USUAL_WEIGHTS, len(model.steps)) / len(model.steps)
    ridge = RIDGE * max(products[-1, -1], 1e-9) / sum(map(len, folds))
    lower = linalg.cholesky(products[:-1, :-1] + ridge * np.eye(len(usual)), lower=True)
    target = linalg.solve_triangular(lower, products[:-1, -1] + ridge * usual, lower=True)
    weights = optimize.nnls(lower.T, target)[0].reshape(-1, kinds)
    return (weights / np.bincount(LENGTHS))[:, LENGTHS]


def _held_out(model: NetworkModel, folds: list[NDArray]) -> HeldOut:
    """The scores of as many folds as are quickly held, each from the labels of the others."""
    room, rows, scores = max(HELD_OUT_CELLS // len(model.frequencies), 1), [], []
    for held in folds:
        shown = np.ones(len(model.ids), np.float32)
        shown[held] = 0
        listed = sparse.diags_array(shown) @ model.listed
        blind = replace(model, listed=listed, complete=model.complete * shown)
        rows.append(held[:room])
        scores.append(blind.scores(rows[-1]))
        room -= len(held)
        if room <= 0:
            break
    return HeldOut(np.concatenate(rows), np.concatenate(scores))
