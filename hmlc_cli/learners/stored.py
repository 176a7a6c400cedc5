"""A fitted model of any method, and the one way it is kept in a model file."""

from __future__ import annotations

import copy
import hashlib
import json
import logging
import shlex
from dataclasses import replace
from functools import cached_property
from typing import Any, get_type_hints

import numpy as np

from hmlc_cli import settings
from hmlc_cli.data.closure import raised
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.columns import Columns
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.records import load_record, store_record
from hmlc_cli.data.row_keys import RowKeys, digests, feature_digests
from hmlc_cli.data.rules import Rule, own_shares
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Learner, Model, Runtime
from hmlc_cli.learners.distribution import Distribution
from hmlc_cli.learners.inputs import Inputs, Kind
from hmlc_cli.learners.registry import METHODS, learner_class, method_of
from hmlc_cli.learners.training_set import USUAL_TOP, TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.matrices.csr import only_cells, rows_of, with_data
from hmlc_cli.progress import no_stages
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

BLOCK_CELLS = 1 << 23


class Trained:
    """Each part is read from the file once, when it is first used."""

    def __init__(self, file: ModelFile) -> None:
        if file.kind not in METHODS:
            raise HmlcError(
                f"{file.name} is a model of kind {file.kind!r}, which this hmlc lacks; upgrade hmlc"
            )
        self.file = file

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
        file.root_attrs.setdefault("digest", _digest(training, (method, values)))
        count = None if inputs.features is None else inputs.features.shape[1]
        kinds = [kind for kind in inputs.kinds if kind != "graph"]
        file.put("inputs", None, {"kinds": kinds, "features": count, "top": training.usual_top})
        inputs.columns.store(file)
        if learner.trials:
            learner.trials.store(file, "search", shlex.join(command))
        trained = cls(file)
        trained.model, trained.hierarchy = model, training.hierarchy
        return trained

    def __reduce__(self) -> tuple:
        return from_bytes, (self.file.to_bytes(), self.file.name)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return self.file.hierarchy()

    @cached_property
    def model(self) -> Model:
        kind = get_type_hints(learner_class(self.file.kind).fit)["return"]
        return kind.from_file(self.file, self.hierarchy)

    @cached_property
    def rule(self) -> Rule:
        return self.file.rule()

    @cached_property
    def distribution(self) -> Distribution | None:
        """What makes siblings' scores exclude one another, if the training rows lay on one path."""
        return load_record(self.file, "distribution", Distribution) if self.file.has("distribution") else None

    def keep(self, rule: Rule, distribution: Distribution | None) -> None:
        self.rule, self.distribution = rule, distribution
        self.file.put_rule(rule)
        decided = f"{self.file.root_attrs['digest']} {rule.describe()} {distribution is None}"
        self.file.root_attrs["digest"] = hashlib.sha256(decided.encode()).hexdigest()[:32]
        if distribution is not None:
            store_record(self.file, "distribution", distribution)

    def extended(self, hierarchy: Hierarchy) -> Trained:
        """For a hierarchy that starts with its own classes. The others it must tell by their names."""
        wider, columns = copy.copy(self), np.arange(len(hierarchy))
        wider.hierarchy, wider.model = hierarchy, self.model.extended(hierarchy)
        wider.rule = self.rule.over(np.where(columns < len(self.hierarchy), columns, -1))
        wider.distribution = self.distribution and self.distribution.widened(len(hierarchy))
        return wider

    @property
    def settings(self) -> dict[str, Any]:
        return json.loads(self.file.read_strings("settings")[0]) if self.file.has("settings") else {}

    @property
    def method(self) -> str:
        """What its scores are said to come from."""
        if self.file.kind != "maple":
            return self.file.kind
        return self.settings.get("rival") or ("maple-flat" if self.settings.get("flat") else "maple")

    @cached_property
    def kinds(self) -> list[Kind]:
        """The inputs that it reads."""
        return list(self.file.attrs("inputs").get("kinds", ()))

    @property
    def usual_top(self) -> int:
        return self.file.attrs("inputs").get("top", USUAL_TOP)

    @cached_property
    def columns(self) -> Columns:
        return Columns.load(self.file)

    @cached_property
    def feature_count(self) -> int | None:
        return self.file.attrs("inputs").get("features")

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
        with (runtime.stages if len(inputs) > step else no_stages)("predicting") as progress:
            runtime = replace(runtime, stages=no_stages) if len(inputs) > step else runtime
            for start in range(0, len(inputs), step):
                progress(start, len(inputs))
                rows = inputs[np.arange(start, min(start + step, len(inputs)))]
                blocks.append(self.best(self._block(rows, runtime, coherent, assigned), runtime.top, summed))
                if not start and len(inputs) > step:
                    size = 8.0 * len(inputs) * blocks[0].row_cells
                    require_memory(size, f"without --top, scoring {len(inputs):,} rows")
        return ScoreMatrix.stack(
            blocks or [self.best(ScoreMatrix(np.empty((0, count), np.float32)), runtime.top)]
        )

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

    def remember(self, record: Provenance, keys: RowKeys) -> None:
        """Keep the record of the labels behind it, which it learned from the rows `keys`."""
        self.file.root_attrs |= record.leaving(keys).store(self.file)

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


def _digest(training: TrainingSet, about: object) -> str:
    """Tells models apart by all that went into them."""
    inputs = training.inputs
    arrays = [digests(inputs.ids + (inputs.text or [])), training.split, training.hierarchy.edges]
    arrays += [] if inputs.features is None else [feature_digests(inputs.features)]
    arrays += training.matrix.arrays() + (training.prior.values.arrays() if training.prior else [])
    digest = hashlib.sha256(repr(about).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).ravel().data)  # type: ignore[arg-type]
    return digest.hexdigest()[:32]
