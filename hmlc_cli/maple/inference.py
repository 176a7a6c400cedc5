"""Scores and features for images or texts, in batches, on every chosen device."""

import copy
import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hmlc_cli.data.codes import TRAIN
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.images.bands import read_bands, stored_bands
from hmlc_cli.images.source import BandStatistics, ImageSource
from hmlc_cli.images.survey import check_images, survey_images
from hmlc_cli.maple.inputs import CachedImages, Images, Texts, forward_batches
from hmlc_cli.maple.launch.devices import autocast, decoding_threads, resolve_precision, within_gpu_memory
from hmlc_cli.maple.network.encoder import Encoder
from hmlc_cli.maple.network.image_encoders import image_encoder
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.pretrained.backbone import load_backbone, with_bands
from hmlc_cli.maple.settings import Settings
from hmlc_cli.progress import stage
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

STATISTICS_ROWS = 2000  # at most, from which `embed` takes the statistics of the bands

Source = ImageSource | Sequence[str]  # the images or the texts of all rows


@dataclass(frozen=True)
class Runner:
    """Runs a network over rows, with a thread and a copy of the network for each device."""

    devices: Sequence[str] = ("cpu",)
    precision: str = "auto"
    batch_size: int | None = None
    cache_dir: str | None = None

    def scores(self, model: Maple, source: Source, rows: NDArray) -> NDArray[np.float32]:
        """Probabilities of the model's classes, before they are made coherent."""
        inputs, width = self._inputs(model, source, rows), len(model.outputs.classes)
        logits = self._run("predicting", model, Maple.forward, inputs, rows, width)
        return model.scores(torch.from_numpy(logits), coherent=False)

    def features(self, model: Maple, source: Source, rows: NDArray) -> NDArray[np.float32]:
        """The trained encoder's class token joined to its mean patch."""
        inputs = self._inputs(model, source, rows)
        return self._run("embedding", model, Maple.describe, inputs, rows, 2 * model.encoder.width)

    def backbone_features(
        self,
        settings: Settings,
        images: ImageSource,
        split: NDArray,
        rows: NDArray,
        like: dict[str, Any] | None,
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """The same from a pretrained backbone, and the attributes that say how they were made.

        `like` holds the attributes of earlier features, whose way of reading the bands is kept.
        """
        source = replace(images, white_level=settings.white_level, threads=decoding_threads(self.devices))
        side = settings.image_size
        loaded = load_backbone(settings.backbone, side)
        if like is None:
            # The same rows in every shard.
            training = np.flatnonzero(split == TRAIN)
            training = training[:: math.ceil(len(training) / STATISTICS_ROWS)] if len(training) else rows
            source, _ = survey_images(source, np.union1d(rows, training).tolist(), side, training.tolist())
            if source.statistics is not None:
                log.info("the features depend on these images' statistics; embed others --like this file")
        else:
            moments = [np.ravel(like[key]).tolist() for key in ("band_mean", "band_std") if key in like]
            bands = source.bands or read_bands(like.get("bands"))
            source = replace(source, bands=bands, statistics=BandStatistics(*moments) if moments else None)
            check_images(source, rows.tolist(), side)
        encoder = image_encoder(*with_bands(*loaded, source.statistics))

        def describe(replica: Encoder, pixels: Tensor) -> Tensor:
            return replica.upper(replica.lower(pixels)).descriptor

        features = self._run(
            "embedding", encoder, describe, Images(source, side, {}), rows, 2 * encoder.width
        )
        attrs = {name: getattr(settings, name) for name in ("backbone", "image_size", "white_level")}
        if source.statistics is not None:
            attrs |= {"band_mean": source.statistics.mean, "band_std": source.statistics.std}
        return features, attrs | {"bands": stored_bands(source.bands)}

    def _precision(self) -> str:
        return resolve_precision(self.precision, torch.device(self.devices[0]))

    def _inputs(self, model: Maple, source: Source, rows: NDArray) -> Texts | Images:
        side, listed = model.settings.image_size, rows.tolist()
        if not isinstance(source, ImageSource):
            return Texts(source, listed, model.encoder.spec, model.settings.text_length)
        source = replace(model.reading(source), threads=decoding_threads(self.devices))
        images = Images(source, side, dict(zip(listed, check_images(source, listed, side), strict=True)))
        if self.cache_dir and model.encoder.frozen_blocks:
            images = CachedImages(
                images, Path(self.cache_dir), model.encoder.to(self.devices[0]), self._precision()
            )
            images.fill(listed)
        return images

    def _run(
        self, task: str, network: Any, compute: Callable, inputs: Texts | Images, rows: NDArray, width: int
    ) -> NDArray[np.float32]:
        require_memory(4 * len(rows) * width, f"the result for {counted(len(rows), 'row')}")
        result, count = np.empty((len(rows), width), dtype=np.float32), len(self.devices)
        replicas = [network] + [copy.deepcopy(network) for _ in range(1, count)]
        precision, done, abandoned = self._precision(), [0] * count, Event()
        if isinstance(inputs, Images):  # each device has its own loaders
            inputs.source = replace(inputs.source, threads=max(1, decoding_threads(self.devices) // count))

        @torch.no_grad()
        def serve(index: int) -> None:
            device = torch.device(self.devices[index])
            if device.type == "cuda":
                torch.cuda.set_device(device)
            replica, share = replicas[index].to(device), slice(index, None, count)
            with autocast(device, precision):
                for places, batch in forward_batches(inputs, rows, device, self.batch_size, share):
                    if abandoned.is_set():
                        return
                    result[places] = compute(replica, batch).float().cpu().numpy()
                    done[index] += len(places)

        with within_gpu_memory(), stage(task) as progress, ThreadPoolExecutor(count) as pool:
            try:
                waiting = {pool.submit(serve, index) for index in range(count)}
                while waiting:
                    ended, waiting = wait(waiting, timeout=0.2)
                    progress(sum(done), len(rows))
                    for future in ended:
                        future.result()
            finally:
                abandoned.set()
        if failed := np.count_nonzero(~np.isfinite(result).all(axis=1)):
            raise HmlcError(f"the output is not finite for {counted(failed, 'row')}; try --precision fp32")
        return result
