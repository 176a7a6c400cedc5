"""`hmlc plot`."""

import os
from typing import Annotated, Any, Literal

from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import HierarchyOption, ImageRoot, Output, argument, option
from hmlc_cli.commands.common.streams import check_binary_output
from hmlc_cli.errors import UsageError
from hmlc_cli.files import atomic_output
from hmlc_cli.workflows.plotting.request import Request


def command(
    arguments: list[str] = argument(
        [], "A figure's name, then its inputs; none is stdin.", "[FIGURE] [INPUT]..."
    ),
    output: Output = "-",
    format_: Literal["png", "svg", "pdf"] | None = option(None, "Default: the suffix of -o, else png."),
    dpi: int = option(150, "Pixels per inch.", "N", min=20, max=1200),
    title: str | None = option(None, "A heading above the figure.", "TEXT"),
    *,
    given: Annotated[dict[str, Any], Flags(Request)],
    hierarchy: HierarchyOption = None,
    image_root: ImageRoot = None,
) -> None:
    """Draw a figure as PNG, SVG or PDF, with no display.

    Predictions are matched and graded as `hmlc score` does, and may be any model's, with --truth. A file
    that needs the flags of `hmlc score` to be read goes through `hmlc import --scores` first. Without FIGURE,
    score results give metric, a run folder training, predictions pr, and other files hierarchy.

    \b
    Figures:
      metric       Tagged score results: a metric against a tag, with standard deviations.
      convergence  Solved data files: the objective, the duality gap and the step.
      training     Run folders of train-maple: losses, validation AUPRC and learning rate.
      pr           Predictions: precision against recall, for each level and the leaves.
      hierarchy    A hierarchy, predictions or --per-class results: the tree, coloured by score.
      confusion    A baseline's and a model's predictions: leaf confusions and their difference.
      images       A data file with images and scores: each image with its ranked labels.
      embeddings   Images and --model: the class embeddings at four stages of MAPLE.
      attention    Images and --model: where each label token looks.

    A confusion is a pair of a missed true leaf and a wrongly predicted leaf in one row, as in Table 7 of the
    MAPLE paper; the totals also go to stderr. They depend on --threshold, since a model that predicts nothing
    has none; --threshold stored takes each model's own. The stages of embeddings are the trained label
    tokens, and their means over the images after the transformer, the graph layers and the gate. The paper's
    Figure 6 starts from random vectors instead. UMAP, its projection, takes a minute or two to compile at its
    first use. After a short training all label tokens attend almost alike, and --maps head says more about
    each class.

    Examples:
      hmlc example digits | hmlc knn-graph -o graph.h5
      for missing in 0.5 0.9; do for seed in 1 2; do
        hmlc mask graph.h5 --missing $missing --seed $seed | hmlc solve-mlmg |
          hmlc score --format json --tag missing=$missing --tag seed=$seed
      done; done | hmlc plot metric --x missing --metrics ap -o ap.pdf
      hmlc solve-mlmg graph.h5 --check-every 1 -o ml-mg.h5
      hmlc solve-mlmg graph.h5 --no-hierarchy -o ml-pgd.h5
      hmlc plot convergence ml-mg.h5 -o convergence.svg
      hmlc plot pr ml-pgd.h5 ml-mg.h5 --name ML-PGD --name ML-MG -o pr.png
      hmlc plot hierarchy ml-mg.h5 --metrics f1 -o classes.png
      hmlc plot confusion ml-pgd.h5 ml-mg.h5 -o confusion.png
      hmlc plot images ml-mg.h5 --pick worst -o worst.png
      hmlc plot training run1 -o training.png
      hmlc plot embeddings aid.h5 --model model.h5 --projection tsne -o embeddings.png
      hmlc plot attention aid.h5 --model model.h5 --limit 4 -o attention.png
    """
    form = format_ or os.path.splitext(output)[1].lower().removeprefix(".") or "png"
    if form not in ("png", "svg", "pdf"):
        raise UsageError(f"{output}: end the name in .png, .svg or .pdf, or give --format")
    check_binary_output(output)
    from hmlc_cli.plots.canvas import add_title, house_style, save
    from hmlc_cli.workflows.plotting.choose import FIGURES, make_figure

    kind = arguments[0] if arguments and arguments[0] in FIGURES else None
    inputs = arguments[bool(kind) :] or ["-"]
    with house_style():
        figure = make_figure(Request(inputs, hierarchy=hierarchy, image_root=image_root, **given), kind)
        if title:
            add_title(figure, title)
        with atomic_output(output) as file:
            save(figure, file, form, dpi)
