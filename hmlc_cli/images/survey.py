"""Decode every image before the work starts: list those that fail, and decide how to read the others."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.images.decode import as_raster, colour_bands, measured_bands, measurements
from hmlc_cli.images.find import MOST_LISTED
from hmlc_cli.images.source import BandStatistics, ImageSource
from hmlc_cli.progress import tracked
from hmlc_cli.resources import thread_count

log = logging.getLogger(__name__)

_BLOCK = 256
MOST_SHRINKING = 4
MOST_DRIFT = 8  # in standard deviations, of a band's mean from that of the training images
LEAST_SPREAD = 1e-3  # of the training images', over all the images at hand


@dataclass(frozen=True, slots=True)
class _Seen:
    digest: str
    longest: int  # side, in pixels
    names: tuple[str, ...] | None = None
    no_picture: str | None = None  # why it cannot be shown
    more_than_colours: bool = False
    span: tuple[float, float] | None = None  # the least and largest sample over white, if it is deep
    moments: NDArray[np.float64] | None = None  # each band's count, mean and variance; None for a photograph

    @property
    def measured(self) -> int:
        return 0 if self.moments is None else self.moments.shape[1]

    @property
    def layout(self) -> str:
        if self.moments is None:
            return "an 8-bit picture"
        return f"bands {','.join(self.names)}" if self.names else counted(self.measured, "band")


def check_images(
    source: ImageSource, rows: Sequence[int] | None = None, side: int | None = None
) -> list[str]:
    """A digest of each image (of `rows`), if all can be read as `source` says, to be resized to `side`."""
    return _judge(source, _inspect_all(source, rows), side)


def survey_images(
    source: ImageSource,
    rows: Sequence[int] | None = None,
    side: int | None = None,
    training: Iterable[int] | None = None,
) -> tuple[ImageSource, list[str]]:
    """`check_images`, once the `training` rows among them have decided how all are read.

    Images that are no pictures, or would make poor ones, give a source with their bands' statistics.
    """
    seen = _inspect_all(source, rows)
    deciding = seen.values() if training is None else map(seen.get, training)
    taught = [each for each in deciding if isinstance(each, _Seen)]
    layout = Counter(each.layout for each in taught).most_common(1)[0][0] if taught else ""
    usual = [each for each in taught if each.layout == layout]
    if usual and (reason := _why_measurements(source, usual, len(usual) == len(taught))):
        _refuse(source, seen, lambda each: each.layout != layout and _differs(each, layout))
        count, mean, std = _pool(usual)
        if not count.all():
            raise HmlcError(
                f"{source.root}: no training image has data in band {np.argmin(count) + 1} of {len(count)}; "
                "leave it out with `hmlc import --bands`"
            )
        statistics = BandStatistics(mean.tolist(), np.where(std > 1e-6 * abs(mean), std, 1).tolist())
        source = replace(source, bands=usual[0].names or source.bands, statistics=statistics)
        log.info("each band is standardised by its mean and spread in the training images, %s", reason)
    return source, _judge(source, seen, side)


def _why_measurements(source: ImageSource, usual: list[_Seen], all_alike: bool) -> str | None:
    if usual[0].no_picture or (all_alike and usual[0].more_than_colours):
        return f"which have {usual[0].layout}"
    if all_alike and source.white_level is None and (look := _exposure(usual)):
        return f"which as pictures would look {look}; --white-level reads them as pictures"
    return None


def _exposure(seen: Iterable[_Seen]) -> str | None:
    if not (spans := [each.span for each in seen if each.span]):
        return None
    low, peak = np.median(spans, axis=0)
    if low < -0.25:
        return f"black: a typical one goes down to {low:.3g}, as radar does in dB"
    if peak < 0.25:
        return f"nearly black: a typical one peaks at {peak:.1%} of its sample type's range"
    return f"washed out: a typical one peaks at {peak:g}, where 1 is white" if peak > 2 else None


def _judge(source: ImageSource, results: dict[int, _Seen | str], side: int | None) -> list[str]:
    if source.statistics is None:
        seen = _refuse(source, results, lambda each: each.no_picture)
        if source.white_level is None and (look := _exposure(seen)):
            log.warning("the images will look %s; give embed and train-maple --white-level VALUE", look)
    else:
        count = len(source.statistics.mean)
        wanted = counted(count, "measured band")
        seen = _refuse(source, results, lambda each: each.measured != count and _differs(each, wanted))
        _warn_of_drift(source.statistics, seen)
        if not source.bands and (named := next((each for each in seen if each.names), None)):
            log.warning("the training images' bands had no names; check that they were %s", named.layout)
    if side and (large := [each.longest for each in seen if each.longest > MOST_SHRINKING * side]):
        log.warning(
            "%s of up to %s pixels will be shrunk to %d, which loses small objects; "
            "if they matter, work on tiles (predict --tile PIXELS) or with a larger --image-size",
            *(counted(len(large), "image"), f"{max(large):,}", side),
        )
    return [each.digest for each in seen]


def _differs(seen: _Seen, wanted: str) -> str:
    return f"it has {seen.layout}, not {wanted}; `hmlc import --bands` chooses among bands"


def _warn_of_drift(statistics: BandStatistics, seen: list[_Seen]) -> None:
    if not seen:
        return
    count, mean, std = _pool(seen)
    far = (abs(mean - statistics.mean) > MOST_DRIFT * np.array(statistics.std)) & (count > 0)
    if far.any() or ((std > 0) & (std < LEAST_SPREAD * np.array(statistics.std))).all():
        band = int(far.argmax())
        log.warning(
            "band %d of %d has mean %.4g and spread %.4g, but had %.4g and %.4g in training; "
            "check that the units and the order of the bands are the same",
            *(band + 1, len(mean), mean[band], std[band], statistics.mean[band], statistics.std[band]),
        )


def _pool(seen: list[_Seen]) -> tuple[NDArray, NDArray, NDArray]:
    """Each band's count of samples, mean and standard deviation over all the images."""
    counts, means, variances = np.array([each.moments for each in seen]).transpose(1, 0, 2)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    mean = (shares * means).sum(axis=0)
    return counts.sum(axis=0), mean, np.sqrt((shares * (variances + (means - mean) ** 2)).sum(axis=0))


