"""Gaussian kernel ridge regression as a learner."""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.graph.scaling import ScaleMethod, Scaling
from hmlc_cli.learners.baselines.ridge import KernelRidge, choose_kernels, fit_kernel, scalings_for
from hmlc_cli.learners.baselines.supervised import SupervisedModel, Supervision, near_unit
from hmlc_cli.learners.baselines.targets import Targets
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.settings import setting

log = logging.getLogger(__name__)


@dataclass
class KernelModel(SupervisedModel):
    ridge: KernelRidge

    def own_scores(self, inputs: Inputs) -> NDArray[np.float32]:
        return near_unit(self.ridge.predict(inputs.checked_features(self.ridge.scaling.method)))


@dataclass(frozen=True, kw_only=True)
class Kernel(Learner):
    """Gaussian kernel ridge regression, tuned by leave-one-out error; low-rank above 12,000 labelled rows."""

    scale: ScaleMethod | None = setting(None, "How to scale the features. Default: the best.")

    def fit(self, training: TrainingSet, runtime: Runtime) -> KernelModel:
        taught, features = Supervision(training), training.inputs.checked_features(self.scale or "none")
        methods = [self.scale] if self.scale else scalings_for(features)
        scalings = [Scaling.fit(features, method, impute=True) for method in methods]
        points, targets = features[taught.rows], Targets.of(taught.labels)
        choice = choose_kernels(points, targets, scalings, 2, self.seed, training.distinct)[0]
        log.info(
            "chose --scale %s, gamma %.3g and ridge %g", choice.scaling.method, choice.gamma, choice.ridge
        )
        ridge, left_out = fit_kernel(points, targets, choice, self.seed)
        return taught.finish(KernelModel(ridge), near_unit(left_out))
