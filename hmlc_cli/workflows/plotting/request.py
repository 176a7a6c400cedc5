"""What a figure is asked to show."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Literal

from hmlc_cli.data.codes import RowChoice
from hmlc_cli.errors import UsageError, counted
from hmlc_cli.reading.opening import Source, Spec
from hmlc_cli.settings import internal, setting
from hmlc_cli.workflows.scoring.settings import THRESHOLD_HELP, Threshold, parse_threshold


@dataclass(frozen=True)
class Request:
    """The inputs, and each `hmlc plot` flag under its own name. None or empty leaves it to the figure."""

    inputs: Sequence[Spec] = internal(())
    x: str | None = setting(None, "metric: the tag along x. convergence, training: seconds.", metavar="TAG")
    rows: RowChoice | None = setting(None, "The rows to grade or show. Default: any test rows.")
    cells: Literal["all", "hidden"] | None = setting(None, "Grade all cells, or those that `hmlc mask` hid.")
    assigned: bool = setting(False, "Grade against the classes as assigned, without their ancestors.")
    depth: int | None = setting(None, "pr, hierarchy: stop at this level.", least=1)
    top: int | None = setting(None, "Labels per image, or leaves in a confusion matrix.", least=1, most=500)
    limit: int | None = setting(None, "How many images.", least=1, most=500)
    pick: Literal["random", "best", "worst"] | None = setting(
        None, "images: choose at random (the default), or by each row's AP."
    )
    maps: Literal["tokens", "head"] | None = setting(
        None, "attention: the label tokens' (the default), or an attentive head's."
    )
    model: str | None = setting(None, "embeddings, attention: a model from train-maple.", metavar="FILE")
    projection: Literal["umap", "tsne", "pca"] | None = setting(
        None, "embeddings: how to reach the plane. Default: umap."
    )
    seed: int = setting(0, "Fixes every random choice.")
    name: Sequence[str] = setting((), "What to call an input. Give one for each.", metavar="TEXT", parser=str)
    by: Sequence[str] = setting((), "metric: a line for each. Default: all but the seed.", metavar="TAG,TAG")
    metrics: Sequence[str] = setting(
        (),
        "metric: as in compare. training: keys of metrics.jsonl. "
        "hierarchy: auprc (the default), roc_auc, precision, recall, f1 or prevalence.",
        metavar="A,B",
    )
    truth: str | None = setting(None, "The true labels. Default: each data file's /truth.", metavar="FILE")
    threshold: Sequence[Threshold] = setting(
        (), f"{THRESHOLD_HELP} Give one, or one for each input.", metavar="T|stored", parser=parse_threshold
    )
    id: Sequence[str] = setting((), "Use this row's image. Repeatable.", metavar="ID", parser=str)
    classes: Sequence[str] = setting(
        (), "attention: the tokens to show, as A,B.", metavar="CLASSES", parser=str
    )
    hierarchy: str | None = internal(None)
    image_root: str | None = internal(None)
    closing: ExitStack = field(default_factory=ExitStack, metadata={"setting": None})  # the open files

    def names(self) -> list[str]:
        """What to call each input in a legend. No two are alike."""
        if self.name and len(self.name) != len(self.inputs):
            raise UsageError(f"{counted(len(self.inputs), 'input')} and --name: give one for each, in order")
        names = list(self.name) or [
            item.name if isinstance(item, Source) else str(item) for item in self.inputs
        ]
        return [name if names.count(name) == 1 else f"{name} ({i})" for i, name in enumerate(names, 1)]

    def only_input(self) -> Spec:
        if len(self.inputs) > 1:
            raise UsageError(f"this figure takes one input, not {len(self.inputs)}; plot each by itself")
        return self.inputs[0]
