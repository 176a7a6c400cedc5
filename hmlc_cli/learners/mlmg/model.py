"""A solved graph as a model that labels new rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.records import load_record, store_record
from hmlc_cli.data.row_keys import RowKeys, digests, feature_digests
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Model, Runtime
from hmlc_cli.learners.ensemble.learner import Ensemble
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.mlmg.prior import best_scores
from hmlc_cli.learners.sparse import SparseModel
from hmlc_cli.matrices import LabelMatrix, ScoreMatrix
from hmlc_cli.mlmg.inductive import SolvedGraph
from hmlc_cli.mlmg.problem import summable
from hmlc_cli.mlmg.settings import FEWEST_CANDIDATES, ModelSettings

THIN_BLOCK_ROWS = 4096


@dataclass
class Posed:
    """What `explain` needs in order to pose the problem again."""

    settings: ModelSettings
    labels: LabelMatrix
    instance_graph: csr_array
    prior: ScoreMatrix | None
    z: ScoreMatrix | None  # unless the model has it elsewhere


@dataclass
class MlMgModel(Model):
    """A solved row gets the scores that it had. New rows can join only a graph made from features or text."""

    ids: list[str]
    graph: SolvedGraph | None
    scores: ScoreMatrix | None  # where there is no such graph
    ensemble: Model | None  # an `Ensemble` or a `SparseModel`
    hierarchy: Hierarchy
    posed: Posed | None = None

    @property
    def block_rows(self) -> int | None:  # type: ignore[override]
        z = self.graph.z if self.graph else self.scores
        return THIN_BLOCK_ROWS if z is not None and z.is_thin else None

    def predict(self, inputs: Inputs, runtime: Runtime) -> ScoreMatrix:
        points = self.points_of(inputs)
        same = inputs.places_among(self._keys, points)
        old, fresh = np.flatnonzero(same >= 0), np.flatnonzero(same < 0)
        if self.graph is None:
            if len(fresh) or self.scores is None:
                raise HmlcError(
                    f"this model's graph was not made from features or text, so it cannot join "
                    f"{counted(len(fresh), 'row')} of {inputs.name}: {listing(inputs[fresh].ids)}\n"
                    "train again with those rows in the graph"
                )
            return self.scores[same]
        parts = [self.graph.solved_scores(same[old])]
        if len(fresh):
            prior = self.prior_for(inputs[fresh], runtime)
            parts.append(self.graph.joined(self.graph.affinity(points[fresh]), self.hierarchy, prior))
        return ScoreMatrix.stack(parts)[np.argsort(np.r_[old, fresh])]

    def points_of(self, inputs: Inputs) -> Any:
        """The rows as the graph holds its own, or None without one."""
        if self.graph is None:
            return None
        if self.graph.vectoriser is not None:
            inputs.require(["text"], "this model")
            return self.graph.vectoriser.points(inputs.text or [])
        scaling = self.graph.scaling
        return scaling.apply(inputs.checked_features(scaling.method, scaling.fill is not None))

    def prior_for(self, inputs: Inputs, runtime: Runtime) -> ScoreMatrix | None:
        if self.graph and isinstance(self.ensemble, SparseModel):
            return best_scores(self.ensemble, inputs, self.graph.candidates or FEWEST_CANDIDATES)
        return None if self.ensemble is None else ScoreMatrix.of(self.ensemble.predict(inputs, runtime))

    def assigned(self, inputs: Inputs, runtime: Runtime, hierarchy: Hierarchy) -> ScoreMatrix:
        """What a class has beyond its children together, since scores add up over a row's neighbours."""
        scores = self.predict(inputs, runtime)
        values = summable(scores)
        beyond = ScoreMatrix.of(values - values @ hierarchy.parent_matrix, 0)
        floor = -np.inf if self.graph and self.graph.candidates else 0
        return beyond.map(lambda own: np.where(own > 0, own, np.float32(floor))).held_like(scores)

    def own_rows(self, inputs: Inputs) -> NDArray[np.intp]:
        """For each row, the solved row with the same id and the same features or words, or -1."""
        return inputs.places_among(self._keys, self.points_of(inputs))

    @cached_property
    def _keys(self) -> RowKeys:
        return RowKeys(digests(self.ids), features=feature_digests(self.graph.points) if self.graph else None)

    def to_file(self, method: str, hierarchy: Hierarchy) -> ModelFile:
        file = ModelFile.create(method, hierarchy)
        for name in ("ids", "graph", "scores", "ensemble", "posed"):
            if (part := getattr(self, name)) is not None:
                store_record(file, "sparse" if isinstance(part, SparseModel) else name, part)
        return file

    @classmethod
    def from_file(cls, file: ModelFile, hierarchy: Hierarchy) -> Self:
        scores = load_record(file, "scores", ScoreMatrix) if file.has("scores") else None
        graph = load_record(file, "graph", SolvedGraph) if scores is None else None
        ensemble: Model | None = None
        for name, kind in (("ensemble", Ensemble), ("sparse", SparseModel)):
            ensemble = load_record(file, name, kind, hierarchy) if file.has(name) else ensemble
        return cls(file.read_strings("ids"), graph, scores, ensemble, hierarchy)
