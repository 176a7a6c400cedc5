"""What only a real GPU can show."""

import json

import numpy as np
import pytest
import torch

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.mask import keep_positives
from hmlc_cli.interruption import Interrupted
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.trainer import Trainer
from tests.maple.toys import SIDE, flags, make_job, train, weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

GPU = Ranks(torch.device("cuda:0"))


def losses(folder):
    return [epoch["train_loss"] for epoch in RunFolder(folder).read_metrics()]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 2e-3), ("bf16", 3e-2), ("fp16", 3e-2)])
@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_training_follows_the_cpu(tmp_path, shapes, backbone, preset, precision, tolerance):
    train(make_job(shapes, backbone, preset=preset), tmp_path / "cpu")
    train(make_job(shapes, backbone, preset=preset, precision=precision), tmp_path / "gpu", ranks=GPU)
    assert losses(tmp_path / "gpu") == pytest.approx(losses(tmp_path / "cpu"), rel=tolerance)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("settings", [{"preset": "paper"}, {"gnn": "gcn"}, {"gnn": "gat"}])
def test_a_step_never_makes_the_host_wait(tmp_path, shapes, backbone, settings, precision):
    data = DataFile.open(shapes)
    keep_positives(data, 1)
    job = make_job(data, backbone, precision=precision, **settings)
    trainer = Trainer(job, RunFolder(tmp_path), ranks=GPU)
    step = (trainer.model, torch.zeros(4, 3, SIDE, SIDE, dtype=torch.uint8), np.arange(4), 4)
    trainer.step(*step)  # the first allocates
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = trainer.step(*step)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize(("first", "second"), [(GPU, GPU), (GPU, None), (None, GPU)])
def test_a_run_resumes_on_either_device(tmp_path, shapes, backbone, first, second):
    job = make_job(shapes, backbone, preset="paper")
    with pytest.raises(Interrupted):
        train(job, tmp_path / "broken", ranks=first, stopped=lambda: True)
    resumed = weights(train(job, tmp_path / "broken", ranks=second))
    np.testing.assert_allclose(resumed, weights(train(job, tmp_path / "whole")), atol=2e-3)


def test_the_commands_agree_with_the_cpu(hmlc, shapes, backbone):
    options = flags(backbone, device="cuda", precision="auto")
    assert "on cuda:0" in hmlc("train-maple", shapes, *options, "--dry-run").stdout
    hmlc("train-maple", shapes, *options, "-o", "model.h5")
    for command, path in (("predict", "scores"), ("embed", "features")):
        for device, precision in (("cpu", "fp32"), ("cuda", "auto")):
            hmlc(
                command,
                shapes,
                "--model=model.h5",
                "--device",
                device,
                "--precision",
                precision,
                "-o",
                device,
            )
        np.testing.assert_allclose(*(DataFile.open(name).read(path) for name in ("cuda", "cpu")), atol=0.05)


def test_a_batch_that_does_not_fit_says_what_to_do(hmlc, shapes, backbone):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-3)
    try:
        options = flags(backbone, device="cuda", preset="paper", image_size=512, batch_size=26)
        assert "smaller --batch-size" in hmlc("train-maple", shapes, *options, "--dry-run", status=1).stderr
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_the_node_passes_its_check(hmlc):
    lines = hmlc("check-node", "--device=cuda", "--no-speed", "--format=jsonl").stdout.splitlines()
    assert "NCCL" in {each["check"]: each["detail"] for each in map(json.loads, lines)}["collectives"]
