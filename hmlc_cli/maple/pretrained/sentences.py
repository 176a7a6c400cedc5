"""Embedding texts with a sentence-transformers model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError
from hmlc_cli.maple.launch.devices import autocast, forward_batch_size, resolve_precision
from hmlc_cli.maple.pretrained.hub import text_model_folder
from hmlc_cli.maple.pretrained.text_backbone import CHARACTERS_PER_TOKEN, loading
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import require_memory

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_TEXTS_AT_ONCE = 2048  # which it sorts by length


def load_sentence_model(name: str, device: str, remedy: str) -> SentenceTransformer:
    folder = text_model_folder(name)
    from sentence_transformers import SentenceTransformer

    with loading(f"text model {name}", remedy):
        return SentenceTransformer(str(folder), device=device, local_files_only=True)


def embed_texts(
    texts: Sequence[str],
    name: str,
    prefix: str,
    device: str = "cpu",
    precision: str = "auto",
    batch_size: int | None = None,
    progress: Progress = silent,
) -> NDArray[np.float32]:
    """A unit vector for each text, from as much of its beginning as the model reads."""
    model = load_sentence_model(name, device, "name a sentence-transformers model")
    width = model.encode([""]).shape[1]
    require_memory(4.0 * len(texts) * width, f"the features of {len(texts):,} texts")
    features = np.empty((len(texts), width), np.float32)
    longest = CHARACTERS_PER_TOKEN * min(model.max_seq_length or 8192, 8192)
    options: dict[str, Any] = {
        "batch_size": batch_size or forward_batch_size(model.device, "text"),
        "show_progress_bar": False,
    }
    try:
        with autocast(model.device, resolve_precision(precision, model.device)):
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                progress(start, len(texts))
                part = [text[:longest] for text in texts[start : start + _TEXTS_AT_ONCE]]
                found = model.encode(part, prompt=prefix or None, normalize_embeddings=True, **options)
                features[start : start + len(part)] = found
    except torch.OutOfMemoryError as error:
        raise HmlcError("the GPU is out of memory; give a smaller --batch-size") from error
    if not np.isfinite(features).all():
        raise HmlcError(f"the output of text model {name} is not finite; try --precision fp32")
    return features
