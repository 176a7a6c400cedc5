"""What every method is: a `Learner` that fits a `TrainingSet`, and the `Model` that it returns."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from hmlc_cli import settings
from hmlc_cli.data.closure import raised
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.records import load_record, store_record
from hmlc_cli.errors import UsageError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.inputs import Inputs, Kind
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.settings import internal, setting

Scores = NDArray[np.float32] | ScoreMatrix  # an array serves where every class has a score


@dataclass(frozen=True)
class Runtime:
    """Where and how the work is done. Each method takes what applies to it."""

    device: str = "auto"
    precision: str = "auto"
    batch_size: int | None = None
    image_root: str | None = None
    cache_dir: str | None = None
    run_dir: str | None = None
    nproc: int | None = None
    nodes: int | None = None
    node_rank: int | None = None
    rendezvous: str | None = None
    output: str = "-"  # checkpoints go beside it
    top: int | None = None  # no more than this many classes of each row will be kept
    until_saved: ExitStack | None = None  # closed once the result is safely written


class NotLeading(Exception):
    """Training spanned several nodes, and another one has the model."""


@dataclass(frozen=True)
class HeldOut:
    """Scores for some labelled rows of a training set, made without those rows' labels."""

    rows: NDArray[np.intp]
    scores: Scores


class Model:
    """Scores for new rows. A subclass is a dataclass of what `store_record` can store.

    A field of type `Hierarchy` is filled in from the file.
    """

    # Decision rules are learned from these. Where `fit` sets none, they cost a second fit.
    held_out: HeldOut | None = None
    reads: tuple[Kind, ...] | None = None  # if not all the inputs that its learner was given
    block_rows: ClassVar[int | None] = None  # how many rows `predict` takes; None suits dense scores

    def predict(self, inputs: Inputs, runtime: Runtime) -> Scores:
        """A score from 0 to 1 for each row and class, or for each row's best classes."""
        raise NotImplementedError

    def assigned(self, inputs: Inputs, runtime: Runtime, hierarchy: Hierarchy) -> Scores:
        """The chance that a class is itself assigned, and not only implied by one below it."""
        scores = raised(ScoreMatrix.of(self.predict(inputs, runtime)), hierarchy).dense()
        below = np.zeros(scores.shape[::-1], scores.dtype)
        np.maximum.at(below, hierarchy.edges[:, 0], scores.T[hierarchy.edges[:, 1]])
        return scores - below.T

    @property
    def reads_names(self) -> bool:
        """Whether it can tell a class by its name alone, and so has `extended`."""
        return False

    def extended(self, hierarchy: Hierarchy) -> Self:
        """The model over a hierarchy that holds all its classes and more."""
        raise NotImplementedError

    def to_file(self, method: str, hierarchy: Hierarchy) -> ModelFile:
        file = ModelFile.create(method, hierarchy)
        store_record(file, "model", self)
        return file

    @classmethod
    def from_file(cls, file: ModelFile, hierarchy: Hierarchy) -> Self:
        return load_record(file, "model", cls, hierarchy)


@dataclass(frozen=True, kw_only=True)
class Learner:
    """A method with its settings, which are its fields. `train --list` shows its docstring's first line."""

    needs: ClassVar[tuple[Kind, ...]] = ("features",)  # it is given these, and must have at least one
    takes_prior: ClassVar[bool] = False
    uses_labels: ClassVar[bool] = True  # else it is shown none, and its model has seen none
    costly: ClassVar[bool] = False  # it is never fitted a second time just for held-out scores

    seed: int = setting(0, "Fixes every random choice.")
    refit: bool = setting(False, "Fit the validation rows as well as the training rows.")
    metric: str = setting(
        "ap,auprc", "What tuning maximises: the mean of some of ap, auprc, auprc_macro, roc_auc."
    )
    fixed: frozenset[str] = internal(frozenset())  # the keys that were given or chosen
    trials: Any = internal(None)  # the `tuning.Choice` that led here

    @classmethod
    def configured(cls, given: Mapping[str, Any], config: str | None = None) -> Self:
        """With the settings of a YAML file, and over those the `given` values or their text."""
        return cls().with_settings(settings.read_config(cls, config) | settings.parse(cls, given))

    def needs_labels(self, training: TrainingSet) -> bool:
        return True

    def continuing(self, earlier: ModelFile) -> Self:
        """The same with the settings that it must share with the model that it starts from."""
        raise UsageError(
            "only sparse and the methods that fine-tune a network can continue from a model; "
            "leave out --init, and train on all the rows"
        )

    def choose(self, training: TrainingSet, runtime: Runtime) -> Self:
        """The same with whatever was left open settled. A setting with a `grid` needs no code."""
        return self

    def fit(self, training: TrainingSet, runtime: Runtime) -> Model:
        """A subclass must name the class of its model as the return type, which is how files are read."""
        raise NotImplementedError

    def with_settings(self, values: Mapping[str, Any]) -> Self:
        return replace(settings.changed(self, values), fixed=self.fixed.union(values))

    def with_defaults(self, values: Mapping[str, Any]) -> Self:
        """With those of the values that have not been given."""
        return self.with_settings({key: value for key, value in values.items() if key not in self.fixed})
