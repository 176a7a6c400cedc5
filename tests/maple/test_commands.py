import importlib.util
import json
import re
import shutil

import h5py
import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.rows import image_source
from hmlc_cli.maple.inference import Runner
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.maple.training.run_folder import RunFolder
from tests.maple.toys import COLOURS, flags, make_job, pretrained, train


def scores(path):
    return DataFile.open(path).scores()


def test_predictions_are_good_coherent_and_only_for_test_rows(hmlc, shapes, model_file):
    hmlc("predict", shapes, "--model", model_file, "-o", "p.h5")
    assert np.isnan(scores("p.h5")[:31]).all()
    report = json.loads(hmlc("score", "p.h5", "--format", "json").stdout)
    assert report["leaf"]["auprc"] > 0.9 and report["all"]["violations"] == 0
    attrs = DataFile.open("p.h5").attrs("scores")
    assert attrs["fitted_splits"] == ["train"] and 0 < attrs["threshold"] < 1

    hmlc("predict", shapes, "--model", model_file, "--rows", "all", "--no-cohere", "-o", "raw.h5")
    raw = scores("raw.h5")
    assert (raw[:, 0] > raw[:, 4]).any()
    np.testing.assert_allclose(
        DataFile.open(shapes).hierarchy().propagate_max(raw)[31:], scores("p.h5")[31:], atol=1e-6
    )


def test_a_folder_needs_only_the_model_file(hmlc, monkeypatch, shapes, backbone):
    shutil.copytree(backbone, "backbone")
    sentences = np.eye(6, dtype=np.float32)
    train(make_job(shapes, "backbone", preset="paper"), "run", sentences=sentences).save("model.h5")
    shutil.rmtree("backbone")
    shutil.copytree(shapes.parent / "images", "new/sub")
    monkeypatch.setattr("hmlc_cli.maple.pretrained.hub._snapshot", lambda *_: pytest.fail("it asked the hub"))
    assert hmlc("predict", "new", "--model", "model.h5", "-o", "p.h5").stderr == ""
    hmlc("predict", shapes, "--model", "model.h5", "--rows", "all", "-o", "q.h5")
    assert DataFile.open("p.h5").ids[:2] == ["sub/00.png", "sub/01.png"]
    np.testing.assert_allclose(scores("p.h5"), scores("q.h5"), atol=1e-6)
    hmlc("predict", "new/sub/07.png", "new/sub/02.png", "--model", "model.h5", "-o", "two.h5")
    np.testing.assert_allclose(scores("two.h5"), scores("q.h5")[[7, 2]], atol=1e-6)


def test_classes_are_matched_by_name(hmlc, shapes, model_file):
    hmlc("predict", shapes, "--model", model_file, "--rows", "all", "-o", "p.h5")
    data, expected = DataFile.open(shapes), DataFile.open("p.h5")
    for names in (list(COLOURS)[::-1], ["red", "pink"]):
        other = DataFile.create(data.ids, names)
        other.put("images", data.read_strings("images"), data.attrs("images"))
        other.put("truth", np.zeros((40, len(names)), dtype=np.int8))
        other.save(f"{len(names)}.h5")
    hmlc("predict", "4.h5", "--model", model_file, "-o", "q.h5")
    columns = [expected.classes.index(name) for name in DataFile.open("q.h5").classes]
    np.testing.assert_array_equal(scores("q.h5"), expected.scores()[:, columns])
    assert (
        "lacks 1 class of 2.h5: 'pink'" in hmlc("predict", "2.h5", "--model", model_file, "-o", "r.h5").stderr
    )


def test_predicting_rows_that_were_fitted_warns(hmlc, shapes, model_file):
    data = DataFile.open(shapes)
    data.put("split", data.split()[::-1])
    data.save("resplit.h5")
    assert (
        "trained on 9 test rows" in hmlc("predict", "resplit.h5", "--model", model_file, "-o", "p.h5").stderr
    )
    assert "test" in DataFile.open("p.h5").attrs("scores")["fitted_splits"]


@pytest.mark.parametrize(("command", "path"), [("predict", "scores"), ("embed", "features")])
def test_merged_shards_equal_the_whole(hmlc, shapes, model_file, command, path):
    two = [shapes.with_name("images") / name for name in ("01.png", "02.png")]
    arguments, count = (command, *two, "--model", model_file, "--batch-size=1"), 3  # so one shard is empty
    hmlc(*arguments, "-o", "whole.h5")
    for part in range(count):
        hmlc(*arguments, f"--shard={part}/{count}", "-o", f"{part}.h5")
    hmlc("merge", *(f"{part}.h5" for part in range(count)), "-o", "merged.h5")
    merged, whole = DataFile.open("merged.h5"), DataFile.open("whole.h5")
    np.testing.assert_array_equal(merged.read(path), whole.read(path))
    assert merged.attrs(path) == whole.attrs(path)


