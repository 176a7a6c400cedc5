"""The figures of images: their ranked labels, and a MAPLE model's class embeddings and attention."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from hmlc_cli.data.codes import POSITIVE, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.hierarchy.matching import match, match_classes
from hmlc_cli.images.rows import data_for_images, image_source, names_images
from hmlc_cli.images.source import ImageSource
from hmlc_cli.images.survey import check_images
from hmlc_cli.maple.launch.devices import require_extra
from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.metrics.pair import Pair
from hmlc_cli.metrics.ranking import row_ap
from hmlc_cli.plots.pictures import Card, Ranked, draw_attention, draw_rankings
from hmlc_cli.plots.scatter import PROJECTIONS, draw_embeddings, project
from hmlc_cli.reading.formats.data_file import open_data_file
from hmlc_cli.reading.opening import Source, open_source
from hmlc_cli.workflows.plotting.request import Request
from hmlc_cli.workflows.prediction import choose_rows
from hmlc_cli.workflows.scoring.classes import named_in

if TYPE_CHECKING:
    from hmlc_cli.maple.network.model import Maple

log = logging.getLogger(__name__)

STAGES = ("(a) label tokens", "(b) after the transformer", "(c) after the graph layers", "(d) after fusion")
USUAL_IMAGES, USUAL_LABELS, AVERAGED_IMAGES = 12, 5, 32
THUMBNAIL = 512
MAPS_OF_ONE_IMAGE, MAPS_OF_SEVERAL = 35, 5
MAP_CAPTIONS = {
    "tokens": "each label token's attention in the last block, averaged over heads",
    "head": "the weights with which the attentive head pools patches",
}


def images_figure(request: Request) -> Figure:
    """Each image's best labels, and the true ones below those. Derived classes only echo their children."""
    with open_data_file(open_source(request.only_input())) as data:
        source, scores, truth = image_source(data, request.image_root), data.scores(), _known_truth(data)
        columns = np.flatnonzero(~data.derived())
        rows = _candidate_rows(data, request)
        scored = ~np.isnan(scores[:, columns]).any(axis=1) & (len(columns) > 0)
        if not scored[rows].all() and (request.id or not scored[rows].any()):
            lacking = listing(data.ids[row] for row in rows[~scored[rows]])
            raise HmlcError(f"{data.name} has no scores for {lacking}; use `hmlc predict --rows all`")
        rows = rows[scored[rows]]
        if request.pick in ("best", "worst"):
            quality = row_ap(Pair.of(truth[rows], scores[rows]).among(columns))
            if np.isnan(quality).all():
                raise HmlcError(f"--pick {request.pick} needs true labels, and {data.name} has none here")
            rows = rows[np.argsort(quality if request.pick == "worst" else -quality, kind="stable")]
            rows = rows[: request.limit or USUAL_IMAGES]
        else:
            rows = _sample_rows(rows, request, USUAL_IMAGES)
        names, top = [data.classes[column] for column in columns], request.top or USUAL_LABELS
        cards = []
        for row, image in zip(rows, _thumbnails(source, rows), strict=True):
            ranked = _rank(names, scores[row, columns], truth[row, columns])
            missed = [item for item in ranked[top:] if item.truth == POSITIVE]
            cards.append(Card(data.ids[row], image, ranked[:top], missed))
    finite = scores[rows][np.isfinite(scores[rows])]
    return draw_rankings(cards, (float(finite.min(initial=0)), float(finite.max(initial=1))))


def embeddings_figure(request: Request) -> Figure:
    """The four stages of the paper's Figure 6, each projected by itself."""
    with _opened(request) as (model, data, source):
        from hmlc_cli.maple.inspection import class_embeddings

        rows = _sample_rows(_candidate_rows(data, request), request, AVERAGED_IMAGES).tolist()
        check_images(source, rows=rows)
        embeddings = class_embeddings(model, source, rows)
    method = (request.projection or "umap") if len(model.hierarchy) > 4 else "pca"
    if method == "umap":
        log.info("UMAP takes a minute or two to compile at its first use; --projection tsne does not")
    places = [project(_directions(vectors), method, request.seed) for vectors in embeddings]
    stages = dict(zip(STAGES, places, strict=True))
    caption = f"{PROJECTIONS[method]}; (b) to (d) are means over {counted(len(rows), 'image')}"
    return draw_embeddings(stages, model.hierarchy, f"{caption}; lines are edges, and small marks are leaves")


