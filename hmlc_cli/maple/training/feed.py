"""A job's rows as the network's input: pixels, or the frozen blocks' cached output."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from pathlib import Path

from torch import Tensor

from hmlc_cli.interruption import Interrupted
from hmlc_cli.maple.images.cache import TokenCache
from hmlc_cli.maple.images.pixels import load_pixels, prefetch
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.network import randomness
from hmlc_cli.maple.network.encoder import Encoder
from hmlc_cli.maple.training.job import Job
from hmlc_cli.progress import Progress
from hmlc_cli.resources import thread_count


class Feed:
    def __init__(self, job: Job, encoder: Encoder, cache_root: Path, precision: str) -> None:
        self.job, self.cache = job, None
        if job.settings.caches and encoder.frozen_blocks:
            self.cache = TokenCache(cache_root, encoder, job.source, job.digests, precision)

    def batches(
        self, batches: Sequence[Sequence[int]], epoch: int | None = None
    ) -> Generator[Tensor, None, None]:
        """The rows of each batch; for a training epoch, augmented if the settings say so."""
        settings = self.job.settings

        def pixels(row: int) -> Tensor:
            if epoch is None or not settings.augment:
                return load_pixels(self.job.source, row, settings.image_size)
            random = randomness.generator(settings.seed, randomness.AUGMENTATION, epoch, row)
            return load_pixels(self.job.source, row, settings.image_size, random)

        return prefetch(self.cache.read if self.cache else pixels, batches, thread_count())

    def fill(self, ranks: Ranks, progress: Progress, stopped: Callable[[], bool]) -> None:
        """Complete the cache, if there is one, with the other processes."""
        if self.cache is None:
            return
        rows = list(self.job.digests)
        # The second pass finds work only where nodes do not share the folder, and the third only looks.
        for share in (rows[ranks.rank :: ranks.count], rows[ranks.local_rank :: ranks.local_count], rows):
            self.cache.fill(share, progress, stopped)
            if ranks.sum(stopped())[0]:
                raise Interrupted
