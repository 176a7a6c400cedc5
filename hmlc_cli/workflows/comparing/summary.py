"""Mean and spread over runs, and the change against a reference with its paired test."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.workflows.comparing.results import Run
from hmlc_cli.workflows.comparing.significance import Test, p_value
from hmlc_cli.workflows.scoring.layout import WITHOUT_COPIES
from hmlc_cli.workflows.scoring.measures import EVERY_GROUP, is_time, spell_metric
from hmlc_cli.workflows.scoring.resampling import PARTS

log = logging.getLogger(__name__)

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
    over_rows: bool  # whether the test is also over the graded rows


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
    runs = _without_repeats(runs)
    if any(metric.startswith(WITHOUT_COPIES) for metric in metrics):
        runs = [run if run.has_copies else _also_without_copies(run) for run in runs]
    places = _places(metrics, runs)
    over_rows = any(run.jackknife for run in runs)
    if reference and tags != ["file"] and not all(run.jackknife for run in runs):
        log.warning("some results do not say how they vary with the rows; score them again to test that too")

    groups: dict[Key, list[Run]] = {}
    for run in runs:
        groups.setdefault(_key(run, by), []).append(run)
    others = [tag for tag in tags if tag not in by]
    rows = []
    for key in ordered(list(groups)):
        figures = {name: _figures(groups[key], place) for name, place in places.items()}
        against = tuple(reference.get(tag, value) for tag, value in zip(by, key, strict=True))
        _refuse_unlike([*groups[key], *groups.get(against, ())], _title(by, key))
        if against != key and against not in groups:
            log.warning("%s has no reference, since no result has %s", _title(by, key), _title(by, against))
        elif against != key:
            pairs = _pairs(groups[key], groups[against], pair, others, _title(by, key))
            for name, place in places.items():
                mean = _figures(groups[against], place).mean
                change = (figures[name].mean - mean) / abs(mean) if mean else math.nan
                p, count = _tested(pairs, place, test, over_rows and not is_time(place[1]))
                figures[name] = replace(figures[name], change=change, p=p, pairs=count)
        rows.append(Row(key, len(groups[key]), figures))
    varying = [tag for tag in others if any(_varies(members, tag) for members in groups.values())]
    return Summary(by, list(places), rows, varying, reference, test, over_rows)


def _also_without_copies(run: Run) -> Run:
    """A run with no copies is the same without them."""

    def doubled(found: dict) -> dict:
        return found | {(f"{WITHOUT_COPIES}.{group}", name): each for (group, name), each in found.items()}

    return replace(run, values=doubled(run.values), jackknife=doubled(run.jackknife))


def _places(metrics: Sequence[str], runs: Sequence[Run]) -> dict[str, tuple[str, str]]:
    """Each metric's (group, name), by its title: ``ap``, ``leaf.auprc``, ``level:2.ap``."""
    present = dict.fromkeys(place for run in runs for place in run.values)
    whole = [name for group, name in present if group == "all"]
    places = {}
    for given in metrics or [name for name in EVERY_GROUP if name in whole] or whole:
        place = _place(given)
        if place not in present:
            found = [name for group, name in present if group == place[0]]
            groups = dict.fromkeys(group for group, _ in present)
            hint = f"they have {listing(found, 12)}" if found else f"their groups are {listing(groups, 8)}"
            raise HmlcError(f"--metrics: no result has {given!r}; {hint}")
        if 0 < (undefined := len(runs) - _figures(runs, place).n) < len(runs):
            log.warning(
                "%s is undefined in %s, which its mean leaves out", given, counted(undefined, "result")
            )
        places[".".join(place).removeprefix("all.")] = place
    return places


def _place(title: str) -> tuple[str, str]:
    """Also reads the path of a value in the JSON, such as ``levels.2.ap``, and slashes for dots."""
    name = re.split(r"[./:]", title)[-1]
    path = title[: -len(name) - 1]
    part = re.match(r"(baseline|without_copies)([./:]|$)", path)
    prefix, group = (f"{part[1]}.", path[part.end() :]) if part else ("", path)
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
    if min(len(ours), len(theirs)) == 1:
        return [(run, other) for run in ours for other in theirs]
    tags = pair or [tag for tag in others if _varies(ours, tag) and _varies(theirs, tag)]
    mine, reference = ({_key(run, tags): run for run in runs} for runs in (ours, theirs))
    if len(mine) < len(ours) or len(reference) < len(theirs) or len(mine.keys() & reference.keys()) < 2:
        log.warning(
            "%s has no test: give its runs and the reference's a shared tag such as seed=1, or --pair", title
        )
        return []
    if alone := len(mine.keys() ^ reference.keys()):
        log.warning("%s: %s without a partner, in the means but not the test", title, counted(alone, "run"))
    return [(run, reference[key]) for key, run in mine.items() if key in reference]


def _tested(
    pairs: list[tuple[Run, Run]], place: tuple[str, str], test: Test, over_rows: bool
) -> tuple[float, int]:
    """The p-value, and the number of pairs in which the metric is defined."""
    pairs = [pair for pair in pairs if all(math.isfinite(run.values.get(place, math.nan)) for run in pair)]
    differences, moves = np.array([a.values[place] - b.values[place] for a, b in pairs]), None
    if over_rows:
        if {len(run.jackknife.get(place, ())) for pair in pairs for run in pair} != {PARTS}:
            return math.nan, len(pairs)  # seeds alone would claim too much
        moves = np.array([np.subtract(a.jackknife[place], b.jackknife[place]) for a, b in pairs])
    return p_value(differences, moves, test), len(pairs)


def _without_repeats(runs: Sequence[Run]) -> list[Run]:
    """A result that was saved twice would understate the spread."""
    distinct = {(frozenset(run.tags.items()), repr(run.values)): run for run in runs}
    if repeated := len(runs) - len(distinct):
        some = counted(repeated, "result repeats", "results repeat")
        log.info("%s the tags and values of another, and each counts once", some)
    return list(distinct.values())


def _refuse_unlike(runs: Sequence[Run], title: str) -> None:
    """Runs that share a mean, or are set against each other, must have been graded by the same rules."""
    for key in dict.fromkeys(key for run in runs for key in run.grading):
        if len(found := dict.fromkeys(run.grading[key] for run in runs if key in run.grading)) > 1:
            raise HmlcError(
                f"the results {f'for {title} ' if title else ''}were not all graded alike: {key!r} is "
                f"{listing(found)}; score them alike, or give each way a --tag and keep them apart with --by"
            )


def ordered(keys: list[Key]) -> list[Key]:
    """By each tag in turn: numbers ascending, and words as they first appear."""
    seen = [list(dict.fromkeys(column)) for column in zip(*keys, strict=True)]

    def rank(value: str, values: list[str]) -> tuple[float, int]:
        return number if math.isfinite(number := as_number(value)) else math.inf, values.index(value)

    return sorted(keys, key=lambda key: list(map(rank, key, seen)))


def as_number(tag: str) -> float:
    try:
        return float(tag.removesuffix("%"))
    except ValueError:
        return math.nan


def _key(run: Run, tags: Sequence[str]) -> Key:
    return tuple(run.tags.get(tag, ABSENT) for tag in tags)


def _varies(runs: Sequence[Run], tag: str) -> bool:
    return len({run.tags.get(tag) for run in runs}) > 1


def _title(by: Sequence[str], key: Key) -> str:
    return ", ".join(f"{tag}={value}" for tag, value in zip(by, key, strict=True))
