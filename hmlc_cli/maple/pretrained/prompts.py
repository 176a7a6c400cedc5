"""Describe each class by its place in the hierarchy, and embed the descriptions (section 2.2)."""

from __future__ import annotations

import logging
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.pretrained.sentences import load_sentence_model
from hmlc_cli.maple.pretrained.word_vectors import read_word_vectors

log = logging.getLogger(__name__)

RANDOM = "random"


def class_prompts(hierarchy: Hierarchy) -> list[str]:
    """Appendix A.2's sentence for each class. A root has no parent clause, and a leaf no child clause."""
    names = [name.replace("_", " ") for name in hierarchy.titles]
    prompts = []
    for name, parents, children in zip(names, hierarchy.parents, hierarchy.children, strict=True):
        clauses = []
        if parents:
            clauses.append(f"is a subcategory of {_series([names[i] for i in parents])}")
        if children:
            clauses.append(f"includes subcategories like {_series([names[i] for i in children])}")
        prompts.append(f"The category '{name}'" + (f" which {' and '.join(clauses)}." if clauses else "."))
    return prompts


def class_phrases(hierarchy: Hierarchy) -> list[str]:
    """What a text encoder reads for each class: its name, its parents' and its description.

    There is no sentence around them, since its words would make all the classes alike.
    """
    names = [name.replace("_", " ") for name in hierarchy.titles]
    phrases = []
    for key, name, parents in zip(hierarchy.names, names, hierarchy.parents, strict=True):
        about = hierarchy.about(key)
        parts = [name, *(names[parent] for parent in parents), about.description or about.gloss]
        phrases.append(", ".join(filter(None, parts)))
    return phrases


def embed_classes(
    hierarchy: Hierarchy, text_model: str, wanted: NDArray[np.intp] | slice = slice(None)
) -> NDArray[np.float32] | None:
    """A unit vector for each wanted class, from a sentence-transformers model or a word-vector file."""
    if text_model == RANDOM:
        return None
    if Path(text_model).is_file():
        found = _average_words(hierarchy, text_model)[wanted]
    else:
        found = _encode_sentences(np.array(class_prompts(hierarchy), object)[wanted].tolist(), text_model)
    vectors = np.zeros((len(hierarchy), found.shape[1]), np.float32)
    vectors[wanted] = found / np.linalg.norm(found, axis=1, keepdims=True).clip(1e-12)
    return vectors


def _series(names: list[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{', '.join(names[:-1])}, and {names[-1]}"


def _encode_sentences(prompts: list[str], text_model: str) -> NDArray:
    remedy = "give --text-model a sentence-transformers model, a word2vec or GloVe file, or random"
    encoder = load_sentence_model(text_model, "cpu", remedy)
    return np.asarray(encoder.encode(prompts, batch_size=8, show_progress_bar=False))


def _average_words(hierarchy: Hierarchy, path: str) -> NDArray:
    """A class's own words weigh twice as much as its parents' and children's together.

    The template's own words are left out, since they would make all the averages alike.
    """
    words = [re.findall(r"[^\W_]+", name) for name in hierarchy.titles]
    table = read_word_vectors(
        path, {form for name in words for word in name for form in (word, word.lower())}
    )
    if not table:
        raise HmlcError(f"{path} has none of the words in the class names; give another --text-model")
    width = len(next(iter(table.values())))
    own = np.zeros((len(words), width))
    absent = []
    for i, name in enumerate(words):
        found = [table.get(word, table.get(word.lower())) for word in name]
        if known := [vector for vector in found if vector is not None]:
            own[i] = np.mean(known, axis=0)
        else:  # still a vector of its own, so that it differs from its siblings
            own[i] = np.random.default_rng(list(hierarchy.names[i].encode())).normal(size=width)
            absent.append(hierarchy.names[i])
    if absent:
        log.warning("%s has no word of %s: %s", path, counted(len(absent), "class"), listing(absent))
    own /= np.linalg.norm(own, axis=1, keepdims=True).clip(1e-12)
    relatives = [
        parents + children for parents, children in zip(hierarchy.parents, hierarchy.children, strict=True)
    ]
    return own + 0.5 * np.array([own[others].sum(axis=0) / max(1, len(others)) for others in relatives])
