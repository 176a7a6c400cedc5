"""A damaged file gives one line of error or the unchanged result, and a failed write loses nothing."""

import os

import h5py
import numpy as np
import pytest

from hmlc_cli import Classifier, DataFile, HmlcError
from hmlc_cli.data.modelfile import ModelFile
from tests.support import shell

CORRUPTIONS = int(os.environ.get("HMLC_CORRUPTIONS", 60))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("sound"), np.random.default_rng(0)
    features = random.normal(size=(300, 6))
    labels = (features[:, :3] > 0).astype(np.int8)
    data = DataFile.create([f"row {row}" for row in range(300)], ["cat", "dog", "oak"])
    data.set_features(features)
    data.set_text([f"some words about row {row}" for row in range(300)])
    data.set_codes("truth", labels)
    data.set_codes("labels", np.where(np.arange(300)[:, None] < 100, labels, -1))
    data.set_scores(features[:, :3], "made up")
    data.save(folder / "data.h5")
    Classifier("kernel").fit(features, labels).save(folder / "model.h5")
    return folder


def everything(file, path=""):
    """All that a file holds, read as the commands read it."""
    found = {"": repr(file.attrs(path) if path else file.root_attrs)}
    for name in file.children(path):
        child = f"{path}/{name}".lstrip("/")
        if file.is_group(child):
            found[name] = everything(file, child)
            continue
        try:
            values = file.read(child).tobytes()
        except HmlcError as error:
            if "must hold numbers" not in str(error):
                raise
            values = file.read_strings(child)
        found[name] = (values, repr(file.attrs(child)))
    return found


def corrupted(content, seed):
    random = np.random.default_rng(seed)
    changed, at = bytearray(content), int(random.integers(len(content)))
    if seed % 5 == 0:
        return changed[:at]
    if seed % 2:
        changed[at] ^= int(random.integers(1, 256))
    else:
        end = min(at + int(random.choice([16, 512, 4096])), len(content))
        changed[at:end] = bytes(end - at)
    return changed


@pytest.mark.parametrize(("name", "kind"), [("data.h5", DataFile), ("model.h5", ModelFile)])
def test_a_corruption_is_refused_or_changes_nothing(files, name, kind):
    content = (files / name).read_bytes()
    sound, refused = everything(kind.from_bytes(content, name)), 0
    for seed in range(CORRUPTIONS):
        try:
            with kind.from_bytes(bytes(corrupted(content, seed)), name) as file:
                passed_on = file.to_bytes() if seed % 3 == 0 else None
                assert everything(kind.from_bytes(passed_on, name) if passed_on else file) == sound, seed
        except HmlcError as error:
            assert name in str(error) and "\n" not in str(error), seed
            refused += 1
    assert refused > CORRUPTIONS / 2


def test_unknown_labels_that_were_zeroed_are_noticed(files, tmp_path):
    content = (files / "data.h5").read_bytes()
    (tmp_path / "bad.h5").write_bytes(content.replace(b"\xff" * 512, bytes(512), 1))
    with pytest.raises(HmlcError, match=r"bad\.h5: /labels .* damaged"):
        DataFile.open(tmp_path / "bad.h5").labels()


def test_a_changed_letter_is_damage_and_an_edit_is_not(files, tmp_path):
    content, path = (files / "data.h5").read_bytes(), tmp_path / "data.h5"
    path.write_bytes(content.replace(b"dog", b"dig", 1))
    with pytest.raises(HmlcError, match="damaged"):
        DataFile.open(path)
    path.write_bytes(content)
    with h5py.File(path, "r+") as file:
        assert file.attrs["format"] == "hmlc" and file["classes"].asstr()[1] == "dog"
        file["classes"][1] = "dig"
        file["scores"].attrs["method"] = "made on"
        file["scores"][0] = 0
    with DataFile.open(path) as data:
        assert (data.classes[1], data.attrs("scores")["method"], data.scores()[0, 0]) == ("dig", "made on", 0)


def test_a_full_disk_is_one_error_wherever_it_strikes(files, tmp_path):
    (tmp_path / "old.h5").write_bytes(b"old")
    (tmp_path / "save.py").write_text(f"""
import os, resource, signal, sys
from hmlc_cli import DataFile, HmlcError
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
with DataFile.open("{files}/data.h5") as data:
    for number in range(30):
        data.put(f"more/{{number}}", ["words"] * 50, {{"about": "them"}})
    for room in range(100, len(data.to_bytes()), 7919):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
        try:
            data.save("old.h5")
            sys.exit(f"saved in {{room}} bytes")
        except HmlcError as error:
            assert "old.h5: cannot write" in str(error), error
""")
    shell("python save.py", tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["old.h5", "save.py"]
    assert (tmp_path / "old.h5").read_bytes() == b"old"
