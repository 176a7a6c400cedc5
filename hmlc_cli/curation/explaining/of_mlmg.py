"""The parts of an ML-MG score: in a solved file, in a model's own row, or in a row that is new to it."""

from dataclasses import dataclass, fields, replace

import numpy as np

from hmlc_cli.curation.explaining.reasons import Reason
from hmlc_cli.data.amendments import LABELS
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.records import load_record
from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.instances import Graph
from hmlc_cli.graph.weights import normalized
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.mlmg.model import MlMgModel, features_for
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg.parts import Posed, Row, line_of, split, values_of
from hmlc_cli.mlmg.settings import ModelSettings
from hmlc_cli.mlmg.solve import calibrated, pose


@dataclass(frozen=True)
class Solved:
    """A row with all that acts on it, and the scores that it was given."""

    row: Row
    scores: np.ndarray  # after any calibration
    ids: list[str]  # of the solved rows
    labels: LabelMatrix | None  # theirs

    def parts(self, column: int) -> list[Reason]:
        row, names = self.row, self.row.hierarchy.names
        parts, reward = split(row, column), row.rewards[column]
        found = [Reason("label", "", parts.label, {"label": LABELS[int(reward > 0)]})] if reward else []
        found += [Reason("prior", "", parts.prior, {"score": row.prior[column]})] if row.pull else []
        for at, other in enumerate(row.neighbors.tolist()):
            facts = {"weight": row.weights[at], "score": row.theirs[at, column]}
            if self.labels is not None:
                facts["label"] = LABELS[self.labels.at(np.array([other]), np.array([column]))[0]]
            found.append(Reason("neighbor", self.ids[other], parts.neighbors[at], facts))
        for other, amount in parts.classes.items() if row.gamma else ():
            facts = {"weight": row.class_affinity[column, other], "score": row.z[other]}
            found.append(Reason("class", names[other], amount, facts))
        for other, amount in parts.relatives.items():
            relation = "child" if amount > 0 else "parent"
            found.append(Reason("hierarchy", names[other], amount, {"relation": relation}))
        if parts.limit:
            is_left_out = parts.limit < 0 and row.z[column] == 0
            facts = {"at": round(row.z[column])} | ({"candidate": False} if is_left_out else {})
            found.append(Reason("limit", "", parts.limit, facts))
        if rescaled := self.scores[column] - row.z[column]:
            found.append(Reason("calibration", "", rescaled))
        return [*found, Reason("remainder", "", parts.remainder)]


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
    graph, hierarchy, prior = model.graph, model.hierarchy, model.prior_for(inputs, runtime)
    scores = line_of(model.predict(inputs, runtime), 0)
    assert graph is not None  # or that would have refused
    found, nothing = graph.neighbors(features_for(graph, inputs)), np.zeros(len(hierarchy))
    links, z = graph.affinity(found), replace(graph, calibration="none").predict(found, hierarchy, prior)
    row = Row(
        *(line_of(z, 0), nothing, nothing if prior is None else line_of(prior, 0)),
        *(links.indices, links.data, values_of(graph.z[links.indices]), normalized(graph.class_graph)),
        hierarchy if graph.use_hierarchy else Hierarchy(hierarchy.names),
        *(graph.beta, graph.gamma, graph.prior_weight),
        on_candidates=bool(graph.candidates),
    )
    return Solved(
        row, scores, model.ids, load_record(file, "posed", Posed).labels if file.has("posed") else None
    )


def _solved(posed: Posed, z: ScoreMatrix, hierarchy: Hierarchy, ids: list[str], row: int) -> Solved:
    problem = pose(posed.labels, posed.instance_graph, hierarchy, posed.settings, posed.prior)
    scores = line_of(calibrated(problem, z, posed.settings, slice(row, row + 1)), 0)
    return Solved(Row.of(problem, z, row), scores, ids, problem.label_matrix)
