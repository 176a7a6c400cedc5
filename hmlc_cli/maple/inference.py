"""Scores and features for images or texts, in batches, on every chosen device."""

from __future__ import annotations

import copy
import logging
import math
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hmlc_cli.data.codes import TRAIN
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.images.bands import read_bands, same_bands, stored_bands
from hmlc_cli.images.source import BandStatistics, ImageSource
from hmlc_cli.images.survey import check_images, survey_images
from hmlc_cli.maple.inputs.cache import TokenCache
from hmlc_cli.maple.inputs.pixels import in_batches, load_pixels, prefetch
from hmlc_cli.maple.inputs.texts import Texts
from hmlc_cli.maple.launch.devices import autocast, decoding_threads, forward_batch_size, resolve_precision
from hmlc_cli.maple.network.encoder import Encoder
from hmlc_cli.maple.network.image_encoders import make_image_encoder
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.pretrained.backbone import read_backbone, with_bands
from hmlc_cli.maple.settings import Settings
from hmlc_cli.maple.storage import Description, restore_model
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

STATISTICS_ROWS = 2000  # at most, from which `embed` takes the statistics of the bands

Network = TypeVar("Network", Maple, Encoder)
Source = ImageSource | Sequence[str]  # the images or the texts of all rows


@dataclass(frozen=True)
class Runtime:
    """Where and how the rows are run."""

    devices: Sequence[str] = ("cpu",)
    precision: str = "auto"
    batch_size: int | None = None
    progress: Progress = silent

    def chosen_precision(self) -> str:
        return resolve_precision(self.precision, torch.device(self.devices[0]))


@dataclass(frozen=True)
class _Work:
    rows: NDArray
    order: NDArray  # in which to take them
    load: Callable[[list[list[int]]], Generator[Tensor, None, None]]  # from batches of rows
    input: str = "images"


class Predictor:
    """A model file's network, which is built once for any number of calls."""

    def __init__(self, file: ModelFile) -> None:
        self.file, self.model = file, restore_model(file)

    def scores(
        self, source: Source, rows: NDArray, runtime: Runtime, cache_root: Path | None = None
    ) -> NDArray[np.float32]:
        """Probabilities of the model's classes, before they are made coherent."""
        model, work = self.model, self._work(source, rows, runtime, cache_root)
        logits = _run(model, Maple.forward, work, len(model.outputs.classes), runtime)
        return model.scores(torch.from_numpy(logits), coherent=False)

    def features(self, source: Source, rows: NDArray, runtime: Runtime) -> NDArray[np.float32]:
        """The trained encoder's class token joined to its mean patch."""
        work = self._work(source, rows, runtime, None)
        return _run(self.model, Maple.describe, work, 2 * self.model.encoder.width, runtime)

    def _work(self, source: Source, rows: NDArray, runtime: Runtime, cache_root: Path | None) -> _Work:
        model, settings = self.model, self.model.settings
        if not isinstance(source, ImageSource):
            texts = Texts(source, rows.tolist(), model.encoder.spec, settings.text_length)
            return _Work(rows, texts.by_length(rows), texts.load, "text")
        source = replace(source_for(self.file, source), threads=decoding_threads(runtime.devices))
        found = check_images(source, runtime.progress, rows.tolist(), settings.image_size)
        if cache_root is None or not model.encoder.frozen_blocks:
            return _on_images(partial(load_pixels, source, side=settings.image_size), rows, runtime)
        encoder, digests = (
            model.to(runtime.devices[0]).image_encoder,
            dict(zip(rows.tolist(), found, strict=True)),
        )
        cache = TokenCache(cache_root, encoder, source, digests, runtime.chosen_precision())
        cache.fill(rows.tolist(), runtime.progress)
        return _on_images(cache.read, rows, runtime)


