import re

import hmlc_cli
from tests.support import REPOSITORY

PAGE = (REPOSITORY / "man" / "python.md").read_text()


def test_the_documented_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    gap, auprc = map(float, capsys.readouterr().out.split())
    assert gap < 0.002 and auprc > 0.8
    with hmlc_cli.DataFile.open("solved.h5") as data:
        assert data.classes == ["cat", "dog", "oak", "animal"]


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(hmlc_cli, name).__name__ == name and name in PAGE for name in hmlc_cli.__all__)
