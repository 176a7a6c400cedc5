"""A fitted model of any method, and the one way it is kept in a model file."""

from __future__ import annotations

import copy
import hashlib
import json
import logging
import shlex
from functools import cached_property
from typing import get_type_hints

import numpy as np

from hmlc_cli import settings
from hmlc_cli.data.closure import raised
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.columns import Columns
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.records import load_record, store_record
from hmlc_cli.data.row_keys import RowKeys
from hmlc_cli.data.rules import own_shares
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Learner, Model, Runtime
from hmlc_cli.learners.distribution import Distribution
from hmlc_cli.learners.inputs import Inputs, Kind
from hmlc_cli.learners.registry import METHODS, learner_class, method_of
from hmlc_cli.learners.training_set import USUAL_TOP, TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.matrices.csr import only_cells, rows_of, with_data
from hmlc_cli.progress import tracked
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

BLOCK_CELLS = 1 << 23


class Trained:
    """A model file, with the parts that are large read when they are first used."""

    def __init__(self, file: ModelFile) -> None:
        if file.kind not in METHODS:
            raise HmlcError(f"{file.name} is a model of the unknown kind {file.kind!r}; upgrade hmlc")
        self.file, self.rule, about = file, file.rule(), file.attrs("inputs")
        self.settings = json.loads(file.read_strings("settings")[0]) if file.has("settings") else {}
        self.kinds: list[Kind] = list(about.get("kinds", ()))  # the inputs that it reads
        self.columns, self.feature_count = Columns.load(file), about.get("features")
        self.usual_top: int = about.get("top", USUAL_TOP)
        # What makes siblings' scores exclude one another, if the training rows lay on one path.
        self.distribution: Distribution | None = None
        if file.has("distribution"):
            self.distribution = load_record(file, "distribution", Distribution)

    @classmethod
    def of(cls, learner: Learner, model: Model, training: TrainingSet) -> Trained:
        method, values = method_of(learner), settings.values(learner)
        inputs = training.inputs.only(model.reads or learner.needs)
        file = model.to_file(method, training.hierarchy)
        if not file.has("settings"):
            file.put("settings", json.dumps(values))
        words = [f"{key}={settings.as_text(value)}" for key, value in values.items() if key in learner.fixed]
        command = ["hmlc", "train", "--method", method, *(part for word in words for part in ("--set", word))]
        file.root_attrs |= {"command": shlex.join(command)}
        count = None if inputs.features is None else inputs.features.shape[1]
        kinds = [kind for kind in inputs.kinds if kind != "graph"]
        file.put("inputs", None, {"kinds": kinds, "features": count, "top": training.usual_top})
        inputs.columns.store(file)
        if learner.trials:
            learner.trials.store(file, "search", shlex.join(command))
        trained = cls(file)
        trained.model, trained.hierarchy = model, training.hierarchy
        return trained

    def seal(self, data: DataFile, record: Provenance) -> None:
        """Complete the file with its rule, the `record` of the labels behind it, and what made its `data`."""
        file = self.file
        file.put_rule(self.rule)
        if self.distribution is not None:
            store_record(file, "distribution", self.distribution)
        file.root_attrs |= record.leaving(RowKeys.of(data)).store(file)
        file.put_vocabulary(data.vocabulary())
        # Models are told apart by all that they hold, but not by the names of the files that made them.
        held = f"{file.digest(file.children())} {self.rule.attrs()}"
        file.root_attrs["digest"] = hashlib.sha256(held.encode()).hexdigest()[:32]
        file.put("history", data.history())

    def __reduce__(self) -> tuple:
        return from_bytes, (self.file.to_bytes(), self.file.name)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return self.file.hierarchy()

    @cached_property
    def model(self) -> Model:
        kind = get_type_hints(learner_class(self.file.kind).fit)["return"]
        return kind.from_file(self.file, self.hierarchy)

    def extended(self, hierarchy: Hierarchy) -> Trained:
        """For a hierarchy that starts with its own classes. The others it must tell by their names."""
        wider, columns = copy.copy(self), np.arange(len(hierarchy))
        wider.hierarchy, wider.model = hierarchy, self.model.extended(hierarchy)
        wider.rule = self.rule.over(np.where(columns < len(self.hierarchy), columns, -1))
        wider.distribution = self.distribution and self.distribution.widened(len(hierarchy))
        return wider

    @property
    def method(self) -> str:
        """What its scores are said to come from."""
        if self.file.kind != "maple":
            return self.file.kind
        return self.settings.get("rival") or ("maple-flat" if self.settings.get("flat") else "maple")

    def inputs(self, data: DataFile, image_root: str | None = None) -> Inputs:
        return self.matched(Inputs.of(data, self.kinds, image_root))

    def matched(self, inputs: Inputs) -> Inputs:
        """The inputs, encoded as those that it was trained on."""
        for kind in self.kinds:
            inputs.require([kind], self.file.name)
        return inputs.only(self.kinds).encoded_by(self.columns, self.feature_count, self.file.name)

    def scores(
        self, inputs: Inputs, runtime: Runtime, coherent: bool = True, assigned: bool = False
    ) -> ScoreMatrix:
        """Over the model's classes. With `runtime.top`, only each row's best and their ancestors."""
        inputs, count, blocks = self.matched(inputs), len(self.hierarchy), []
        summed = self.distribution is not None and coherent and not assigned
        step = self.model.block_rows or max(BLOCK_CELLS // max(count, 1), 1)
        starts = range(0, len(inputs), step)
        for start in tracked("predicting", starts) if len(starts) > 1 else starts:
            rows = inputs[np.arange(start, min(start + step, len(inputs)))]
            blocks.append(self.best(self._block(rows, runtime, coherent, assigned), runtime.top, summed))
            if not start and len(starts) > 1:
                size = 8.0 * len(inputs) * blocks[0].row_cells
                require_memory(size, f"without --top, scoring {len(inputs):,} rows")
        return ScoreMatrix.stack(blocks or [ScoreMatrix.empty((0, count), np.float32(-np.inf))])

    def _block(self, inputs: Inputs, runtime: Runtime, coherent: bool, assigned: bool) -> ScoreMatrix:
        if assigned and self.distribution is None:
            return ScoreMatrix.of(self.model.assigned(inputs, runtime, self.hierarchy))
        scores = ScoreMatrix.of(self.model.predict(inputs, runtime))
        return self.cohered(scores, assigned).held_like(scores) if coherent or assigned else scores

    def best(self, scores: ScoreMatrix, top: int | None, summed: bool = False) -> ScoreMatrix:
        """Each row's `top` best classes and their ancestors. A `summed` parent ranks by its own share."""
        if not top:
            return scores
        ranked = ScoreMatrix.of(own_shares(scores.stored, self.hierarchy)) if summed else scores
        best = ranked.top(top).stored
        closed = with_data(best, np.ones(best.nnz, np.float32)) @ self.hierarchy.lineage
        values = scores.at(rows_of(closed), closed.indices)
        return ScoreMatrix.of(only_cells(with_data(closed, values), values > -np.inf), -np.inf)

    def cohered(self, scores: ScoreMatrix, assigned: bool = False) -> ScoreMatrix:
        """The method's scores with no child above its parent; with one path, as a distribution."""
        if (distribution := self.distribution) is None:
            return raised(scores, self.hierarchy)
        return scores.by_blocks(lambda block: distribution.apply(block, self.hierarchy, assigned))

    def record_in(self, data: DataFile, inputs: Inputs) -> Provenance:
        """The labels behind whatever it computes from the inputs of a file."""
        record = Provenance.of_model(self.file, data, inputs.features)
        if leaked := np.count_nonzero(record.rows(data.ids) & (data.split() == TEST)):
            log.warning(
                "%s was trained on %s of %s, so `hmlc score` will not grade them; keep one split throughout",
                *(self.file.name, counted(leaked, "test row"), data.name),
            )
        return record if inputs.features is None else record | Provenance.of(data, "features")


def from_bytes(content: bytes, name: str) -> Trained:
    return Trained(ModelFile.from_bytes(content, name))
