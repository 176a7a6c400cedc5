import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.mask import mask_labels
from hmlc_cli.errors import HmlcError
from hmlc_cli.interruption import Interrupted
from hmlc_cli.maple.network.fusion import GraphRefiner, LabelTokens
from hmlc_cli.maple.network.randomness import RowNoise
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.trainer import Trainer
from hmlc_cli.workflows.prior import read_prior
from tests.maple.toys import make_job, train, weights

SENTENCES = np.random.default_rng(0).normal(size=(6, 10)).astype(np.float32)


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    "settings",
    [
        {
            "preset": "paper",
            "learning_rate": 3e-3,
            "head_learning_rate": 3e-3,
            "backbone_learning_rate": 1e-3,
        },
        {"preset": "paper", "flat": True, "head_learning_rate": 3e-3, "backbone_learning_rate": 1e-3},
        {"gnn": "gcn", "gnn_layers": 1, "head": "linear", "precision": "bf16"},
        {"gnn": "gat", "gnn_layers": 4, "trained_blocks": 0, "precision": "fp16"},
        {"flat": True, "augment": True},
        {"preset": "full", "backbone_learning_rate": 1e-3},
    ],
)
def test_each_variant_trains_every_weight_and_survives_its_file(tmp_path, shapes, backbone, settings):
    job = replace(make_job(shapes, backbone, epochs=5, weight_decay=0, **settings), sentences=SENTENCES)
    start = Trainer(job, RunFolder(tmp_path)).model
    model = restore_model(train(job, tmp_path))
    lines = metrics(tmp_path)
    assert [line["epoch"] for line in lines] == [1, 2, 3, 4, 5]
    assert lines[-1]["train_loss"] < lines[0]["train_loss"]
    for (name, before), after in zip(start.named_parameters(), model.parameters(), strict=True):
        assert torch.equal(before, after) != before.requires_grad, name


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_stopping_at_any_point_and_resuming_changes_nothing(tmp_path, shapes, backbone, preset):
    job = make_job(shapes, backbone, preset=preset)
    expected = weights(train(job, tmp_path / "whole"))
    for interruptions in itertools.count():
        asked = itertools.count()
        # Each attempt gets one question further than the last, so the stops fall in every phase.
        limit = interruptions if preset == "fast" else min(interruptions, 2)
        try:
            found = weights(train(job, tmp_path / "broken", stopped=lambda a=asked, n=limit: next(a) >= n))
            break
        except Interrupted:
            assert interruptions < 20
    assert interruptions >= 4
    np.testing.assert_array_equal(found, expected)
    timeless = [[line | {"seconds": 0} for line in metrics(tmp_path / run)] for run in ("whole", "broken")]
    assert timeless[0] == timeless[1]


def test_early_stopping_keeps_the_best_epoch(tmp_path, shapes, backbone):
    data = DataFile.open(shapes)
    labels = data.labels().copy()
    labels[26:31, :4] ^= 1  # so that learning makes the validation rows worse
    data.set_codes("labels", labels)
    job = make_job(data, backbone, epochs=30, patience=2)
    trainer = Trainer(job, RunFolder(tmp_path))
    model = trainer.train()
    lines = metrics(tmp_path)
    best = max(lines, key=lambda line: line["val_auprc"])
    assert len(lines) == best["epoch"] + 2 < 30
    with torch.no_grad():
        logits = model(torch.stack([trainer.inputs.read(row) for row in range(26, 31)]))
    targets = torch.from_numpy(job.validation.cells()[0])
    assert trainer.loss(logits, targets, torch.ones_like(targets)).mean() == pytest.approx(best["val_loss"])


def test_tensorboard_shows_each_epoch_once_after_a_resume(tmp_path, shapes, backbone):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    job = make_job(shapes, backbone, flat=True, epochs=3)
    with pytest.raises(Interrupted):
        train(job, tmp_path, stopped=lambda: len(metrics(tmp_path)) > 0)
    train(job, tmp_path)
    points = reader.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("train_loss")
    assert [point.step for point in points] == [1, 2, 3]
    assert [point.value for point in points] == pytest.approx(
        [line["train_loss"] for line in metrics(tmp_path)]
    )


def test_truth_and_test_rows_are_never_read(tmp_path, shapes, backbone):
    data = DataFile.open(shapes)
    mask_labels(data, 0.5, "leaves", "cells", 0)
    expected = weights(train(make_job(data, backbone), tmp_path / "a"))
    data.put("truth", 1 - data.truth())
    data.put("labels", np.where(data.split()[:, None] == 2, 1, data.labels()))
    np.testing.assert_array_equal(weights(train(make_job(data, backbone), tmp_path / "b")), expected)