def embed_with_backbone(
    settings: Settings,
    images: ImageSource,
    split: NDArray,
    rows: NDArray,
    runtime: Runtime,
    like: dict[str, Any] | None = None,
) -> tuple[NDArray[np.float32], dict[str, Any]]:
    """A pretrained backbone's class token joined to its mean patch, and the attributes that say how.

    `like` holds the attributes of earlier features, whose way of reading the bands is kept.
    """
    source = replace(images, white_level=settings.white_level, threads=decoding_threads(runtime.devices))
    side = settings.image_size
    loaded = read_backbone(settings.backbone, side)
    if like is None:
        # The same rows in every shard.
        training = np.flatnonzero(split == TRAIN)
        training = training[:: math.ceil(len(training) / STATISTICS_ROWS) or 1] if len(training) else rows
        both = np.union1d(rows, training).tolist()
        source, _ = survey_images(source, runtime.progress, both, side, training.tolist())
        if source.statistics is not None:
            log.info(
                "the features depend on these images' statistics; embed others with --like and this file"
            )
    else:
        moments = [np.ravel(like[key]).tolist() for key in ("band_mean", "band_std") if key in like]
        bands = source.bands or read_bands(like.get("bands"))
        source = replace(source, bands=bands, statistics=BandStatistics(*moments) if moments else None)
        check_images(source, runtime.progress, rows.tolist(), side)
    encoder: Encoder = make_image_encoder(*with_bands(*loaded, source.statistics))

    def describe(replica: Encoder, pixels: Tensor) -> Tensor:
        return replica.upper(replica.lower(pixels)).descriptor

    work = _on_images(partial(load_pixels, source, side=side), rows, runtime)
    features = _run(encoder, describe, work, 2 * encoder.width, runtime)
    attrs = {name: getattr(settings, name) for name in ("backbone", "image_size", "white_level")}
    if source.statistics is not None:
        attrs |= {"band_mean": source.statistics.mean, "band_std": source.statistics.std}
    return features, attrs | {"bands": stored_bands(source.bands)}


def source_for(file: ModelFile, images: ImageSource) -> ImageSource:
    """The images as a model reads them."""
    about = Description.of(file)
    if images.bands and about.bands and not same_bands(images.bands, about.bands):
        log.warning(
            "the data file uses bands %s, but %s was trained on %s", images.bands, file.name, about.bands
        )
    return about.reading(images)


def _on_images(load: Callable[[int], Tensor], rows: NDArray, runtime: Runtime) -> _Work:
    threads = max(1, decoding_threads(runtime.devices) // len(runtime.devices))
    return _Work(rows, np.arange(len(rows)), partial(prefetch, load, threads=threads))


def _run(
    network: Network, compute: Callable[[Network, Tensor], Tensor], work: _Work, width: int, runtime: Runtime
) -> NDArray[np.float32]:
    """Deal the batches out to one thread and one copy of the network per device."""
    rows = work.rows
    require_memory(4 * len(rows) * width, f"the result for {counted(len(rows), 'row')}")
    result = np.empty((len(rows), width), dtype=np.float32)
    devices: list[torch.device] = [torch.device(name) for name in runtime.devices]
    replicas: list[Network] = [network] + [copy.deepcopy(network) for _ in devices[1:]]
    batches = in_batches(
        work.order.tolist(), runtime.batch_size or forward_batch_size(devices[0], work.input)
    )
    precision, done, abandoned = runtime.chosen_precision(), [0] * len(devices), Event()

    def serve(index: int) -> None:
        device, mine = devices[index], batches[index :: len(devices)]
        if device.type == "cuda":
            torch.cuda.set_device(device)
        replica, loader = replicas[index].to(device), work.load([rows[batch].tolist() for batch in mine])
        with closing(loader), torch.no_grad(), autocast(device, precision):
            for batch, inputs in zip(mine, loader, strict=True):
                if abandoned.is_set():
                    return
                result[batch] = compute(replica, inputs.to(device)).float().cpu().numpy()
                done[index] += len(batch)

    with ThreadPoolExecutor(len(devices)) as pool:
        try:
            waiting = {pool.submit(serve, index) for index in range(len(devices))}
            while waiting:
                ended, waiting = wait(waiting, timeout=0.2)
                runtime.progress(sum(done), len(rows))
                for future in ended:
                    future.result()
        except torch.OutOfMemoryError as error:
            raise HmlcError("the GPU is out of memory; give a smaller --batch-size") from error
        finally:
            abandoned.set()
    if failed := np.count_nonzero(~np.isfinite(result).all(axis=1)):
        raise HmlcError(f"the output is not finite for {counted(failed, 'row')}; try --precision fp32")
    return result
