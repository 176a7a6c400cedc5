"""A metric against a tag, such as the missing rate or the shots, from tagged score results."""

import math
import re
from collections.abc import Sequence

from matplotlib.figure import Figure

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.plots.lines import Line, Panel, draw_lines
from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.workflows.comparing.results import Run, read_runs
from hmlc_cli.workflows.comparing.summary import REPEAT_TAGS, Row, as_number, ordered, summarise
from hmlc_cli.workflows.plotting.request import Request
from hmlc_cli.workflows.scoring.layout import TSV_COLUMNS

USUAL_AXES = ("missing", "shots")


def metric_figure(request: Request) -> Figure:
    """A panel for each metric and a line for each group of runs, with `hmlc compare`'s means and spreads."""
    runs = read_runs(request.inputs)
    varying = _varying_tags(runs)
    x = request.x or _choose_x(runs, varying)
    by = [tag for tag in request.by or varying if tag != x]
    if x != "file" and (untagged := sum(x not in run.tags for run in runs)):
        tags = listing(dict.fromkeys(tag for run in runs for tag in run.tags), 10) or "none"
        raise HmlcError(
            f"{untagged} of {len(runs)} results lack the tag {x!r}; add it with `hmlc score --tag`, "
            f"or give --x one of theirs: {tags}"
        )
    summary = summarise(runs, [*by, x], request.metrics)
    places = _places([key[0] for key in ordered(list(dict.fromkeys(row.key[-1:] for row in summary.rows)))])
    ticks = {place: value for value, place in places.items()}
    groups: dict[str, list[Row]] = {}
    for row in summary.rows:
        groups.setdefault(_line_name(by, row.key[:-1]), []).append(row)
    panels = []
    for metric in summary.metrics:
        lines = []
        for name, rows in groups.items():
            rows.sort(key=lambda row: places[row.key[-1]])
            figures = [row.figures[metric] for row in rows]
            along = [places[row.key[-1]] for row in rows]
            lines.append(Line(name, along, [f.mean for f in figures], [f.sd for f in figures]))
        panels.append(Panel(x, metric, lines, ticks=ticks))
    fewest, most = (extreme(row.runs for row in summary.rows) for extreme in (min, max))
    count = str(most) if fewest == most else f"{fewest} to {most}"
    over = f" ({', '.join(summary.averaged_over)})" if summary.averaged_over else ""
    return draw_lines(panels, f"mean ± standard deviation of {count} runs{over}" if most > 1 else "")


def holds_results(source: Source) -> bool:
    """Whether a file starts as the output of `hmlc score` does."""
    if source.kind != "text":
        return False
    with open_text(source) as text:
        start = text.read(200).lstrip()
    return bool(re.match(r'[\[{\s]+"all"', start)) or start.startswith("\t".join(TSV_COLUMNS))


def _varying_tags(runs: Sequence[Run]) -> list[str]:
    tags = dict.fromkeys(tag for run in runs for tag in run.tags if tag not in REPEAT_TAGS)
    return [tag for tag in tags if len({run.tags.get(tag) for run in runs}) > 1]


def _choose_x(runs: Sequence[Run], varying: list[str]) -> str:
    """The missing rate or the shots, else the numeric tag with the most values, else any tag."""

    def merit(tag: str) -> tuple[bool, bool, int]:
        values = {run.tags.get(tag, "") for run in runs}
        return tag in USUAL_AXES, all(math.isfinite(as_number(value)) for value in values), len(values)

    constant = [tag for tag in runs[0].tags if tag not in REPEAT_TAGS]
    return max(varying or constant, key=merit, default="file")


def _places(values: list[str]) -> dict[str, float]:
    """Numbers stand at their values. If any is a word, such as shots=all, all are evenly spaced."""
    numbers = [as_number(value) for value in values]
    numeric = all(map(math.isfinite, numbers)) and len(set(numbers)) == len(numbers)
    return dict(zip(values, numbers if numeric else range(len(values)), strict=True))


def _line_name(by: Sequence[str], key: Sequence[str]) -> str:
    if len(by) == 1 and key[0] and math.isnan(as_number(key[0])):
        return key[0]
    return ", ".join(f"{tag}={value}" for tag, value in zip(by, key, strict=True))
