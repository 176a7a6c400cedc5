"""Pretrained models of text: a Hugging Face encoder to train, and sentence-transformers to embed with."""

import json
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.maple.launch.devices import autocast, resolve_precision, within_gpu_memory
from hmlc_cli.maple.pretrained.hub import loading, text_model_folder
from hmlc_cli.progress import tracked
from hmlc_cli.resources import require_memory

PADDING = -1  # in a batch of token numbers
CHARACTERS_PER_TOKEN = 20  # more than any text has, so cutting there only spares the tokeniser
TEXTS_AT_ONCE = 2048


@dataclass(frozen=True)
class TextSpec:
    """Plain values that rebuild a text encoder and prepare its texts, with no network."""

    name: str  # as the user gave it
    config: dict[str, Any]
    tokenizer: str  # as the tokenizers library writes it
    prefix: str  # goes before every text
    longest: int  # the tokens that it can read

    def build(self) -> nn.Module:
        """The architecture alone, for weights that the caller loads next."""
        from transformers import AutoConfig, AutoModel

        return AutoModel.from_config(AutoConfig.for_model(**self.config), dtype=torch.float32).eval()


def loading_quietly(what: str, remedy: str) -> AbstractContextManager[None]:
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    return loading(what, remedy)


def read_text_spec(name: str) -> TextSpec:
    """The description alone, which is quick to get."""
    from transformers import AutoConfig, AutoTokenizer

    folder, remedy = text_model_folder(name), "for text, give a text encoder such as intfloat/e5-small-v2"
    with loading_quietly(f"backbone {name}", remedy):
        config = AutoConfig.from_pretrained(folder, local_files_only=True)
        if not hasattr(config, "vocab_size") or config.is_encoder_decoder:
            raise HmlcError(f"backbone {name} is a {config.model_type} model; {remedy}")
        tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
        if tokenizer.vocab_size <= len(tokenizer.all_special_ids):  # transformers makes up an empty one
            raise HmlcError(f"backbone {name} has no tokenizer; fetch it again, or save one in its folder")
        # RoBERTa and its kin keep two positions for padding.
        longest = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 514) - 2)
        described = json.loads(config.to_json_string(use_diff=False)) | {"_name_or_path": name}
        return TextSpec(name, described, tokenizer.backend_tokenizer.to_str(), prefix_of(name), longest)


def prefix_of(name: str) -> str:
    """What a model wants before each text: as its files declare, or as the E5 family's card asks."""
    folder = text_model_folder(name)
    file = folder / "config_sentence_transformers.json"
    declared = json.loads(file.read_bytes()) if file.is_file() else {}
    prompts = declared.get("prompts") or {}
    is_e5 = re.search(r"\be5-(small|base|large)", str(folder.resolve()).lower())
    wanted = prompts.get(declared.get("default_prompt_name")) or prompts.get("classification")
    return wanted or ("query: " if is_e5 else "")


def load_text_backbone(name: str) -> tuple[nn.Module, TextSpec]:
    """The encoder with its pretrained weights, of which only an unused pooler's may be missing."""
    from transformers import AutoModel

    with loading_quietly(f"backbone {name}", "fetch or save it again"):
        network, report = AutoModel.from_pretrained(
            text_model_folder(name), local_files_only=True, dtype=torch.float32, output_loading_info=True
        )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise HmlcError(f"backbone {name} lacks the weights {listing(missing, 3)}; fetch or save it again")
    return network.eval(), read_text_spec(name)


def embed_texts(
    texts: Sequence[str],
    name: str,
    prefix: str = "",
    device: str = "cpu",
    precision: str = "auto",
    batch_size: int | None = None,
) -> NDArray[np.float32]:
    """A unit vector for each text, from as much of its beginning as the model reads."""
    from sentence_transformers import SentenceTransformer

    with loading_quietly(f"text model {name}", "name a sentence-transformers model"):
        model: Any = SentenceTransformer(str(text_model_folder(name)), device=device, local_files_only=True)
    width = model.encode([""]).shape[1]
    require_memory(4.0 * len(texts) * width, f"the features of {len(texts):,} texts")
    features = np.empty((len(texts), width), np.float32)
    longest = CHARACTERS_PER_TOKEN * min(model.max_seq_length or 8192, 8192)
    batch_size = batch_size or (32 if device == "cpu" else 64)
    options = {"batch_size": batch_size, "normalize_embeddings": True, "show_progress_bar": False}
    with within_gpu_memory(), autocast(model.device, resolve_precision(precision, model.device)):
        for start in tracked("embedding", range(0, len(texts), TEXTS_AT_ONCE)):
            part = [text[:longest] for text in texts[start : start + TEXTS_AT_ONCE]]
            features[start : start + len(part)] = model.encode(part, prompt=prefix or None, **options)
    if not np.isfinite(features).all():
        raise HmlcError(f"the output of text model {name} is not finite; try --precision fp32")
    return features