def attention_figure(request: Request) -> Figure:
    """The maps of the classes that --classes names, else of those that score highest."""
    with _opened(request) as (model, data, source):
        from hmlc_cli.maple.inspection import head_attention, token_attention

        kind = request.maps or "tokens"
        if kind == "head" and model.settings.head != "attentive":
            raise HmlcError("--maps head needs a model that was trained with --head attentive")
        hierarchy = model.hierarchy
        found = match_classes(
            named_in(request.classes, hierarchy), hierarchy, "--classes", str(request.model)
        )
        if unknown := found.extra:
            raise HmlcError(
                f"--classes: the model has no {listing(unknown)}; it has {listing(hierarchy.names)}"
            )
        rows = _sample_rows(_candidate_rows(data, request), request, 1 if data.n_classes else 6)
        images = _thumbnails(source, rows)
        attend = head_attention if kind == "head" else token_attention
        scores, weights = attend(model, source, rows.tolist())
        in_model = match_classes(data.hierarchy(), hierarchy, data.name, str(request.model))
        truth, wanted = in_model.take(LabelMatrix(_known_truth(data)[rows]), UNKNOWN).dense(), found.names
    top = request.top or len(wanted) or (MAPS_OF_ONE_IMAGE if len(rows) == 1 else MAPS_OF_SEVERAL)
    cards, maps = [], []
    for at, row in enumerate(rows):
        ranked = _rank(hierarchy.names, scores[at], truth[at])
        if wanted:
            ranked = [item for name in wanted for item in ranked if item.name == name]
        elif top < len(ranked):  # the leaves say more than the ancestors that always outrank them
            ranked.sort(key=lambda item: not hierarchy.is_leaf[hierarchy.index[item.name]])
        cards.append(Card(data.ids[row], images[at], ranked[:top]))
        maps.append(weights[at, [hierarchy.index[item.name] for item in ranked[:top]]])
    return draw_attention(cards, maps, f"{MAP_CAPTIONS[kind]}; each map has its own scale")


@contextmanager
def _opened(request: Request) -> Iterator[tuple[Maple, DataFile, ImageSource]]:
    if request.model is None:
        raise UsageError("this figure runs a model on images: give a data file or images, and --model FILE")
    require_extra()
    from hmlc_cli.maple.inspection import with_tokens

    paths = [str(spec) for spec in request.inputs if not isinstance(spec, Source) and names_images(str(spec))]
    loose = len(paths) == len(request.inputs)
    with (
        data_for_images(paths) if loose else open_data_file(open_source(request.only_input())) as data,
        ModelFile.open(request.model) as file,
    ):
        model, source = with_tokens(file, image_source(data, request.image_root))
        yield model, data, source


def _directions(vectors: NDArray) -> NDArray[np.float64]:
    """Centred and of unit length, since the part that all classes share would hide their differences."""
    centred = vectors.astype(np.float64) - vectors.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)


def _candidate_rows(data: DataFile, request: Request) -> NDArray[np.intp]:
    """The rows that --id names, else those of --rows."""
    if not request.id:
        return choose_rows(data, request.rows)
    if request.rows or request.pick or request.limit:
        raise UsageError("--id names the rows, so drop --rows, --pick and --limit")
    rows = match(request.id, data.ids)
    if unknown := [row_id for row_id, row in zip(request.id, rows, strict=True) if row < 0]:
        raise HmlcError(f"--id: {data.name} has no row {listing(unknown)}; its ids are like {data.ids[0]!r}")
    return rows


def _sample_rows(rows: NDArray[np.intp], request: Request, usual: int) -> NDArray[np.intp]:
    """All the rows that --id names, else a random few."""
    if request.id:
        return rows
    return np.sort(np.random.default_rng(request.seed).permutation(rows)[: request.limit or usual])


def _known_truth(data: DataFile) -> NDArray[np.int8]:
    if data.has("truth"):
        return data.truth()
    return data.labels() if data.has("labels") else np.full((data.n_rows, data.n_classes), UNKNOWN, np.int8)


def _rank(names: Sequence[str], scores: NDArray, truth: NDArray) -> list[Ranked]:
    """Best first. Among ties the true labels come last, as they do in `ap`."""
    order = np.lexsort((truth, -scores.astype(float))).tolist()
    return [Ranked(names[c], place, float(scores[c]), int(truth[c])) for place, c in enumerate(order, 1)]


def _thumbnails(source: ImageSource, rows: NDArray[np.intp]) -> list[Image.Image]:
    source.require_root()
    images = [source.preview(row, at_least=THUMBNAIL) for row in rows.tolist()]
    for image in images:
        image.thumbnail((THUMBNAIL, THUMBNAIL))
    return images
