"""Matching the classes of predictions, truth and hierarchy, and deciding which are graded."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.attach import match_hierarchy, refuse_misspellings
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.workflows.scoring.settings import Settings
from hmlc_cli.workflows.scoring.spelling import Speller

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassPlan:
    """Where each class's truth and scores come from."""

    truth: Hierarchy  # the truth's classes and their ancestors
    scores: Hierarchy  # the same in the same order, then any finer classes that are predicted
    score_columns: NDArray[np.intp]  # in the predictions, for each of `scores`; -1 if absent
    graded: NDArray[np.intp]  # among `truth`
    raised: NDArray[np.bool_]  # those of `scores` that are at least their children's maximum
    counts: dict[str, int]


def plan_classes(
    predictions: NamedMatrix, truth: NamedMatrix, speller: Speller, settings: Settings
) -> ClassPlan:
    """Both matrices have been through `speller`."""
    hierarchy, true_names = speller.hierarchy, list(truth.names or ())
    names = list(predictions.names or ())
    for name, column in zip(true_names, match(true_names, names).tolist(), strict=True):
        if column >= 0 and not (hierarchy and name in hierarchy.index and names[column] in hierarchy.index):
            names[column] = name
    listed = set(true_names)
    graded = _graded_hierarchy(replace(predictions, names=names), truth, speller, settings.cafa)
    scored = graded if hierarchy is None else _with_finer_classes(graded, names, hierarchy)

    position = {name: column for column, name in enumerate(names)}
    columns = np.array([position.get(name, -1) for name in scored.names], dtype=np.intp)
    covered = scored.propagate_max(columns >= 0)[: len(graded)]
    extra = [name for name in names if name not in graded.index]
    if names and not any(covered[graded.index[name]] for name in listed if name in graded.index):
        raise HmlcError(
            f"{predictions.source} ({listing(names, 3)}) and {truth.source} ({listing(true_names, 3)}) "
            "have no class in common; match them with --classes FILE or --rename OLD=NEW"
        )
    kept = ~_excluded(settings.exclude, graded, speller)
    missing = kept & ~covered
    missing[kept] &= graded.among(np.flatnonzero(kept)).is_leaf
    placed = hierarchy.index if hierarchy else {}
    unused = [name for name in names if name not in listed and name not in placed] if truth.listed else extra
    _report_missing(
        [name for name in _names(graded, missing) if name in listed], unused, predictions, settings
    )
    filled = kept & covered & (columns[: len(graded)] < 0) & (not settings.assigned)
    if filled.any():
        log.info(
            "%s lacks %s, scored as their children's maximum",
            predictions.source,
            counted(filled.sum(), "parent"),
        )
    if extra:
        log.info("%s: did not grade %s that the truth lacks: %s", predictions.source, *_some(extra))
    counts = {
        "missing_classes": 0 if predictions.listed else int(missing.sum()),
        "unlisted_classes": int(missing.sum()) if predictions.listed else 0,
        "extra_classes": len(extra),
        "filled_parents": int(filled.sum()),
        "excluded_classes": int((~kept).sum()),
    }
    if settings.on_missing == "skip" and not predictions.listed:
        kept &= covered
    if not kept.any():
        raise HmlcError("no class is left to grade; exclude fewer")
    raised = ~scored.is_leaf & (settings.cafa | (columns < 0)) & (not settings.assigned)
    return ClassPlan(graded, scored, columns, np.flatnonzero(kept), raised, counts)


