"""`hmlc embed`."""

from contextlib import ExitStack

from hmlc_cli.commands.common import history
from hmlc_cli.commands.common.images import (
    Device,
    ForwardBatch,
    Precision,
    Stride,
    Tile,
    open_data_or_images,
    tiled,
)
from hmlc_cli.commands.common.options import DataOutput, ImageRoot, ShardOption, argument, option
from hmlc_cli.commands.common.streams import read_data, write_file
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.maple.settings import BACKBONE_HELP, WHITE_LEVEL_HELP


def command(
    sources: list[str] = argument(
        ["-"],
        "A data file (- or nothing reads stdin), or images, folders or tar shards of them.",
        "[DATA_FILE_OR_IMAGES]...",
    ),
    output: DataOutput = "-",
    backbone: str | None = option(None, BACKBONE_HELP, "NAME_OR_PATH"),
    text_model: str | None = option(
        None, "Embed /text with this sentence-transformers model.", "NAME_OR_PATH"
    ),
    model: str | None = option(None, "Use a model from train-maple in place of --backbone.", "FILE"),
    like: str | None = option(None, "Embed as this file's /features were, with its statistics.", "DATA_FILE"),
    image_size: int | None = option(None, "Resize images to N x N. Default: 224.", "N", min=1, max=4096),
    white_level: float | None = option(None, WHITE_LEVEL_HELP, "VALUE"),
    tile: Tile = None,
    stride: Stride = None,
    image_root: ImageRoot = None,
    device: Device = "auto",
    precision: Precision = None,
    batch_size: ForwardBatch = None,
    shard: ShardOption = None,
) -> None:
    """Turn images or text into /features with a pretrained backbone or a trained model.

    A row's features are the backbone's class token (for a CNN, each feature's maximum) followed by the mean
    of its patches. The default backbone is facebook/dinov2-small. Every visible GPU is used.

    A file with text and no images goes through a sentence-transformers model, on one device. The default is
    paraphrase-multilingual-MiniLM-L12-v2, which knows 50 languages.

    After `hmlc update`, only the new rows are embedded, in the way that the others were.

    Examples:
      hmlc embed aid.h5 | hmlc knn-graph --scale l2 | hmlc solve-mlmg | hmlc score
      hmlc embed aid.h5 --model model.h5 -o features.h5
    """
    from hmlc_cli.data.modelfile import ModelFile
    from hmlc_cli.data.shards import Shard
    from hmlc_cli.learners.contract import Runtime
    from hmlc_cli.maple.launch.devices import cpu_has_bf16, require_extra, visible_devices

    require_extra()
    from hmlc_cli.workflows.embedding import Embedder, embed

    if model is not None and any((like, backbone, text_model, image_size, white_level)):
        raise UsageError("--model fixes the backbone, --image-size, --white-level and --like; leave them out")
    recorded = None
    if like is not None:
        with read_data(like) as other:
            recorded = other.attrs("features")
        if not {"backbone", "text_model"} & set(recorded):
            raise HmlcError(f"{like} has no /features from `hmlc embed --backbone`; give a file that has")
        if image_size or white_level:
            raise UsageError("--like fixes --image-size and --white-level; leave them out")
    part = None if shard is None else Shard.parse(shard)
    with ExitStack() as files:
        file = None if model is None else files.enter_context(ModelFile.open(model))
        bands = (file.attrs("preprocessing") if file else recorded or {}).get("bands")
        data = files.enter_context(open_data_or_images(sources, bands))
        data = tiled(data, "all", tile, stride, image_root)
        if precision in (None, "auto") and visible_devices(device) == ["cpu"] and cpu_has_bf16():
            precision = "bf16"
            history.resolve(precision=precision)
        embedder = Embedder(backbone, text_model, image_size, white_level, file, recorded)
        result, attrs = embed(
            data, embedder, Runtime(device, precision or "auto", batch_size, image_root), part
        )
        if not backbone:
            history.resolve(**{name: attrs[name] for name in ("backbone", "text_model") if name in attrs})
        if "image_size" in attrs and not like:
            history.resolve(image_size=attrs["image_size"])
        write_file(result, output)
