"""Which classes are graded, and bringing any file's labels or scores onto them."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import closed_upward, most_specific, raised, without_derived
from hmlc_cli.data.codes import IMPLIED
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import Classes, ClassMatch, match_classes, move_columns, repeats
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.metrics.pair import count_labels
from hmlc_cli.workflows.scoring.inputs import Inputs, Side
from hmlc_cli.workflows.scoring.settings import Settings

log = logging.getLogger(__name__)


class ClassPlan:
    """`known` has every class of the hierarchy or the truth, and each file is matched against it, by key.

    `truth` has those that the truth speaks of, with their ancestors, and `graded` are positions among these.
    """

    def __init__(self, inputs: Inputs, settings: Settings) -> None:
        self.inputs, self.settings = inputs, settings
        predictions, truth, is_list = inputs.predictions, inputs.truth, inputs.predictions.matrix.listed
        self.known, true_names = _with_truth(inputs, settings)
        predicted = self.match(predictions.classes, predictions.source)
        _note_other_hierarchy(predicted, inputs)
        names, unplaced = _known_names(predictions, predicted)
        if truth.matrix.listed and not (settings.cafa and inputs.hierarchy):
            self.known = self.known.joined(Hierarchy(list(dict.fromkeys(unplaced))))
        placed = [name for name in names if name in self.known.index]
        self.truth = full = self._spoken_of(true_names, placed)
        self._scored = scored = self._extended(full, placed)  # finer classes feed the parents with no scores
        self._positions = np.array([scored.index.get(name, -1) for name in names], np.intp)
        has_column = np.isin(np.arange(len(scored)), self._positions)
        self._lifted = ~scored.is_leaf & (settings.cafa | ~has_column) & (not inputs.assigned)

        covered, is_true = scored.propagate_max(has_column)[: len(full)], self._mask_of(true_names)
        if names and not (covered & is_true).any():
            raise HmlcError(
                f"{predictions.source} ({listing(names, 3)}) and {truth.source} ({listing(true_names, 3)}) "
                "have no class in common; match them with --classes FILE or --rename OLD=NEW"
            )
        kept = ~self._excluded()
        missing = kept & ~covered
        missing[kept] &= full.among(np.flatnonzero(kept)).is_leaf
        extra = [name for name in dict.fromkeys(names) if name not in full.index]
        if lacking := [full.names[node] for node in np.flatnonzero(missing & is_true)]:
            self._report_missing(lacking, unplaced if truth.matrix.listed else extra)
        filled = 0 if inputs.assigned else int((kept & covered & ~has_column[: len(full)]).sum())
        if filled:
            parents = counted(filled, "parent")
            log.info("%s lacks %s, scored as their children's maximum", predictions.source, parents)
        if extra:
            log.info(
                "%s: did not grade %s that the truth lacks: %s", predictions.source, *_count_and_list(extra)
            )
        self.counts = {
            "missing_classes": 0 if is_list else int(missing.sum()),
            "unlisted_classes": int(missing.sum()) if is_list else 0,
            "extra_classes": len(extra),
            "filled_parents": filled,
            "excluded_classes": int((~kept).sum()),
        }
        if settings.on_missing == "skip" and not is_list:
            kept &= covered
        self.graded = np.flatnonzero(kept)
        if not len(self.graded):
            raise HmlcError("no class is left to grade; exclude fewer")

    def match(self, given: Classes, source: str, among: Hierarchy | None = None) -> ClassMatch:
        """Among all the classes, or among some."""
        known = self.known if among is None else among
        return match_classes(given, known, source, "the truth", self.settings.rename, self.known)

    def scores(self, given: ScoreMatrix) -> ScoreMatrix:
        """Rows of the predictions over the graded classes."""
        return arranged(given, self._positions, self._scored, self._lifted).take_columns(self.graded)

    def cells(self, data: DataFile, mask: CellMatrix, rows: NDArray[np.intp]) -> CellMatrix:
        """Some rows of a mask of a data file's cells, over the graded classes."""
        found = self.match(data.hierarchy(), data.name, self.truth)
        return found.take(mask.take_rows(rows, False), False).take_columns(self.graded)

    def spelled(self, data: DataFile) -> list[str]:
        """The graded classes as the predictions' data file calls them."""
        called = dict(zip(self._positions.tolist(), data.classes, strict=True))
        return [called.get(node, self.truth.names[node]) for node in self.graded.tolist()]

    def widened(self, side: Side) -> Hierarchy:
        """`truth`, and then a side's other classes, since a label of those is one of their ancestors too."""
        positions = self.match(side.classes, side.source).positions
        if (positions < 0).all():
            raise HmlcError(
                f"{side.source} ({listing(side.names, 3)}) has none of the truth's classes "
                f"({listing(self.truth.names, 3)}); spell them alike, or give a --hierarchy that knows both"
            )
        names = [self.known.names[node] for node in positions[positions >= 0].tolist()]
        return self._extended(self.truth, names)

    def labels(
        self, side: Side, rows: NDArray[np.intp], hierarchy: Hierarchy, is_thin: bool, assigned: bool = False
    ) -> tuple[LabelMatrix, int]:
        """Some rows' labels over a hierarchy, closed upward, and the number of positives that this added.

        A parent that a table lacks is derived. With `assigned` nothing is added, and a derived class, which
        nobody assigned, is negative wherever it is known. `is_thin` says that few cells will matter.
        """
        found, given = self.match(side.classes, side.source, hierarchy), side.labels.take_rows(rows, UNKNOWN)
        lacking = self.inputs.absent if side.matrix.listed else UNKNOWN
        fill = None if given.is_thin else lacking
        given = found.take(given.held_as(sparse=True) if is_thin else given, fill)
        derived = (found.columns < 0) & (lacking != NEGATIVE)
        places = found.positions[[side.classes.index[name] for name in side.matrix.derived]]
        derived[places[places >= 0]] = True
        derived &= ~hierarchy.is_leaf
        closed = closed_upward(given, hierarchy, derived)
        if not len(hierarchy.edges):
            return closed, 0
        if not assigned:
            return closed, int(count_labels(closed).positives.sum() - count_labels(given).positives.sum())
        if IMPLIED.items() <= (side.matrix.inference or {}).items():  # its reader has closed it
            return most_specific(closed, hierarchy), 0
        return without_derived(given, closed, derived), 0

    def _extended(self, hierarchy: Hierarchy, names: list[str]) -> Hierarchy:
        is_wider = not hierarchy.index.keys() >= set(names)
        return self.known.down_to([*hierarchy.names, *names]) if is_wider else hierarchy

    def _spoken_of(self, names: list[str], predicted: list[str]) -> Hierarchy:
        known, inputs = self.known, self.inputs
        if not inputs.truth.matrix.listed:
            return known if names == known.names else known.down_to(names)
        # A list's silence about a class is a negative in every row. If both files are lists, neither says
        # what could have been predicted; the hierarchy does, and alike for every model.
        spoken = set(known.names if inputs.predictions.matrix.listed else (*names, *predicted))
        # Lists have no order, and ties must not depend on which class a file happens to name first.
        last = len(inputs.hierarchy or ())

        def place(name: str) -> tuple[int, int, str]:
            return min(known.index[name], last), int(name) if name.isdecimal() else -1, name

        return known.down_to(sorted(spoken, key=place))

    def _mask_of(self, names: Sequence[str]) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.truth)), [self.truth.index.get(name, -1) for name in names])

    def _excluded(self) -> NDArray[np.bool_]:
        if not (names := named_in(self.settings.exclude, self.truth)):
            return self._mask_of([])
        found = self.match(names, "--exclude")
        if unknown := [name for name in found.extra if name != "root"]:  # `import` drops Clus's root
            classes = listing(self.truth.names)
            raise HmlcError(f"--exclude: there is no class {listing(unknown)}; the classes are {classes}")
        return self._mask_of(found.names)

    def _report_missing(self, missing: list[str], unused: list[str]) -> None:
        lacks = f"{self.inputs.predictions.source} has no scores for {', '.join(_count_and_list(missing))}"
        instead = f", but has {listing(unused)}, which the truth lacks" if unused else ""
        if self.inputs.predictions.matrix.listed:
            log.info("%s%s; they rank last", lacks, instead)
        else:
            rename = "match them with --rename OLD=NEW, or " if unused else ""
            self.settings.settle_missing(lacks + instead, rename)


