"""What an explanation is made of."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import ScoreMatrix

PartKind = Literal[
    "label", "neighbor", "class", "prior", "model", "hierarchy", "limit", "calibration", "remainder"
]
EvidenceKind = Literal["neighbor", "class", "word", "feature", "region"]


@dataclass(frozen=True)
class Reason:
    kind: PartKind | EvidenceKind
    name: str  # of the row, class, word, feature or region; empty for the other kinds
    amount: float
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Explanation:
    id: str
    class_: str
    method: str
    score: float
    parts: list[Reason]  # their amounts add up to the score
    evidence: list[Reason]  # what the model read, where it does not simply add up
    hierarchy: Hierarchy

    def title_of(self, name: str) -> str:
        return self.hierarchy.about(name).title or name


def line_of(scores: ScoreMatrix, row: int) -> NDArray[np.float64]:
    """One row as an array, in which a cell with no score is 0."""
    return np.fmax(ScoreMatrix.of(scores)[row : row + 1].dense()[0], 0, dtype=np.float64)
