"""From rows to the network's input in batches: token numbers, pixels, or the frozen blocks' cached output."""

import hashlib
import logging
import math
import os
import shutil
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.files import atomic_output
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple.launch.devices import autocast
from hmlc_cli.maple.network.encoder import Encoder
from hmlc_cli.maple.pretrained.text import CHARACTERS_PER_TOKEN, PADDING, TEXTS_AT_ONCE, TextSpec
from hmlc_cli.progress import stage
from hmlc_cli.resources import format_bytes, thread_count

log = logging.getLogger(__name__)

CROP_AREA, CROP_ASPECT, JITTER = (0.8, 1.0), 4 / 3, 0.2  # appendix A.2's augmentation
BATCHES_AHEAD, SEGMENT_IMAGES, ROWS_ON_A_GPU = 3, 256, 64
_BICUBIC = Image.Resampling.BICUBIC

Batches = Iterable[Sequence[int]]  # of rows
Augment = Callable[[int, int], np.random.Generator]  # the draws for a row and a view of it


class Texts:
    """The first `length` tokens of some rows' texts, with the prefix that the encoder asks for."""

    rows_on_a_cpu = 32  # in a pass without gradients: few enough to stay in its cache

    def __init__(self, texts: Sequence[str], rows: Sequence[int], spec: TextSpec, length: int) -> None:
        from tokenizers import Tokenizer

        tokenizer, length = Tokenizer.from_str(spec.tokenizer), min(length, spec.longest)
        tokenizer.no_padding()
        tokenizer.enable_truncation(length)
        self.tokens: dict[int, NDArray[np.int32]] = {}
        for start in range(0, len(rows), TEXTS_AT_ONCE):
            part = rows[start : start + TEXTS_AT_ONCE]
            cut = [spec.prefix + texts[row][: CHARACTERS_PER_TOKEN * length] for row in part]
            for row, found in zip(part, tokenizer.encode_batch_fast(cut), strict=True):
                self.tokens[row] = np.array(found.ids or [0], np.int32)

    def by_length(self, rows: NDArray) -> NDArray[np.intp]:
        """The positions that sort these rows, shortest first."""
        return np.argsort([len(self.tokens[row]) for row in rows.tolist()], kind="stable")

    def load(
        self, batches: Batches, views: int = 1, augment: Augment | None = None
    ) -> Generator[Tensor, None, None]:
        """For each batch, its rows, once for each view, x its longest row's tokens."""
        for rows in batches:
            found = [self.tokens[row] for row in rows] * views
            batch = np.full((len(found), max(map(len, found))), PADDING, np.int64)
            for line, tokens in zip(batch, found, strict=True):
                line[: len(tokens)] = tokens
            yield torch.from_numpy(batch)


class Images:
    """Images resized to `side`. `digests` identifies that of each row in use."""

    rows_on_a_cpu = 8

    def __init__(self, source: ImageSource, side: int, digests: dict[int, str]) -> None:
        self.source, self.side, self.digests = source, side, digests

    def by_length(self, rows: NDArray) -> NDArray[np.intp]:
        return np.arange(len(rows))

    def read(self, row: int, random: np.random.Generator | None = None) -> Tensor:
        return load_pixels(self.source, row, self.side, random)

    def load(
        self, batches: Batches, views: int = 1, augment: Augment | None = None
    ) -> Generator[Tensor, None, None]:
        """Each batch's rows, once for each view, while later batches load in the background.

        Decoding and resizing release the interpreter lock. Threads, unlike worker processes, receive no
        signals, need no shared memory and cannot be orphaned.
        """
        pool = ThreadPoolExecutor(self.source.threads or thread_count())
        pending: deque[list[Future[Tensor]]] = deque()

        def read(row: int, view: int) -> Tensor:
            return self.read(row, augment(row, view) if augment else None)

        def oldest() -> Tensor:
            # In NumPy, since under bf16 autocast torch refuses to stack half-precision tokens.
            return torch.from_numpy(np.stack([row.result().numpy() for row in pending.popleft()]))

        try:
            for rows in batches:
                pending.append([pool.submit(read, row, view) for view in range(views) for row in rows])
                if len(pending) > BATCHES_AHEAD:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            pool.shutdown(cancel_futures=True)


