"""The figures of what runs leave behind: tagged score results, a solver's trace and a training's log."""

import json
import logging
import math
import os
import re
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.data.container import Container
from hmlc_cli.errors import HmlcError, UsageError, listing
from hmlc_cli.plots.lines import Line, Panel, draw_lines
from hmlc_cli.reading.formats.data_file import is_data_file, open_data_file
from hmlc_cli.reading.opening import Source, Spec, open_source, open_text, read_text
from hmlc_cli.reading.vocabularies.load import shipped_names
from hmlc_cli.workflows.comparing.results import Run, read_runs
from hmlc_cli.workflows.comparing.summary import REPEAT_TAGS, Key, Summary, as_number, ordered, title, varies
from hmlc_cli.workflows.plotting.request import Request
from hmlc_cli.workflows.scoring.layout import TSV_COLUMNS

log = logging.getLogger(__name__)

USUAL_AXES = ("missing", "shots")
METRICS_FILE = "metrics.jsonl"
SOLVER_PANELS = {
    "objective": "objective above its lowest",
    "gap": "duality gap",
    "change": "mean change of a score",
}
TRAINING_PANELS = {
    "train_loss": "training loss",
    "val_loss": "validation loss",
    "val_auprc": "validation leaf AUPRC",
    "learning_rate": "learning rate",
}


def kind_of(request: Request) -> str:
    """What the first input holds, by the name of its usual figure."""
    first = request.inputs[0]
    if not isinstance(first, Source):
        is_run = os.path.exists(os.path.join(first, METRICS_FILE))
        return "hierarchy" if first in shipped_names() and not is_run else "training"
    if first.kind == "text":
        with open_text(first) as text:
            start = text.read(200).lstrip()
        if re.match(r'[\[{\s]+"all"', start) or start.startswith("\t".join(TSV_COLUMNS)):
            return "metric"
        if '"epoch"' in start and not request.truth:
            return "training"
    if request.truth or not is_data_file(first):
        return "pr" if request.truth else "hierarchy"
    with Container.open(first.plain_path) as file:
        if file.has("scores") and (file.has("truth") or file.has("labels")):
            return "pr"
        return "images" if file.has("scores") and file.has("images") else "hierarchy"


def metric_figure(request: Request) -> Figure:
    return draw_metrics(read_runs(request.inputs), request.x, request.by, request.metrics)


def draw_metrics(runs: list[Run], x: str | None, by: Sequence[str], metrics: Sequence[str]) -> Figure:
    """A panel for each metric and a line for each group of runs, with `hmlc compare`'s means and spreads."""
    tags = list(dict.fromkeys(tag for run in runs for tag in run.tags if tag not in REPEAT_TAGS))
    varying = [tag for tag in tags if varies(runs, tag)]
    x = x or max(varying or tags, key=lambda tag: _merit_as_x(tag, runs), default="file")
    by = [tag for tag in by or varying if tag != x]
    if x != "file" and (untagged := sum(x not in run.tags for run in runs)):
        remedy = f"add it with `hmlc score --tag`, or give --x one of theirs: {listing(tags, 10) or 'none'}"
        raise HmlcError(f"{untagged} of {len(runs)} results lack the tag {x!r}; {remedy}")
    summary = Summary(runs, [*by, x], metrics)
    places = _places([key[0] for key in ordered(list(dict.fromkeys(key[-1:] for key in summary.groups)))])
    lines: dict[str, list[Key]] = {}
    for key in summary.groups:
        is_word = len(by) == 1 and key[0] and math.isnan(as_number(key[0]))
        lines.setdefault(key[0] if is_word else title(by, key[:-1]), []).append(key)

    def line(name: str, metric: str) -> Line:
        keys = sorted(lines[name], key=lambda key: places[key[-1]])
        found = [summary.figures[key][metric] for key in keys]
        return Line(name, [places[key[-1]] for key in keys], [f.mean for f in found], [f.sd for f in found])

    ticks = {place: value for value, place in places.items()}
    panels = [Panel(x, each, [line(name, each) for name in lines], ticks=ticks) for each in summary.metrics]
    fewest, most = (extreme(map(len, summary.groups.values())) for extreme in (min, max))
    count = str(most) if fewest == most else f"{fewest} to {most}"
    over = f" ({', '.join(summary.averaged_over)})" if summary.averaged_over else ""
    return draw_lines(panels, f"mean ± standard deviation of {count} runs{over}" if most > 1 else "")