def test_several_devices_and_the_cache_change_nothing(tmp_path, shapes, model_file):
    arguments = (
        restore_model(ModelFile.open(model_file)),
        image_source(DataFile.open(shapes)),
        np.arange(3, 40),
    )
    expected = Runner().scores(*arguments)
    np.testing.assert_array_equal(Runner(["cpu"] * 3).scores(*arguments), expected)
    np.testing.assert_array_equal(Runner(cache_dir=tmp_path).scores(*arguments), expected)


@torch.no_grad()
def test_embed_gives_transformers_features(hmlc, shapes, backbone):
    hmlc("embed", shapes, "--backbone", backbone, "--image-size", 16, "--precision=fp32", "-o", "f.h5")
    pixels = torch.from_numpy(np.array(Image.open(shapes.parent / "images" / "05.png"))).permute(2, 0, 1)
    tokens = transformers.ViTModel.from_pretrained(backbone)(pixels[None] / 127.5 - 1).last_hidden_state[0]
    expected = torch.cat([tokens[0], tokens[1:].mean(dim=0)])
    np.testing.assert_allclose(DataFile.open("f.h5").features()[5], expected, atol=1e-5)


@pytest.mark.parametrize("has_bf16", [False, True])
def test_embed_takes_bf16_where_the_cpu_has_it(hmlc, monkeypatch, shapes, backbone, has_bf16):
    monkeypatch.setattr("hmlc_cli.maple.launch.devices.cpu_has_bf16", lambda: has_bf16)
    arguments = ("embed", shapes.with_name("images") / "05.png", "--backbone", backbone, "--image-size=16")
    for precision in ("auto", "fp32"):
        hmlc(*arguments, "--device=cpu", "--precision", precision, "-o", precision)
    auto, exact = (DataFile.open(name).features() for name in ("auto", "fp32"))
    assert (auto != exact).any() == has_bf16 and abs(auto - exact).max() < 0.1


def test_embed_computes_only_the_rows_that_have_no_features(hmlc, shapes, backbone, model_file):
    for first, again in ((["--backbone", backbone, "--image-size=16"], []), (["--model", model_file],) * 2):
        hmlc("embed", shapes, *first, "--precision=fp32", "-o", "f.h5")
        with DataFile.open("f.h5") as data:
            whole = data.features()
            data.put("features", np.float32([*whole[:37] + 1, *whole[37:] * np.nan]), data.attrs("features"))
            data.save("grown.h5")
        hmlc("embed", "grown.h5", *again, "--precision=fp32", "-o", "g.h5")
        np.testing.assert_allclose(
            DataFile.open("g.h5").features(), [*whole[:37] + 1, *whole[37:]], atol=1e-3
        )
    assert "--model" in hmlc("embed", "grown.h5", "-o", "g.h5", status=1).stderr
    hmlc("embed", "grown.h5", "--backbone", backbone, "--image-size=8", "-o", "g.h5")
    assert DataFile.open("g.h5").attrs("features")["image_size"] == 8


def test_every_bad_image_is_listed_before_training(hmlc, tmp_path, shapes, backbone):
    moved = shutil.copytree(shapes.parent / "images", tmp_path / "moved")
    (moved / "03.png").unlink()
    (moved / "28.png").write_bytes(b"<html>")
    error = hmlc(
        "train-maple", shapes, *flags(backbone), "--image-root=moved", "--run-dir=run", status=1
    ).stderr
    assert "03.png: No such file" in error and "28.png: not a JPEG, PNG or TIFF" in error
    assert not (tmp_path / "run").exists()


