"""Rows to batches of pixels: resizing, appendix A.2's augmentation, and decoding ahead in threads."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor

from hmlc_cli.images.source import ImageSource

CROP_AREA = (0.8, 1.0)
CROP_ASPECT = 4 / 3
JITTER = 0.2
_BATCHES_AHEAD = 3
_BICUBIC = Image.Resampling.BICUBIC

Row = TypeVar("Row")


def load_pixels(
    source: ImageSource, row: int, side: int, random: np.random.Generator | None = None
) -> Tensor:
    """The whole image resized, or with `random` an augmented view of it.

    A picture gives 3 x side x side bytes, and measurements bands x side x side floats in their own units.
    """
    if source.statistics is not None:
        return _resize_bands(source.measurements(row), source.statistics.mean, side, random)
    image = source.image(row, at_least=2 * side)
    image = image.resize((side, side), _BICUBIC) if random is None else _augment(image, side, random)
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def prefetch(
    load: Callable[[Row], Tensor], batches: Iterable[Sequence[Row]], threads: int
) -> Generator[Tensor, None, None]:
    """Each batch's rows, loaded and stacked, while later batches load in the background.

    Decoding and resizing release the interpreter lock. Threads, unlike worker processes, receive no signals,
    need no shared memory and cannot be orphaned.
    """
    pool = ThreadPoolExecutor(threads)
    pending: deque[list[Future[Tensor]]] = deque()
    try:
        for rows in batches:
            pending.append([pool.submit(load, row) for row in rows])
            if len(pending) > _BATCHES_AHEAD:
                yield _stack(pending.popleft())
        while pending:
            yield _stack(pending.popleft())
    finally:
        pool.shutdown(cancel_futures=True)


def in_batches(rows: list[int], size: int) -> list[list[int]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _stack(rows: list[Future[Tensor]]) -> Tensor:
    # In NumPy, since under bf16 autocast torch refuses to stack half-precision tokens.
    return torch.from_numpy(np.stack([row.result().numpy() for row in rows]))


def _resize_bands(
    values: NDArray, means: list[float], side: int, random: np.random.Generator | None
) -> Tensor:
    """A gap takes its band's mean. There is no colour jitter, since the levels are what was measured."""
    box = None if random is None else _crop(values.shape[2], values.shape[1], random)
    planes = (
        Image.fromarray(np.nan_to_num(plane, nan=mean)) for plane, mean in zip(values, means, strict=True)
    )
    resized = torch.from_numpy(
        np.stack([np.asarray(plane.resize((side, side), _BICUBIC, box)) for plane in planes])
    )
    return resized.flip(2) if random is not None and random.random() < 0.5 else resized


def _crop(
    whole_width: int, whole_height: int, random: np.random.Generator
) -> tuple[float, float, float, float]:
    # Shares of the two sides, so that a crop of a wide photograph matches the whole one seen at prediction.
    area = random.uniform(*CROP_AREA)
    most = min(math.log(CROP_ASPECT), -math.log(area))
    aspect = math.exp(random.uniform(-most, most))
    width = whole_width * min(1, math.sqrt(area * aspect))
    height = whole_height * min(1, math.sqrt(area / aspect))
    left, top = random.uniform(0, whole_width - width), random.uniform(0, whole_height - height)
    return left, top, min(left + width, whole_width), min(top + height, whole_height)


def _augment(image: Image.Image, side: int, random: np.random.Generator) -> Image.Image:
    """A random resized crop, a horizontal flip and colour jitter.

    torchvision's transforms draw from a global generator, which threads would consume in any order.
    """
    image = image.resize((side, side), _BICUBIC, _crop(*image.size, random))
    if random.random() < 0.5:
        image = ImageOps.mirror(image)
    enhancers = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
    for index in random.permutation(len(enhancers)):
        image = enhancers[index](image).enhance(random.uniform(1 - JITTER, 1 + JITTER))
    return image
