"""Mean and spread over runs, and the change against a reference with its paired test."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.workflows.comparing.results import Place, Run
from hmlc_cli.workflows.scoring.measures import EVERY_GROUP, spell_metric
from hmlc_cli.workflows.scoring.report import PARTS

log = logging.getLogger(__name__)

Key = tuple[str, ...]  # the values of some tags

REPEAT_TAGS = ("seed", "run", "fold", "repeat", "rep", "trial")  # averaged over unless --by names them


class Figures(NamedTuple):
    """One metric in one group of runs. What is undefined is NaN."""

    n: int  # runs in which the metric is defined
    mean: float
    sd: float  # the sample standard deviation
    change: float = math.nan  # of the mean, as a fraction of the reference's
    p: float = math.nan  # two-sided
    pairs: int = 0


class Summary:
    """Runs in `groups` by the tags `by`, each set against the group that differs only by `reference`.

    Runs are paired by the tags `pair`, by default all that `by` leaves and that both groups vary.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        by: Sequence[str] = (),
        metrics: Sequence[str] = (),
        reference: Mapping[str, str] | None = None,
        pair: Sequence[str] = (),
        test: str = "t",
    ) -> None:
        self.reference = reference = dict(reference or {})
        self.pair, self.test = pair, test
        tags = list(dict.fromkeys(tag for run in runs for tag in run.tags))
        if "file" not in tags and ("file" in (*by, *reference) or not (by or tags)):
            runs, tags = [replace(run, tags=run.tags | {"file": run.file}) for run in runs], [*tags, "file"]
        if unknown := [name for name in (*by, *reference, *pair) if name not in tags]:
            known = f"the tags are {listing(tags, 10)}" if tags else "add it with `hmlc score --tag`"
            raise HmlcError(f"no result has the tag {listing(unknown)}; {known}")
        by = by or [tag for tag in tags if tag not in (*REPEAT_TAGS, *pair)]
        self.by = list(dict.fromkeys([*by, *reference]))
        if both := [tag for tag in pair if tag in self.by]:
            raise UsageError(f"--pair: {listing(both)} tells groups apart, so it cannot pair their runs")
        for tag, value in reference.items():
            if value not in (values := dict.fromkeys(run.tags.get(tag, "") for run in runs)):
                raise HmlcError(f"no result has {tag}={value}; its values are {listing(values, 10)}")
        runs = _without_repeats(runs)
        self.places = _places(metrics, runs)
        self.metrics = list(self.places)
        self.over_rows = any(run.has_jackknife for run in runs)  # whether the test is over the rows too
        if reference and tags != ["file"] and not all(run.has_jackknife for run in runs):
            log.warning("some results do not say how they vary with the rows; score them again to test that")

        groups: dict[Key, list[Run]] = {}
        for run in runs:
            groups.setdefault(_key(run, self.by), []).append(run)
        self.groups = {key: groups[key] for key in ordered(list(groups))}
        others = [tag for tag in tags if tag not in self.by]
        self.averaged_over = [tag for tag in others if any(varies(each, tag) for each in groups.values())]
        self.figures = {key: self._figures(key) for key in self.groups}

    def _figures(self, key: Key) -> dict[str, Figures]:
        against = tuple(self.reference.get(tag, value) for tag, value in zip(self.by, key, strict=True))
        ours, theirs, name = self.groups[key], self.groups.get(against, []), title(self.by, key)
        _refuse_unlike([*ours, *theirs], name)
        found = {metric: _spread(ours, place) for metric, place in self.places.items()}
        if not theirs:
            log.warning("%s has no reference, since no result has %s", name, title(self.by, against))
        if not theirs or against == key:
            return found
        pairs = self._pairs(ours, theirs, name)
        for metric, place in self.places.items():
            mean = _spread(theirs, place).mean
            change = (found[metric].mean - mean) / abs(mean) if mean else math.nan
            both = [(a, b) for a, b in pairs if math.isfinite(a.value(place) - b.value(place))]
            p = self._tested(both, place)
            found[metric] = found[metric]._replace(change=change, p=p, pairs=len(both))
        return found

    def _pairs(self, ours: list[Run], theirs: list[Run], name: str) -> list[tuple[Run, Run]]:
        if min(len(ours), len(theirs)) == 1:
            return [(run, other) for run in ours for other in theirs]
        tags = self.pair or [tag for tag in self.averaged_over if varies(ours, tag) and varies(theirs, tag)]
        mine, others = ({_key(run, tags): run for run in runs} for runs in (ours, theirs))
        if len(mine) < len(ours) or len(others) < len(theirs) or len(mine.keys() & others.keys()) < 2:
            log.warning("%s has no test: give it and its reference a tag such as seed=1, or --pair", name)
            return []
        if alone := len(mine.keys() ^ others.keys()):
            log.warning(
                "%s: %s without a partner, in the means but not the test", name, counted(alone, "run")
            )
        return [(run, others[key]) for key, run in mine.items() if key in others]

    def _tested(self, pairs: list[tuple[Run, Run]], place: Place) -> float:
        differences = np.array([a.value(place) - b.value(place) for a, b in pairs])
        if not self.over_rows or place[1].endswith("seconds"):
            return p_value(differences, None, self.test)
        moves = [[run.figure(place).jackknife or () for run in pair] for pair in pairs]
        if {len(each) for pair in moves for each in pair} != {PARTS}:
            return math.nan  # seeds alone would claim too much
        return p_value(differences, np.array([np.subtract(a, b) for a, b in moves]), self.test)


