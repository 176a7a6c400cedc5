"""The sparse method as a learner."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.data.codes import TEST
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.row_keys import digests, feature_digests, positions
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.learners.contract import HeldOut, Learner, Model, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.stored import Trained
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.settings import as_text, setting
from hmlc_cli.sparse.continuing import Overlap, continued, over_classes
from hmlc_cli.sparse.effort import FAST, Effort
from hmlc_cli.sparse.model import Indexer, Training, fit_indexer
from hmlc_cli.sparse.targets import make_targets
from hmlc_cli.sparse.tree import Tree
from hmlc_cli.text.vectoriser import Records

log = logging.getLogger(__name__)

MOST_TABLE_COLUMNS = 100  # more numbers than these are one vector, such as an embedding


@dataclass(frozen=True)
class Fingerprints:
    """By which `--init` knows a model's rows again."""

    labelled: NDArray[np.uint64]  # a digest of each row's text, or else its features
    weak: NDArray[np.uint64]  # the same, mixed with the id's


@dataclass
class SparseModel(Model):
    indexer: Indexer
    ids: list[str]  # of the labelled rows
    fingerprints: Fingerprints | None

    block_rows = 16_384

    def predict(self, inputs: Inputs, runtime: Runtime) -> ScoreMatrix:
        return _scores(self.indexer.implied(_records(inputs), runtime.top), inputs, runtime)

    def assigned(self, inputs: Inputs, runtime: Runtime, hierarchy: Hierarchy) -> ScoreMatrix:
        return _scores(self.indexer.assigned(_records(inputs), runtime.top), inputs, runtime)

    def neighbors(self, inputs: Inputs) -> csr_array:
        """Each row's cosines to those of `ids` that vote for it."""
        return self.indexer.neighbors(_records(inputs))

    @property
    def reads_names(self) -> bool:
        return self.indexer.collection.names is not None

    def extended(self, hierarchy: Hierarchy) -> Self:
        places = np.arange(self.indexer.collection.labels.shape[1])
        return replace(
            self, indexer=over_classes(self.indexer, places, Tree.build(hierarchy), hierarchy.titles)
        )


@dataclass(frozen=True, kw_only=True)
class Sparse(Learner):
    """Shortlists each row's classes and reranks them: for text, and for very many classes."""

    needs = ("text", "features")

    fast: bool = setting(False, "Take half of the time or less, and be a little less accurate.")
    candidates: int | None = setting(None, "Classes on a row's shortlist: 100, or 30 if fast.", least=1)
    neighbors: int | None = setting(None, "Nearest rows that vote: 64, or 24 if fast.", least=1, most=1000)

    def continuing(self, earlier: ModelFile) -> Self:
        if earlier.kind != "sparse":
            raise HmlcError(
                f"{earlier.name} is a model of kind {earlier.kind!r}, which sparse cannot continue"
            )
        if not earlier.has("model/fingerprints"):
            raise HmlcError(
                f"{earlier.name} keeps no digest of its rows; train once on all of them, without --init"
            )
        stored = Trained(earlier).settings
        for key in self.fixed & {"fast", "candidates", "neighbors"}:
            if getattr(self, key) != stored[key]:
                raise UsageError(f"{earlier.name} has {key}={as_text(stored[key])}, which cannot change now")
        return self.with_defaults({key: stored[key] for key in ("fast", "candidates", "neighbors", "refit")})

    def fit(self, training: TrainingSet, runtime: Runtime) -> SparseModel:
        rows, tree = np.flatnonzero(training.split != TEST), Tree.build(training.hierarchy)
        inputs, targets = training.inputs[rows], make_targets(training.matrix[rows], tree)
        records = replace(_records(inputs), columns=_table_columns(inputs))
        given = Training(records, targets, training.groups()[rows], tree, training.hierarchy.titles)
        contents = feature_digests(inputs.features) if inputs.text is None else digests(inputs.text)
        keys, ids = digests(inputs.ids) ^ contents, [inputs.ids[row] for row in targets.labelled.tolist()]
        prints = Fingerprints(contents[targets.labelled], keys[targets.weak])
        with runtime.stages("training") as progress:
            if training.earlier is None:
                fitted = fit_indexer(given, self._effort(), self.seed, progress)
            else:
                hierarchy, name = training.earlier.hierarchy(), training.earlier.name
                earlier = SparseModel.from_file(training.earlier, hierarchy)
                old = earlier.fingerprints
                assert old is not None  # `continuing` has checked
                overlap = _overlap(digests(earlier.ids), old, keys, contents, given)
                places = match_classes(hierarchy, training.hierarchy, name, training.name).positions
                indexer = over_classes(earlier.indexer, places, tree, given.names)
                fitted = continued(indexer, given, overlap, self.seed, progress)
                ids += [earlier.ids[row] for row in overlap.kept.tolist()]
                prints = Fingerprints(
                    np.r_[prints.labelled, old.labelled[overlap.kept]],
                    np.r_[prints.weak, old.weak[overlap.kept_weak]],
                )
        model = SparseModel(fitted.indexer, ids, prints)
        if fitted.chances is not None:
            model.held_out = HeldOut(rows[fitted.held], ScoreMatrix.of(tree.any_below(fitted.chances)))
        return model

    def _effort(self) -> Effort:
        usual = FAST if self.fast else Effort()
        return replace(
            usual, candidates=self.candidates or usual.candidates, neighbors=self.neighbors or usual.neighbors
        )


def _overlap(ids: NDArray, old: Fingerprints, keys: NDArray, contents: NDArray, given: Training) -> Overlap:
    """A row is the same if its id and its content are. It then has the labels that it is given now."""
    old_keys, labelled = ids ^ old.labelled, given.targets.labelled
    kept = np.flatnonzero(~np.isin(old_keys, keys[labelled]))
    copied = positions(old.labelled[kept], contents)
    copies = np.where(copied < 0, -1, given.copies[copied])
    return Overlap(
        positions(keys[labelled], old_keys), kept, copies, np.flatnonzero(~np.isin(old.weak, keys))
    )


def _records(inputs: Inputs) -> Records:
    if inputs.features is None and (
        empty := [i for i, text in zip(inputs.ids, inputs.text or (), strict=True) if not text.strip()]
    ):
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
