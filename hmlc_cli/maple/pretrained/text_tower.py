"""Each class in an image-text backbone's space, from its name, description and place in the hierarchy."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from hmlc_cli.errors import UsageError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.maple.pretrained.hub import backbone_folder
from hmlc_cli.maple.pretrained.text_backbone import loading

TEMPLATES = ("{}", "a photo of {}.", "a photo with {}.")


def captions(hierarchy: Hierarchy, prompt: str | None = None) -> list[list[str]]:
    """Several captions for each class. A `prompt` with {} for the name takes the place of the usual ones."""
    if prompt is not None and "{}" not in prompt:
        raise UsageError(
            f"the prompt {prompt!r} needs {{}} for the class, as in 'an aerial photo with {{}}.'"
        )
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
    with loading(f"the text tower of {backbone}", "fetch it again, or give --no-names"):
        tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
        model = AutoModel.from_pretrained(folder, local_files_only=True, dtype=torch.float32).eval()
    texts, parts = [text for group in groups for text in group], []
    length = model.config.text_config.max_position_embeddings
    for start in range(0, len(texts), 16):
        # SigLIP was trained on text padded to its full length, with no mask, and reads the last position.
        tokens = tokenizer(
            texts[start : start + 16],
            padding="max_length",
            max_length=length,
            truncation=True,
            return_tensors="pt",
        )
        features = model.get_text_features(input_ids=tokens.input_ids)
        parts.append(getattr(features, "pooler_output", features))
    vectors = torch.nn.functional.normalize(torch.cat(parts)).split([len(group) for group in groups])
    return torch.nn.functional.normalize(torch.stack([each.mean(dim=0) for each in vectors])).numpy()
