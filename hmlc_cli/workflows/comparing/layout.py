"""A summary as plain text, Markdown, LaTeX, TSV or JSON."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from hmlc_cli.columns import aligned
from hmlc_cli.errors import UsageError, listing
from hmlc_cli.workflows.comparing.summary import Figures, Key, Summary, ordered
from hmlc_cli.workflows.scoring.layout import WIDTH
from hmlc_cli.workflows.scoring.measures import value_range

_TESTS = {"t": "t-test", "wilcoxon": "Wilcoxon signed-rank test"}
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
    "[": "{[}",  # at the start of a row, these two would be read as arguments of the line break
    "*": "{*}",
}


def tsv_rows(summary: Summary) -> Iterator[list[str]]:
    """A header and a row for each group, at full precision. An undefined value is NA."""
    fields = ("mean", "sd", "change", "p") if summary.reference else ("mean", "sd")
    yield [*summary.by, "n", *(f"{metric}_{name}" for metric in summary.metrics for name in fields)]
    for key, found in summary.figures.items():
        values = (getattr(figures, name) for figures in found.values() for name in fields)
        yield [*key, str(len(summary.groups[key])), *("NA" if math.isnan(v) else repr(v) for v in values)]


def as_json(summary: Summary) -> dict[str, Any]:
    def plain(figures: Figures) -> dict[str, float | None]:
        return {name: None if math.isnan(value) else value for name, value in figures._asdict().items()}

    groups = [
        {
            "tags": dict(zip(summary.by, key, strict=True)),
            "n": len(runs),
            "metrics": {name: plain(figures) for name, figures in summary.figures[key].items()},
        }
        for key, runs in summary.groups.items()
    ]
    return {"groups": groups, "reference": summary.reference, "test": summary.test, "version": 1}


def table(
    summary: Summary,
    printable: Callable[[str], str],
    form: str,
    across: str | None = None,
    digits: int | None = None,
    percent: bool = False,
) -> str:
    """The summary for a reader, with the values of one tag `across`. `printable` makes a tag safe to show."""

    def texts(key: Key, metric: str) -> list[str]:
        if key not in summary.groups or not (figures := summary.figures[key][metric]).n:
            return ["-", "", ""]
        scale = 100 if percent and value_range(metric.rpartition(".")[2]) == (0, 1) else 1
        places = (2 if scale == 100 else 4) if digits is None else digits
        text = " ± ".join(f"{scale * v:.{places}f}" for v in (figures.mean, figures.sd) if not math.isnan(v))
        return [
            text if figures.n == len(summary.groups[key]) else f"{text} (n={figures.n})",
            "" if math.isnan(figures.change) else f"{100 * figures.change:+.1f}",
            "" if math.isnan(figures.p) else "<0.001" if figures.p < 0.001 else f"{figures.p:.3f}",
        ]

    cells = [[printable(cell) for cell in row] for row in _cells(summary, across, texts)]
    tags, caption = len(summary.by) - (across is not None), printable(_caption(summary, percent))
    if form == "table":
        return f"{aligned(cells, tags)}\n\n{textwrap.fill(caption, WIDTH)}\n"
    figures = len(cells[0]) - tags
    if form == "markdown":
        header, *body = ([_markdown(cell) for cell in row] for row in cells)
        rows = [header, [":--"] * tags + ["--:"] * figures, *body]
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{_markdown(caption)}\n"
    head, *lines = (" & ".join(map(_latex, row)) + r" \\" for row in cells)
    begin = rf"\begin{{tabular}}{{{'l' * tags}{'r' * figures}}}"
    start = [f"% {caption}", r"% Needs \usepackage{booktabs}.", begin]
    return "\n".join([*start, r"\toprule", head, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}", ""])


def _cells(summary: Summary, across: str | None, texts: Callable[[Key, str], list[str]]) -> list[list[str]]:
    """The header and the rows. A line has a panel for each value of the tag `across`."""
    if across is not None and across not in summary.by:
        raise UsageError(f"--columns {across} must be one of the tags grouped by, {listing(summary.by)}")
    at = len(summary.by) if across is None else summary.by.index(across)
    lines = ordered(list(dict.fromkeys(key[:at] + key[at + 1 :] for key in summary.groups)))
    panels = ordered(list(dict.fromkeys(key[at : at + 1] for key in summary.groups)))
    cells = [[*(tag for tag in summary.by if tag != across), "n"]]
    for metric, panel in product(summary.metrics, panels):
        title = [metric] * (len(summary.metrics) > 1 or not panel) + [f"{across}={value}" for value in panel]
        cells[0] += [" ".join(title), *(("Δ %", "p") if summary.reference else ())]
    for line in lines:
        keys = [line[:at] + panel + line[at:] for panel in panels]
        counts = sorted({len(summary.groups[key]) for key in keys if key in summary.groups})
        size = f"{counts[0]}-{counts[-1]}" if len(counts) > 1 else str(counts[0])
        cells.append([*(value or "-" for value in line), size])
        for metric, key in product(summary.metrics, keys):
            cells[-1] += texts(key, metric)[: 3 if summary.reference else 1]
    return cells


def _caption(summary: Summary, percent: bool) -> str:
    over = f", which differ in {' and '.join(summary.averaged_over)}" if summary.averaged_over else ""
    unit = "; fractions in percent" if percent else ""
    text = f"Mean ± sample standard deviation over n runs{over}{unit}."
    if summary.reference:
        against = ", ".join(f"{tag}={value}" for tag, value in summary.reference.items())
        over = "runs and graded rows" if summary.over_rows else "runs alone"
        text += (
            f" Δ is the mean's relative change against {against}, and p is from a two-sided paired "
            f"{_TESTS[summary.test]} over {over}, not corrected for multiple comparisons."
        )
    return text


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]|~$&]|<(?!\d)|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in text)
    return re.sub(r"^-(?=\d)", "$-$", escaped)