def _refuse(
    source: ImageSource, results: dict[int, _Seen | str], fault: Callable[[_Seen], str | bool | None]
) -> list[_Seen]:
    """List in one error every image that failed or has a `fault`."""
    problems = [
        f"{source.paths[row]}: {fault(each)}" if isinstance(each, _Seen) else each
        for row, each in results.items()
        if not isinstance(each, _Seen) or fault(each)
    ]
    if problems:
        most = MOST_LISTED if len(problems) < len(results) else 5
        more = [f"and {len(problems) - most:,} more"] if len(problems) > most else []
        heading = (
            f"{source.root}: cannot read {len(problems):,} of {counted(len(results), 'image')}; "
            "replace the files or remove their rows:"
        )
        raise HmlcError("\n  ".join([heading, *problems[:most], *more]))
    return [each for each in results.values() if isinstance(each, _Seen)]


def _inspect_all(source: ImageSource, rows: Sequence[int] | None) -> dict[int, _Seen | str]:
    """What each row's image is, or why it cannot be read."""
    source.require_root()

    def attempt(row: int) -> _Seen | str:
        try:
            with source.naming(row):
                return _inspect(source, row)
        except HmlcError as error:
            return str(error)

    rows = range(len(source.paths)) if rows is None else rows
    with ThreadPoolExecutor(source.threads or thread_count()) as pool:
        blocks = (pool.map(attempt, rows[start : start + _BLOCK]) for start in range(0, len(rows), _BLOCK))
        return dict(
            zip(rows, tracked("checking images", chain.from_iterable(blocks), len(rows)), strict=True)
        )


def _inspect(source: ImageSource, row: int) -> _Seen:
    decoded, digest = source.digested(row)
    raster = as_raster(decoded)
    size = getattr(decoded, "info", {}).get("size", raster.samples.shape[:2])  # a JPEG was decoded smaller
    chosen = measured_bands(raster, source.bands)
    seen = _Seen(digest, max(size), raster.names and tuple(raster.names[at] for at in chosen))
    try:
        seen = replace(seen, more_than_colours=len(colour_bands(raster, source.bands)) < len(chosen))
    except HmlcError as error:
        seen = replace(seen, no_picture=str(error))
    if not (raster.deep or raster.names or seen.no_picture or seen.more_than_colours):
        return seen
    known = [plane[~np.isnan(plane)] for plane in measurements(raster, source.bands)]
    moments = [(len(v), v.mean(dtype=float), v.var(dtype=float)) if len(v) else (0, 0, 0) for v in known]
    ends = [float(end) / raster.white for v in known if len(v) for end in (v.min(), v.max())]
    return replace(
        seen, span=(min(ends), max(ends)) if raster.deep and ends else None, moments=np.array(moments).T
    )
