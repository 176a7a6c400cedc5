"""Predictions lined up with their truth, by exactly the rules of `hmlc score`."""

from dataclasses import dataclass
from typing import Any

from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.metrics.counts import count_labels
from hmlc_cli.reading.opening import open_source
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.workflows.plotting.request import Request
from hmlc_cli.workflows.scoring.inputs import Files
from hmlc_cli.workflows.scoring.measures import Grader
from hmlc_cli.workflows.scoring.problem import Problem, read_problem
from hmlc_cli.workflows.scoring.settings import Settings


@dataclass(frozen=True)
class Graded:
    name: str
    problem: Problem

    @property
    def scope(self) -> str:
        """What was graded, in words: ``420 test rows``."""
        split = "" if self.problem.rows.split_name == "all" else f"{self.problem.rows.split_name} "
        rows = counted(len(self.problem.truth), f"{split}row")
        return f"the hidden cells of {rows}" if self.problem.rows.hidden is not None else rows

    @property
    def grader(self) -> Grader:
        return Grader(self.problem, self.problem.predictions)

    def rule(self) -> str:
        """What turns its scores into decisions, in words. It is an error if nothing does."""
        predictions = self.problem.predictions
        if predictions.cut is None:
            raise HmlcError(f"the scores of {self.name} are far above 1; give --threshold on their scale")
        predictions.note_idle_rule()
        return "by its stored rule" if predictions.rule else f"at threshold {predictions.threshold:g}"


def grade(request: Request) -> list[Graded]:
    """Every input, refusing any that is graded on another truth than the first."""
    count = len(request.inputs)
    if len(request.threshold) not in (0, 1, count):
        raise UsageError(f"give --threshold once, or once for each of the {counted(count, 'input')}")
    thresholds: list[Any] = [*request.threshold] * count or [None] * count
    truth = None if request.truth is None else open_source(request.truth)
    hierarchy = None if request.hierarchy is None else load_hierarchy(request.hierarchy)
    graded = []
    for name, spec, threshold in zip(request.names(), request.inputs, thresholds, strict=False):
        settings = Settings(
            rows=request.rows, cells=request.cells, assigned=request.assigned or None, threshold=threshold
        )
        graded.append(
            Graded(name, read_problem(Files(spec, truth, hierarchy=hierarchy), settings, request.closing))
        )
    expected = _tally(graded[0].problem)
    for other in graded[1:]:
        if _tally(other.problem) != expected:
            raise HmlcError(
                f"{graded[0].name} ({graded[0].scope}) and {other.name} ({other.scope}) differ in rows, "
                "classes or truth, so they cannot share a figure; give one --truth and --hierarchy for all"
            )
    return graded


def _tally(problem: Problem) -> dict[str, tuple[int, ...]]:
    """Each class's level and label counts, which do not depend on the order of rows or classes."""
    found = count_labels(problem.truth)
    counts = found.positives.tolist(), found.known.tolist()
    return dict(zip(problem.hierarchy.names, zip(problem.levels.tolist(), *counts, strict=True), strict=True))