def convergence_figure(request: Request) -> Figure:
    """The objective, the gap that bounds its error, and the step, for each solved data file."""
    x = _choose_x(request, "iteration")
    lines: dict[str, list[Line]] = {part: [] for part in SOLVER_PANELS}
    allowed = set()
    for name, spec in zip(request.names(), request.inputs, strict=True):
        with open_data_file(open_source(spec)) as data:
            data.require("solver")
            trace = {part: data.read(f"solver/trace/{part}") for part in ("seconds", *SOLVER_PANELS)}
            allowed.add(data.attrs("solver").get("allowed_gap"))
        if np.isfinite(trace["gap"]).sum() < min(5, len(trace["gap"])):
            log.info("%s has its gap at few iterations; `solve-mlmg --check-every 1` keeps them all", name)
        along = trace["seconds"] if x == "seconds" else np.arange(1, len(trace["gap"]) + 1)
        # Saturated positives make up nearly all of the objective, so only its excess shows progress.
        lowest = np.fmin.reduce(trace["objective"], initial=np.inf)
        trace["objective"] = trace["objective"] - lowest
        for part in SOLVER_PANELS:
            note = f"lowest {lowest:,.2f}" if part == "objective" else ""
            lines[part].append(Line(name, along, trace[part], note=note))
    tolerance = [("tolerance", gap) for gap in allowed if gap and len(allowed) == 1]
    return draw_lines(
        [
            Panel(x, title, lines[part], log_y=True, levels=tolerance if part == "gap" else ())
            for part, title in SOLVER_PANELS.items()
            if part != "objective" or any(np.greater(line.y, 0).any() for line in lines[part])
        ]
    )


def training_figure(request: Request) -> Figure:
    """A panel for each figure that `train-maple` logged, with a line for each run."""
    x = _choose_x(request, "epoch")
    runs = {name: _read_epochs(spec) for name, spec in zip(request.names(), request.inputs, strict=True)}
    logged = [key for key in dict.fromkeys(key for run in runs.values() for key in run) if key != x]
    if unknown := [key for key in request.metrics if key not in logged]:
        raise HmlcError(f"--metrics: no run logged {listing(unknown)}; they have {listing(logged, 12)}")
    if lacking := [name for name, run in runs.items() if x not in run]:
        raise HmlcError(f"{lacking[0]} did not log {x}; drop --x")
    panels = []
    for key in request.metrics or [key for key in TRAINING_PANELS if key in logged]:
        lines = [
            Line(name, run[x].astype(int) if x == "epoch" else run[x], run[key])
            for name, run in runs.items()
            if key in run
        ]
        panels.append(Panel(x, TRAINING_PANELS.get(key, key), lines))
    return draw_lines(panels)


def _read_epochs(spec: Spec) -> dict[str, NDArray[np.float64]]:
    """Each numeric column of a run folder's log, or of that file itself; NaN where an epoch lacks it."""
    if not isinstance(spec, Source) and os.path.isdir(spec):
        spec = os.path.join(spec, METRICS_FILE)
    source = open_source(spec)
    try:
        lines = filter(str.strip, read_text(source).splitlines() if source.kind == "text" else ())
        epochs = [{k: v for k, v in json.loads(line).items() if isinstance(v, int | float)} for line in lines]
    except (ValueError, AttributeError):
        epochs = []
    if not epochs or not all("train_loss" in epoch for epoch in epochs):
        raise HmlcError(f"{source.name} is no log of epochs; give the --run-dir of `hmlc train-maple`")
    keys = dict.fromkeys(key for epoch in epochs for key in epoch)
    columns = {key: np.array([epoch.get(key, np.nan) for epoch in epochs], dtype=float) for key in keys}
    if "seconds" in columns:
        columns["seconds"] = np.nancumsum(columns["seconds"])  # each line has its own epoch's time
    return columns


def _choose_x(request: Request, step: str) -> str:
    if request.x not in (None, step, "seconds"):
        raise UsageError(f"--x {request.x}: this figure goes by {step} or seconds")
    return request.x or step


def _merit_as_x(tag: str, runs: Sequence[Run]) -> tuple[bool, bool, int]:
    """The missing rate or the shots, else the numeric tag with the most values, else any tag."""
    values = {run.tags.get(tag, "") for run in runs}
    return tag in USUAL_AXES, all(math.isfinite(as_number(value)) for value in values), len(values)


def _places(values: list[str]) -> dict[str, float]:
    """Numbers stand at their values. If any is a word, such as shots=all, all are evenly spaced."""
    numbers = [as_number(value) for value in values]
    numeric = all(map(math.isfinite, numbers)) and len(set(numbers)) == len(numbers)
    return dict(zip(values, numbers if numeric else range(len(values)), strict=True))
