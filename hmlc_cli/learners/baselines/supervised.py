"""What the simple supervised methods share: the labels that they fit, and how their parents are raised."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.data.presumed import presume_negatives
from hmlc_cli.errors import HmlcError
from hmlc_cli.learners.baselines.own_labels import OwnLabels, close
from hmlc_cli.learners.contract import HeldOut, Model, Runtime, Scores
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.resources import require_memory


@dataclass
class Raising:
    """The classes whose scores are raised by their descendants', and those with no label of their own."""

    raised: NDArray[np.bool_]
    blank: NDArray[np.bool_]
    influence: sparse.csr_array


@dataclass(kw_only=True)
class SupervisedModel(Model):
    raising: Raising | None = None

    def own_scores(self, inputs: Inputs) -> NDArray[np.float32]:
        raise NotImplementedError

    def closed(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """Changes the `own_scores` in place."""
        if self.raising is not None:
            chances = np.where(self.raising.blank, np.float32(0), np.clip(scores, 0, 1))
            scores[:, self.raising.raised] = close(chances, self.raising.influence)[:, self.raising.raised]
        return scores

    def predict(self, inputs: Inputs, runtime: Runtime) -> Scores:
        scores = self.closed(self.own_scores(inputs))
        if not np.isfinite(scores).all():
            raise HmlcError(
                f"{inputs.name}: the features are too large to fit as they are; try --scale standard"
            )
        return scores


Fitted = TypeVar("Fitted", bound=SupervisedModel)


class Supervision:
    """The labelled rows, and labels for them in which the unknown cells are missing at random.

    A class that follows from its descendants is known mostly where it is positive. So it is learned only
    from labels of its own, if it has any, and then raised by those descendants.
    """

    def __init__(self, training: TrainingSet) -> None:
        n, m = training.shape
        require_memory(32.0 * n * m, f"this method, for {n:,} x {m:,} labels,")
        self.inputs, self.rows, hierarchy = training.inputs, training.labelled, training.hierarchy
        self._training, visible = training, training.labels[self.rows]
        named = training.named(visible)
        self._biased = training.derived & ~hierarchy.is_leaf & (visible == UNKNOWN).any(axis=0)
        self._own = OwnLabels(named, hierarchy, self._biased)
        self._raised = self._biased | (named != visible).any(axis=0)
        self.labels = np.where(self._raised, self._own.values, presume_negatives(visible, hierarchy))

    def finish(self, model: Fitted, held_out: NDArray[np.float32] | None = None) -> Fitted:
        """Teach a model that was fitted to `labels` how to raise those classes. `held_out` is for `rows`."""
        if self._raised.any():
            blank = self._biased & ~self._own.values.any(axis=0)
            chances = np.where(blank, np.float32(0), np.clip(model.own_scores(self.inputs[self.rows]), 0, 1))
            model.raising = Raising(self._raised, blank, self._own.influence(chances))
        if held_out is not None:
            model.held_out = left_out(self._training, np.arange(len(self.rows)), model.closed(held_out))
        return model


def left_out(training: TrainingSet, places: NDArray[np.intp], scores: NDArray[np.float32]) -> HeldOut | None:
    """From leave-one-out scores of some of the labelled rows. A copy would have given a row's labels away."""
    alone = training.uncopied[places]
    return HeldOut(training.labelled[places[alone]], scores[alone]) if alone.mean() >= 0.5 else None


def near_unit(scores: NDArray) -> NDArray[np.float32]:
    """A regression's scores between 0 and 1: those near either end or beyond it are squeezed, in order."""
    low, high = 1e-6, 0.02  # float32 has room to spare only near 0
    above, below = np.maximum(scores - (1 - high), 0), np.maximum(low - scores, 0)
    squeezed = np.where(above > 0, 1 - high**2 / (high + above), low**2 / (low + below))
    return np.where((above > 0) | (below > 0), squeezed, scores).astype(np.float32, copy=False)
