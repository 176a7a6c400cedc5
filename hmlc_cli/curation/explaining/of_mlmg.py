"""The parts of an ML-MG score: in a solved file, in a model's own row, or in a row that is new to it.

Where the gradient of the objective balances the constraints,

    (beta + gamma + mu) z = Ybar / 2 + beta A_X z + gamma A_C z + mu P + the constraints' multipliers / 2,

with A the normalised weights. Divided by the left side's factor, each term is a part of the score.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components

from hmlc_cli.curation.explaining.report import Reason, line_of
from hmlc_cli.data.amendments import LABELS
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.records import load_record
from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.instances import Graph
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.mlmg.model import MlMgModel, Posed
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg.problem import Problem, incidence
from hmlc_cli.mlmg.settings import ModelSettings
from hmlc_cli.mlmg.solve import calibrated, pose

TIGHT = 1e-4  # a constraint this near to binding may have a multiplier
REMAINDER_COST = 1000.0  # more than any path of the hierarchy costs


@dataclass(frozen=True)
class Solved:
    """A row of a problem, with all that acts on it."""

    problem: Problem
    row: int
    z: NDArray[np.float64]
    scores: NDArray[np.float64]  # after any calibration
    beta: float  # 0 if the objective has no graph term for the row
    links: sparse.csr_array  # its normalised weights to the solved rows
    ids: list[str]  # of those rows
    their_z: ScoreMatrix
    their_labels: LabelMatrix | None

    def parts(self, column: int) -> list[Reason]:
        """The remainder is what the solver's tolerance leaves."""
        problem, z, names = self.problem, self.z, self.problem.hierarchy.names
        affinity, pull, prior = (
            problem.class_affinity,
            problem.pulls[self.row],
            line_of(problem.prior, self.row),
        )
        rewards = problem.rewards(problem.labels[self.row : self.row + 1].dense()[0])
        theirs = np.fmax(self.their_z[self.links.indices].dense(), 0, dtype=float)
        factors = self.beta + problem.gamma * (np.diff(affinity.indptr) > 0) + pull
        scale = 1 / factors[column] if factors[column] else 0

        found = []
        if reward := rewards[column]:
            amount = scale * reward / 2 if scale else z[column] * (reward > 0)
            found.append(Reason("label", "", amount, {"label": LABELS[int(reward > 0)]}))
        if pull:
            found.append(Reason("prior", "", scale * pull * prior[column], {"score": prior[column]}))
        for other, weight, score in zip(self.links.indices, self.links.data, theirs[:, column], strict=True):
            facts = {"weight": weight, "score": score}
            if self.their_labels is not None:
                facts["label"] = LABELS[self.their_labels.at(np.array([other]), np.array([column]))[0]]
            found.append(Reason("neighbor", self.ids[other], scale * self.beta * weight * score, facts))
        for other in affinity[[column]].indices if problem.gamma else ():
            weight = affinity[column, other]
            amount = scale * problem.gamma * weight * z[other]
            found.append(Reason("class", names[other], amount, {"weight": weight, "score": z[other]}))

        if scale:
            near = self.beta * (self.links.data @ theirs) + problem.gamma * (affinity @ z)
            needed = factors * z - rewards / 2 - near - pull * prior
            relatives, limit = _forces(problem, z, scale * needed, column)
        else:  # nothing but its label or its highest child holds the cell up
            children = sorted(problem.hierarchy.children[column] if reward <= 0 else [], key=lambda c: -z[c])
            relatives, limit = {child: z[child] for child in children[:1]}, 0
        for other, amount in relatives.items():
            found.append(
                Reason("hierarchy", names[other], amount, {"relation": "child" if amount > 0 else "parent"})
            )
        if limit:
            is_left_out = limit < 0 and z[column] == 0
            facts = {"at": round(z[column])} | ({"candidate": False} if is_left_out else {})
            found.append(Reason("limit", "", limit, facts))
        if rescaled := self.scores[column] - z[column]:
            found.append(Reason("calibration", "", rescaled))
        return [*found, Reason("remainder", "", self.scores[column] - sum(part.amount for part in found))]


