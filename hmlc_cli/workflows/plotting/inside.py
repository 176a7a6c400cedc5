"""The figures that run a MAPLE model: its class embeddings, and its label tokens' attention."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.images.rows import data_for_images, names_images
from hmlc_cli.images.source import ImageSource
from hmlc_cli.images.survey import check_images
from hmlc_cli.maple.launch.devices import require_extra
from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.plots.pictures import Card, draw_attention
from hmlc_cli.plots.projection import PROJECTIONS, project
from hmlc_cli.plots.scatter import draw_embeddings
from hmlc_cli.reading.formats.data_file import open_data_file
from hmlc_cli.reading.opening import Source, open_source
from hmlc_cli.workflows.plotting.rankings import candidate_rows, known_truth, rank, sample_rows, thumbnails
from hmlc_cli.workflows.plotting.request import Request

if TYPE_CHECKING:
    from hmlc_cli.maple.network.model import Maple

log = logging.getLogger(__name__)

STAGES = ("(a) label tokens", "(b) after the transformer", "(c) after the graph layers", "(d) after fusion")
USUAL_IMAGES = 32
MAPS_OF_ONE_IMAGE, MAPS_OF_SEVERAL = 35, 5
MAP_CAPTIONS = {
    "tokens": "each label token's attention in the last block, averaged over heads",
    "head": "the weights with which the attentive head pools patches",
}


def embeddings_figure(request: Request) -> Figure:
    """The four stages of the paper's Figure 6, each projected by itself."""
    with _opened(request) as (model, data, source):
        from hmlc_cli.maple.inspection import class_embeddings

        rows = sample_rows(candidate_rows(data, request), request, USUAL_IMAGES).tolist()
        check_images(source, rows=rows)
        embeddings = class_embeddings(model, source, rows, request.progress)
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
            raise HmlcError(
                f"--maps head needs a model trained with --head attentive, and {request.model} is not"
            )
        hierarchy = model.hierarchy
        # A name may hold a comma, so a whole value is tried first.
        wanted = [
            name.strip()
            for value in request.classes
            for name in ([value] if value in hierarchy.index else value.split(","))
        ]
        found = match_classes(wanted, hierarchy, "--classes", str(request.model))
        if unknown := found.extra:
            raise HmlcError(
                f"--classes: {request.model} has no {listing(unknown)}; it has {listing(hierarchy.names)}"
            )
        rows = sample_rows(candidate_rows(data, request), request, 1 if data.n_classes else 6)
        images = thumbnails(source, rows)
        scores, weights = (head_attention if kind == "head" else token_attention)(
            model, source, rows.tolist()
        )
        in_model = match_classes(data.hierarchy(), hierarchy, data.name, str(request.model))
        truth, wanted = in_model.take(LabelMatrix(known_truth(data)[rows]), UNKNOWN).dense(), found.names
    top = request.top or len(wanted) or (MAPS_OF_ONE_IMAGE if len(rows) == 1 else MAPS_OF_SEVERAL)
    cards, maps = [], []
    for at, row in enumerate(rows):
        ranked = rank(hierarchy.names, scores[at], truth[at])
        # With room for only a few, the leaves say more than the ancestors that always outrank them.
        if wanted:
            ranked = sorted(
                (item for item in ranked if item.name in wanted), key=lambda i: wanted.index(i.name)
            )
        elif top < len(ranked):
            ranked.sort(key=lambda item: not hierarchy.is_leaf[hierarchy.index[item.name]])
        cards.append(Card(data.ids[row], images[at], ranked[:top]))
        maps.append(weights[at, [hierarchy.index[item.name] for item in ranked[:top]]])
    return draw_attention(cards, maps, f"{MAP_CAPTIONS[kind]}; each map has its own scale")


@contextmanager
def _opened(request: Request) -> Iterator[tuple[Maple, DataFile, ImageSource]]:
    if request.model is None:
        raise UsageError("this figure runs a model on images: give a data file or images, and --model FILE")
    require_extra()
    from hmlc_cli.images.rows import image_source
    from hmlc_cli.maple.inference import source_for
    from hmlc_cli.maple.inspection import restore_with_tokens

    paths = [str(spec) for spec in request.inputs if not isinstance(spec, Source) and names_images(str(spec))]
    loose = len(paths) == len(request.inputs)
    with (
        data_for_images(paths) if loose else open_data_file(open_source(request.only_input())) as data,
        ModelFile.open(request.model) as file,
    ):
        model = restore_with_tokens(file)
        yield model, data, source_for(file, image_source(data, request.image_root))


def _directions(vectors: NDArray) -> NDArray[np.float64]:
    """Centred and of unit length, since the part that all classes share would hide their differences."""
    centred = vectors.astype(np.float64) - vectors.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
