"""A job's rows as the network's input: token numbers, pixels, or the frozen blocks' cached output."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from hmlc_cli.interruption import Interrupted
from hmlc_cli.maple.inputs.cache import TokenCache
from hmlc_cli.maple.inputs.pixels import load_pixels, prefetch
from hmlc_cli.maple.inputs.texts import Texts
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.network import randomness
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.training.job import Job
from hmlc_cli.progress import Progress
from hmlc_cli.resources import thread_count

SORTED_BATCHES = 50  # the texts of so many batches are sorted by length together


class Loader:
    def __init__(self, job: Job, model: Maple, cache_root: Path, precision: str) -> None:
        self.job, self.views, self.cache = job, model.views, None
        if job.settings.caches and model.encoder.frozen_blocks and not isinstance(job.source, Texts):
            self.cache = TokenCache(cache_root, model.image_encoder, job.source, job.digests, precision)

    def deal(self, steps: int, epoch: int) -> list[NDArray]:
        """An epoch's batches of examples. The texts of a batch are of like length, so that few are padded."""
        job, random = self.job, randomness.generator(self.job.settings.seed, randomness.ORDER, epoch)
        batches = np.array_split(random.permutation(np.arange(len(job.train)).repeat(job.repeats)), steps)
        if not isinstance(job.source, Texts):
            return batches
        for start in range(0, steps, SORTED_BATCHES):
            part = batches[start : start + SORTED_BATCHES]
            examples = np.concatenate(part)
            examples = examples[job.source.by_length(job.train.rows[examples])]
            batches[start : start + SORTED_BATCHES] = np.array_split(examples, len(part))
        return [batches[at] for at in random.permutation(steps)]

    def load(
        self, batches: Sequence[Sequence[int]], epoch: int | None = None
    ) -> Generator[Tensor, None, None]:
        """The rows of each batch. A training epoch has each of the model's views, perhaps augmented."""
        source, settings, views = self.job.source, self.job.settings, 1 if epoch is None else self.views
        if isinstance(source, Texts):
            return source.load([[*rows] * views for rows in batches])

        def load_one(item: tuple[int, int]) -> Tensor:
            row, view = item
            if self.cache:
                return self.cache.read(row)
            if epoch is None or not settings.augment:
                return load_pixels(source, row, settings.image_size)
            random = randomness.generator(settings.seed, randomness.AUGMENTATION, epoch, row, view)
            return load_pixels(source, row, settings.image_size, random)

        items = ([(row, view) for view in range(views) for row in rows] for rows in batches)
        return prefetch(load_one, items, thread_count())

    def fill_cache(self, ranks: Ranks, progress: Progress, stopped: Callable[[], bool]) -> None:
        """Complete the cache, if there is one, with the other processes.

        All meet after each batch, also those with nothing to do, so that a long wait always means a hang.
        """
        if self.cache is None:
            return
        rows = list(self.job.digests)
        # The second pass finds work only where nodes do not share the folder, and the third only looks.
        for share in (rows[ranks.rank :: ranks.count], rows[ranks.local_rank :: ranks.local_count], rows):
            self.cache.fill(share, progress, lambda: bool(ranks.sum(True, stopped())[1]))
            busy = 1.0
            while busy:
                busy, stop = ranks.sum(False, stopped())
            if stop:
                raise Interrupted
