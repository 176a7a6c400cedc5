"""Two corrections after the last epoch, for labels that leave much unknown."""

from __future__ import annotations

import logging
from collections.abc import Callable

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hmlc_cli.errors import counted
from hmlc_cli.maple.network import randomness
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.network.names import minimise
from hmlc_cli.maple.training.job import Job
from hmlc_cli.maple.training.validation import merit, validate

log = logging.getLogger(__name__)

MOST_ROWS, SPREAD = 2000, 3.0

Evaluate = Callable[[NDArray], tuple[Tensor, Tensor]]  # from rows to their logits and descriptors


def needs_new_biases(job: Job) -> bool:
    """Training sees a share of the patches, and whole images raise each class's logit by another amount.

    Known negatives keep that small. Without them, the common classes' scores crowd at 1 and outrank all.
    """
    settings = job.settings
    sampled = settings.patch_share < 1 and settings.head != "pooled" and not settings.rival
    return sampled and job.train.known_share < 1


def refit_biases(model: Maple, job: Job, loss: nn.Module, evaluate: Evaluate) -> None:
    """Fit each class's bias to whole training images, unless that does not help on the validation rows."""
    bias, random = (
        model.get_parameter("head.bias"),
        randomness.generator(job.settings.seed, randomness.SAMPLE, 1),
    )
    sample = job.train[random.permutation(len(job.train))[:MOST_ROWS]]
    cells = (evaluate(sample.rows)[0], *sample.cells())
    offsets = best_offsets(loss, *(torch.as_tensor(each, device=bias.device) for each in cells)).cpu()
    offsets[torch.from_numpy(job.untouched)] = 0
    if _helps(lambda logits, _: logits + offsets, model, job, loss, evaluate):
        bias.data += offsets.to(bias.device)


def add_memory(model: Maple, job: Job, loss: nn.Module, evaluate: Evaluate) -> None:
    """Let the model keep its scores of some training images, on the same condition."""
    logits, descriptors = evaluate(job.memory_rows)
    memory = Memory.of(descriptors, logits, int(job.hierarchy.is_leaf.sum()))
    memory.shares[torch.from_numpy(job.untouched)] = 0
    if _helps(memory, model, job, loss, evaluate):
        kept = counted(len(logits), "training image")
        log.info("the model keeps its scores of %s, to steady those of similar ones", kept)
        model.memory = memory.to(model.encoder.device)


def _helps(
    correct: Callable[[Tensor, Tensor], Tensor], model: Maple, job: Job, loss: nn.Module, evaluate: Evaluate
) -> bool:
    if not job.validation:
        return True
    logits, descriptors = evaluate(job.validation.rows)
    before, after = (
        validate(model, loss, each, job.validation) for each in (logits, correct(logits, descriptors))
    )
    return merit(after) > merit(before)


def best_offsets(loss: nn.Module, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """What to add to each class's logit. It stays near 0 where the labels say little."""
    offsets = torch.zeros_like(logits[0])

    def objective() -> Tensor:
        surprise = loss(logits + offsets, targets, weights).sum() * targets.shape[1]
        return surprise + (offsets / SPREAD).square().sum() / 2

    minimise(objective, [offsets], steps=150, rate=0.1)
    return offsets
