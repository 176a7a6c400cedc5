"""One score of a solution, split into the parts that the optimum's conditions give it.

Where the gradient of the objective balances the constraints,

    (beta + gamma + mu) z = Ybar / 2 + beta A_X z + gamma A_C z + mu P + the constraints' multipliers / 2,

with A the normalised weights. Divided by the left side's factor, each term is a part of the score.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import NEGATIVE, POSITIVE, LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg.candidates import CandidateProblem
from hmlc_cli.mlmg.problem import Problem
from hmlc_cli.mlmg.settings import ModelSettings

Floats = NDArray[np.float64]

TIGHT = 1e-4  # a constraint this near to binding may have a multiplier
REMAINDER_COST = 1000.0  # more than any path of the hierarchy costs


@dataclass
class Posed:
    """What a model keeps in order to pose its problem again."""

    settings: ModelSettings
    labels: LabelMatrix
    instance_graph: sparse.csr_array
    prior: ScoreMatrix | None
    z: ScoreMatrix | None  # unless the model has it elsewhere


@dataclass(frozen=True)
class Row:
    """All that acts on one row of a solution. The arrays without a comment go by class."""

    z: Floats
    rewards: Floats
    prior: Floats
    neighbors: NDArray[np.integer]  # the solved rows that it is joined to
    weights: Floats  # for each of them
    theirs: Floats  # their lines of Z
    class_affinity: sparse.csr_array
    hierarchy: Hierarchy
    beta: float
    gamma: float
    pull: float
    on_candidates: bool

    @classmethod
    def of(cls, problem: Problem, z: ScoreMatrix, row: int) -> Self:
        links, pull = problem.instance_affinity[[row]], float(problem.row_pulls[row])
        labels = problem.label_matrix[row : row + 1].dense()[0]
        rewards = np.select(
            [labels == POSITIVE, labels == NEGATIVE], [problem.positive_weight, -problem.negative_weight], 0.0
        )
        prior = line_of(ScoreMatrix.of(problem.prior), row) if pull else np.zeros(len(labels))
        return cls(
            *(line_of(z, row), rewards, prior, links.indices, links.data, values_of(z[links.indices])),
            *(problem.class_affinity, problem.hierarchy),
            beta=problem.beta if links.nnz else 0,
            gamma=problem.gamma,
            pull=pull,
            on_candidates=isinstance(problem, CandidateProblem),
        )


@dataclass(frozen=True)
class Parts:
    """With the `remainder`, which is what the solver's tolerance leaves, they add up to the cell's Z."""

    label: float
    neighbors: Floats  # for each of the row's
    classes: dict[int, float]
    prior: float
    relatives: dict[int, float]  # a child that lifts the class, or a parent that holds it down
    limit: float  # what keeps it from passing 0 or 1, or at 0 if it is no candidate
    remainder: float


def split(row: Row, column: int) -> Parts:
    """Only the constraints' multipliers are solved for, and only where they bind; nothing else is fitted."""
    affinity = row.class_affinity
    factors = row.beta + row.gamma * (np.diff(affinity.indptr) > 0) + row.pull
    if not factors[column]:  # nothing but the label and the constraints acts on this cell
        return _unanchored(row, column)
    pulled = row.rewards / 2 + row.beta * (row.weights @ row.theirs) + row.gamma * (affinity @ row.z)
    relatives, limit, remainder = _forces(row, factors * row.z - pulled - row.pull * row.prior, column)
    links, scale = affinity[[column]], 1 / factors[column]
    classes = scale * row.gamma * links.data * row.z[links.indices]
    return Parts(
        label=float(scale * row.rewards[column] / 2),
        neighbors=scale * row.beta * row.weights * row.theirs[:, column],
        classes=dict(zip(links.indices.tolist(), classes.tolist(), strict=True)),
        prior=float(scale * row.pull * row.prior[column]),
        relatives={other: scale * force for other, force in relatives.items()},
        limit=scale * limit,
        remainder=scale * remainder,
    )


def _forces(row: Row, needed: Floats, column: int) -> tuple[dict[int, float], float, float]:
    """The least multipliers that supply the `needed` force to each class that is tied to `column`."""
    from scipy.optimize import linprog
    from scipy.sparse.csgraph import connected_components

    z, edges = row.z, row.hierarchy.edges
    edges = edges[z[edges[:, 0]] - z[edges[:, 1]] <= TIGHT]
    ties = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(z), len(z)))
    component = connected_components(ties, directed=False)[1]
    tied = np.flatnonzero(component == component[column])
    edges = edges[component[edges[:, 0]] == component[column]]
    count, at = len(tied), int(np.searchsorted(tied, column))
    lifts = sparse.csr_array(
        (
            np.tile([1.0, -1.0], len(edges)),
            (np.searchsorted(tied, edges).ravel(), np.arange(edges.size) // 2),
        ),
        shape=(count, len(edges)),
    )
    same = sparse.eye_array(count)
    at_zero, at_one = z[tied] <= TIGHT / 100, z[tied] >= 1 - TIGHT
    falls = at_one | (row.on_candidates & (z[tied] == 0))
    limits = np.column_stack([np.where(falls, -np.inf, 0), np.where(at_zero, np.inf, 0)])
    positive = np.tile([0, np.inf], (len(edges) + 2 * count, 1))
    found = linprog(
        np.r_[np.zeros(count), np.ones(len(edges)), np.full(2 * count, REMAINDER_COST)],
        A_eq=sparse.hstack([same, lifts, same, -same]),
        b_eq=needed[tied],
        bounds=np.vstack([limits, positive]),
    ).x
    relatives = {}
    for (parent, child), force in zip(edges.tolist(), found[count:].tolist(), strict=False):
        if force > 0 and column in (parent, child):
            relatives[parent + child - column] = force if column == parent else -force
    return relatives, float(found[at]), float(needed[column] - found[at] - sum(relatives.values()))


def _unanchored(row: Row, column: int) -> Parts:
    score, nothing = float(row.z[column]), np.zeros(len(row.weights))
    if row.rewards[column] > 0:
        return Parts(score, nothing, {}, 0, {}, 0, 0)
    child = max(row.hierarchy.children[column], key=row.z.__getitem__, default=None)
    relatives = {} if child is None else {child: float(row.z[child])}
    return Parts(0, nothing, {}, 0, relatives, 0, score - sum(relatives.values()))


def values_of(scores: ScoreMatrix) -> Floats:
    """A few rows as an array, in which a cell with no score is 0."""
    return np.fmax(ScoreMatrix.of(scores).dense(), 0, dtype=np.float64)


def line_of(scores: ScoreMatrix, row: int) -> Floats:
    return values_of(scores[row : row + 1])[0]
