"""The sparse method as a learner."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.codes import TEST
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.learners.contract import HeldOut, Learner, Model, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.stored import Trained
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.settings import as_text, setting
from hmlc_cli.sparse.continuing import continued, over_classes
from hmlc_cli.sparse.evidence import FAST, Effort
from hmlc_cli.sparse.model import Indexer, Training, fit_indexer
from hmlc_cli.sparse.targets import implied_chances, make_targets
from hmlc_cli.text.vectoriser import Records

log = logging.getLogger(__name__)

MOST_TABLE_COLUMNS = 100  # more numbers than these are one vector, such as an embedding


@dataclass
class SparseModel(Model):
    indexer: Indexer

    block_rows = 16_384

    def predict(self, inputs: Inputs, runtime: Runtime) -> ScoreMatrix:
        return _scores(self.indexer.implied(_records(inputs), runtime.top), inputs, runtime)

    def assigned(self, inputs: Inputs, runtime: Runtime, hierarchy: Hierarchy) -> ScoreMatrix:
        return _scores(self.indexer.assigned(_records(inputs), runtime.top), inputs, runtime)

    def neighbors(self, inputs: Inputs) -> csr_array:
        """Each row's cosines to the collection's rows that vote for it in the first view."""
        queries, effort = self.indexer.vectoriser.transform(_records(inputs))[0], self.indexer.effort
        return self.indexer.collection.views[0].index.nearest(queries, effort.neighbors, depth=effort.depth)

    @property
    def reads_names(self) -> bool:
        return self.indexer.collection.names is not None

    def extended(self, hierarchy: Hierarchy) -> Self:
        places = np.arange(len(self.indexer.collection.hierarchy))
        return replace(self, indexer=over_classes(self.indexer, places, hierarchy))


@dataclass(frozen=True, kw_only=True)
class Sparse(Learner):
    """Shortlists each row's classes and reranks them: for text, and for very many classes."""

    needs = ("text", "features")

    fast: bool = setting(False, "Take half of the time or less, and be a little less accurate.")
    candidates: int | None = setting(None, "Classes on a row's shortlist: 100, or 30 if fast.", least=1)
    neighbors: int | None = setting(None, "Nearest rows that vote: 64, or 24 if fast.", least=1, most=1000)

    def continuing(self, earlier: ModelFile) -> Self:
        if earlier.kind != "sparse":
            raise HmlcError(f"{earlier.name} is of kind {earlier.kind!r}, which sparse cannot continue")
        if not earlier.has("model/indexer/collection/contents"):
            raise HmlcError(f"{earlier.name} keeps no digest of its rows; train on them all, without --init")
        stored = Trained(earlier).settings
        for key in self.fixed & {"fast", "candidates", "neighbors"}:
            if getattr(self, key) != stored[key]:
                raise UsageError(f"{earlier.name} has {key}={as_text(stored[key])}, which cannot change now")
        return self.with_defaults({key: stored[key] for key in ("fast", "candidates", "neighbors", "refit")})

    def fit(self, training: TrainingSet, runtime: Runtime) -> SparseModel:
        rows, hierarchy = np.flatnonzero(training.split != TEST), training.hierarchy
        inputs, targets = training.inputs[rows], make_targets(training.matrix[rows], hierarchy)
        records = replace(_records(inputs), columns=_table_columns(inputs))
        given = Training(inputs.ids, records, targets, training.groups()[rows], hierarchy)
        if (file := training.earlier) is None:
            effort = FAST if self.fast else Effort()
            sizes = {key: getattr(self, key) or getattr(effort, key) for key in ("candidates", "neighbors")}
            fitted = fit_indexer(given, replace(effort, **sizes), self.seed)
        else:
            classes = file.hierarchy()
            earlier = SparseModel.from_file(file, classes).indexer
            places = match_classes(classes, hierarchy, file.name, training.name).positions
            fitted = continued(over_classes(earlier, places, hierarchy), given, self.seed)
        model = SparseModel(fitted.indexer)
        if fitted.chances is not None:
            chances = implied_chances(fitted.chances, hierarchy)
            model.held_out = HeldOut(rows[fitted.held], ScoreMatrix.of(chances))
        return model


def _records(inputs: Inputs) -> Records:
    empty = [i for i, text in zip(inputs.ids, inputs.text or (), strict=False) if not text.strip()]
    if empty and inputs.features is None:
        log.warning("%s: no text in %s: %s", inputs.name, counted(len(empty), "row"), listing(empty))
    return Records(inputs.text, None if inputs.features is None else inputs.checked_features())


def _table_columns(inputs: Inputs) -> list[NDArray[np.intp]]:
    """The features of each category, and each number or part of a date by itself."""
    kinds, sources = inputs.columns.feature_kinds, inputs.columns.feature_sources
    categories = [np.flatnonzero(sources == column) for column in np.unique(sources[kinds == "category"])]
    for numbers in (kinds != "category", (kinds == "number") | (kinds == "date")):
        if np.count_nonzero(numbers) <= MOST_TABLE_COLUMNS:
            return categories + list(np.argwhere(numbers))
    return categories


def _scores(chances: csr_array, inputs: Inputs, runtime: Runtime) -> ScoreMatrix:
    """From features and without --top, an array, as the other methods on features give."""
    if inputs.text is None and not runtime.top:
        return ScoreMatrix(ScoreMatrix.of(chances, 0).dense("without --top, scoring"))
    return ScoreMatrix(chances, np.full(len(inputs), -np.inf, np.float32))
