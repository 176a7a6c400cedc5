"""A step and a prediction on tensors that only claim to be on a GPU.

A tensor left on the host fails here, and so does reading a value, which would make the host wait.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.mask import coarsen_labels, keep_positives
from hmlc_cli.maple.launch.devices import send
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.network.rivals import RIVALS
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.trainer import Trainer
from tests.maple.toys import make_job

CASES = {
    "text": (
        {"input": "text", "token_levels": 1, "head": "attentive"},
        lambda data: coarsen_labels(data, 0.5),
    ),
    "full": ({"preset": "full", "token_levels": 1}, lambda data: None),
    "paper": ({"preset": "paper"}, lambda data: None),
    "positives": ({"augment": True, "gnn": "gcn"}, lambda data: keep_positives(data, 1)),
    "coarse": ({"augment": True, "gnn": "gat"}, lambda data: coarsen_labels(data, 0.5)),
    **{name: ({"augment": True, "rival": name}, lambda data: None) for name in RIVALS},
}


@pytest.fixture
def mode(monkeypatch):
    fake = FakeTensorMode(allow_non_fake_inputs=True)

    def move(module, device):
        with fake:
            for part in module.modules():
                for tensors in (part._parameters, part._buffers):
                    for name, old in tensors.items():
                        if old is not None:
                            new = torch.empty(old.shape, dtype=old.dtype, device=device)
                            tensors[name] = new.requires_grad_(old.requires_grad)
        return module

    monkeypatch.setattr(torch.nn.Module, "to", move)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda self: self)
    return fake


# Autograd asks the driver about a CUDA device, so the backward pass runs on another that is not the CPU.
@pytest.mark.parametrize("device", ["cuda:0", "meta"])
@pytest.mark.parametrize("case", CASES)
def test_a_step_and_a_prediction_stay_on_the_device(
    mode, tmp_path, shapes, backbone, texts, bert, case, device, monkeypatch
):
    shapes, backbone = (texts, bert) if case == "text" else (shapes, backbone)
    (settings, weaken), device, data = CASES[case], torch.device(device), DataFile.open(shapes)
    weaken(data)
    job = make_job(data, backbone, precision="fp32", **settings)
    trainer = Trainer(
        replace(job, sentences=np.ones((6, 10), np.float32)), RunFolder(tmp_path), ranks=Ranks(device)
    )
    inputs = next(trainer.load([np.arange(4)]))
    if device.type == "cuda":
        for method in ("add_gradient", "step"):
            monkeypatch.setattr(trainer.optimizer, method, lambda _: None)
    else:
        trainer.optimizer.adamw.defaults["fused"] = False
        for group in trainer.optimizer.adamw.param_groups:
            group["fused"] = False
        monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())
    with mode, torch.set_grad_enabled(device.type != "cuda"):
        loss = trainer.step(trainer.model, inputs, np.arange(4), 4)
        logits = trainer.model(send(inputs[:4], device))
        assert (loss.device, logits.device, logits.shape) == (device, device, (4, 6))
        with pytest.raises(RuntimeError, match="device"):
            logits + torch.ones(6)
    if device.type != "cuda":  # a weight with no gradient would also stall several processes
        assert len(trainer.optimizer.adamw.state) == len(trainer.optimizer.weights)
