"""What an experiment is to run, checked before anything is fitted."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hmlc_cli import settings
from hmlc_cli.errors import UsageError, listing
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.learners.auto import Auto
from hmlc_cli.learners.contract import Learner
from hmlc_cli.learners.registry import make_learner

DECODERS = ("max", "none", "isotonic", "cssag")
ALL = "all"


@dataclass(frozen=True)
class Entrant:
    """A method with its settings, and its name in the table."""

    label: str
    method: str
    given: dict[str, str]
    grid: dict[str, list[str]]

    def learner(self, seed: int) -> Learner:
        return make_learner(self.method, {"seed": seed, **self.given})


@dataclass(frozen=True)
class Run:
    entrant: Entrant
    hiding: dict[str, str]  # missing or shots, or nothing
    seed: int

    @property
    def tags(self) -> dict[str, str]:
        return {"method": self.entrant.label, **self.hiding, "seed": str(self.seed)}

    @property
    def title(self) -> str:
        return ", ".join(value if key == "method" else f"{key} {value}" for key, value in self.tags.items())

    @property
    def name(self) -> str:
        """The start of its files' names. No two labels share one, even where case is ignored."""
        label = self.entrant.label
        plain = "-".join(re.findall("[a-z0-9]+", label.lower()))[:60]
        if plain != label:
            plain = f"{plain or 'method'}-{hashlib.sha256(ascii(label).encode()).hexdigest()[:6]}"
        return "_".join([plain, *(key + value for key, value in self.tags.items() if key != "method")])

    @property
    def hides_nothing(self) -> bool:
        return self.hiding in ({}, {"missing": "0"}, {"shots": ALL})


def plan_runs(
    methods: Sequence[str], missing: Sequence[str], shots: Sequence[str], seeds: Sequence[str]
) -> list[Run]:
    """Seed by seed, so that an experiment that is cut short has whole tables, and shards have like shares."""
    if missing and shots:
        raise UsageError("give --missing or --shots, not both; hide labels the other way first")
    entrants = [entrant for text in methods for entrant in parse_method(text)]
    shares = [_number("--missing", text, settings.Setting(kind=float, most=1)) for text in missing]
    counts = [
        ALL if text == ALL else _number("--shots", text, settings.Setting(kind=int, least=1))
        for text in shots
    ]
    numbers = [_number("--seeds", text, settings.Setting(kind=int)) for text in seeds or ["0"]]
    _refuse_repeats("--method", [entrant.label for entrant in entrants])
    for flag, values in (("--missing", shares), ("--shots", counts), ("--seeds", numbers)):
        _refuse_repeats(flag, values)
    hidings = [{"missing": share} for share in shares] + [{"shots": count} for count in counts]
    return [Run(e, hiding, int(seed)) for seed in numbers for hiding in hidings or [{}] for e in entrants]


def parse_method(text: str) -> list[Entrant]:
    """From ``NAME,NAME KEY=VALUE KEY=A|B name=LABEL``."""
    try:
        first, *words = shlex.split(text)
    except ValueError:
        raise UsageError(f"--method {text!r} needs a method's name, and quotes that close") from None
    if odd := [word for word in words if not re.match(r"[\w-]+=.", word)]:
        raise UsageError(
            f"--method {text!r}: {odd[0]!r} is no KEY=VALUE; commas join methods, and spaces settings"
        )
    pairs = [(key.replace("-", "_").lower(), value) for key, value in (word.split("=", 1) for word in words)]
    _refuse_repeats(f"--method {text!r}", [key for key, _ in pairs])
    given = {key: value for key, value in pairs if "|" not in value and key != "name"}
    grid = {key: value.split("|") for key, value in pairs if "|" in value and key != "name"}
    if "seed" in given | grid:
        raise UsageError(f"--method {text!r}: give seeds with --seeds")
    entrants = []
    for method in first.split(","):
        entrants.append(Entrant(dict(pairs).get("name", " ".join([method, *words])), method, given, grid))
        if not isinstance(learner := entrants[-1].learner(0), Auto):  # its settings depend on the data
            for key, options in grid.items():
                for option in options:
                    settings.parse(type(learner), {key: option})
    return entrants


def parse_decoders(names: Sequence[str], top: int | None) -> dict[str, str]:
    """Each decoder, and its tag."""
    if unknown := [name for name in names if name not in DECODERS]:
        raise UsageError(f"--decoder: there is no {listing(unknown)}; choose from {', '.join(DECODERS)}")
    if ("cssag" in names) != (top is not None):
        raise UsageError("--decoder cssag and --top K, the number of classes that it keeps, go together")
    return {name: f"cssag-{top}" if name == "cssag" else name for name in names or DECODERS[:1]}


def _number(flag: str, text: str, kind: settings.Setting) -> str:
    """In one spelling, so that 0.60 resumes 0.6."""
    try:
        return settings.as_text(kind.parse(text) + 0)
    except ValueError as error:
        raise UsageError(f"{flag} {text}: {error}") from None


def _refuse_repeats(flag: str, values: Iterable[str]) -> None:
    if repeated := repeats(values):
        raise UsageError(f"{flag}: {listing(repeated)} is given twice")
