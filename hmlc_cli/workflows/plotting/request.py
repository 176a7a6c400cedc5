"""What a figure is asked to show."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Literal

from hmlc_cli.data.codes import RowChoice
from hmlc_cli.errors import UsageError, counted
from hmlc_cli.progress import Progress, silent
from hmlc_cli.reading.opening import Source, Spec
from hmlc_cli.settings import internal, setting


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
    # The command parses these itself.
    name: Sequence[str] = internal(())
    by: Sequence[str] = internal(())
    metrics: Sequence[str] = internal(())
    truth: Spec | None = internal(None)
    hierarchy: Spec | None = internal(None)
    threshold: Sequence[float | Literal["stored"]] = internal(())
    id: Sequence[str] = internal(())
    classes: Sequence[str] = internal(())
    image_root: str | None = internal(None)
    progress: Progress = internal(silent)
    closing: ExitStack = field(default_factory=ExitStack, metadata={"setting": None})  # the open files

    def names(self) -> list[str]:
        """What to call each input in a legend. No two are alike."""
        if self.name and len(self.name) != len(self.inputs):
            raise UsageError(
                f"got {len(self.name)} of --name for {counted(len(self.inputs), 'input')}; "
                "give one for each, in order"
            )
        names = list(self.name) or [
            item.name if isinstance(item, Source) else str(item) for item in self.inputs
        ]
        return [name if names.count(name) == 1 else f"{name} ({i})" for i, name in enumerate(names, 1)]

    def only_input(self) -> Spec:
        if len(self.inputs) > 1:
            raise UsageError(f"this figure takes one input, not {len(self.inputs)}; plot each by itself")
        return self.inputs[0]
