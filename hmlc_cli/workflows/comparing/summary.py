"""Mean and spread over runs, and the change against a reference with its paired test."""

from __future__ import annotations

import logging
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.workflows.comparing.results import Run
from hmlc_cli.workflows.scoring.measures import EVERY_GROUP, spell_metric

log = logging.getLogger(__name__)

Test = Literal["t", "wilcoxon"]
Key = tuple[str, ...]

REPEAT_TAGS = ("seed", "run", "fold", "repeat", "rep", "trial")  # averaged over unless --by names them
ABSENT = ""


@dataclass(frozen=True)
class Figures:
    """One metric in one group of runs. What is undefined is NaN."""

    n: int  # runs in which the metric is defined
    mean: float
    sd: float  # the sample standard deviation
    change: float = math.nan  # of the mean, as a fraction of the reference's
    p: float = math.nan  # two-sided
    pairs: int = 0


@dataclass(frozen=True)
class Row:
    key: Key  # the values of `Summary.by`
    runs: int
    figures: dict[str, Figures]


@dataclass(frozen=True)
class Summary:
    by: list[str]
    metrics: list[str]
    rows: list[Row]
    averaged_over: list[str]
    reference: dict[str, str]
    test: Test


def summarise(
    runs: Sequence[Run],
    by: Sequence[str] = (),
    metrics: Sequence[str] = (),
    reference: Mapping[str, str] | None = None,
    pair: Sequence[str] = (),
    test: Test = "t",
) -> Summary:
    """Group `runs` by the tags `by`, and set each group against the one that differs only by `reference`.

    Runs are paired by the tags `pair`, by default all that `by` leaves and that both groups vary.
    """
    reference = dict(reference or {})
    tags = list(dict.fromkeys(tag for run in runs for tag in run.tags))
    if "file" not in tags and ("file" in (*by, *reference) or not (by or tags)):
        runs, tags = [replace(run, tags=run.tags | {"file": run.file}) for run in runs], [*tags, "file"]
    for flag, names in (("--by", by), ("--reference", reference), ("--pair", pair)):
        if unknown := [name for name in names if name not in tags]:
            known = (
                f"the tags are {listing(tags, 10)}" if tags else "add tags with `hmlc score --tag KEY=VALUE`"
            )
            raise HmlcError(f"{flag}: no result has the tag {listing(unknown)}; {known}")
    by = list(
        dict.fromkeys([*(by or (t for t in tags if t not in REPEAT_TAGS and t not in pair)), *reference])
    )
    if both := [tag for tag in pair if tag in by]:
        raise UsageError(f"--pair: {listing(both)} tells groups apart, so it cannot pair their runs")
    for tag, value in reference.items():
        if value not in (values := dict.fromkeys(run.tags.get(tag, ABSENT) for run in runs)):
            raise HmlcError(f"--reference: no result has {tag}={value}; its values are {listing(values, 10)}")
    places = _places(metrics, runs)

    groups: dict[Key, list[Run]] = {}
    for run in runs:
        groups.setdefault(_key(run, by), []).append(run)
    others = [tag for tag in tags if tag not in by]
    _warn_of_mixtures(runs, tags)
    rows = []
    for key in ordered(list(groups)):
        figures = {name: _figures(groups[key], place) for name, place in places.items()}
        against = tuple(reference.get(tag, value) for tag, value in zip(by, key, strict=True))
        if against != key and against not in groups:
            log.warning("%s has no reference, since no result has %s", _title(by, key), _title(by, against))
        elif against != key:
            pairs = _pairs(groups[key], groups[against], pair, others, _title(by, key))
            for name, place in places.items():
                figures[name] = _contrast(figures[name], _figures(groups[against], place), pairs, place, test)
        rows.append(Row(key, len(groups[key]), figures))
    varying = [tag for tag in others if any(_varies(members, tag) for members in groups.values())]
    return Summary(by, list(places), rows, varying, reference, test)


def _places(metrics: Sequence[str], runs: Sequence[Run]) -> dict[str, tuple[str, str]]:
    """Each metric's (group, name), by its title: ``ap``, ``leaf.auprc``, ``level:2.ap``."""
    present = dict.fromkeys(place for run in runs for place in run.values)
    whole = [name for group, name in present if group == "all"]
    places = {}
    for given in metrics or [name for name in EVERY_GROUP if name in whole] or whole:
        place = _place(given)
        lacking = list(dict.fromkeys(run.file for run in runs if place not in run.values))
        if place not in present:
            found = [name for group, name in present if group == place[0]]
            groups = dict.fromkeys(group for group, _ in present)
            hint = f"they have {listing(found, 12)}" if found else f"their groups are {listing(groups, 8)}"
            raise HmlcError(f"--metrics: no result has {given!r}; {hint}")
        if lacking:
            log.warning("%s is absent from some results, in %s", given, listing(lacking))
        if 0 < (undefined := sum(not math.isfinite(run.values.get(place, 0)) for run in runs)) < len(runs):
            log.warning(
                "%s is undefined in %s, which its mean leaves out", given, counted(undefined, "result")
            )
        places[".".join(place).removeprefix("all.")] = place
    return places


