"""Which regions of an image a model's scores rest on, found by covering each in turn."""

import numpy as np
import torch
from numpy.typing import NDArray

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import UsageError
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple.inference import source_for
from hmlc_cli.maple.inputs.pixels import load_pixels
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.progress import Progress, silent


@torch.no_grad()
def falls_when_covered(
    file: ModelFile, images: ImageSource, row: int, grid: int, device: str, progress: Progress = silent
) -> NDArray[np.float32]:
    """Grid x grid x classes: each coherent score, less that with one region in the image's median colour."""
    source, model = source_for(file, images), restore_model(file).to(device)
    side = model.settings.image_size
    if grid > side:
        raise UsageError(f"--grid {grid} is finer than the {side} x {side} pixels that {file.name} sees")
    pixels = load_pixels(source, row, side)
    colour, cuts = pixels.flatten(1).median(dim=1).values[:, None, None], np.arange(grid + 1) * side // grid
    whole, falls = model.scores(model(pixels[None].to(device))), []
    for y in range(grid):
        covered = pixels.repeat(grid, 1, 1, 1)
        for x in range(grid):
            covered[x, :, cuts[y] : cuts[y + 1], cuts[x] : cuts[x + 1]] = colour
        falls.append(whole - model.scores(model(covered.to(device))))
        progress(y + 1, grid)
    return np.stack(falls)