def test_a_shared_cache_is_reused_and_changes_nothing(tmp_path, shapes, backbone, monkeypatch):
    job = make_job(shapes, backbone)
    expected = weights(train(job, tmp_path / "a", cache_root=tmp_path / "cache"))
    with monkeypatch.context() as patch:
        patch.delattr("hmlc_cli.maple.inputs.load_pixels")
        np.testing.assert_array_equal(
            weights(train(job, tmp_path / "b", cache_root=tmp_path / "cache")), expected
        )
    next((tmp_path / "cache").glob("*/*")).write_bytes(b"damaged")
    np.testing.assert_array_equal(
        weights(train(job, tmp_path / "c", cache_root=tmp_path / "cache")), expected
    )
    train(make_job(shapes, backbone, trained_blocks=1), tmp_path / "d", cache_root=tmp_path / "cache")
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_a_teacher_labels_unlabelled_training_rows(tmp_path, shapes, backbone):
    data = DataFile.open(shapes)
    teacher = DataFile.create(data.ids[::-1], data.classes[::-1])
    teacher.set_scores(0.1 + 0.8 * data.truth()[::-1, ::-1], "oracle")
    teacher.save(tmp_path / "teacher.h5")
    data.set_codes("labels", np.where(np.arange(40)[:, None] < 3, data.labels(), -1))
    assert len(make_job(data, backbone).train) == 3
    job = make_job(data, backbone, read_prior(tmp_path / "teacher.h5", data).values)
    assert job.train.rows.tolist() == list(range(26))
    np.testing.assert_allclose(job.train.cells()[0][3:], 0.1 + 0.8 * data.truth()[3:26], rtol=1e-6)
    assert job.train.cells()[1].mean(axis=1).tolist() == [1] * 3 + [0.5] * 23
    assert np.isfinite(weights(train(job, tmp_path))).all()


def test_a_step_that_cannot_fit_is_refused_up_front(tmp_path, shapes, backbone, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    with pytest.raises(HmlcError, match=r"--batch-size 26 needs \d\d\d\.\d MB"):
        train(make_job(shapes, backbone, preset="paper", image_size=224, batch_size=26), tmp_path)


def test_a_batch_taken_in_several_passes_gives_the_same_model(tmp_path, shapes, backbone, monkeypatch):
    job = make_job(shapes, backbone, preset="full")
    expected = weights(train(job, tmp_path / "whole"))
    monkeypatch.setattr("hmlc_cli.maple.training.trainer.ROWS_AT_ONCE", 3)
    np.testing.assert_allclose(weights(train(job, tmp_path / "parts")), expected, atol=2e-4)


def test_dropout_is_drawn_on_the_device_and_belongs_to_the_row(monkeypatch):
    sent = []
    monkeypatch.setattr("hmlc_cli.maple.network.randomness.send", lambda keys, _: sent.append(keys) or keys)
    dropped = RowNoise(0, 0, [4, 5, 6]).dropout(torch.ones(3, 500, 64), 0.25) == 0
    assert sum(each.numel() for each in sent) == 3
    assert torch.equal(RowNoise(0, 0, [5]).dropout(torch.ones(1, 500, 64), 0.25)[0] == 0, dropped[1])
    np.testing.assert_allclose(dropped.float().mean(dim=(1, 2)), 0.25, atol=0.01)
    for other in (dropped.roll(1, axis) for axis in range(3)):  # neighbours are independent
        assert (dropped & other).float().mean() == pytest.approx(0.25**2, abs=0.004)


def test_divergence_is_an_error(tmp_path, shapes, backbone):
    with pytest.raises(HmlcError, match="diverged"):
        train(make_job(shapes, backbone, backbone_learning_rate=1e30), tmp_path)


def test_graph_refinement_is_equation_1_on_each_row():
    torch.manual_seed(0)
    refiner = GraphRefiner(torch.tensor([[0, 1], [0, 2]]), 4, 5, "sage", 1, 0.1)
    nodes = torch.randn(3, 4, 5)
    neighbours = torch.tensor([[0, 0.5, 0.5, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
    layer = refiner.convolutions[0]
    messages = layer.lin_l(neighbours @ nodes) + layer.lin_r(nodes)
    torch.testing.assert_close(refiner(nodes), torch.nn.functional.gelu(refiner.norms[0](messages + nodes)))


def test_label_tokens_start_as_normalised_projections():
    tokens = LabelTokens(6, 8, torch.from_numpy(SENTENCES))
    projected = SENTENCES @ tokens.projection.weight.detach().numpy().T
    np.testing.assert_allclose(
        tokens().detach(), projected / np.linalg.norm(projected, axis=1)[:, None], atol=1e-6
    )
