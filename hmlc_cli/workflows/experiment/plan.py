"""What an experiment is to run, checked before anything is fitted."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Literal

from hmlc_cli import settings
from hmlc_cli.errors import UsageError
from hmlc_cli.settings import Setting, as_text, setting
from hmlc_cli.workflows.scoring.settings import Threshold, parse_threshold

if TYPE_CHECKING:
    from hmlc_cli.learners.contract import Learner


def _shots(text: str) -> str:
    return text if text == "all" else str(Setting(kind=int, least=1).parse(text))


@dataclass(frozen=True)
class Plan:
    """Each field is the `hmlc experiment` flag of the same name."""

    missing: Sequence[float] = setting((), "Shares to hide, as by `hmlc mask`.", most=1, metavar="A,B")
    among: Literal["leaves", "all"] = setting("leaves", "The classes to hide labels of.")
    unit: Literal["cells", "rows"] = setting("cells", "Hide single cells, or whole rows.")
    shots: Sequence[str] = setting((), "Rows to keep per leaf class, or all.", metavar="K,K", parser=_shots)
    seeds: Sequence[int] = setting((), "Each fixes what is hidden, and the fit.", metavar="N,N")
    seed: int = setting(0, "The one seed, without --seeds.")
    decoder: Sequence[Literal["max", "none", "isotonic", "cssag"]] = setting(
        ("max",), "What follows each fit: max (the default), none, isotonic or cssag.", metavar="A,B"
    )
    top: int | None = setting(None, "The classes that cssag keeps in each row.", least=1, metavar="K")
    metrics: Sequence[str] = setting(
        ("ap", "auprc"), "As in `hmlc compare`. Default: ap,auprc.", metavar="A,B"
    )
    rows: Literal["test", "val"] | None = setting(
        None, "The rows to grade, which no method then sees. Default: test rows, else the hidden cells."
    )
    cells: Literal["hidden"] | None = setting(None, "Grade the hidden cells, even if there are test rows.")
    exclude: Sequence[str] = setting((), "Classes to leave out, as A,B.", metavar="CLASSES", parser=str)
    threshold: Threshold = setting(
        "stored", "As in `hmlc score`.", metavar="T|stored", parser=parse_threshold
    )
    keep_scores: bool = setting(False, "Keep each run's scored file, to grade again with no new fit.")

    def __post_init__(self) -> None:
        if self.missing and self.shots:
            raise UsageError("give --missing or --shots, not both; hide labels the other way first")
        if not self.missing and (self.among, self.unit) != ("leaves", "cells"):
            raise UsageError("--among and --unit go with --missing")
        if self.seeds and self.seed:
            raise UsageError("give --seeds or --seed, not both")
        if ("cssag" in self.decoder) != (self.top is not None):
            raise UsageError("--decoder cssag and --top K, the number of classes that it keeps, go together")

    def runs(self, methods: Sequence[str]) -> list[Run]:
        """Seed by seed, so that an experiment that is cut short has whole tables, and shards like shares."""
        entrants = [entrant for text in methods for entrant in _parse_method(text)]
        hidings = [{"missing": as_text(share + 0)} for share in self.missing]
        hidings += [{"shots": count} for count in self.shots]
        grid = product(self.seeds or [self.seed], hidings or [{}], entrants)
        runs = [replace(entrant, hiding=hiding, seed=seed) for seed, hiding, entrant in grid]
        _refuse_repeats("the run", [run.title for run in runs])
        return runs


@dataclass(frozen=True)
class Run:
    label: str  # the method's name in the tables
    method: str
    given: dict[str, str]
    grid: dict[str, list[str]]
    hiding: dict[str, str] = field(default_factory=dict)  # missing or shots, or nothing
    seed: int = 0

    def learner(self) -> Learner:
        from hmlc_cli.learners.registry import make_learner

        return make_learner(self.method, {"seed": self.seed, **self.given})

    @property
    def tags(self) -> dict[str, str]:
        return {"method": self.label, **self.hiding, "seed": str(self.seed)}

    @property
    def title(self) -> str:
        return ", ".join(value if key == "method" else f"{key} {value}" for key, value in self.tags.items())

    @property
    def name(self) -> str:
        """The start of its files' names. No two labels share one, even where case is ignored."""
        plain = "-".join(re.findall("[a-z0-9]+", self.label.lower()))[:60]
        if plain != self.label:
            plain = f"{plain or 'method'}-{hashlib.sha256(ascii(self.label).encode()).hexdigest()[:6]}"
        return "_".join([plain, *(key + value for key, value in self.tags.items() if key != "method")])

    @property
    def hides_nothing(self) -> bool:
        return self.hiding in ({}, {"missing": "0"}, {"shots": "all"})


def _parse_method(text: str) -> list[Run]:
    """From ``NAME,NAME KEY=VALUE KEY=A|B name=LABEL``."""
    from hmlc_cli.learners.auto import Auto

    try:
        first, *words = shlex.split(text)
    except ValueError:
        raise UsageError(f"--method {text!r} needs a method's name, and quotes that close") from None
    if odd := [word for word in words if not re.match(r"[\w-]+=.", word)]:
        raise UsageError(f"--method: {odd[0]!r} is no KEY=VALUE; commas join methods, and spaces settings")
    pairs = [(key.replace("-", "_").lower(), value) for key, value in (word.split("=", 1) for word in words)]
    _refuse_repeats("the setting", [key for key, _ in pairs])
    given = {key: value for key, value in pairs if "|" not in value and key != "name"}
    grid = {key: value.split("|") for key, value in pairs if "|" in value and key != "name"}
    if "seed" in given | grid:
        raise UsageError(f"--method {text!r}: give seeds with --seeds")
    entrants = []
    for method in first.split(","):
        entrants.append(Run(dict(pairs).get("name", " ".join([method, *words])), method, given, grid))
        if not isinstance(learner := entrants[-1].learner(), Auto):  # its settings depend on the data
            for key, options in grid.items():
                for option in options:
                    settings.parse(type(learner), {key: option})
    return entrants


def _refuse_repeats(what: str, values: list[str]) -> None:
    from hmlc_cli.hierarchy.matching import repeats  # here, since --help must not load NumPy

    if repeated := repeats(values):
        raise UsageError(f"{what} {repeated[0]!r} is given twice")