class CachedImages(Images):
    """The frozen blocks' output on disk, so that each image passes through them once.

    The cache is a folder of safetensors files, each whole and never changed, with a tensor for each image's
    digest. Any number of jobs may fill and read it at once.
    """

    def __init__(self, images: Images, root: Path, encoder: Encoder, precision: str) -> None:
        super().__init__(images.source, images.side, images.digests)
        self.images, self.encoder, self.precision = images, encoder, precision
        spec, source = encoder.spec, images.source
        network = spec.architecture, sorted(spec.arguments.items()), spec.image_size, spec.mean, spec.std
        recipe = hashlib.sha256(repr((network, source.bands, source.white_level, precision)).encode())
        for name, weight in encoder.state_dict(keep_vars=True).items():
            if not weight.requires_grad:
                recipe.update(name.encode())
                recipe.update(weight.cpu().contiguous().numpy().data)
        self.folder = root / recipe.hexdigest()[:20]
        self.folder.mkdir(parents=True, exist_ok=True)
        self._segments: dict[str, Path] = {}
        self._seen: set[Path] = set()

    def read(self, row: int, random: np.random.Generator | None = None) -> Tensor:
        with safe_open(self._segments[self.digests[row]], "pt") as segment:
            return segment.get_tensor(self.digests[row])

    @torch.no_grad()
    def fill(self, rows: Iterable[int], stopped: Callable[[], bool] = lambda: False) -> None:
        """Compute the rows that the folder lacks. Once `stopped`, keep what is done and return."""
        self._scan()
        missing = {self.digests[row]: row for row in rows if self.digests[row] not in self._segments}
        if not missing:
            return
        device, digests = self.encoder.device, np.array(list(missing))
        pending: dict[str, Tensor] = {}
        with autocast(device, self.precision), stage("running the frozen blocks") as progress:
            self._require_space(len(missing))
            for places, pixels in forward_batches(self.images, np.array(list(missing.values())), device):
                tokens = self.encoder.lower(pixels).cpu()
                pending |= zip(digests[places].tolist(), map(torch.clone, tokens), strict=True)
                done, stop = int(places[-1]) + 1, stopped()
                progress(done, len(missing))
                if stop or done == len(missing) or len(pending) >= SEGMENT_IMAGES:
                    with atomic_output(self.folder / f"{os.urandom(8).hex()}.safetensors") as file:
                        file.write(save(pending))
                    pending = {}
                if stop:
                    break
        self._scan()

    def _scan(self) -> None:
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._seen):
            self._seen.add(path)
            try:
                with safe_open(path, "pt") as segment:
                    self._segments |= dict.fromkeys(segment.keys(), path)
            except (OSError, SafetensorError):
                log.warning("%s is damaged, so its images will be computed again; delete it", path)

    def _require_space(self, images: int) -> None:
        needed = images * self.encoder.lower(self.encoder.blank()).nbytes
        free = shutil.disk_usage(self.folder).free
        if needed > free:
            raise HmlcError(
                f"caching {counted(images, 'image')} needs {format_bytes(needed)}, "
                f"but {self.folder.parent} has {format_bytes(free)} free; give a larger --cache-dir"
            )


def forward_batches(
    inputs: Texts | Images,
    rows: NDArray,
    device: torch.device,
    size: int | None = None,
    share: slice = slice(None),
) -> Iterator[tuple[NDArray[np.intp], Tensor]]:
    """For work without gradients: each batch's positions among `rows`, and its input on the device.

    Several devices or processes each take a `share` of the batches, which are the same for any number.
    """
    order = inputs.by_length(rows)
    size = size or (inputs.rows_on_a_cpu if device.type == "cpu" else ROWS_ON_A_GPU)
    parts = [order[start : start + size] for start in range(0, len(order), size)][share]
    with closing(inputs.load(rows[part].tolist() for part in parts)) as batches:
        for part, batch in zip(parts, batches, strict=True):
            yield part, batch.to(device)


def load_pixels(
    source: ImageSource, row: int, side: int, random: np.random.Generator | None = None
) -> Tensor:
    """The whole image resized, or with `random` a crop of it, perhaps mirrored, with colour jitter.

    A picture gives 3 x side x side bytes, and measurements bands x side x side floats in their own units.
    torchvision's transforms draw from a global generator, which threads would consume in any order.
    """
    if source.statistics is None:
        planes = [source.image(row, at_least=2 * side)]
    else:
        bands = zip(source.measurements(row), source.statistics.mean, strict=True)
        planes = [Image.fromarray(np.nan_to_num(band, nan=mean)) for band, mean in bands]
    box = None if random is None else _crop(planes[0], random)
    planes = [plane.resize((side, side), _BICUBIC, box) for plane in planes]
    if random is not None and random.random() < 0.5:
        planes = [ImageOps.mirror(plane) for plane in planes]
    if source.statistics is not None:  # with no jitter, since the levels are what was measured
        return torch.from_numpy(np.stack([np.asarray(plane) for plane in planes]))
    (image,) = planes
    if random is not None:
        enhancers = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
        for index in random.permutation(len(enhancers)):
            image = enhancers[index](image).enhance(random.uniform(1 - JITTER, 1 + JITTER))
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def _crop(image: Image.Image, random: np.random.Generator) -> tuple[float, float, float, float]:
    # Shares of the two sides, so that a crop of a wide photograph matches the whole one seen at prediction.
    area = random.uniform(*CROP_AREA)
    most = min(math.log(CROP_ASPECT), -math.log(area))
    aspect = math.exp(random.uniform(-most, most))
    width = image.width * min(1, math.sqrt(area * aspect))
    height = image.height * min(1, math.sqrt(area / aspect))
    left, top = random.uniform(0, image.width - width), random.uniform(0, image.height - height)
    return left, top, min(left + width, image.width), min(top + height, image.height)
