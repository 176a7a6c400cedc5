"""Scores and features for images, in batches, on every chosen device."""

from __future__ import annotations

import copy
import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hmlc_cli.data.codes import TRAIN
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.images.bands import read_bands, same_bands, stored_bands
from hmlc_cli.images.source import BandStatistics, ImageSource
from hmlc_cli.images.survey import check_images, survey_images
from hmlc_cli.maple.images.cache import TokenCache
from hmlc_cli.maple.images.pixels import in_batches, load_pixels, prefetch
from hmlc_cli.maple.launch.devices import autocast, forward_batch_size, resolve_precision
from hmlc_cli.maple.network.encoder import Encoder, make_encoder
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.pretrained.backbone import read_backbone, with_bands
from hmlc_cli.maple.settings import Settings
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import require_memory, thread_count

log = logging.getLogger(__name__)

STATISTICS_ROWS = 2000  # at most, from which `embed` takes the statistics of the bands

Network = TypeVar("Network", Maple, Encoder)
Result = tuple[NDArray[np.float32], dict[str, Any]]  # one line per row, and the array's attributes


@dataclass(frozen=True)
class Runtime:
    """Where and how images are run."""

    devices: Sequence[str] = ("cpu",)
    precision: str = "auto"
    batch_size: int | None = None
    progress: Progress = silent

    def chosen_precision(self) -> str:
        return resolve_precision(self.precision, torch.device(self.devices[0]))


def predict_images(
    file: ModelFile, images: ImageSource, rows: NDArray, runtime: Runtime, cache_root: Path | None = None
) -> NDArray[np.float32]:
    """Probabilities of the model's classes, before they are made coherent."""
    model = restore_model(file)
    source = source_for(file, model, images)
    found = check_images(source, runtime.progress, rows.tolist(), model.settings.image_size)
    digests = dict(zip(rows.tolist(), found, strict=True))
    load = _pixel_loader(source, model.encoder)
    if cache_root is not None and model.encoder.frozen_blocks:
        encoder = model.to(runtime.devices[0]).encoder
        cache = TokenCache(cache_root, encoder, source, digests, runtime.chosen_precision())
        cache.fill(rows.tolist(), runtime.progress)
        load = cache.read
    logits = _run(model, Maple.forward, load, rows, len(model.outputs.classes), runtime, source)
    return model.scores(torch.from_numpy(logits), coherent=False)


def embed_with_backbone(
    settings: Settings,
    images: ImageSource,
    split: NDArray,
    rows: NDArray,
    runtime: Runtime,
    like: dict[str, Any] | None = None,
) -> Result:
    """A pretrained backbone's class token joined to its mean patch.

    `like` holds the attributes of earlier features, whose way of reading the bands is kept.
    """
    source, side = replace(images, white_level=settings.white_level), settings.image_size
    loaded = read_backbone(settings.backbone, side)
    if like is None:
        # The same rows in every shard.
        training = np.flatnonzero(split == TRAIN)
        training = training[:: math.ceil(len(training) / STATISTICS_ROWS) or 1] if len(training) else rows
        both = np.union1d(rows, training).tolist()
        source, _ = survey_images(source, runtime.progress, both, side, training.tolist())
        if source.statistics is not None:
            log.warning(
                "the features depend on these images' statistics; embed others with --like and this file"
            )
    else:
        moments = [np.ravel(like[key]).tolist() for key in ("band_mean", "band_std") if key in like]
        bands = source.bands or read_bands(like.get("bands"))
        source = replace(source, bands=bands, statistics=BandStatistics(*moments) if moments else None)
        check_images(source, runtime.progress, rows.tolist(), side)
    encoder = make_encoder(*with_bands(*loaded, source.statistics))

    def describe(replica: Encoder, pixels: Tensor) -> Tensor:
        return replica.upper(replica.lower(pixels)).descriptor

    load = _pixel_loader(source, encoder)
    features = _run(encoder, describe, load, rows, 2 * encoder.width, runtime, source)
    attrs = {name: getattr(settings, name) for name in ("backbone", "image_size", "white_level")}
    if source.statistics is not None:
        attrs |= {"band_mean": source.statistics.mean, "band_std": source.statistics.std}
    return features, attrs | {"bands": stored_bands(source.bands)}


def embed_with_model(file: ModelFile, images: ImageSource, rows: NDArray, runtime: Runtime) -> Result:
    """The same from a trained model's encoder."""
    model = restore_model(file)
    source, attrs = source_for(file, model, images), {"model": file.root_attrs.get("digest")}
    check_images(source, runtime.progress, rows.tolist(), model.settings.image_size)
    load = _pixel_loader(source, model.encoder)
    return _run(model, Maple.describe, load, rows, 2 * model.encoder.width, runtime, source), attrs


def source_for(file: ModelFile, model: Maple, images: ImageSource) -> ImageSource:
    """The images, read as the model's training images were unless the data file chooses its own bands."""
    source = replace(images, white_level=model.settings.white_level)
    trained_on = read_bands(file.attrs("preprocessing").get("bands"))
    if source.bands and trained_on and not same_bands(source.bands, trained_on):
        log.warning(
            "the data file uses bands %s, but %s was trained on %s", source.bands, file.name, trained_on
        )
    return replace(source, bands=source.bands or trained_on, statistics=model.encoder.spec.statistics)


def _pixel_loader(source: ImageSource, encoder: Encoder) -> Callable[[int], Tensor]:
    return lambda row: load_pixels(source, row, encoder.spec.image_size)


def _run(
    network: Network,
    compute: Callable[[Network, Tensor], Tensor],
    load: Callable[[int], Tensor],
    rows: NDArray,
    width: int,
    runtime: Runtime,
    source: ImageSource,
) -> NDArray[np.float32]:
    """Deal the batches out to one thread and one copy of the network per device."""
    require_memory(4 * len(rows) * width, f"the result for {counted(len(rows), 'image')}")
    result = np.empty((len(rows), width), dtype=np.float32)
    devices: list[torch.device] = [torch.device(name) for name in runtime.devices]
    replicas: list[Network] = [network] + [copy.deepcopy(network) for _ in devices[1:]]
    batches = in_batches(range(len(rows)), runtime.batch_size or forward_batch_size(devices[0]))
    precision, done, abandoned = runtime.chosen_precision(), [0] * len(devices), Event()

    def serve(index: int) -> None:
        device, mine = devices[index], batches[index :: len(devices)]
        if device.type == "cuda":
            torch.cuda.set_device(device)
        replica = replicas[index].to(device)
        loader = prefetch(lambda at: load(int(rows[at])), mine, max(1, thread_count() // len(devices)))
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
    if len(failed := rows[~np.isfinite(result).all(axis=1)]):
        raise HmlcError(
            f"the output is not finite for {listing(source.paths[row] for row in failed)}; "
            "try --precision fp32"
        )
    return result