def p_value(differences: NDArray[np.float64], moves: NDArray[np.float64] | None, test: str) -> float:
    """Two-sided, for a mean difference of 0. `moves` is pairs x parts: the jackknife of each difference.

    Seeds that share their test rows share those rows' luck, which no number of seeds averages out. So the
    mean's variance is the sum of that over seeds and that over rows, with Satterthwaite's degrees of freedom.
    """
    from scipy.special import stdtr

    pairs, sources = len(differences), []  # each a variance and its degrees of freedom
    if pairs > 1:
        sources.append((differences.var(ddof=1) / pairs, pairs - 1))
    if pairs and moves is not None:
        freedom = moves.shape[1] - 1
        sources.append((freedom * moves.mean(axis=0).var(), freedom))
    if not sources:
        return math.nan
    if not differences.any():
        return 1.0
    p, variance = 0.0, sum(part for part, _ in sources)
    if variance:
        degrees = 1 / sum((part / variance) ** 2 / freedom for part, freedom in sources)
        p = float(2 * stdtr(degrees, -abs(differences.mean()) / math.sqrt(variance)))
    if test == "t":
        return p
    from scipy.stats import wilcoxon

    # Ranks of pairs know nothing of rows, so both tests must reject.
    return max(float(wilcoxon(differences).pvalue), 0.0 if moves is None else p)


def _places(metrics: Sequence[str], runs: Sequence[Run]) -> dict[str, Place]:
    """Each metric's place, by its title: ``ap``, ``leaf.auprc``, ``level:2.ap``."""
    present = dict.fromkeys(place for run in runs for place in run.figures)
    whole = [name for group, name in present if group == "all"]
    places = {}
    for given in metrics or [name for name in EVERY_GROUP if name in whole] or whole:
        place = _place(given)
        if not any(run.own(place) in run.figures for run in runs):
            found = [name for group, name in present if group == place[0]]
            groups = dict.fromkeys(group for group, _ in present)
            hint = f"they have {listing(found, 12)}" if found else f"their groups are {listing(groups, 8)}"
            raise HmlcError(f"--metrics: no result has {given!r}; {hint}")
        if 0 < (undefined := len(runs) - _spread(runs, place).n) < len(runs):
            log.warning("%s is undefined in %s, left out of its mean", given, counted(undefined, "result"))
        places[".".join(place).removeprefix("all.")] = place
    return places


def _place(title: str) -> Place:
    """Also reads the path of a value in the JSON, such as ``levels.2.ap``, and slashes for dots."""
    name = re.split(r"[./:]", title)[-1]
    path = title[: -len(name) - 1]
    part = re.match(r"(baseline|without_copies)([./:]|$)", path)
    prefix, group = (f"{part[1]}.", path[part.end() :]) if part else ("", path)
    group = re.sub(r"^(?:per_)?(level|namespace|class)s?(?:[./:]|(?=\d))", r"\1:", group)
    return prefix + (group or "all"), spell_metric(name)


def _spread(runs: Sequence[Run], place: Place) -> Figures:
    values = np.array([value for run in runs if math.isfinite(value := run.value(place))])
    mean = float(values.mean()) if len(values) else math.nan
    return Figures(len(values), mean, float(values.std(ddof=1)) if len(values) > 1 else math.nan)


def _without_repeats(runs: Sequence[Run]) -> list[Run]:
    """A result that was saved twice would understate the spread."""
    distinct = {(frozenset(run.tags.items()), repr(run.figures)): run for run in runs}
    if repeated := len(runs) - len(distinct):
        some = counted(repeated, "result repeats", "results repeat")
        log.info("%s the tags and values of another, and each counts once", some)
    return list(distinct.values())


def _refuse_unlike(runs: Sequence[Run], name: str) -> None:
    """Runs that share a mean, or are set against each other, must have been graded by the same rules."""
    for key in dict.fromkeys(key for run in runs for key in run.grading):
        if len(found := dict.fromkeys(run.grading[key] for run in runs if key in run.grading)) > 1:
            raise HmlcError(
                f"the results {f'for {name} ' if name else ''}were not all graded alike: {key!r} is "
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
    return tuple(run.tags.get(tag, "") for tag in tags)


def varies(runs: Sequence[Run], tag: str) -> bool:
    return len({run.tags.get(tag) for run in runs}) > 1


def title(by: Sequence[str], key: Key) -> str:
    return ", ".join(f"{tag}={value}" for tag, value in zip(by, key, strict=True))