def _place(title: str) -> tuple[str, str]:
    """Also reads the path of a value in the JSON, such as ``levels.2.ap``, and slashes for dots."""
    name = re.split(r"[./:]", title)[-1]
    path = title[: -len(name) - 1]
    group = re.sub(r"^baseline([./:]|$)", "", path)
    prefix = "" if group == path else "baseline."
    group = re.sub(r"^(?:per_)?(level|namespace|class)s?(?:[./:]|(?=\d))", r"\1:", group)
    return prefix + (group or "all"), spell_metric(name)


def _figures(runs: Sequence[Run], place: tuple[str, str]) -> Figures:
    values = np.array([run.values.get(place, math.nan) for run in runs])
    values = values[np.isfinite(values)]
    n = len(values)
    return Figures(
        n, float(values.mean()) if n else math.nan, float(values.std(ddof=1)) if n > 1 else math.nan
    )


def _pairs(
    ours: list[Run], theirs: list[Run], pair: Sequence[str], others: list[str], title: str
) -> list[tuple[Run, Run]]:
    tags = pair or [tag for tag in others if _varies(ours, tag) and _varies(theirs, tag)]
    mine, reference = ({_key(run, tags): run for run in runs} for runs in (ours, theirs))
    if min(len(ours), len(theirs)) < 2:
        return []
    if len(mine) < len(ours) or len(reference) < len(theirs) or len(mine.keys() & reference.keys()) < 2:
        log.warning(
            "%s has no test: give its runs and the reference's a shared tag such as seed=1, or --pair", title
        )
        return []
    if alone := len(mine.keys() ^ reference.keys()):
        log.warning("%s: %s without a partner, in the means but not the test", title, counted(alone, "run"))
    return [(run, reference[key]) for key, run in mine.items() if key in reference]


def _contrast(
    ours: Figures, theirs: Figures, pairs: list[tuple[Run, Run]], place: tuple[str, str], test: Test
) -> Figures:
    differences = np.array([a.values.get(place, math.nan) - b.values.get(place, math.nan) for a, b in pairs])
    differences = differences[np.isfinite(differences)]
    change = (ours.mean - theirs.mean) / abs(theirs.mean) if theirs.mean else math.nan
    return replace(ours, change=change, p=_p_value(differences, test), pairs=len(differences))


def _p_value(differences: np.ndarray, test: Test) -> float:
    n = len(differences)
    if n < 2:
        return math.nan
    if not differences.any():
        return 1.0
    if test == "wilcoxon":
        from scipy.stats import wilcoxon

        return float(wilcoxon(differences).pvalue)
    from scipy.special import stdtr

    error = differences.std(ddof=1) / math.sqrt(n)
    return float(2 * stdtr(n - 1, -abs(differences.mean()) / error)) if error else 0.0


def _warn_of_mixtures(runs: Sequence[Run], tags: list[str]) -> None:
    copies = Counter((_key(run, tags), repr(run.values)) for run in runs)
    if repeated := len(runs) - len(copies):
        log.warning(
            "%s the tags and values of another, which understates the spread; was it saved twice?",
            counted(repeated, "result repeats", "results repeat"),
        )
    for key in dict.fromkeys(key for run in runs for key in run.grading):
        if len(found := dict.fromkeys(run.grading[key] for run in runs if key in run.grading)) > 1:
            log.warning("the results were not all graded alike: %r is %s", key, listing(found))


def ordered(keys: list[Key]) -> list[Key]:
    """By each tag in turn: numbers ascending, and words as they first appear."""
    ranks = [
        {value: i for i, value in enumerate(dict.fromkeys(column))} for column in zip(*keys, strict=True)
    ]

    def rank(value: str, first_seen: dict[str, int]) -> tuple[bool, float]:
        number = _number(value)
        return (True, first_seen[value]) if number is None else (False, number)

    return sorted(
        keys, key=lambda key: [(*rank(v, seen), seen[v]) for v, seen in zip(key, ranks, strict=True)]
    )


def _number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _key(run: Run, tags: Sequence[str]) -> Key:
    return tuple(run.tags.get(tag, ABSENT) for tag in tags)


def _varies(runs: Sequence[Run], tag: str) -> bool:
    return len({run.tags.get(tag) for run in runs}) > 1


def _title(by: Sequence[str], key: Key) -> str:
    return ", ".join(f"{tag}={value}" for tag, value in zip(by, key, strict=True))
