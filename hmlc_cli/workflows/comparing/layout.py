"""A summary as plain text, Markdown, LaTeX, TSV or JSON."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from hmlc_cli.columns import aligned
from hmlc_cli.errors import UsageError, listing
from hmlc_cli.workflows.comparing.summary import Figures, Key, Row, Summary, ordered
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


@dataclass(frozen=True)
class Style:
    form: Literal["table", "markdown", "latex"] = "table"
    columns: str | None = None  # a tag whose values go across
    digits: int | None = None
    percent: bool = False


def tsv_rows(summary: Summary) -> Iterator[list[str]]:
    """A header and a row for each group, at full precision. An undefined value is NA."""
    fields = ("mean", "sd", "change", "p") if summary.reference else ("mean", "sd")
    yield [*summary.by, "n", *(f"{metric}_{name}" for metric in summary.metrics for name in fields)]
    for row in summary.rows:
        values = (getattr(figures, name) for figures in row.figures.values() for name in fields)
        yield [*row.key, str(row.runs), *("NA" if math.isnan(value) else repr(value) for value in values)]


def as_json(summary: Summary) -> dict[str, Any]:
    def plain(figures: Figures) -> dict[str, float | None]:
        return {name: None if math.isnan(value) else value for name, value in asdict(figures).items()}

    groups = [
        {
            "tags": dict(zip(summary.by, row.key, strict=True)),
            "n": row.runs,
            "metrics": {name: plain(figures) for name, figures in row.figures.items()},
        }
        for row in summary.rows
    ]
    return {"groups": groups, "reference": summary.reference, "test": summary.test, "version": 1}


def table(summary: Summary, style: Style, printable: Callable[[str], str]) -> str:
    """The summary for a reader. `printable` makes a tag safe to show."""
    tags, cells = _cells(summary, style)
    cells = [[printable(cell) for cell in row] for row in cells]
    caption = printable(_caption(summary, style))
    if style.form == "table":
        return f"{aligned(cells, tags)}\n\n{textwrap.fill(caption, WIDTH)}\n"
    figures = len(cells[0]) - tags
    if style.form == "markdown":
        header, *body = ([_markdown(cell) for cell in row] for row in cells)
        rows = [header, [":--"] * tags + ["--:"] * figures, *body]
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{_markdown(caption)}\n"
    head, *lines = (" & ".join(map(_latex, row)) + r" \\" for row in cells)
    start = [
        f"% {caption}",
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{'l' * tags}{'r' * figures}}}",
    ]
    return "\n".join([*start, r"\toprule", head, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}", ""])


def _cells(summary: Summary, style: Style) -> tuple[int, list[list[str]]]:
    """How many leading columns hold tags, and the header and rows."""
    if style.columns is not None and style.columns not in summary.by:
        raise UsageError(
            f"--columns {style.columns} must be one of the tags grouped by, {listing(summary.by)}"
        )
    down = [i for i, tag in enumerate(summary.by) if tag != style.columns]
    across = [i for i, tag in enumerate(summary.by) if tag == style.columns]
    grid: dict[Key, dict[Key, Row]] = {}
    for row in summary.rows:
        grid.setdefault(tuple(row.key[i] for i in down), {})[tuple(row.key[i] for i in across)] = row
    panels = ordered(list(dict.fromkeys(panel for found in grid.values() for panel in found)))

    header = [*(summary.by[i] for i in down), "n"]
    for metric in summary.metrics:
        for panel in panels:
            title = [metric] * (len(summary.metrics) > 1 or not panel) + [
                f"{style.columns}={v}" for v in panel
            ]
            header += [" ".join(title), *(("Δ %", "p") if summary.reference else ())]
    lines = [header]
    for key in ordered(list(grid)):
        counts = sorted({row.runs for row in grid[key].values()})
        line = [*(value or "-" for value in key), str(counts[0]) + (f"-{counts[-1]}" if counts[1:] else "")]
        for metric in summary.metrics:
            for panel in panels:
                line += _texts(grid[key].get(panel), metric, style)[: 3 if summary.reference else 1]
        lines.append(line)
    return len(down), lines


def _texts(row: Row | None, metric: str, style: Style) -> list[str]:
    if row is None or not (figures := row.figures[metric]).n:
        return ["-", "", ""]
    scale = 100 if style.percent and _is_fraction(metric) else 1
    digits = (2 if scale == 100 else 4) if style.digits is None else style.digits
    text = " ± ".join(
        f"{scale * value:.{digits}f}" for value in (figures.mean, figures.sd) if not math.isnan(value)
    )
    return [
        text if figures.n == row.runs else f"{text} (n={figures.n})",
        "" if math.isnan(figures.change) else f"{100 * figures.change:+.1f}",
        "" if math.isnan(figures.p) else "<0.001" if figures.p < 0.001 else f"{figures.p:.3f}",
    ]


def _is_fraction(metric: str) -> bool:
    name = metric.rpartition(".")[2]
    return value_range(name) == (0, 1) and name not in ("level", "positives", "known")


def _caption(summary: Summary, style: Style) -> str:
    over = f", which differ in {' and '.join(summary.averaged_over)}" if summary.averaged_over else ""
    unit = "; fractions in percent" if style.percent else ""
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
