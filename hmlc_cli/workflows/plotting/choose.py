"""Every figure by name, the flags that it takes, and the one that suits an input."""

import os
from collections.abc import Callable
from dataclasses import fields, replace

from matplotlib.figure import Figure

from hmlc_cli.errors import UsageError
from hmlc_cli.images.rows import names_images
from hmlc_cli.reading.opening import Source, Spec, open_source
from hmlc_cli.reading.vocabularies.load import shipped_names
from hmlc_cli.workflows.plotting import graded, images, runs
from hmlc_cli.workflows.plotting.request import Request

_GRADING = ("truth", "hierarchy", "rows", "cells", "assigned")
_IMAGES = ("rows", "id", "limit", "image_root")
FIGURES: dict[str, tuple[Callable[[Request], Figure], tuple[str, ...]]] = {
    "metric": (runs.metric_figure, ("x", "by", "metrics")),
    "convergence": (runs.convergence_figure, ("name", "x")),
    "training": (runs.training_figure, ("name", "x", "metrics")),
    "pr": (graded.precision_figure, (*_GRADING, "name", "depth")),
    "hierarchy": (graded.hierarchy_figure, (*_GRADING, "metrics", "threshold", "depth")),
    "confusion": (graded.confusion_figure, (*_GRADING, "name", "threshold", "top")),
    "images": (images.images_figure, (*_IMAGES, "pick", "top")),
    "embeddings": (images.embeddings_figure, (*_IMAGES, "model", "projection")),
    "attention": (images.attention_figure, (*_IMAGES, "model", "classes", "maps", "top")),
}
_ALWAYS = ("inputs", "seed", "closing")


def make_figure(request: Request, name: str | None = None) -> Figure:
    """The figure called `name`, by default the usual one for the first input."""
    request = replace(request, inputs=[_opened(spec) for spec in request.inputs])
    name = name or ("attention" if request.model else runs.kind_of(request))
    draw, flags = FIGURES[name]
    for field in fields(request):
        if getattr(request, field.name) and field.name not in (*flags, *_ALWAYS):
            takers = ", ".join(other for other, (_, taken) in FIGURES.items() if field.name in taken)
            flag = field.name.replace("_", "-")
            raise UsageError(f"--{flag} is not for the figure {name}, but for {takers}")
    with request.closing:
        return draw(request)


def _opened(spec: Spec) -> Spec:
    """A pipe is opened once here, since choosing a figure reads it too. Folders and images stay paths."""
    if isinstance(spec, Source) or names_images(os.fspath(spec)):
        return spec
    return spec if spec in shipped_names() and not os.path.exists(spec) else open_source(spec)
