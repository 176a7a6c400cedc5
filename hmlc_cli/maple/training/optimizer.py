"""AdamW with linear warm-up and cosine decay (appendix A.2), and loss scaling for fp16."""

import math
from typing import Any

import torch
from torch import Tensor

from hmlc_cli.maple.network.model import Maple


class Optimizer:
    """The learning rate is a function of the step alone, so the schedule has no state to save."""

    def __init__(self, model: Maple, steps_per_epoch: int, precision: str) -> None:
        self.settings = settings = model.settings
        self.total_steps = (settings.epochs or 0) * steps_per_epoch
        self.warmup_steps = math.ceil((settings.warmup_epochs or 0) * steps_per_epoch)
        rates = {"encoder": settings.backbone_learning_rate, "head": settings.head_learning_rate}
        rates["name_match"] = settings.head_learning_rate
        groups = [
            {"params": trained, "peak": rates.get(name, settings.learning_rate)}
            for name, module in model.named_children()
            if (trained := [weight for weight in module.parameters() if weight.requires_grad])
        ]
        self.adamw = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        self.weights = [weight for group in self.adamw.param_groups for weight in group["params"]]
        self.scaler = torch.amp.GradScaler(self.weights[0].device.type, enabled=precision == "fp16")

    def factor(self, step: int) -> float:
        """The share of the peak learning rate at a step, counted from 0."""
        if step < self.warmup_steps:
            return (step + 1) / self.warmup_steps
        done = (step - self.warmup_steps) / (self.total_steps - self.warmup_steps)
        return (1 + math.cos(math.pi * done)) / 2

    def add_gradient(self, loss: Tensor) -> None:
        self.scaler.scale(loss).backward()

    def step(self, step: int) -> None:
        for group in self.adamw.param_groups:
            group["lr"] = group["peak"] * self.factor(step)
        self.scaler.unscale_(self.adamw)
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.weights, self.settings.clip_norm)
        self.scaler.step(self.adamw)
        self.scaler.update()
        self.adamw.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"adamw": self.adamw.state_dict(), "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.adamw.load_state_dict(state["adamw"])
        if state["scaler"]:  # a run may resume on a GPU that needs scaling, after one that did not
            self.scaler.load_state_dict(state["scaler"])
