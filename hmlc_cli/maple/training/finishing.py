"""Judging a model on the validation rows, and two corrections for labels that leave much unknown."""

import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hmlc_cli.errors import counted
from hmlc_cli.maple.network import randomness
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.training.job import Job
from hmlc_cli.maple.training.loss import fit_to_labels
from hmlc_cli.maple.training.targets import Examples
from hmlc_cli.metrics.ranking import auprc, auprc_macro

log = logging.getLogger(__name__)

MOST_ROWS, SPREAD = 2000, 3.0

Evaluate = Callable[[NDArray], tuple[Tensor, Tensor]]  # from rows to their logits and descriptors


def validate(model: Maple, loss: nn.Module, logits: Tensor, examples: Examples) -> dict[str, float | None]:
    """The mean loss, and the leaves' micro and macro AUPRC."""
    (targets, weights), device = examples.cells(), model.encoder.device
    losses = loss(*(torch.as_tensor(part, device=device) for part in (logits, targets, weights)))
    # Rows that list only positives can still rank the epochs.
    truth = np.where((weights > 0) | (examples.presumed > 0.5), targets, -1).astype(np.int8)
    is_leaf = model.hierarchy.is_leaf
    truth, scores = truth[:, is_leaf[model.outputs.classes]], model.scores(logits, coherent=False)[:, is_leaf]
    figures = {
        "val_rows": len(logits),
        "val_loss": losses.mean().item(),
        "val_auprc": auprc(truth, scores),
        "val_auprc_macro": auprc_macro(truth, scores),
    }
    return {name: None if math.isnan(value) else value for name, value in figures.items()}


def merit(epoch: dict[str, Any]) -> tuple[float, float]:
    """Orders epochs by AUPRC, and by loss where that ties or is undefined."""
    return epoch["val_auprc"] or 0.0, -epoch["val_loss"]


def needs_new_biases(job: Job) -> bool:
    """Training sees a share of the patches, and whole images raise each class's logit by another amount.

    Known negatives keep that small. Without them, the common classes' scores crowd at 1 and outrank all.
    """
    settings = job.settings
    sampled = settings.patch_share < 1 and settings.head != "pooled" and not settings.rival
    return sampled and job.train.known_share < 1


def finish(model: Maple, job: Job, loss: nn.Module, evaluate: Evaluate) -> None:
    """Fit the biases to whole training images, and keep the scores of some, where each helps."""
    device, untouched = model.encoder.device, torch.from_numpy(job.untouched)

    def helps(correct: Callable[[Tensor, Tensor], Tensor]) -> bool:
        if not job.validation:
            return True
        logits, descriptors = evaluate(job.validation.rows)
        before = validate(model, loss, logits, job.validation)
        return merit(validate(model, loss, correct(logits, descriptors), job.validation)) > merit(before)

    if needs_new_biases(job):
        random = randomness.generator(job.settings.seed, randomness.SAMPLE, 1)
        sample = job.train[random.permutation(len(job.train))[:MOST_ROWS]]
        offsets = best_offsets(loss, evaluate(sample.rows)[0].to(device), sample.cells()).cpu()
        offsets[untouched] = 0
        if helps(lambda logits, _: logits + offsets):
            model.get_parameter("head.bias").data += offsets.to(device)
    if len(job.memory_rows):
        logits, descriptors = evaluate(job.memory_rows)
        memory = Memory.of(descriptors, logits, int(job.hierarchy.is_leaf.sum()))
        memory.shares[untouched] = 0
        if helps(memory):
            log.info(
                "the model keeps its scores of %s, to steady similar ones", counted(len(logits), "image")
            )
            model.memory = memory.to(device)


def best_offsets(loss: nn.Module, logits: Tensor, cells: tuple[NDArray, NDArray]) -> Tensor:
    """What to add to each class's logit. It stays near 0 where the labels say little."""
    shifts = torch.zeros_like(logits[0])
    fit_to_labels(
        [shifts], lambda: logits + shifts, lambda: (shifts / SPREAD).square().sum() / 2, loss, cells
    )
    return shifts
