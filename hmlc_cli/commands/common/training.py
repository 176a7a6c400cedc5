"""Options and handling that the commands which train share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.images import CacheDir, Device
from hmlc_cli.commands.common.options import ImageRoot, Seed, parse_pairs
from hmlc_cli.errors import UsageError
from hmlc_cli.interruption import Interrupted

if TYPE_CHECKING:
    from hmlc_cli.data.modelfile import ModelFile
    from hmlc_cli.learners.contract import Learner, Runtime
    from hmlc_cli.workflows.deciding.learning import Aim

INTERRUPTED = 75  # EX_TEMPFAIL


def _option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


Config = Annotated[str | None, _option("YAML", "A mapping of settings. The command line wins over it.")]
Teacher = Annotated[
    str | None, _option("FILE", "Another model's scores, as MAPLE's soft targets for unknown training cells.")
]
Init = Annotated[
    str | None, _option("MODEL", "Continue from this model, of sparse or maple. The classes may differ.")
]
RunDir = Annotated[str | None, _option("DIR", "Keep MAPLE's settings, metrics and checkpoint here.")]
Groups = Annotated[str | None, _option("FILE", "An `id, group` table. A group stays on one side.")]
Top = Annotated[int | None, _option("K", "Keep each row's K best classes and their ancestors.", min=1)]
Confidence = Annotated[float, _option("C", "The chance that the promise holds.")]
Paths = Annotated[
    Literal["auto", "one", "many"],
    typer.Option(help="one: siblings exclude one another. auto: as nearly all the labelled rows show."),
]
Assigned = Annotated[
    bool,
    typer.Option(
        "--assigned",
        help="Score the chance that a class is itself assigned; a parent may then be below its child.",
    ),
]


@dataclass(frozen=True)
class Method:
    """Which learner, with which settings."""

    method: Annotated[str, _option("NAME", "One of those that `hmlc train --list` shows.")] = "auto"
    set_: Annotated[list[str] | None, _option("KEY=VALUE", "Give one setting. Repeatable.", "--set")] = None
    config: Config = None
    tune: Annotated[
        list[str] | None, _option("KEY=A,B", "Choose a setting among these on held-out labels. Repeatable.")
    ] = None
    refit: Annotated[
        bool | None, typer.Option(help="Fit the validation rows too. Default: only with auto.")
    ] = None
    seed: Seed = 0

    def learner(self, **more: str) -> Learner:
        from hmlc_cli.learners.registry import make_learner

        pairs = [pair for item in self.set_ or () for pair in parse_pairs([item], "--set").items()]
        pairs += [(name, str(getattr(self, name)).lower()) for name in history.given("seed", "refit")]
        given = dict(more)
        for key, value in pairs:
            if given.setdefault(key.replace("-", "_"), value) != value or key in self.grid():
                raise UsageError(f"the setting {key} is given twice; give it once")
        if not history.given("seed"):
            history.resolve(seed=None)
        return make_learner(self.method, given, self.config)

    def grid(self) -> dict[str, list[str]]:
        return {key: text.split(",") for key, text in parse_pairs(self.tune, "--tune").items()}


@dataclass(frozen=True)
class Answers:
    """What the model's decision rule is to be good at."""

    aim: Annotated[
        Literal["f1_micro", "f1_macro"] | None,
        typer.Option(
            help="Default: f1_micro, or as --init. f1_macro counts rare classes as much as common ones."
        ),
    ] = None
    paths: Paths = "auto"
    precision: Annotated[
        str | None,
        _option(
            "P",
            "Promise that this share of the answers is right. A word such as bf16 sets MAPLE's arithmetic.",
        ),
    ] = None
    recall: Annotated[float | None, _option("R", "Promise to find this share of the true classes.")] = None
    confidence: Confidence = 0.95

    @property
    def arithmetic(self) -> dict[str, str]:
        """MAPLE's setting of the same name, if --precision names a format of numbers."""
        return {"precision": self.precision} if self.precision in ("auto", "fp32", "bf16", "fp16") else {}

    def wanted(self) -> Aim:
        from hmlc_cli.workflows.deciding.learning import Aim

        try:
            level = None if self.precision is None or self.arithmetic else float(self.precision)
        except ValueError:
            raise UsageError(f"--precision {self.precision}: give a share, such as 0.95") from None
        return Aim.of(self.aim, self.paths, level, self.recall, self.confidence)

    @staticmethod
    def flags() -> str:
        """Those that were given, as they would follow a command."""
        return history.flags(*history.given("aim", "paths", "precision", "recall", "confidence"))


@dataclass(frozen=True)
class Launch:
    """Where a model of images is trained."""

    image_root: ImageRoot = None
    cache_dir: CacheDir = None
    device: Device = "auto"
    nproc: Annotated[
        int | None, _option("N", "Processes on each node. Default: one per GPU, or 1.", min=1)
    ] = None


@dataclass(frozen=True)
class ClusterLaunch(Launch):
    run_dir: RunDir = None
    nodes: Annotated[int | None, _option("N", "Default: SLURM's, or 1.", min=1)] = None
    node_rank: Annotated[int | None, _option("I", "This node, from 0. Default: SLURM_NODEID.", min=0)] = None
    rendezvous: Annotated[str | None, _option("HOST:PORT", "Node 0's address. Not needed under SLURM.")] = (
        None
    )


def open_earlier(path: str | None) -> AbstractContextManager[ModelFile | None]:
    from hmlc_cli.data.modelfile import ModelFile

    return nullcontext() if path is None else ModelFile.open(path)


@contextmanager
def running(launch: Launch, output: str, **more: Any) -> Iterator[Runtime]:
    """The runtime for a block that trains and then writes its result."""
    from hmlc_cli.learners.contract import NotLeading, Runtime

    try:
        with ExitStack() as stack:
            yield Runtime(**vars(launch), output=output, stages=console.progress, until_saved=stack, **more)
    except NotLeading:
        pass
    except Interrupted:
        console.log.warning("interrupted; run the same command again to resume")
        raise typer.Exit(INTERRUPTED) from None
