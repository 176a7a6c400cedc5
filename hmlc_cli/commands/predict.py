"""`hmlc predict`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.images import (
    CacheDir,
    Device,
    ForwardBatch,
    Precision,
    Stride,
    Tile,
    open_data_or_images,
    tiled,
)
from hmlc_cli.commands.common.options import (
    HierarchyOption,
    ImageRoot,
    Output,
    Rename,
    ShardOption,
    check_inputs,
    parse_renames,
)
from hmlc_cli.commands.common.reading import columns_option
from hmlc_cli.commands.common.streams import check_binary_output, write_file
from hmlc_cli.commands.common.training import Assigned, Top
from hmlc_cli.data.codes import RowChoice

if TYPE_CHECKING:
    from hmlc_cli.data.datafile import DataFile
    from hmlc_cli.learners.stored import Trained

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[FILE]...",
        help="A data file, a table or records (- or nothing reads stdin); or image files and folders.",
        show_default=False,
    ),
]


@dataclass(frozen=True)
class Table:
    """What a table of new rows may leave open. For anything more, `hmlc import` it first."""

    text: Annotated[list[str] | None, columns_option("A table's text, if its columns have other names.")] = (
        None
    )
    id_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="A table's column of ids.")] = None
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="A table's decimal mark.")] = None


def command(
    model: Annotated[str, typer.Option(metavar="FILE", help="A model file; - reads stdin.")],
    sources: Sources = None,
    output: Output = "-",
    *,
    table: Table,
    rows: Annotated[
        RowChoice | None,
        typer.Option(help="The rows to score. Default: the test rows if there are any, else all."),
    ] = None,
    cohere: Annotated[
        bool, typer.Option(help="Raise each parent to its highest child, or with one path to their sum.")
    ] = True,
    top: Top = None,
    assigned: Assigned = False,
    tile: Tile = None,
    stride: Stride = None,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    image_root: ImageRoot = None,
    device: Device = "auto",
    precision: Precision = None,
    batch_size: ForwardBatch = None,
    cache_dir: CacheDir = None,
    shard: ShardOption = None,
) -> None:
    """Score a data file, a table or loose images with a trained model.

    It needs no network and no file but the model, which finds its columns in a table or in records by name.
    The scores carry the model's decision rule, for `hmlc export --decided`. Rows that were not asked for get
    NaN. For one folder the ids are relative paths; otherwise they are the paths as given. Every visible GPU
    is used.

    Classes are matched by key, so with a new release of the vocabulary, in the file or in --hierarchy, an old
    model predicts in its terms. A class that the model has never seen ranks last. A sparse model of text, or
    a model on an image-text backbone, scores it by its name; only then does the latter need its backbone.

    With --tile, each row is a tile, and its id ends in its position: scene.tif#xywh=LEFT,TOP,WIDTH,HEIGHT.
    A TIFF is then read in parts, so it may be larger than memory.

    Examples:
      hmlc predict aid.h5 --model model.h5 | hmlc score
      hmlc predict new_tiles/ --model model.h5 | hmlc export --top 5 --leaves
      hmlc predict new_tiles/tile0.png --model model.h5 --tile 32 --stride 16 | hmlc export --top 1 --leaves
    """
    from hmlc_cli.data.modelfile import ModelFile
    from hmlc_cli.data.shards import Shard
    from hmlc_cli.learners.contract import Runtime
    from hmlc_cli.learners.stored import Trained
    from hmlc_cli.reading.vocabularies.load import load_hierarchy
    from hmlc_cli.workflows import prediction

    check_inputs(model, hierarchy, *(sources or ["-"]))
    part = None if shard is None else Shard.parse(shard)
    check_binary_output(output)
    with ModelFile.open(model) as file, _open(sources or ["-"], trained := Trained(file), table) as whole:
        data = tiled(whole, rows, tile, stride, image_root)
        renames = parse_renames(rename, hierarchy)
        prediction.adopt_classes(data, trained, load_hierarchy(hierarchy) if hierarchy else None, renames)
        chosen = prediction.choose_rows(data, "all" if tile else rows)
        runtime = Runtime(
            device, precision or "auto", batch_size, image_root, cache_dir, top=top, stages=console.progress
        )
        write_file(prediction.predict(trained, data, chosen, runtime, cohere, part, assigned), output)


def _open(sources: list[str], trained: "Trained", table: Table) -> "DataFile":
    from hmlc_cli.images.rows import names_images
    from hmlc_cli.reading.read import options_from_flags
    from hmlc_cli.workflows.prediction import open_rows

    reads_columns = "text" in trained.kinds or ("features" in trained.kinds and not names_images(sources[0]))
    if reads_columns and len(sources) == 1:
        return open_rows(sources[0], trained, options_from_flags(asdict(table)))
    return open_data_or_images(sources, trained.file.attrs("preprocessing").get("bands"))
