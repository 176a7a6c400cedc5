"""Every figure by name, the flags that it takes, and the one that suits an input."""

import os
from collections.abc import Callable
from dataclasses import fields, replace

from matplotlib.figure import Figure

from hmlc_cli.data.container import Container
from hmlc_cli.errors import UsageError
from hmlc_cli.images.rows import names_images
from hmlc_cli.reading.formats.data_file import is_data_file
from hmlc_cli.reading.opening import Source, Spec, open_source, open_text
from hmlc_cli.reading.vocabularies.load import shipped_names
from hmlc_cli.workflows.plotting import classes, confusions, inside, precision, rankings, runs, traces
from hmlc_cli.workflows.plotting.request import Request

_GRADING = ("truth", "hierarchy", "rows", "cells", "assigned")
_IMAGES = ("rows", "id", "limit", "image_root")
FIGURES: dict[str, tuple[Callable[[Request], Figure], tuple[str, ...]]] = {
    "metric": (runs.metric_figure, ("x", "by", "metrics")),
    "convergence": (traces.convergence_figure, ("name", "x")),
    "training": (traces.training_figure, ("name", "x", "metrics")),
    "pr": (precision.precision_figure, (*_GRADING, "name", "depth")),
    "hierarchy": (classes.hierarchy_figure, (*_GRADING, "metrics", "threshold", "depth")),
    "confusion": (confusions.confusion_figure, (*_GRADING, "name", "threshold", "top")),
    "images": (rankings.images_figure, (*_IMAGES, "pick", "top")),
    "embeddings": (inside.embeddings_figure, (*_IMAGES, "model", "projection")),
    "attention": (inside.attention_figure, (*_IMAGES, "model", "classes", "maps", "top")),
}
_ALWAYS = ("inputs", "seed", "progress", "closing")


def make_figure(request: Request, name: str | None = None) -> Figure:
    """The figure called `name`, by default the usual one for the first input."""
    if [*request.inputs, request.truth, request.hierarchy, request.model].count("-") > 1:
        raise UsageError("only one input can be stdin; name the others as files")
    request = replace(request, inputs=[_opened(spec) for spec in request.inputs])
    name = name or _usual_figure(request)
    draw, flags = FIGURES[name]
    for field in fields(request):
        if getattr(request, field.name) and field.name not in (*flags, *_ALWAYS):
            takers = ", ".join(other for other, (_, taken) in FIGURES.items() if field.name in taken)
            raise UsageError(
                f"--{field.name.replace('_', '-')} is not for the figure {name}, but for {takers}"
            )
    with request.closing:
        return draw(request)


def _opened(spec: Spec) -> Spec:
    """A pipe is opened once here, since choosing a figure reads it too. Folders and images stay paths."""
    if isinstance(spec, Source) or names_images(os.fspath(spec)):
        return spec
    return spec if spec in shipped_names() and not os.path.exists(spec) else open_source(spec)


def _usual_figure(request: Request) -> str:
    first = request.inputs[0]
    if request.model is not None:
        return "attention"
    if request.truth is not None:
        return "pr"
    if not isinstance(first, Source):
        return "hierarchy" if first in shipped_names() and not _is_run(first) else "training"
    if is_data_file(first):
        with Container.open(first.plain_path) as file:
            if file.has("scores") and (file.has("truth") or file.has("labels")):
                return "pr"
            return "images" if file.has("scores") and file.has("images") else "hierarchy"
    if first.kind != "text":
        return "pr"
    if runs.holds_results(first):
        return "metric"
    with open_text(first) as text:
        return "training" if '"epoch"' in text.readline(200) else "hierarchy"


def _is_run(folder: str | os.PathLike[str]) -> bool:
    return os.path.exists(os.path.join(folder, traces.METRICS_FILE))