def arranged(
    scores: ScoreMatrix, positions: NDArray[np.intp], hierarchy: Hierarchy, lifted: NDArray[np.bool_]
) -> ScoreMatrix:
    """Each column at its position in a hierarchy, and the `lifted` classes raised to their children.

    A class with no column, and a NaN, which is a pair that a list leaves out, become minus infinity.
    """

    def arrange(block: ScoreMatrix) -> ScoreMatrix:
        if np.isnan(block.row_max()).any():
            block = block.map(lambda values: np.fmax(values, -np.inf))
        block = move_columns(block, positions, len(hierarchy), -np.inf)
        return raised(block, hierarchy, lifted) if lifted.any() else block

    return scores.by_blocks(arrange) if scores.is_thin else arrange(scores)


def named_in(values: Sequence[str], hierarchy: Hierarchy) -> list[str]:
    """The classes in the values of an A,B flag. A name may hold a comma, so a whole value is tried first."""
    names = [name for value in values for name in ([value] if value in hierarchy.index else value.split(","))]
    return [name for name in dict.fromkeys(map(str.strip, names)) if name]


def _with_truth(inputs: Inputs, settings: Settings) -> tuple[Hierarchy, list[str]]:
    """The hierarchy with the truth's other classes as singletons, and the truth's classes in its spelling."""
    truth, known, renames = inputs.truth, inputs.hierarchy, settings.rename
    sides = (inputs.predictions, truth, inputs.earlier, inputs.training) if renames else ()
    spelled = {name for side in sides if side for name in side.names}
    if absent := [old for old in renames if old not in spelled and not (known and old in known.index)]:
        raise HmlcError(f"--rename: no class is called {listing(absent)}; give OLD as the file spells it")
    known = known or truth.classes
    known = known.respelled({o: n for o, n in renames.items() if o in known.index and n not in known.index})
    found = match_classes(truth.classes, known, truth.source, "the hierarchy", renames)
    names, outside = _known_names(truth, found)
    if not outside and (truth.classes is known or not truth.classes.info):
        return known, list(dict.fromkeys(names))
    dropped = [names[column] for column in found.retired]
    if inputs.hierarchy is not None:
        if outside == names and (settings.cafa or all(map(str.isdecimal, names))):
            raise HmlcError(
                f"the hierarchy ({listing(known.names, 3)}) has none of the classes of {truth.source} "
                f"({listing(names, 3)}); check --hierarchy, or name them with --classes FILE"
            )
        if settings.cafa:
            dropped = outside
        else:
            found.refuse_misspellings(renames.values())
    about = dict(zip(names, map(truth.classes.about, truth.names), strict=True))
    if dropped:
        log.warning(
            "%s: left out %s that the hierarchy lacks or has retired: %s",
            truth.source,
            *_count_and_list(dropped),
        )
        for name in dropped:
            about.pop(name, None)
    titles = {name: info.title for name, info in about.items() if info.title and not known.about(name).title}
    return known.joined(Hierarchy(list(about), info=about)).titled(titles), list(about)


