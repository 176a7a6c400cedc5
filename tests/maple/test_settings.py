from dataclasses import asdict

import pytest
import yaml

from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.maple.settings import many_class_values, resolve_settings


def test_the_paper_preset_is_appendix_a2():
    s = resolve_settings(None, {"preset": "paper"}, has_gpu=True).scheduled(2400)
    assert (s.epochs, s.warmup_epochs, s.batch_size, s.image_size) == (150, 10, 16, 224)
    assert (s.learning_rate, s.backbone_learning_rate, s.head_learning_rate) == (1e-4,) * 3
    assert (s.weight_decay, s.gnn, s.gnn_layers, s.dropout) == (1e-2, "sage", 2, 0.1)
    assert (s.augment, s.trained_blocks, s.head, s.loss) == (True, None, "pooled", "adaptive")


def test_a_gpu_gets_the_best_head_every_block_and_a_large_batch():
    fast, full = (resolve_settings(None, {}, has_gpu).scheduled(50_000) for has_gpu in (False, True))
    assert (full.head, full.loss) == (fast.head, fast.loss)
    assert (full.trained_blocks, full.batch_size) == (None, 256)


def test_only_as_many_levels_have_tokens_as_is_cheap():
    assert many_class_values([4, 14, 17]) == {}
    assert many_class_values([4, 50, 300]) == {"token_levels": 2}
    assert many_class_values([30_000]) == {"token_levels": 0, "head": "linear"}


def test_the_fast_schedule_scales_with_the_data():
    fast = resolve_settings(None, {}, has_gpu=False)
    epochs = [fast.scheduled(rows).epochs for rows in (50, 1000, 100_000)]
    assert fast.caches and epochs[0] > epochs[1] > epochs[2] > 0


def test_flags_win_over_the_config_and_it_over_the_preset(tmp_path):
    (tmp_path / "c.yaml").write_text("preset: fast\nlearning-rate: 1e-3\nepochs: 7\nflat: yes\nseed: 4\n")
    s = resolve_settings(str(tmp_path / "c.yaml"), {"epochs": 9, "seed": None, "trained_blocks": "all"}, True)
    assert (s.preset, s.learning_rate, s.epochs, s.seed, s.trained_blocks) == ("fast", 1e-3, 9, 4, None)
    assert (s.flat, s.head, s.augment) == (True, "linear", False)


@pytest.mark.parametrize("has_gpu", [True, False])
def test_resolved_settings_are_a_config(tmp_path, has_gpu):
    settings = resolve_settings(None, {}, has_gpu).scheduled(77)
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(asdict(settings)))
    assert resolve_settings(str(tmp_path / "c.yaml"), {}, not has_gpu) == settings


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("epocs: 3", "unknown setting 'epocs'; did you mean 'epochs'"),
        ("gnn_layers: 5", "whole number above 0 up to 4"),
        ("epochs: 2.5", "whole number"),
        ("learning_rate: nan", "must be a number"),
        ("gnn: gin", "one of sage, gcn, gat"),
        ("backbone: [a]", "one value"),
    ],
)
def test_a_bad_config_names_its_line(tmp_path, line, message):
    (tmp_path / "c.yaml").write_text(f"seed: 1\n{line}\n")
    with pytest.raises(HmlcError, match=f"c.yaml, line 2: .*{message}"):
        resolve_settings(str(tmp_path / "c.yaml"), {}, False)


def test_a_bad_flag_is_wrong_usage():
    with pytest.raises(UsageError, match="--batch-size 0"):
        resolve_settings(None, {"batch_size": 0}, False)
