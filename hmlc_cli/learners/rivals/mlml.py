"""MLML: Wu, Liu, Wang, Hu and Ji, "Multi-Label Learning with Missing Labels", 2014.

Labels Y of +1, -1, and 0 where unknown, are smoothed over similar rows and over classes that occur together:

    minimise  |Z - Y|^2  +  beta tr(Z' L_X Z)  +  gamma tr(Z L_C Z')

The exact solution is that of the Sylvester equation Z + beta L_X Z + gamma Z L_C = Y. The approximate one
smooths over each graph in turn: Z = (I + beta L_X)^-1 Y (I + gamma L_C)^-1. Our choices: the two graphs are
ML-MG's; the systems over rows are solved by conjugate gradients, so no rows x rows matrix is inverted; and a
new row is joined to the solved ones as ML-MG joins it.
"""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from hmlc_cli.data.codes import NEGATIVE, POSITIVE
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.graph.instances import make_graph
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.graph.weights import class_weights
from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.mlmg.settings import OF_GRAPH
from hmlc_cli.learners.rivals import shared
from hmlc_cli.learners.rivals.shared import Floats, SolvedRows, TransductiveModel
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.mlmg.inductive import SolvedGraph
from hmlc_cli.mlmg.problem import Problem
from hmlc_cli.mlmg.settings import ModelSettings
from hmlc_cli.settings import setting

TOLERANCE = 1e-5


@dataclass
class MlmlModel(TransductiveModel):
    graph: SolvedGraph | None  # its z is a solved row's share in the scores of a new neighbour

    def new_scores(self, inputs: Inputs) -> Floats:
        if self.graph is None:
            raise HmlcError(
                f"this model's graph was not made from features, so it cannot join "
                f"{counted(len(inputs), 'row')} of {inputs.name}: {listing(inputs.ids)}"
            )
        points = self.graph.scaling.apply(inputs.checked_features(self.graph.scaling.method))
        return _unit(self.graph.affinity(points).astype(np.float32) @ self.graph.z.dense())


@dataclass(frozen=True, kw_only=True)
class MlmlExact(Learner):
    """MLML, a rival of ML-MG: smooths labels of +1, -1 and 0 (unknown) over rows and classes at once."""

    needs = ("features", "graph")
    exact: ClassVar[bool] = True

    beta: float = setting(1.0, "Weight of smoothness over rows.", positive=True, grid=(0.1, 1, 3, 10, 100))
    gamma: float = setting(0.0, "Weight of smoothness over classes.", grid=(0, 0.01, 0.1, 1))
    class_neighbors: int = setting(10, "Neighbours per class in the class graph.")
    graph: GraphSettings = field(default_factory=lambda: GraphSettings(scale="minmax", impute=True))

    def fit(self, training: TrainingSet, runtime: Runtime) -> MlmlModel:
        (n, m), inputs, graph = training.shape, training.inputs, training.inputs.graph
        shared.check_size(training, "MLML", 10 * n * m + 5 * m * m)
        if graph is None or self.fixed & OF_GRAPH:
            graph = make_graph(inputs.checked_features(self.graph.scale, self.graph.impute), self.graph)
        together = class_weights(training.labels, self.class_neighbors)
        problem = Problem(training.labels, graph.weights, together, training.hierarchy, self.beta, self.gamma)
        over_rows, over_classes = (each.astype(np.float32) / 2 for each in problem.curvatures())
        z = smooth(training.labels, over_rows, over_classes, self.exact)
        alone = (1 + self.beta) * np.eye(m, dtype=np.float32) + self.exact * over_classes.toarray()
        shares, plain = ScoreMatrix(self.beta * z @ np.linalg.inv(alone)), ModelSettings(use_hierarchy=False)
        joined = SolvedGraph.of(graph, inputs.features, None, problem, shares, plain)
        return MlmlModel(SolvedRows.of(inputs, _unit(z)), joined)


@dataclass(frozen=True, kw_only=True)
class MlmlApprox(MlmlExact):
    """MLML's approximation, a rival of ML-MG: smooths over classes, and then over rows."""

    exact = False


def smooth(
    labels: NDArray[np.int8], over_rows: sparse.csr_array, over_classes: sparse.csr_array, exact: bool
) -> Floats:
    """Z, given the weighted Laplacians. Along the eigenvectors of the classes', its columns are apart."""
    values, turn = np.linalg.eigh(over_classes.toarray())
    y = ((labels == POSITIVE).astype(np.float32) - (labels == NEGATIVE)) @ turn
    y, own = (y, 1 + values) if exact else (y / (1 + values), np.float32(1))

    def apply(flat: Floats) -> Floats:
        return (own * flat.reshape(y.shape) + over_rows @ flat.reshape(y.shape)).ravel()

    found = cg(LinearOperator((y.size,) * 2, apply, dtype=np.float32), y.ravel(), rtol=TOLERANCE)[0]
    return found.reshape(y.shape) @ turn.T


def _unit(z: Floats) -> Floats:
    return shared.near_unit((z + 1) / 2)
