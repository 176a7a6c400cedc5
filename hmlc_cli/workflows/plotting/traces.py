"""How a solver converged, and how a model trained."""

import json
import logging
import os

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, UsageError, listing
from hmlc_cli.plots.lines import Line, Panel, draw_lines
from hmlc_cli.reading.formats.data_file import open_data_file
from hmlc_cli.reading.opening import Source, Spec, open_source, read_text
from hmlc_cli.workflows.plotting.request import Request

log = logging.getLogger(__name__)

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
        lines["objective"].append(
            Line(name, along, trace["objective"] - lowest, note=f"lowest {lowest:,.2f}")
        )
        for part in ("gap", "change"):
            lines[part].append(Line(name, along, trace[part]))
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
    runs = {name: read_epochs(spec) for name, spec in zip(request.names(), request.inputs, strict=True)}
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


def read_epochs(spec: Spec) -> dict[str, NDArray[np.float64]]:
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
