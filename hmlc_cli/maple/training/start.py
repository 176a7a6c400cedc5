"""The model as it is before the first step."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from hmlc_cli.files import atomic_output
from hmlc_cli.maple.inputs.pixels import in_batches
from hmlc_cli.maple.inputs.texts import Texts
from hmlc_cli.maple.launch.devices import forward_batch_size
from hmlc_cli.maple.network import randomness
from hmlc_cli.maple.network.heads import ClassHead
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.network.outputs import upper_classes
from hmlc_cli.maple.network.rivals.head import RivalHead
from hmlc_cli.maple.network.text_encoder import meaning
from hmlc_cli.maple.pretrained.backbone import load_backbone
from hmlc_cli.maple.pretrained.prompts import class_phrases, embed_classes
from hmlc_cli.maple.pretrained.text_backbone import load_text_backbone
from hmlc_cli.maple.pretrained.text_tower import embed_captions
from hmlc_cli.maple.training.job import Job
from hmlc_cli.maple.training.loader import Loader

CALIBRATION_ROWS = 128


def class_sentences(job: Job, cache_root: Path | None = None) -> NDArray[np.float32] | None:
    """Each class's embedded description, if a model of images needs any that its initial model lacks."""
    settings = job.settings
    if settings.input == "text" or (job.initial and (job.initial.sources >= 0).all()):
        return None
    if job.captions is None:
        upper = upper_classes(job.hierarchy, settings.token_levels)
        return embed_classes(job.hierarchy, settings.text_model, upper) if settings.has_tokens else None
    if cache_root is None:
        return embed_captions(job.captions, settings.backbone)
    key = hashlib.sha256(repr((job.identity["backbone weights"], job.captions)).encode()).hexdigest()[:20]
    path = cache_root / f"names-{key}.npy"
    if not path.exists():
        vectors = embed_captions(job.captions, settings.backbone)
        cache_root.mkdir(parents=True, exist_ok=True)
        with atomic_output(path) as file:
            np.save(file, vectors)
    return np.load(path)


def build_model(job: Job, embedded: NDArray[np.float32] | None) -> Maple:
    """On the CPU, from the pretrained backbone or from the job's initial model."""
    settings, sentences = job.settings, None if embedded is None else torch.tensor(embedded)
    seed, parts = settings.seed % 2**63, {"hierarchy": job.hierarchy, "single": job.single}
    if job.initial:
        torch.manual_seed(seed)
        model = replace(job.initial.about, settings=settings, **parts).build(sentences)  # type: ignore[arg-type]
    else:
        backbone, spec = (
            load_text_backbone(settings.backbone)
            if isinstance(job.source, Texts)
            else load_backbone(settings.backbone, settings.image_size, job.source.statistics)
        )
        torch.manual_seed(seed)
        model = Maple(backbone, spec, settings, job.hierarchy, sentences, job.single)
    if isinstance(model.head, ClassHead) and model.names is None:
        model.head.bias.data = torch.from_numpy(job.train.frequencies()).logit()
    if isinstance(model.head, RivalHead):
        model.head.study(job.train.labels.positives())
    if job.initial:
        job.initial.copy_into(model)
        if model.name_match:  # the classes that have no label now depend on it
            model.name_match.requires_grad_(False)
    # Always in evaluation mode: all the noise of training comes from `RowNoise`.
    return model.eval()


@torch.no_grad()
def calibrate(model: Maple, job: Job, loader: Loader, loss: torch.nn.Module) -> None:
    """From a sample of the training rows: standardise the head's input, and weigh the names of images."""
    head = model.head if isinstance(model.head, ClassHead) else None
    # An initial model's head, once it has learned anything, rests on what was measured then.
    if not (head or model.names) or (job.initial and (not head or head.on_descriptor.any())):
        return
    device, random = model.encoder.device, randomness.generator(job.settings.seed, randomness.SAMPLE, 0)
    sample = job.train[random.permutation(len(job.train))[:CALIBRATION_ROWS]]
    descriptors, patches, evidence = [], [], []
    for inputs in loader.load(in_batches(sample.rows.tolist(), forward_batch_size(device))):
        encoded = model.encoder.upper(model.tokens(inputs.to(device)))
        descriptors.append(encoded.descriptor)
        present = encoded.present
        patches.append(encoded.patches.flatten(0, 1) if present is None else encoded.patches[present])
        evidence += [model.names.evidence(model.image_encoder, encoded)] if model.names else []
    if head:
        head.calibrate(torch.cat(descriptors), torch.cat(patches))
    if model.names:
        with torch.autocast(device.type, enabled=False):
            model.names.fit(
                torch.cat(evidence), loss, *(torch.from_numpy(each).to(device) for each in sample.cells())
            )


@torch.no_grad()
def read_class_names(model: Maple) -> None:
    """Let a text encoder read the name of each class that has no vector yet."""
    wanted = [(model.name_match.names, np.arange(len(model.hierarchy)))] if model.name_match else []
    if model.settings.has_tokens:
        wanted.append((model.label_tokens.sentences, model.token_classes))
    phrases, encoder = class_phrases(model.hierarchy), model.encoder
    for vectors, classes in wanted:
        new = np.flatnonzero(~vectors.any(dim=1).cpu().numpy())
        texts = Texts([phrases[at] for at in classes], new.tolist(), encoder.spec, model.settings.text_length)
        batches = in_batches(new[texts.by_length(new)].tolist(), forward_batch_size(encoder.device, "text"))
        for batch, tokens in zip(batches, texts.load(batches), strict=True):
            descriptor = model.head.describe(encoder.upper(tokens.to(encoder.device)))
            vectors[batch] = meaning(descriptor, encoder.width)
