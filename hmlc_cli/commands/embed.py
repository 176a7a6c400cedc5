"""`hmlc embed`."""

from contextlib import ExitStack
from typing import Annotated

import typer

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.images import (
    Backbone,
    DataOrImages,
    Device,
    ForwardBatch,
    ImageSize,
    Precision,
    Stride,
    Tile,
    WhiteLevel,
    open_data_or_images,
    tiled,
)
from hmlc_cli.commands.common.options import ImageRoot, Output, ShardOption, check_inputs
from hmlc_cli.commands.common.streams import check_binary_output, read_data, write_file
from hmlc_cli.errors import HmlcError, UsageError


def command(
    sources: DataOrImages = None,
    output: Output = "-",
    backbone: Backbone = None,
    text_model: Annotated[
        str | None,
        typer.Option(metavar="NAME_OR_PATH", help="Embed /text with this sentence-transformers model."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use a model from train-maple in place of --backbone.")
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(
            metavar="DATA_FILE", help="Embed as this file's /features were, with its band statistics."
        ),
    ] = None,
    image_size: ImageSize = None,
    white_level: WhiteLevel = None,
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

    Examples:
      hmlc embed aid.h5 | hmlc knn-graph --scale l2 | hmlc solve-mlmg | hmlc score
      hmlc embed aid.h5 --model model.h5 -o features.h5
    """
    from hmlc_cli.data.modelfile import ModelFile
    from hmlc_cli.data.shards import Shard
    from hmlc_cli.images.rows import image_source
    from hmlc_cli.learners.inputs import Inputs
    from hmlc_cli.learners.stored import Trained
    from hmlc_cli.maple.launch.devices import cpu_has_bf16, require_extra, visible_devices
    from hmlc_cli.maple.pretrained.sentences import MULTILINGUAL, embed_texts
    from hmlc_cli.maple.settings import resolve_settings
    from hmlc_cli.workflows.prediction import choose_rows, store_rows

    require_extra()
    reading = {"backbone": backbone, "image_size": image_size, "white_level": white_level}
    if model is not None and any(value is not None for value in (like, *reading.values())):
        raise UsageError("--model fixes --backbone, --image-size, --white-level and --like; leave them out")
    check_inputs(model, like, *(sources or ["-"]))
    earlier = None
    if like is not None:
        with read_data(like) as other:
            earlier = other.attrs("features")
        text_model = text_model or earlier.get("text_model")
        if not {"backbone", "text_model"} & set(earlier):
            raise HmlcError(f"{like} has no /features from `hmlc embed --backbone`; give a file that has")
        if any(value is not None for value in (image_size, white_level)):
            raise UsageError("--like fixes --image-size and --white-level; leave them out")
        reading = {name: value or earlier.get(name) for name, value in reading.items()}
    settings = resolve_settings(None, reading | {"preset": "fast"}, has_gpu=False)
    part = None if shard is None else Shard.parse(shard)
    check_binary_output(output)
    with ExitStack() as files:
        file = None if model is None else files.enter_context(ModelFile.open(model))
        bands = (file.attrs("preprocessing") if file else earlier or {}).get("bands")
        data = tiled(
            files.enter_context(open_data_or_images(sources, bands)), "all", tile, stride, image_root
        )
        reads_text = text_model is not None or (data.has("text") and not data.has("images"))
        if reads_text and (model or image_size or white_level or (backbone and text_model)):
            raise UsageError(
                "for text, give only --text-model; --model, --image-size and the like are for images"
            )
        from hmlc_cli.maple.inference import Runtime, embed_with_backbone, embed_with_model

        rows = choose_rows(data, "all")[part.part(data.n_rows) if part else slice(None)]
        with console.progress("embedding") as progress:
            devices = visible_devices(device)
            if precision in (None, "auto") and devices == ["cpu"] and cpu_has_bf16():
                precision = "bf16"
                history.resolve(precision=precision)
            runtime = Runtime(devices, precision or "auto", batch_size, progress)
            if reads_text:
                name, texts = text_model or backbone or MULTILINGUAL, data.text()
                history.resolve(**{"backbone" if backbone else "text_model": name})
                chosen = [texts[row] for row in rows]
                features = embed_texts(chosen, name, devices[0], runtime.precision, batch_size, progress)
                attrs = {"text_model": name}
            elif file is None:
                images = image_source(data, image_root)
                history.resolve(backbone=settings.backbone, image_size=settings.image_size)
                features, attrs = embed_with_backbone(settings, images, data.split(), rows, runtime, earlier)
            else:
                features, attrs = embed_with_model(file, image_source(data, image_root), rows, runtime)
                attrs |= Trained(file).record_in(data, Inputs.of(data, ())).store(data)
        write_file(store_rows(data, "features", rows, features, attrs, part), output)