def _forces(problem: Problem, z: NDArray, needed: NDArray, column: int) -> tuple[dict[int, float], float]:
    """What each relative adds to a class, and what keeps it within 0 and 1, or at 0 if it is no candidate.

    These are the least multipliers that supply the `needed` force to each class that is tied to it.
    """
    edges = problem.hierarchy.edges
    edges = edges[z[edges[:, 0]] - z[edges[:, 1]] <= TIGHT]
    ties = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(z), len(z)))
    component = connected_components(ties, directed=False)[1]
    tied = np.flatnonzero(component == component[column])
    edges = edges[component[edges[:, 0]] == component[column]]
    count, same = len(tied), sparse.eye_array(len(tied))
    at_zero, at_one = z[tied] <= TIGHT / 100, z[tied] >= 1 - TIGHT
    falls = at_one | (bool(problem.candidates) & (z[tied] == 0))
    limits = np.column_stack([np.where(falls, -np.inf, 0), np.where(at_zero, np.inf, 0)])
    found = linprog(
        np.r_[np.zeros(count), np.ones(len(edges)), np.full(2 * count, REMAINDER_COST)],
        A_eq=sparse.hstack([same, incidence(edges, len(z))[tied], same, -same]),
        b_eq=needed[tied],
        bounds=np.vstack([limits, np.tile([0, np.inf], (len(edges) + 2 * count, 1))]),
    ).x
    relatives = {}
    for (parent, child), force in zip(edges.tolist(), found[count:].tolist(), strict=False):
        if force > 0 and column in (parent, child):
            relatives[parent + child - column] = force if column == parent else -force
    return relatives, float(found[np.searchsorted(tied, column)])


def in_file(data: DataFile, row: int) -> Solved:
    attrs = data.attrs("solver")
    settings = ModelSettings(
        **{key.name: attrs[key.name] for key in fields(ModelSettings) if key.name in attrs}
    )
    refit = attrs.get("refit", "val" in list(data.attrs("scores").get("fitted_splits", [])))
    if settings.prior_weight and not data.has("solver/prior"):
        raise HmlcError(f"{data.name} does not keep the prior behind its scores; run `hmlc solve-mlmg` again")
    z = data.read_matrix("solver/z" if data.has("solver/z") else "scores", ScoreMatrix)
    prior = data.read_matrix("solver/prior", ScoreMatrix) if settings.prior_weight else None
    posed = Posed(settings, data.visible_labels(bool(refit)), Graph.of(data).weights, prior, z)
    return _solved(posed, z, data.hierarchy(), data.ids, row)


def in_model(file: ModelFile, model: MlMgModel, row: int) -> Solved:
    if not file.has("posed"):
        raise HmlcError(f"{file.name} does not keep the problem that it solved; train it again")
    posed = load_record(file, "posed", Posed)
    z = model.graph.z if model.graph else posed.z
    assert z is not None
    return _solved(posed, z, model.hierarchy, model.ids, row)


def as_new(file: ModelFile, model: MlMgModel, inputs: Inputs, runtime: Runtime) -> Solved:
    """One row that joins the model's graph."""
    graph, prior = model.graph, model.prior_for(inputs, runtime)
    scores = line_of(model.predict(inputs, runtime), 0)
    assert graph is not None  # or that would have refused
    links = graph.affinity(model.points_of(inputs))
    z = line_of(replace(graph, calibration="none").joined(links, model.hierarchy, prior), 0)
    blended = graph.problem(links, model.hierarchy, prior)
    problem = replace(blended, beta=graph.beta, prior=prior, prior_weight=graph.prior_weight)
    labels = load_record(file, "posed", Posed).labels if file.has("posed") else None
    return Solved(problem, 0, z, scores, graph.beta, links, model.ids, graph.z, labels)


def _solved(posed: Posed, z: ScoreMatrix, hierarchy: Hierarchy, ids: list[str], row: int) -> Solved:
    problem = pose(posed.labels, posed.instance_graph, hierarchy, posed.settings, posed.prior)
    scores = line_of(calibrated(problem, z, posed.settings.calibration, slice(row, row + 1)), 0)
    links = problem.instance_affinity[[row]]
    beta = problem.beta if links.nnz else 0
    return Solved(problem, row, line_of(z, row), scores, beta, links, ids, z, problem.labels)
