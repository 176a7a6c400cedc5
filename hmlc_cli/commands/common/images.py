"""Options and input that the image commands share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hmlc_cli.errors import UsageError

if TYPE_CHECKING:
    from hmlc_cli.data.datafile import DataFile

Device = Annotated[
    str, typer.Option("--device", metavar="DEVICE", help="auto, cpu, cuda (every visible GPU) or cuda:N.")
]
Precision = Annotated[
    Literal["auto", "fp32", "bf16", "fp16"] | None,
    typer.Option(
        "--precision",
        help="Default: auto. A GPU takes bf16, or else fp16; a CPU fp32, but bf16 in embed if it has it.",
    ),
]
ForwardBatch = Annotated[
    int | None,
    typer.Option(
        "--batch-size", min=1, metavar="N", help="Rows at a time. Default: 64 per GPU, fewer on a CPU."
    ),
]
CacheDir = Annotated[
    str | None,
    typer.Option(
        "--cache-dir", metavar="DIR", help="Keep the frozen blocks' output here, for other runs to reuse."
    ),
]


Tile = Annotated[
    int | None,
    typer.Option(
        "--tile", min=1, metavar="PIXELS", help="One row for each square of this side in a large image."
    ),
]
Stride = Annotated[
    int | None,
    typer.Option("--stride", min=1, metavar="PIXELS", help="From one tile to the next. Default: --tile."),
]


def open_data_or_images(arguments: Sequence[str], bands: object = None) -> DataFile:
    """A data file as it is, or a new one for loose images. `bands` are those that a model has stored."""
    from hmlc_cli.data.datafile import DataFile
    from hmlc_cli.images.bands import names_files, read_bands
    from hmlc_cli.images.rows import data_for_images, names_images

    others = [argument for argument in arguments if not names_images(argument)]
    if not others:
        return data_for_images(arguments, names_files(read_bands(bands)))
    if len(arguments) > 1:
        raise UsageError(f"{others[0]} is not an image or a folder; give one data file, or only images")
    return DataFile.open(arguments[0])


def tiled(
    data: DataFile, rows: str | None, tile: int | None, stride: int | None, image_root: str | None
) -> DataFile:
    """With --tile, the tiles of the images in `rows`; otherwise `data`."""
    if tile is None:
        if stride is not None:
            raise UsageError("--stride is the step between tiles; give --tile too")
        return data
    from hmlc_cli.images.rows import tile_images
    from hmlc_cli.workflows.prediction import choose_rows

    return tile_images(data, choose_rows(data, rows), tile, stride or tile, image_root)
