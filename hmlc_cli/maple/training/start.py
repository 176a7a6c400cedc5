"""The model as it is before the first step."""

import numpy as np
import torch

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.maple.inputs import Images, Texts, forward_batches
from hmlc_cli.maple.network import randomness
from hmlc_cli.maple.network.heads import ClassHead
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.network.names import text_vector
from hmlc_cli.maple.network.rivals import RivalHead
from hmlc_cli.maple.pretrained.backbone import load_backbone, with_bands
from hmlc_cli.maple.pretrained.class_names import class_phrases
from hmlc_cli.maple.pretrained.text import load_text_backbone
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.maple.training.continuing import copy_weights
from hmlc_cli.maple.training.job import Job
from hmlc_cli.maple.training.loss import fit_to_labels

CALIBRATION_ROWS = 128


def build_model(job: Job) -> Maple:
    """On the CPU, from the pretrained backbone or from the job's initial model."""
    settings = job.settings
    sentences = None if job.sentences is None else torch.tensor(job.sentences)
    images = job.inputs.source if isinstance(job.inputs, Images) else None
    earlier = restore_model(ModelFile.from_bytes(job.initial, "the initial model")) if job.initial else None
    if earlier:
        backbone, spec = earlier.encoder.spec.build(), earlier.encoder.spec
    elif images:
        backbone, spec = with_bands(*load_backbone(settings.backbone, settings.image_size), images.statistics)
    else:
        backbone, spec = load_text_backbone(settings.backbone)
    torch.manual_seed(settings.seed % 2**63)
    model = Maple(
        backbone, spec, settings, job.hierarchy, sentences, job.single, images.bands if images else None
    )
    if isinstance(model.head, ClassHead) and model.names is None:
        model.head.bias.data = torch.from_numpy(job.train.frequencies()).logit()
    if isinstance(model.head, RivalHead):
        model.head.study(job.train.labels.positives())
    if earlier:
        copy_weights(earlier, model)
        if model.name_match:  # the classes that have no label now depend on it
            model.name_match.requires_grad_(False)
    # Always in evaluation mode: all the noise of training comes from `RowNoise`.
    return model.eval()


@torch.no_grad()
def calibrate(model: Maple, job: Job, inputs: Texts | Images, loss: torch.nn.Module) -> None:
    """From a sample of the training rows: standardise the head's input, and weigh the names of images."""
    head = model.head if isinstance(model.head, ClassHead) else None
    # An initial model's head, once it has learned anything, rests on what was measured then.
    if not (head or model.names) or (job.initial and (not head or head.on_descriptor.any())):
        return
    device, random = model.encoder.device, randomness.generator(job.settings.seed, randomness.SAMPLE, 0)
    sample = job.train[random.permutation(len(job.train))[:CALIBRATION_ROWS]]
    descriptors, patches, evidence = [], [], []
    for _, batch in forward_batches(inputs, sample.rows, device):
        encoded = model.encoder.upper(model.tokens(batch))
        descriptors.append(encoded.descriptor)
        present = encoded.present
        patches.append(encoded.patches.flatten(0, 1) if present is None else encoded.patches[present])
        if model.names:
            evidence.append(model.names.evidence(model.encoder.vit, encoded))
    if head:
        head.calibrate(torch.cat(descriptors), torch.cat(patches))
    if names := model.names:  # how far they can be trusted, and how common each class is
        found, cells = torch.cat(evidence), sample.cells()
        fit_to_labels([names.line, names.offsets], lambda: names(found), names.penalty, loss, cells)


@torch.no_grad()
def read_class_names(model: Maple) -> None:
    """Let a text encoder read the name of each class that has no vector yet."""
    wanted = [(model.name_match.names, model.outputs.classes)] if model.name_match else []
    if model.settings.has_tokens:
        wanted.append((model.label_tokens.sentences, model.token_classes.tolist()))
    phrases, encoder = class_phrases(model.hierarchy), model.encoder
    for vectors, classes in wanted:
        new = np.flatnonzero(~vectors.any(dim=1).cpu().numpy())
        texts = Texts([phrases[at] for at in classes], new.tolist(), encoder.spec, model.settings.text_length)
        for places, tokens in forward_batches(texts, new, encoder.device):
            vectors[new[places]] = text_vector(model.head.describe(encoder.upper(tokens)), encoder.width)