def _known_names(side: Side, found: ClassMatch) -> tuple[list[str], list[str]]:
    """A side's classes as they are known, and those of them that match nothing.

    One that only shares its name with a known class stays apart from it. A list may name a class in two ways,
    and a release may merge two.
    """
    names = found.names
    if outside := np.flatnonzero(found.positions < 0).tolist():
        names = [name or found.retired[i] for i, name in enumerate(found.distinct_names(side.classes.keys))]
    for name in () if side.matrix.listed else repeats(names):
        merged = found.known.about(name).former
        keys = zip(side.names, side.classes.keys, names, strict=True)
        if len(same := [old for old, key, new in keys if new == name and key not in merged]) > 1:
            raise HmlcError(f"{side.source}: the columns {listing(same)} all mean {name!r}; keep one")
    return names, [names[i] for i in outside]


def _note_other_hierarchy(predicted: ClassMatch, inputs: Inputs) -> None:
    """Scores that were made under one hierarchy and are graded by another may be an oversight."""
    theirs, ours, names = inputs.predictions.classes, predicted.known, predicted.names
    if inputs.hierarchy is None or theirs is ours or not (inputs.predictions.data and len(theirs.edges)):
        return
    edges = {(names[parent], names[child]) for parent, child in theirs.edges.tolist()} ^ set(ours.pairs())
    shared = ours.index.keys() & set(names)
    if different := sorted(f"{parent} > {child}" for parent, child in edges if child in shared):
        fault = f"{predicted.source} was made under another hierarchy than the one that grades it"
        log.warning("%s; only one has %s", fault, listing(different))


def _count_and_list(names: Sequence[str]) -> tuple[str, str]:
    return counted(len(names), "class"), listing(names)
