"""Images with their ranked labels, and the choice of the rows that any figure of images shows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from hmlc_cli.data.codes import POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, UsageError, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.images.rows import image_source
from hmlc_cli.images.source import ImageSource
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import row_ap
from hmlc_cli.plots.pictures import Card, Ranked, draw_rankings
from hmlc_cli.reading.formats.data_file import open_data_file
from hmlc_cli.reading.opening import open_source
from hmlc_cli.workflows.plotting.request import Request
from hmlc_cli.workflows.prediction import choose_rows

USUAL_IMAGES, USUAL_LABELS = 12, 5
THUMBNAIL = 512


def images_figure(request: Request) -> Figure:
    """Each image's best labels, and the true ones below those. Derived classes only echo their children."""
    with open_data_file(open_source(request.only_input())) as data:
        source, scores, truth = image_source(data, request.image_root), data.scores(), known_truth(data)
        columns = np.flatnonzero(~data.derived())
        rows = candidate_rows(data, request)
        scored = ~np.isnan(scores[:, columns]).any(axis=1) & (len(columns) > 0)
        if not scored[rows].all() and (request.id or not scored[rows].any()):
            lacking = listing(data.ids[row] for row in rows[~scored[rows]])
            raise HmlcError(f"{data.name} has no scores for {lacking}; use `hmlc predict --rows all`")
        rows = rows[scored[rows]]
        if request.pick in ("best", "worst"):
            quality = row_ap(Pair.of(truth[rows], scores[rows]).among(columns))
            if np.isnan(quality).all():
                raise HmlcError(
                    f"--pick {request.pick} needs true labels, and {data.name} has none for these"
                )
            rows = rows[np.argsort(quality if request.pick == "worst" else -quality, kind="stable")]
            rows = rows[: request.limit or USUAL_IMAGES]
        else:
            rows = sample_rows(rows, request, USUAL_IMAGES)
        names, top = [data.classes[column] for column in columns], request.top or USUAL_LABELS
        cards = []
        for row, image in zip(rows, thumbnails(source, rows), strict=True):
            ranked = rank(names, scores[row, columns], truth[row, columns])
            missed = [item for item in ranked[top:] if item.truth == POSITIVE]
            cards.append(Card(data.ids[row], image, ranked[:top], missed))
    finite = scores[rows][np.isfinite(scores[rows])]
    return draw_rankings(cards, (float(finite.min(initial=0)), float(finite.max(initial=1))))


def candidate_rows(data: DataFile, request: Request) -> NDArray[np.intp]:
    """The rows that --id names, else those of --rows."""
    if not request.id:
        return choose_rows(data, request.rows)
    if request.rows or request.pick or request.limit:
        raise UsageError("--id names the rows, so drop --rows, --pick and --limit")
    rows = match(request.id, data.ids)
    if unknown := [row_id for row_id, row in zip(request.id, rows, strict=True) if row < 0]:
        raise HmlcError(f"--id: {data.name} has no row {listing(unknown)}; its ids are like {data.ids[0]!r}")
    return rows


def sample_rows(rows: NDArray[np.intp], request: Request, usual: int) -> NDArray[np.intp]:
    """All the rows that --id names, else a random few."""
    if request.id:
        return rows
    return np.sort(np.random.default_rng(request.seed).permutation(rows)[: request.limit or usual])


def known_truth(data: DataFile) -> NDArray[np.int8]:
    if data.has("truth"):
        return data.truth()
    return data.labels() if data.has("labels") else np.full((data.n_rows, data.n_classes), UNKNOWN, np.int8)


def rank(names: Sequence[str], scores: NDArray, truth: NDArray) -> list[Ranked]:
    """Best first. Among ties the true labels come last, as they do in `ap`."""
    order = np.lexsort((truth, -scores.astype(float))).tolist()
    return [Ranked(names[c], place, float(scores[c]), int(truth[c])) for place, c in enumerate(order, 1)]


def thumbnails(source: ImageSource, rows: NDArray[np.intp]) -> list[Image.Image]:
    source.require_root()
    images = [source.preview(row, at_least=THUMBNAIL) for row in rows.tolist()]
    for image in images:
        image.thumbnail((THUMBNAIL, THUMBNAIL))
    return images
