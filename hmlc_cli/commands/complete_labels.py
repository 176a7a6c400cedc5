"""`hmlc complete-labels`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from hmlc_cli.commands.common.console import log
from hmlc_cli.commands.common.options import HierarchyOption, Input, Output, Rename
from hmlc_cli.commands.common.streams import edit_data
from hmlc_cli.errors import counted

if TYPE_CHECKING:
    from hmlc_cli.data.complete import Changes


def command(
    source: Input = "-",
    output: Output = "-",
    negatives: Annotated[
        bool, typer.Option("--negatives", help="Also make the unknown descendants of a negative negative.")
    ] = False,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
) -> None:
    """Make every ancestor of a positive label positive.

    This is the "Filling" of the ML-MG paper, applied to /labels and /truth. A parent marked negative above a
    positive child is a conflict: the child wins, and the report counts them (--verbose lists every class).
    /origin marks each inferred cell.

    Examples:
      hmlc example digits | hmlc mask --missing 0.5 | hmlc complete-labels -o filled.h5
    """
    from hmlc_cli.data.complete import complete_labels

    with edit_data(source, output, hierarchy, rename) as data:
        if len(data.hierarchy().edges) == 0:
            log.warning("%s has no hierarchy, so nothing follows; attach one with --hierarchy", data.name)
        for matrix, changes in complete_labels(data, negatives).items():
            _report(matrix, changes, data.classes)


def _report(matrix: str, changes: Changes, classes: list[str]) -> None:
    conflicts = int(changes.conflicts.sum())
    text = f"/{matrix}: added {counted(int(changes.positives.sum()) + conflicts, 'positive')}"
    if changes.negatives.any():
        text += f" and {counted(int(changes.negatives.sum()), 'negative')}"
    text += f"; {counted(conflicts, 'conflict')}"
    if conflicts:
        worst = [c for c in (-changes.conflicts).argsort(kind="stable")[:3] if changes.conflicts[c]]
        most = ", ".join(f"{classes[c]!r} ({changes.conflicts[c]:,})" for c in worst)
        text += f" with an explicit negative, most in {most}"
    log.info("%s", text)
    for name, *counts in zip(classes, changes.positives, changes.conflicts, changes.negatives, strict=True):
        if any(counts):
            log.debug("  %s: %d positive over unknown, %d over negative, %d negative", name, *counts)
