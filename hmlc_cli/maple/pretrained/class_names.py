"""Each class in words, from its name and place in the hierarchy, and then as a vector (section 2.2)."""

import logging
import re
from collections.abc import Iterator, Sequence, Set
from itertools import takewhile
from pathlib import Path
from typing import IO

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from hmlc_cli.errors import HmlcError, UsageError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.pretrained.hub import backbone_folder
from hmlc_cli.maple.pretrained.text import embed_texts, loading_quietly
from hmlc_cli.reading.opening import open_source, open_text

log = logging.getLogger(__name__)

TEMPLATES = ("{}", "a photo of {}.", "a photo with {}.")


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


def _series(names: list[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{', '.join(names[:-1])}, and {names[-1]}"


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


def captions(hierarchy: Hierarchy, prompt: str | None = None) -> list[list[str]]:
    """Several for each class, for an image-text backbone. A `prompt` replaces the usual templates."""
    if prompt is not None and "{}" not in prompt:
        raise UsageError(f"the prompt {prompt!r} needs {{}} for the class, as in 'a scan of {{}}.'")
    names = [re.sub(r"[\s_-]+", " ", name).lower() for name in hierarchy.titles]
    templates, found = (prompt,) if prompt else TEMPLATES, []
    main = prompt or TEMPLATES[1]
    for key, name, parents in zip(hierarchy.names, names, hierarchy.parents, strict=True):
        about = hierarchy.about(key)
        own = [template.replace("{}", name) for template in templates]
        if hierarchy.is_leaf[hierarchy.index[key]]:
            for parent in parents:
                link = "a part of" if hierarchy.names[parent] in about.part_of else "a kind of"
                own.append(main.replace("{}", f"{name}, {link} {names[parent]}"))
        else:
            own = own[-1:]  # only its label token reads it
        if meaning := about.description or about.gloss:
            own.append(main.replace("{}", f"{name}, {meaning.rstrip('.')}"))
        found.append(own)
    return found


@torch.no_grad()
def embed_captions(groups: Sequence[Sequence[str]], backbone: str) -> NDArray[np.float32]:
    """One unit vector for each group: the mean of its captions'."""
    from transformers import AutoModel, AutoTokenizer

    folder = backbone_folder(backbone)
    with loading_quietly(f"the text tower of {backbone}", "fetch it again, or give --no-names"):
        tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
        model = AutoModel.from_pretrained(folder, local_files_only=True, dtype=torch.float32).eval()
    texts, parts = [text for group in groups for text in group], []
    length = model.config.text_config.max_position_embeddings
    # SigLIP was trained on text padded to its full length, with no mask, and reads the last position.
    tokens = tokenizer(texts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
    for batch in tokens.input_ids.split(16):
        features = model.get_text_features(input_ids=batch)
        parts.append(getattr(features, "pooler_output", features))
    vectors = normalize(torch.cat(parts)).split([len(group) for group in groups])
    return normalize(torch.stack([each.mean(dim=0) for each in vectors])).numpy()


def embed_classes(
    hierarchy: Hierarchy, text_model: str, wanted: NDArray[np.intp] | slice = slice(None)
) -> NDArray[np.float32] | None:
    """A unit vector for each wanted class, from a sentence-transformers model or a word-vector file."""
    if text_model == "random":
        return None
    if Path(text_model).is_file():
        found = _average_words(hierarchy, text_model)[wanted]
    else:
        found = embed_texts(np.array(class_prompts(hierarchy), object)[wanted].tolist(), text_model)
    vectors = np.zeros((len(hierarchy), found.shape[1]), np.float32)
    vectors[wanted] = found / np.linalg.norm(found, axis=1, keepdims=True).clip(1e-12)
    return vectors


def _average_words(hierarchy: Hierarchy, path: str) -> NDArray:
    """A class's own words weigh twice as much as its parents' and children's together.

    The template's own words are left out, since they would make all the averages alike.
    """
    words = [re.findall(r"[^\W_]+", name) for name in hierarchy.titles]
    forms = {form for name in words for word in name for form in (word, word.lower())}
    table = read_word_vectors(path, forms)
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
    relatives = [above + below for above, below in zip(hierarchy.parents, hierarchy.children, strict=True)]
    return own + 0.5 * np.array([own[others].sum(axis=0) / max(1, len(others)) for others in relatives])


def read_word_vectors(path: str, words: Set[str]) -> dict[str, NDArray[np.float32]]:
    """Those of `words` that a GloVe or word2vec file has. It may be text or binary, and compressed."""
    source = open_source(path)
    with source.open() as stream:
        header = stream.readline(100).split()
        if len(header) == 2 and all(part.isdigit() for part in header):
            start, sample = stream.tell(), stream.read(4096)
            if any(byte < 9 or 13 < byte < 32 for byte in sample):
                stream.seek(start)
                entries = _binary_entries(stream, int(header[0]), int(header[1]), source.name)
                return {word: vector for word, vector in entries if word in words}
    with open_text(source) as text:
        return _read_text(text, words, source.name)


def _binary_entries(stream: IO[bytes], count: int, width: int, name: str) -> Iterator[tuple[str, NDArray]]:
    for number in range(1, count + 1):
        word = b"".join(takewhile(b" ".__ne__, iter(lambda: stream.read(1), b"")))
        values = stream.read(4 * width)
        if len(values) < 4 * width:
            raise HmlcError(f"{name} ends within word {number:,} of {count:,}; download it again")
        yield word.strip().decode(errors="replace"), np.frombuffer(values, "<f4")


def _read_text(text: IO[str], words: Set[str], name: str) -> dict[str, NDArray[np.float32]]:
    table: dict[str, NDArray[np.float32]] = {}
    width = 0  # as the header says, or else the first line shows
    for number, line in enumerate(text, 1):
        if not line.strip() or line.startswith("# ") or (width and line.split(maxsplit=1)[0] not in words):
            continue
        word, *fields = line.split()
        if not width and len(fields) == 1 and (word + fields[0]).isdecimal():
            width = int(fields[0])
            continue
        width = width or len(fields)
        if len(fields) > width:  # an entry of several words, as GloVe 840B has
            continue
        try:
            table.setdefault(word, np.asarray_chkfinite(fields, np.float32).reshape(width or 1))
        except ValueError:
            raise HmlcError(f"{name}, line {number}: {word!r} is not followed by a word vector") from None
    return {word: vector for word, vector in table.items() if word in words}
