import pytest

from tests.support import shell


@pytest.fixture
def files(hmlc, tmp_path):
    (tmp_path / "t.csv").write_text("id,x,labels\n" + "".join(f"r{i},{i}.5,c{i % 2}\n" for i in range(8)))
    (tmp_path / "tree.csv").write_text("parent,child\nall,c0\nall,c1\n")
    (tmp_path / "link.csv").symlink_to("t.csv")
    hmlc("import", "t.csv", "-o", "d.h5")
    hmlc("train", "d.h5", "--method", "frequency", "-o", "m.h5")
    return lambda: {path.name: path.read_bytes() for path in tmp_path.iterdir()}


def test_no_output_replaces_an_input_of_another_kind(hmlc, files):
    before = files()
    for line in (
        "import t.csv -o t.csv",
        "import t.csv -o ./link.csv",
        "import t.csv --hierarchy tree.csv -o tree.csv",
        "import --labels d.h5:/labels --features t.csv -o t.csv",
        "train d.h5 --method frequency -o d.h5",
        "predict d.h5 --model m.h5 -o m.h5",
        "predict d.h5 --model m.h5 --shard 1/2 -o d.h5",
        "score d.h5:/labels --truth t.csv -o d.h5",
        "score d.h5 --truth t.csv -o t.csv",
        "export d.h5 -o d.h5",
        "info d.h5 -o d.h5",
        "solve-mlmg d.h5 --save-model d.h5 -o s.h5",
        "amend d.h5 --answers t.csv --changes t.csv -o d.h5",
    ):
        assert "would destroy that input" in hmlc(*line.split(), status=2).stderr, line
    assert "both name" in hmlc("solve-mlmg", "d.h5", "--save-model", "x.h5", "-o", "x.h5", status=2).stderr
    assert files() == before


def test_redirected_stdin_is_an_input_too(files, tmp_path):
    assert "would destroy" in shell("hmlc info -o d.h5 < d.h5", tmp_path, check=False).stderr


def test_a_data_file_is_updated_in_place(hmlc, files):
    before = files()
    hmlc("split", "d.h5", "--test", "0.25", "-o", "d.h5")
    assert files()["d.h5"] != before["d.h5"]


def test_only_commands_that_read_text_take_an_encoding(hmlc):
    assert "--encoding" in hmlc("import", "--help").stdout
    assert "--encoding" not in hmlc("merge", "--help").stdout
