"""The figures that an epoch reports on the validation rows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.training.examples import Examples
from hmlc_cli.metrics.ranking import auprc, auprc_macro


def validate(model: Maple, loss: nn.Module, logits: Tensor, examples: Examples) -> dict[str, float | None]:
    """The mean loss, and the leaves' micro and macro AUPRC."""
    targets, weights = examples.cells()
    losses = loss(
        *(torch.as_tensor(part, device=model.encoder.device) for part in (logits, targets, weights))
    )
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
