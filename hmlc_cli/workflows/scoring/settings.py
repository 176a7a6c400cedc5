"""The choices of one evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hmlc_cli.data.codes import RowChoice

USUAL_THRESHOLD = 0.5

Knowledge = Literal["any", "none", "limited", "partial"]


@dataclass(frozen=True)
class Settings:
    """Each field is the `hmlc score` flag of the same name; None leaves the choice to the data."""

    rows: RowChoice | None = None
    cells: Literal["all", "hidden"] | None = None
    missing: Literal["skip", "lowest"] | None = None
    exclude: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    convention: Literal["default", "cafa"] = "default"
    metrics: Sequence[str] = ()
    assigned: bool | None = None
    knowledge: Knowledge = "any"
    threshold: float | Literal["stored"] | None = None
    logits: bool | None = None
    information: str | None = None
    per_class: bool = False
    baseline: bool = True
    bootstrap: int = 0
    confidence: float = 0.95
    seed: int = 0
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def cafa(self) -> bool:
        return self.convention == "cafa"

    @property
    def on_missing(self) -> Literal["skip", "lowest"] | None:
        return self.missing or ("lowest" if self.cafa else None)
