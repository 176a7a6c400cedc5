"""The sparse method as a learner."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hmlc_cli.data.codes import NEGATIVE, TEST, UNKNOWN
from hmlc_cli.data.sparse import Matrix, SparseMatrix, dense
from hmlc_cli.errors import counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Learner, Model, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.settings import setting
from hmlc_cli.sparse.effort import FAST, Effort
from hmlc_cli.sparse.model import Indexer, fit_indexer
from hmlc_cli.sparse.widening import widened
from hmlc_cli.text.vectoriser import Records

log = logging.getLogger(__name__)


@dataclass
class SparseModel(Model):
    indexer: Indexer
    ids: list[str]  # of the collection's rows, for `explain`

    block_rows = 16_384

    def predict(self, inputs: Inputs, runtime: Runtime) -> Matrix:
        return _scores(self.indexer.implied(_records(inputs), runtime.top), inputs, runtime)

    def assigned(self, inputs: Inputs, runtime: Runtime, hierarchy: Hierarchy) -> Matrix:
        return _scores(self.indexer.assigned(_records(inputs), runtime.top), inputs, runtime)

    @property
    def reads_names(self) -> bool:
        return self.indexer.collection.names is not None

    def extended(self, hierarchy: Hierarchy, class_names: list[str]) -> Self:
        return replace(self, indexer=widened(self.indexer, hierarchy, class_names))


@dataclass(frozen=True, kw_only=True)
class Sparse(Learner):
    """Shortlists each row's classes and reranks them: for text, and for very many classes."""

    needs = ("text", "features")

    fast: bool = setting(False, "Take about half of the time, and be a little less accurate.")
    candidates: int | None = setting(None, "Classes on a row's shortlist: 100, or 30 if fast.", least=1)
    neighbors: int | None = setting(None, "Nearest rows that vote: 64, or 24 if fast.", least=1, most=1000)

    def fit(self, training: TrainingSet, runtime: Runtime) -> SparseModel:
        usual = FAST if self.fast else Effort()
        effort = replace(
            usual, candidates=self.candidates or usual.candidates, neighbors=self.neighbors or usual.neighbors
        )
        rows, labels = np.flatnonzero(training.split != TEST), training.matrix
        if not isinstance(labels, SparseMatrix):
            labels = SparseMatrix.from_dense(labels, (NEGATIVE, UNKNOWN))
        records, classes = _records(training.inputs[rows]), (training.hierarchy, training.class_names)
        with runtime.stages("training") as progress:
            indexer = fit_indexer(records, labels[rows], *classes, effort, self.seed, progress)
        return SparseModel(indexer, [training.inputs.ids[row] for row in rows[indexer.labelled].tolist()])


def _records(inputs: Inputs) -> Records:
    if inputs.text is not None and (
        empty := [i for i, text in zip(inputs.ids, inputs.text, strict=True) if not text.strip()]
    ):
        log.warning("%s: no text in %s: %s", inputs.name, counted(len(empty), "row"), listing(empty))
    return Records(inputs.text, None if inputs.features is None else inputs.checked_features())


def _scores(chances: csr_array, inputs: Inputs, runtime: Runtime) -> Matrix:
    """Dense where nothing else calls for version 2 of the data file."""
    if inputs.text is None and not runtime.top:
        return dense(SparseMatrix.of(chances, 0), "without --top, scoring")
    return SparseMatrix.of(chances, -np.inf)
