"""`hmlc predict`."""

from hmlc_cli.commands.common.images import CacheDir, Device, ForwardBatch, Precision, Stride, Tile, tiled
from hmlc_cli.commands.common.options import (
    DataOutput,
    HierarchyOption,
    ImageRoot,
    Rename,
    ShardOption,
    argument,
    option,
    parse_renames,
)
from hmlc_cli.commands.common.streams import write_file
from hmlc_cli.commands.common.training import Assigned, NewRows, Top
from hmlc_cli.data.codes import RowChoice


def command(
    sources: list[str] = argument(
        ["-"], "A data file, a table or records (- or nothing reads stdin); or images.", "[FILE]..."
    ),
    output: DataOutput = "-",
    *,
    model: str = option(..., "A model file; - reads stdin.", "FILE"),
    table: NewRows,
    rows: RowChoice | None = option(None, "The rows to score. Default: any test rows, else all."),
    cohere: bool = option(True, "Raise each parent to its highest child, or with one path to their sum."),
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

    part, renames = None if shard is None else Shard.parse(shard), parse_renames(rename, hierarchy)
    runtime = Runtime(device, precision or "auto", batch_size, image_root, cache_dir, top=top)
    with ModelFile.open(model) as file, table.open(sources, trained := Trained(file)) as whole:
        data = tiled(whole, rows, tile, stride, image_root)
        prediction.adopt_classes(data, trained, load_hierarchy(hierarchy) if hierarchy else None, renames)
        chosen = prediction.choose_rows(data, "all" if tile else rows)
        write_file(prediction.predict(trained, data, chosen, runtime, cohere, part, assigned), output)
