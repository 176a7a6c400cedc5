"""What a figure is asked to show."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Literal

from hmlc_cli.data.codes import RowChoice
from hmlc_cli.errors import UsageError, counted
from hmlc_cli.progress import Progress, silent
from hmlc_cli.reading.opening import Source, Spec


@dataclass(frozen=True)
class Request:
    """The inputs, and each `hmlc plot` flag under its own name. None or empty leaves it to the figure."""

    inputs: Sequence[Spec]
    name: Sequence[str] = ()
    x: str | None = None
    by: Sequence[str] = ()
    metrics: Sequence[str] = ()
    truth: Spec | None = None
    hierarchy: Spec | None = None
    rows: RowChoice | None = None
    cells: Literal["all", "hidden"] | None = None
    assigned: bool = False
    threshold: Sequence[float | Literal["stored"]] = ()
    depth: int | None = None
    top: int | None = None
    id: Sequence[str] = ()
    limit: int | None = None
    pick: Literal["random", "best", "worst"] | None = None
    classes: Sequence[str] = ()
    maps: Literal["tokens", "head"] | None = None
    model: str | None = None
    projection: Literal["umap", "tsne", "pca"] | None = None
    image_root: str | None = None
    seed: int = 0
    progress: Progress = silent
    closing: ExitStack = field(default_factory=ExitStack)  # the files that stay open while it is drawn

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
