import re

import numpy as np
import pytest

import hmlc_cli
from tests.data.samples import random_data
from tests.support import REPOSITORY

PAGE = (REPOSITORY / "man" / "python.md").read_text()


def test_the_documented_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, {})
    answer, auprc = capsys.readouterr().out.split()
    assert answer == "['desk']" and float(auprc) > 0.8


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(hmlc_cli, name).__name__ == name and name in PAGE for name in hmlc_cli.__all__)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: hmlc_cli.mask_labels(data, 0.5, among="leaf"),
        lambda data: hmlc_cli.mask_labels(data, 0.5, unit="row"),
        lambda data: hmlc_cli.keep_shots(data, -1),
        lambda data: data.set_codes("labels", np.full(data.labels().shape, 0.5)),
        lambda data: hmlc_cli.cohere(np.zeros(data.labels().shape), data.hierarchy(), "mx"),
        lambda data: hmlc_cli.cohere(np.zeros((2, 1)), data.hierarchy()),
        lambda _: hmlc_cli.GraphSettings(scale="unit"),
        lambda _: hmlc_cli.GraphSettings(method="tree"),
        lambda _: hmlc_cli.SolverSettings(method="newton"),
        lambda _: hmlc_cli.SolverSettings(start="ones"),
        lambda _: hmlc_cli.ModelSettings(calibration="platt"),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(hmlc_cli.HmlcError):
        call(random_data())