def _graded_hierarchy(
    predictions: NamedMatrix, truth: NamedMatrix, speller: Speller, cafa: bool
) -> Hierarchy:
    """The classes that the truth speaks of, and their ancestors."""
    hierarchy, names = speller.hierarchy, list(truth.names or ())
    if hierarchy is not None and names == hierarchy.names and not truth.listed:
        return hierarchy
    if hierarchy is not None:
        _check_overlap(truth, hierarchy, cafa)
    if truth.listed:  # a list's silence about a class is a negative in every row
        names = list(dict.fromkeys([*names, *(predictions.names or ())]))
        # Lists have no order, and ties must not depend on which class a file happens to name first.
        names.sort(key=lambda name: (int(name) if name.isdecimal() else -1, name))
    if hierarchy is None:
        return Hierarchy(names)
    if cafa:
        names = [name for name in names if name in hierarchy.index]
    distinct = {old: new for old, new in speller.renames.items() if old == new and old in names}
    if truth.listed and predictions.listed:
        # Neither file says what could have been predicted. The hierarchy does, and alike for every model.
        unnamed = sorted(hierarchy.index.keys() - set(names))
        outside = [name for name in names if name not in hierarchy.index and name not in distinct]
        refuse_misspellings(outside, [name for name in unnamed if hierarchy.is_leaf[hierarchy.index[name]]])
        names += unnamed
    if truth.listed:
        names.sort(key=lambda name: hierarchy.index.get(name, len(hierarchy)))
    return match_hierarchy(names, hierarchy, distinct)


def _check_overlap(truth: NamedMatrix, hierarchy: Hierarchy, cafa: bool) -> None:
    names = truth.names or []
    outside = [name for name in names if name not in hierarchy.index]
    numbered = all(map(str.isdecimal, names))
    if names and outside == names and (cafa or numbered):
        raise HmlcError(
            f"the hierarchy ({listing(hierarchy.names, 3)}) has none of the classes of {truth.source} "
            f"({listing(names, 3)}); {'name them with --classes FILE' if numbered else 'check --hierarchy'}"
        )
    if cafa and outside:
        log.warning("%s: left out %s not in the ontology: %s", truth.source, *_some(outside))


def _with_finer_classes(graded: Hierarchy, predicted: Sequence[str], hierarchy: Hierarchy) -> Hierarchy:
    finer = [
        hierarchy.index[name] for name in predicted if name in hierarchy.index and name not in graded.index
    ]
    if not finer:
        return graded
    added = [hierarchy.names[node] for node in hierarchy.with_ancestors(finer)]
    return hierarchy.over(list(dict.fromkeys([*graded.names, *added])))


def _excluded(exclude: Sequence[str], graded: Hierarchy, speller: Speller) -> NDArray[np.bool_]:
    # A name may hold a comma.
    names = [n.strip() for item in exclude for n in ([item] if item in graded.index else item.split(","))]
    names = list(dict.fromkeys(speller([name for name in names if name])))
    found = match(names, graded.names)
    harmless = {"root", *(speller.hierarchy.names if speller.hierarchy else ())}  # `import` drops Clus's root
    if unknown := [
        name for name, node in zip(names, found, strict=True) if node < 0 and name not in harmless
    ]:
        raise HmlcError(
            f"--exclude: there is no class {listing(unknown)}; the classes are {listing(graded.names)}"
        )
    return np.isin(np.arange(len(graded)), found)


def _report_missing(
    missing: list[str], unused: list[str], predictions: NamedMatrix, settings: Settings
) -> None:
    if not missing:
        return
    lacks = f"{predictions.source} has no scores for {counted(len(missing), 'class')}, {listing(missing)}"
    instead = f", but has {listing(unused)}, which the truth lacks" if unused else ""
    if predictions.listed:
        log.info("%s%s; they rank last", lacks, instead)
    elif settings.on_missing is None:
        rename = "match them with --rename OLD=NEW, or " if unused else ""
        raise HmlcError(f"{lacks}{instead}\n{rename}say what to do with --missing skip or --missing lowest")
    else:
        log.warning("%s; they %s", lacks, "are skipped" if settings.on_missing == "skip" else "rank last")


def _some(names: Sequence[str]) -> tuple[str, str]:
    return counted(len(names), "class"), listing(names)


def _names(hierarchy: Hierarchy, mask: NDArray[np.bool_]) -> list[str]:
    return [hierarchy.names[node] for node in np.flatnonzero(mask)]
