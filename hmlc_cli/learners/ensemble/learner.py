"""The ensemble, which is also ML-MG's learned prior: kernel ridge, a forest and label structure, stacked.

The stacker trains on held-out predictions: in closed form, out of bag, or from folds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import inv

from hmlc_cli.data.codes import POSITIVE, UNKNOWN
from hmlc_cli.graph.scaling import Scaling
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.baselines.forest import Forest, fit_forest
from hmlc_cli.learners.baselines.own_labels import OwnLabels, close
from hmlc_cli.learners.baselines.ridge import KernelRidge, choose_kernels, fit_kernel, scalings_for
from hmlc_cli.learners.baselines.supervised import left_out
from hmlc_cli.learners.baselines.targets import Targets
from hmlc_cli.learners.contract import Learner, Model, Runtime
from hmlc_cli.learners.ensemble.refiner import Refiner, cross_predict, fit_refiner
from hmlc_cli.learners.ensemble.stacker import Stacker, fit_stacker
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.progress import stage
from hmlc_cli.resources import require_memory

KERNELS = 2
EVIDENCE_RIDGE = 20.0
MOST_EVIDENCE_CLASSES = 6_000


@dataclass
class Ensemble(Model):
    kernels: list[KernelRidge]  # on the features, best first
    forest: Forest
    refiner: Refiner
    stacker: Stacker
    learned: NDArray[np.bool_]  # the classes that have labels of their own
    influence: sparse.csr_array
    hierarchy: Hierarchy

    def predict(self, inputs: Inputs, runtime: Runtime) -> NDArray[np.float32]:
        """Coherent probabilities for rows with no known label."""
        features = inputs.checked_features()
        scores = [kernel.predict(features) for kernel in self.kernels]
        refined = self.refiner.predict(scores[0])
        return self.stacked([refined, *scores, self.forest.predict(features)])

    def stacked(self, scores: list[NDArray[np.float32]]) -> NDArray[np.float32]:
        own = self.stacker.predict(scores)
        return self.hierarchy.propagate_max(close(own * self.learned, self.influence))


@dataclass(frozen=True, kw_only=True)
class EnsembleLearner(Learner):
    """Kernel regressions and a forest, stacked into coherent probabilities: ML-MG's prior alone."""

    def fit(self, training: TrainingSet, runtime: Runtime) -> Ensemble:
        return fit_ensemble(training, self.seed)[0]


@stage("fitting the ensemble")
def fit_ensemble(training: TrainingSet, seed: int) -> tuple[Ensemble, NDArray[np.float32]]:
    """The ensemble, and a probability for every cell.

    Unknown cells of a partly labelled row are predicted from the row's known labels too.
    """
    features, given, hierarchy = training.inputs.checked_features(), training.given(), training.hierarchy
    require_memory(56.0 * given.size, f"the ensemble for {len(given):,} rows x {given.shape[1]:,} classes")
    labelled = training.matrix.labelled()
    points, own = features[np.flatnonzero(labelled)], OwnLabels(given[labelled], hierarchy, training.derived)
    targets = Targets.of(own.values)
    learned = ~own.derived | (targets.mean > 0)

    scalings = [Scaling.fit(features, method, impute=True) for method in scalings_for(features)]
    choices = choose_kernels(points, targets, scalings, KERNELS, seed, training.distinct)
    kernels, scores = zip(*(fit_kernel(points, targets, each, seed) for each in choices), strict=True)
    forest, out_of_bag = fit_forest(points, targets, seed)
    refiner, refined = fit_refiner(scores[0], targets, seed)
    honest, folded = cross_predict(points, own.values, choices[0], seed, training.groups()[labelled])
    if (alone := training.uncopied[honest]).mean() >= 0.5:  # the other scores left out only the row itself
        honest, folded = honest[alone], folded[alone]
    scores = (refined, *scores, out_of_bag)
    unseen = [folded, *(values[honest] for values in scores[1:])]
    cells, labels = (honest[:, None], np.arange(len(hierarchy))), LabelMatrix(own.values)
    stacker = fit_stacker(unseen, cells, labels, learned, seed)

    known = (own.values == POSITIVE).astype(np.float32)
    influence = sparse.eye_array(len(hierarchy), format="csr", dtype=np.float32)
    if own.partial.any():
        guess = stacker.predict(scores)
        influence = own.influence(guess)
        if len(hierarchy) <= MOST_EVIDENCE_CLASSES and (own.values[:, own.partial] != UNKNOWN).any():
            others = _from_other_labels(targets)
            filler = fit_stacker([*unseen, others[honest]], cells, labels, own.partial, seed)
            guess = filler.predict([*scores, others])
        np.maximum(known, guess, out=known, where=(given[labelled] == UNKNOWN) & own.partial)
    ensemble = Ensemble(list(kernels), forest, refiner, stacker, learned, influence, hierarchy)
    ensemble.held_out = left_out(training, honest, ensemble.stacked(unseen))
    prior = np.empty(given.shape, dtype=np.float32)
    prior[labelled] = hierarchy.propagate_max(close(known, influence))
    if not labelled.all():
        prior[~labelled] = ensemble.predict(training.inputs[np.flatnonzero(~labelled)], Runtime())
    return ensemble, prior


def _from_other_labels(targets: Targets) -> NDArray[np.float32]:
    """Each cell predicted by ridge regression on its row's other cells, fitted without that row."""
    x = targets.centred
    precision = inv((x.T @ x).astype(np.float64) + EVIDENCE_RIDGE * np.eye(x.shape[1])).astype(np.float32)
    mapped = x @ precision
    residuals = mapped / precision.diagonal()
    leverage = np.einsum("ij,ij->i", mapped, x)[:, None] - mapped * residuals
    return (x - residuals / (1 - leverage)) / targets.known_rate + targets.mean
