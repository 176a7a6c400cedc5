"""`hmlc predict`."""

from typing import Annotated

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.images import (
    CacheDir,
    DataOrImages,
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
from hmlc_cli.commands.common.streams import check_binary_output, write_file
from hmlc_cli.commands.common.training import Assigned, Top
from hmlc_cli.data.codes import RowChoice


def command(
    model: Annotated[str, typer.Option(metavar="FILE", help="A model file; - reads stdin.")],
    sources: DataOrImages = None,
    output: Output = "-",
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
    """Score a data file, or loose images, with a trained model.

    It needs no network and no file but the model. Classes are matched by key, and rows that were not
    asked for get NaN. For one folder the ids are relative paths; otherwise they are the paths as given.
    Every visible GPU is used. A sparse model of text, or a model on an image-text backbone, also scores the
    classes that it has never seen, in the file or in --hierarchy, by their names; only for those does the
    latter need its backbone again.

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
    with (
        ModelFile.open(model) as file,
        open_data_or_images(sources, file.attrs("preprocessing").get("bands")) as whole,
    ):
        trained, data = Trained(file), tiled(whole, rows, tile, stride, image_root)
        renames = parse_renames(rename, hierarchy)
        prediction.adopt_classes(data, trained, load_hierarchy(hierarchy) if hierarchy else None, renames)
        chosen = prediction.choose_rows(data, "all" if tile else rows)
        runtime = Runtime(
            device, precision or "auto", batch_size, image_root, cache_dir, top=top, stages=console.progress
        )
        write_file(prediction.predict(trained, data, chosen, runtime, cohere, part, assigned), output)
