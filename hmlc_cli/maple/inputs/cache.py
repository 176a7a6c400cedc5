"""The frozen blocks' output on disk, by image content, so that each image passes through them once."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.files import atomic_output
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple.inputs.pixels import in_batches, load_pixels, prefetch
from hmlc_cli.maple.launch.devices import autocast, forward_batch_size
from hmlc_cli.maple.network.image_encoders import ImageEncoder
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import format_bytes, thread_count

log = logging.getLogger(__name__)

SEGMENT_IMAGES = 256


class TokenCache:
    """A folder of safetensors files, each whole and never changed, with one tensor per image digest.

    Any number of jobs may fill and read it at once. `digests` identifies the image of each row in use.
    """

    def __init__(
        self, root: Path, encoder: ImageEncoder, source: ImageSource, digests: dict[int, str], precision: str
    ) -> None:
        self.encoder, self.source, self.digests, self.precision = encoder, source, digests, precision
        recipe = repr((encoder.frozen_digest(), source.bands, source.white_level, precision))
        self.folder = root / hashlib.sha256(recipe.encode()).hexdigest()[:20]
        self.folder.mkdir(parents=True, exist_ok=True)
        self._segments: dict[str, Path] = {}
        self._seen: set[Path] = set()

    def read(self, row: int) -> Tensor:
        with safe_open(self._segments[self.digests[row]], "pt") as segment:
            return segment.get_tensor(self.digests[row])

    def fill(
        self,
        rows: Sequence[int],
        progress: Progress = silent,
        stopped: Callable[[], bool] = lambda: False,
    ) -> None:
        """Compute the rows that the folder lacks. Once `stopped`, keep what is done and return."""
        self._scan()
        missing = list(
            {self.digests[row]: row for row in rows if self.digests[row] not in self._segments}.values()
        )
        self._require_space(len(missing))
        side, device = self.encoder.spec.image_size, self.encoder.device
        batches = in_batches(missing, forward_batch_size(device))
        loader = prefetch(
            lambda row: load_pixels(self.source, row, side), batches, self.source.threads or thread_count()
        )
        pending: dict[str, Tensor] = {}
        done = 0
        with closing(loader), torch.no_grad(), autocast(device, self.precision):
            for batch, pixels in zip(batches, loader, strict=True):
                tokens = self.encoder.lower(pixels.to(device)).cpu()
                pending |= {self.digests[row]: each.clone() for row, each in zip(batch, tokens, strict=True)}
                done += len(batch)
                progress(done, len(missing), "running the frozen blocks")
                if stopped():
                    break
                if len(pending) >= SEGMENT_IMAGES:
                    self._write(pending)
                    pending = {}
        if pending:
            self._write(pending)

    def _write(self, tensors: dict[str, Tensor]) -> None:
        path = self.folder / f"{os.urandom(8).hex()}.safetensors"
        with atomic_output(path) as file:
            file.write(save(tensors))
        self._seen.add(path)
        self._segments |= dict.fromkeys(tensors, path)

    def _scan(self) -> None:
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._seen):
            self._seen.add(path)
            try:
                with safe_open(path, "pt") as segment:
                    self._segments |= dict.fromkeys(segment.keys(), path)
            except (OSError, SafetensorError):
                log.warning("%s is damaged, so its images will be computed again; delete it", path)

    def _require_space(self, images: int) -> None:
        needed = images * self.encoder.cached_values * 2
        free = shutil.disk_usage(self.folder).free
        if needed > free:
            raise HmlcError(
                f"caching {counted(images, 'image')} needs {format_bytes(needed)}, "
                f"but {self.folder.parent} has {format_bytes(free)} free; give a larger --cache-dir"
            )