def test_dry_run_prints_the_launch_over_every_gpu(hmlc, tmp_path, shapes, backbone, four_gpus, monkeypatch):
    monkeypatch.setattr("hmlc_cli.maple.checks.take_one_step", lambda *_: "")
    launch = hmlc(
        "train-maple", shapes, "--backbone", backbone, "--text-model=random", "--dry-run", "--threads=8"
    ).stdout
    assert "# preset: full" in launch and "nccl" in launch and "OMP_NUM_THREADS=2" in launch
    assert "-m torch.distributed.run --nnodes=1 --nproc-per-node=4" in launch
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("device", "presets"), [("cuda", "full"), ("auto", "fast full"), ("cpu", "fast")])
def test_a_login_node_rehearses_what_the_job_will_run(hmlc, shapes, backbone, device, presets, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    options = ["--backbone", backbone, "--image-size=16", "--text-model=random", "--device", device]
    shown = hmlc("train-maple", shapes, *options, "--dry-run").stdout
    assert re.findall(r"# preset: (\w+)", shown) == presets.split()
    assert shown.count("# head: attentive") == shown.count("# one step on 2 rows") == len(presets.split())


def test_gpus_are_fed_by_all_the_cpus_of_a_job(shapes, model_file, monkeypatch):
    monkeypatch.setattr("hmlc_cli.maple.launch.devices.feeding_threads", lambda: 64)
    model, source = restore_model(ModelFile.open(model_file)), image_source(DataFile.open(shapes))
    assert Runner(["cuda:0", "cuda:1"])._inputs(model, source, np.arange(2)).source.threads == 64


def test_dry_run_takes_a_step_and_so_finds_a_missing_text_model(hmlc, tmp_path, shapes, backbone):
    assert "# one step on 2 rows, on cpu" in hmlc("train-maple", shapes, *flags(backbone), "--dry-run").stdout
    options = flags(backbone, text_model="./absent")
    assert "no such file" in hmlc("train-maple", shapes, *options, "--dry-run", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_run_folder_refuses_changes_and_names_them(hmlc, tmp_path, shapes, backbone):
    job = make_job(shapes, backbone)
    with RunFolder(tmp_path / "run").claim(job):
        train(job, tmp_path / "run")
        with pytest.raises(HmlcError, match="another run is using"), RunFolder(tmp_path / "run").claim(job):
            pass

    def refusal(data, *more, **settings):
        return hmlc(
            "train-maple", data, *flags(backbone, **settings), "--run-dir=run", *more, status=1
        ).stderr

    assert "epochs was 2, now 3" in refusal(shapes, epochs=3)
    hmlc("mask", shapes, "--missing", 0.1, "-o", "masked.h5")
    assert "the labels changed" in refusal("masked.h5")
    moved = shutil.copytree(shapes.parent / "images", tmp_path / "moved")
    hmlc("train-maple", shapes, *flags(backbone), "--run-dir=run", "--image-root=moved", "--dry-run")
    shutil.copy(moved / "01.png", moved / "02.png")
    assert "the images changed" in refusal(shapes, "--image-root=moved")


def test_a_teacher_must_not_have_seen_hidden_labels(hmlc, shapes, backbone, model_file):
    hmlc("predict", shapes, "--model", model_file, "--rows", "all", "-o", "teacher.h5")
    hmlc("mask", shapes, "--missing", 0.5, "-o", "masked.h5")
    options = [*flags(backbone), "--teacher=teacher.h5", "--dry-run"]
    hmlc("train-maple", shapes, *options)
    assert "hides or holds out" in hmlc("train-maple", "masked.h5", *options, status=1).stderr


def test_labels_with_nothing_to_learn(hmlc, shapes, backbone):
    hmlc("mask", shapes, "--missing", 1, "-o", "masked.h5")
    assert (
        "no known label in a training row"
        in hmlc("train-maple", "masked.h5", *flags(backbone), status=1).stderr
    )


def test_without_the_extra_each_command_says_what_to_install(hmlc, shapes, model_file, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "timm" else find(name))
    for command in (
        ["train-maple", shapes],
        ["embed", shapes],
        ["predict", shapes, "--model", model_file],
        ["fetch", "a/b"],
    ):
        assert 'pip install ".[maple]"' in hmlc(*command, status=1).stderr


def test_a_model_file_that_is_not_usable(hmlc, shapes, model_file):
    assert "a data file, not a model file" in hmlc("predict", shapes, "--model", shapes, status=1).stderr
    shutil.copy(model_file, "model.h5")
    with h5py.File("model.h5", "a") as file:
        del file["weights/head.bias"]
    assert "head.bias" in hmlc("predict", shapes, "--model", "model.h5", status=1).stderr
    with h5py.File("model.h5", "a") as file:
        file.attrs["kind"] = "future"
    assert "kind 'future'" in hmlc("predict", shapes, "--model", "model.h5", status=1).stderr


def test_fetch_prints_where_each_model_is(hmlc, tmp_path):
    folders = {name: str(pretrained(name)) for name in ("facebook/dinov2-small", "all-MiniLM-L6-v2")}
    (tmp_path / "c.yaml").write_text("preset: fast\ntext_model: all-MiniLM-L6-v2\n")
    assert (
        dict(line.split("\t") for line in hmlc("fetch", "--config", "c.yaml").stdout.splitlines()) == folders
    )
    result = hmlc("fetch", "./absent", "facebook/dinov2-small", status=1)
    assert "./absent" in result.stderr and "dinov2" in result.stdout


@pytest.mark.parametrize("flag", ["--model", "--like"])
def test_stdin_is_not_both_what_embed_reads_and_another_input(hmlc, flag):
    assert "only one input can be stdin" in hmlc("embed", flag, "-", "-o", "out.h5", status=2).stderr
