"""The choices of one evaluation."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from hmlc_cli.data.codes import RowChoice
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.settings import setting

log = logging.getLogger(__name__)

Threshold = float | Literal["stored"]
THRESHOLD_HELP = "The least probability that predicts a class, or the file's own rule. Default: 0.5."


def parse_threshold(text: str) -> Threshold:
    if text == "stored":
        return "stored"
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise ValueError("it is not a finite number, or the word stored")


@dataclass(frozen=True)
class Settings:
    """Each field is the `hmlc score` flag of the same name; None leaves the choice to the data."""

    rows: RowChoice | None = setting(
        None, "The rows to grade. Default: the test rows, else the hidden cells, else all."
    )
    cells: Literal["all", "hidden"] | None = setting(None, "Grade all cells, or those that `hmlc mask` hid.")
    missing: Literal["skip", "lowest"] | None = setting(
        None, "Leave out the rows and leaves that have no scores, or rank them last."
    )
    convention: Literal["default", "cafa"] = setting(
        "default", "cafa: propagate scores by maximum, use CAFA's thresholds, and rank the missing last."
    )
    assigned: bool | None = setting(
        None, "Grade against the classes as assigned, with no ancestors. Default: as they were predicted."
    )
    knowledge: Literal["any", "none", "limited", "partial"] = setting(
        "any", "With --earlier, the rows that then had no label, some in other namespaces only, or in this."
    )
    logits: bool | None = setting(None, "Scores are logits, or taken as they are. Default: by their range.")
    information: str | None = setting(
        None, "A class and its weight on each line, as in CAFA's IA.txt.", metavar="FILE"
    )
    per_class: bool = setting(False, "Add each class's own figures.")
    baseline: bool = setting(True, "Show what label frequency alone scores.")
    bootstrap: int = setting(0, "Add intervals from N resamples of the rows.")
    confidence: float = setting(0.95, "The intervals' coverage.", positive=True, most=1, metavar="FRACTION")
    seed: int = setting(0, "Fixes the resamples.")
    metrics: Sequence[str] = setting((), "The metrics for every group; see above.", metavar="A,B")
    threshold: Threshold | None = setting(None, THRESHOLD_HELP, metavar="T|stored", parser=parse_threshold)
    exclude: Sequence[str] = setting((), "Classes to leave out, as A,B.", metavar="CLASSES", parser=str)
    rename: Mapping[str, str] = field(default_factory=dict, metadata={"setting": None})
    tags: Mapping[str, str] = field(default_factory=dict, metadata={"setting": None})

    def __post_init__(self) -> None:
        if self.assigned and self.cafa:
            raise UsageError("--convention cafa closes the truth upward, and --assigned does not; drop one")
        if self.confidence == 1:
            raise UsageError("--confidence must be below 1, such as 0.95")

    @property
    def cafa(self) -> bool:
        return self.convention == "cafa"

    @property
    def on_missing(self) -> Literal["skip", "lowest"] | None:
        return self.missing or ("lowest" if self.cafa else None)

    def settle_missing(self, fault: str, remedy: str = "") -> None:
        """Refuse rows or classes with no scores, or say what --missing does with them."""
        if self.on_missing is None:
            raise HmlcError(f"{fault}\n{remedy}say what to do with --missing skip or --missing lowest")
        log.warning("%s; they %s", fault, "are skipped" if self.on_missing == "skip" else "rank last")
