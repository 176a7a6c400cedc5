"""The cells that a reviewer is asked about."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from hmlc_cli.curation.evidence import Evidence

KINDS = ("missing", "wrong", "predicted")


@dataclass(frozen=True)
class Findings:
    """In the order in which to ask."""

    rows: NDArray[np.intp]
    columns: NDArray[np.integer]
    kinds: NDArray[np.integer]  # places in KINDS
    probabilities: NDArray[np.floating]  # that the label, or the prediction, is mistaken
    alternatives: Callable[[], csr_array]  # for each, how likely other classes are in its place
    evidence: Evidence | None = None

    def similar(self) -> tuple[NDArray, NDArray]:
        """How many of each one's most similar rows have the class, and how many such rows there are."""
        if self.evidence is None or not len(self.rows):
            return np.zeros(len(self.rows)), np.zeros(len(self.rows))
        tags, near = self.evidence.tags, self.evidence.similar.sign()
        groups = tags.groups[np.searchsorted(tags.rows, self.rows)]
        votes = (near @ tags.closed[tags.firsts]).sorted_indices()
        return votes[groups, self.columns], near.sum(axis=1)[groups]
