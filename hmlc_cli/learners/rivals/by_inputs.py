"""One name for a rival that has a form for features and a form for images."""

import logging
from dataclasses import dataclass

from hmlc_cli.learners.auto import Auto
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.registry import make_learner
from hmlc_cli.learners.training_set import TrainingSet

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class CHmcnn(Auto):
    """C-HMCNN: c-hmcnn-features if the file has features, else c-hmcnn-images. It passes any settings on."""

    needs = ("features", "images")  # type: ignore[assignment]
    uses_negatives = False

    def pick(self, training: TrainingSet, runtime: Runtime) -> Learner:
        training.inputs.require(self.needs, "the method c-hmcnn")
        method = f"c-hmcnn-{training.inputs.only(self.needs).kinds[0]}"
        log.info("chose %s", method)
        return make_learner(method, self.given, self.config)
