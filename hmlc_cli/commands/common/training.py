"""Options and handling that the commands which train share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.images import CacheDir, Device, open_data_or_images
from hmlc_cli.commands.common.options import HierarchyOption, ImageRoot, Rename, Seed, option, parse_pairs
from hmlc_cli.commands.common.streams import read_data, write_file
from hmlc_cli.errors import UsageError
from hmlc_cli.interruption import Interrupted
from hmlc_cli.settings import as_key, as_text

if TYPE_CHECKING:
    from hmlc_cli.data.datafile import DataFile
    from hmlc_cli.data.modelfile import ModelFile
    from hmlc_cli.learners.contract import Learner, Runtime
    from hmlc_cli.learners.stored import Trained

INTERRUPTED = 75  # EX_TEMPFAIL

Config = Annotated[
    str | None, typer.Option(metavar="YAML", help="A mapping of settings. The command line wins over it.")
]
Groups = Annotated[
    str | None, typer.Option(metavar="FILE", help="An `id, group` table. A group stays on one side.")
]
Top = Annotated[
    int | None, typer.Option(min=1, metavar="K", help="Keep each row's K best classes and their ancestors.")
]
Confidence = Annotated[float, typer.Option(metavar="C", help="The chance that the promise holds.")]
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

    method: str = option("auto", "One of those that `hmlc train --list` shows.", "NAME")
    set_: list[str] | None = option(None, "Give one setting. Repeatable.", "KEY=VALUE")
    config: Config = None
    tune: list[str] | None = option(None, "Choose a setting among these on held-out labels.", "KEY=A,B")
    refit: bool | None = option(None, "Fit the validation rows too. Default: only with auto.")
    seed: Seed = 0

    def learner(self, **more: str) -> Learner:
        from hmlc_cli.learners.registry import make_learner

        more |= {name: as_text(getattr(self, name)) for name in history.given("seed", "refit")}
        pairs = [*(self.set_ or ()), *(f"{key}={value}" for key, value in more.items())]
        given = parse_pairs(pairs, "--set")
        if both := set(map(as_key, given)) & set(map(as_key, self.grid())):
            raise UsageError(f"{min(both)} is given twice; either set it or tune it")
        if not history.given("seed"):
            history.resolve(seed=None)
        return make_learner(self.method, given, self.config)

    def grid(self) -> dict[str, list[str]]:
        return {key: text.split(",") for key, text in parse_pairs(self.tune, "--tune").items()}


@dataclass(frozen=True)
class Training:
    """What a model of any method is to be good at, and what it learns from besides the data file."""

    aim: Literal["f1_micro", "f1_macro"] | None = option(
        None, "Default: f1_micro, or as --init. f1_macro counts rare classes as much as common ones."
    )
    paths: Paths = "auto"
    precision: str | None = option(
        None,
        "Promise that this share of the answers is right. A word like bf16 sets MAPLE's arithmetic.",
        "P",
    )
    recall: float | None = option(None, "Promise to find this share of the true classes.", "R")
    confidence: Confidence = 0.95
    teacher: str | None = option(None, "Another model's scores, as MAPLE's targets in unknown cells.", "FILE")
    init: str | None = option(None, "Continue from this sparse or maple model. Classes may differ.", "MODEL")
    hierarchy: HierarchyOption = None
    rename: Rename = None

    @property
    def arithmetic(self) -> dict[str, str]:
        """MAPLE's setting of the same name, if --precision names a format of numbers."""
        return {"precision": self.precision} if self.precision in ("auto", "fp32", "bf16", "fp16") else {}

    @contextmanager
    def opened(self, source: str) -> Iterator[tuple[DataFile, dict[str, Any]]]:
        """The data, and the keywords for `train` or `prepare`."""
        from hmlc_cli.data.modelfile import ModelFile
        from hmlc_cli.data.rules import Aim
        from hmlc_cli.workflows.prior import read_prior

        try:
            level = None if self.precision is None or self.arithmetic else float(self.precision)
        except ValueError:
            raise UsageError(f"--precision {self.precision}: give a share, such as 0.95") from None
        aim = Aim(self.aim, self.paths, level, self.recall, self.confidence)
        with (
            read_data(source, self.hierarchy, self.rename) as data,
            ModelFile.open(self.init) if self.init else nullcontext() as earlier,
        ):
            prior = read_prior(self.teacher, data) if self.teacher else None
            yield data, {"aim": aim, "earlier": earlier, "prior": prior}


def write_model(file: ModelFile, output: str, *flags: str) -> None:
    """With the flags of `Training` and any others that were given, in the command that makes it again."""
    repeated = [*(field.name for field in fields(Training)), "image_root", *flags]
    file.root_attrs["command"] += history.flags(*history.given(*repeated))
    console.log.info("the rule: %s", file.rule().describe())
    write_file(file, output)


@dataclass(frozen=True)
class NewRows:
    """What a table of new rows may leave open. For anything more, `hmlc import` it first."""

    text: list[str] | None = option(None, "A table's text, if its columns have other names.", "COLUMNS")
    id_column: str | None = option(None, "A table's column of ids.", "COLUMN")
    decimal: Literal["point", "comma"] | None = option(None, "A table's decimal mark.")

    def open(self, sources: list[str], trained: Trained) -> DataFile:
        """A data file, or the table or images that a model is to read as one."""
        from hmlc_cli.images.rows import names_images
        from hmlc_cli.reading.read import options_from_flags
        from hmlc_cli.workflows.prediction import open_rows

        reads_table = "text" in trained.kinds or (
            "features" in trained.kinds and not names_images(sources[0])
        )
        if reads_table and len(sources) == 1:
            return open_rows(sources[0], trained, options_from_flags(vars(self)))
        return open_data_or_images(sources, trained.file.attrs("preprocessing").get("bands"))


@dataclass(frozen=True)
class Launch:
    """Where a model of images is trained."""

    image_root: ImageRoot = None
    cache_dir: CacheDir = None
    device: Device = "auto"
    nproc: int | None = option(None, "Processes on each node. Default: one per GPU, or 1.", "N", min=1)


@dataclass(frozen=True)
class ClusterLaunch(Launch):
    run_dir: str | None = option(None, "Keep MAPLE's settings, metrics and checkpoint here.", "DIR")
    nodes: int | None = option(None, "Default: SLURM's, or 1.", "N", min=1)
    node_rank: int | None = option(None, "This node, from 0. Default: SLURM_NODEID.", "I", min=0)
    rendezvous: str | None = option(None, "Node 0's address. Not needed under SLURM.", "HOST:PORT")


@contextmanager
def running(launch: Launch, output: str, **more: Any) -> Iterator[Runtime]:
    """The runtime for a block that trains and then writes its result."""
    from hmlc_cli.learners.contract import NotLeading, Runtime

    try:
        with ExitStack() as stack:
            yield Runtime(**vars(launch), output=output, until_saved=stack, **more)
    except NotLeading:
        pass
    except Interrupted:
        console.log.warning("interrupted; run the same command again to resume")
        raise typer.Exit(INTERRUPTED) from None
