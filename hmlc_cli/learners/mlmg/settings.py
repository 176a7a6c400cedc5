"""All that ML-MG is told, or that a search chooses for it."""

from dataclasses import dataclass, field
from typing import Literal

from hmlc_cli import settings
from hmlc_cli.graph.scaling import Features
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.learners.contract import Learner
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.mlmg.settings import ModelSettings, SolverSettings
from hmlc_cli.settings import setting

OF_GRAPH = frozenset(settings.declared(GraphSettings)) - {"seed"}
# The prior has weighed each network already, whereas the graph term trusts them all.
ON_NETWORKS = {"beta": 0.03, "gamma": 0.0, "fill": True, "calibration": "degree"}


@dataclass(frozen=True, kw_only=True)
class MlMgSettings(Learner):
    model: ModelSettings = field(default_factory=ModelSettings)
    ensemble: bool = setting(False, "Pull towards a prior learned from the features, text or networks.")
    search: Literal["none", "paper", "all"] = setting(
        "none", "Choose beta and gamma from the paper's grid, or all settings, on held-out labels."
    )
    keep_graph: bool = setting(
        True, "Use the file's graph, if it has one and no setting below asks for another."
    )
    graph: GraphSettings = field(default_factory=lambda: GraphSettings(scale="minmax", impute=True))
    solver: SolverSettings = field(default_factory=SolverSettings)

    def graph_inputs(self, inputs: Inputs) -> Features | list[str]:
        """The features, or else the texts."""
        if inputs.features is None and inputs.text is not None:
            return inputs.text
        return inputs.checked_features(self.graph.scale, self.graph.impute)
