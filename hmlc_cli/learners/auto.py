"""The methods that pick another by what the data holds."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.registry import make_learner, method_of
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.settings import declared, internal

log = logging.getLogger(__name__)

JOINED = "maple:input=text,sparse"
FEWEST_JOINED_ROWS = 500  # with fewer, too few can be held out to weigh the two


@dataclass(frozen=True, kw_only=True)
class Auto(Learner):
    """Chooses a method by what the file holds, says which and why, and passes any settings on to it."""

    needs = ("features", "text", "images", "graph")

    given: Mapping[str, Any] | None = internal(None)
    config: str | None = internal(None)

    @classmethod
    def configured(cls, given: Mapping[str, Any], config: str | None = None) -> Self:
        return cls(given=given, config=config, seed=Learner.configured({"seed": given.get("seed", 0)}).seed)

    def as_method(self, method: str) -> Learner:
        return make_learner(method, self.given, self.config)

    def pick(self, training: TrainingSet, runtime: Runtime) -> Learner:
        training.inputs.require(self.needs, f"the method {method_of(self)}")
        method, usual, reason = self._pick(training, runtime)
        log.info("chose %s: %s %s", method, training.name, reason)
        return self.as_method(method).with_defaults(usual)

    def _pick(self, training: TrainingSet, runtime: Runtime) -> tuple[str, dict[str, object], str]:
        kinds, graph = training.inputs.kinds, training.inputs.graph
        # A graph that was built from the features or the text says nothing that they do not.
        if graph is not None and (graph.is_network or kinds == ["graph"]):
            if not {"text", "features"} & set(kinds):
                return "network", {"refit": True}, "has a network"
            other = "sparse" if "text" in kinds or training.is_large else "ensemble"
            return "stack", {"members": f"network,{other}", "refit": True}, f"has a network and {kinds[0]}"
        if "text" in kinds:
            # Any other setting was meant for sparse, which is the choice on most machines.
            plain = self.config is None and set(self.given or ()) <= declared(Learner).keys()
            if plain and len(training.labelled) >= FEWEST_JOINED_ROWS and _has_gpu(runtime):
                return "stack", {"members": JOINED, "refit": True}, "has text, and a GPU can tune an encoder"
            return "sparse", {"refit": True}, "has text"
        if "features" not in kinds:
            return "maple", {}, "has images and no features"
        if training.is_large:
            return "sparse", {"refit": True}, "has features, and too many rows x classes to hold densely"
        reason = "has features, from which ML-MG can learn a graph and a prior"
        return "mlmg", {"search": "all", "refit": True}, reason


@dataclass(frozen=True, kw_only=True)
class CHmcnn(Auto):
    """C-HMCNN: c-hmcnn-features if the file has features, else c-hmcnn-images. It passes any settings on."""

    needs = ("features", "images")  # type: ignore[assignment]

    def _pick(self, training: TrainingSet, runtime: Runtime) -> tuple[str, dict[str, object], str]:
        kind = training.inputs.only(self.needs).kinds[0]
        return f"c-hmcnn-{kind}", {}, f"has {kind}"


def _has_gpu(runtime: Runtime) -> bool:
    from hmlc_cli.maple.launch.devices import has_gpu

    return has_gpu(runtime.device)
