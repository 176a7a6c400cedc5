import os
import re
import shutil
import subprocess

import pytest

from man import generate, roff
from tests.data.samples import random_data
from tests.man.formats import undocumented

needs_man = pytest.mark.skipif(not shutil.which("man"), reason="needs man-db")


def shown(path):
    environment = os.environ | {"MANWIDTH": "200", "LC_ALL": "C.UTF-8"}
    result = subprocess.run(
        ["man", "--warnings", "-l", path], capture_output=True, text=True, env=environment
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_the_pages_are_current():
    stored = {path: path.read_text() for path in generate.FOLDER.glob("man[15]/*")}
    fresh = generate.pages()
    drifted = sorted(path.name for path in stored | fresh if stored.get(path) != fresh.get(path))
    assert not drifted, "run `python -m man.generate`"


def test_every_flag_of_the_help_is_in_the_page(hmlc):
    for path, text in generate.pages().items():
        if path.suffix == ".1" and path.stem != "hmlc":
            options = hmlc(path.stem.removeprefix("hmlc-"), "--help").stdout.partition("\nOptions:")[2]
            flags = re.findall(r"^  (?:-\w, )?(--?[\w-]+)", options, re.MULTILINE)
            terms = "".join(re.findall(r"^\.TP\n(.*)", text, re.MULTILINE))
            assert "--verbose" in flags
            assert [flag for flag in flags if roff.bold(flag) not in terms] == [], path.name


def test_references_lead_to_pages():
    pages = generate.pages()
    names = {f"{roff.escape(path.stem)}({path.suffix[1:]})" for path in pages}
    for text in pages.values():
        assert {"".join(found) for found in re.findall(r"\\fB(hmlc[\w\\-]*)\\fR(\(\d\))", text)} <= names


@needs_man
def test_examples_can_be_pasted_from_man(tmp_path):
    commands = generate.commands()
    for path, text in generate.pages().items():
        (tmp_path / path.name).write_text(text)
        page = shown(tmp_path / path.name)
        if path.suffix == ".1":
            assert "EXIT STATUS" in page
            for line in generate.split_help(commands[path.stem])[2].splitlines():
                assert line in page


@needs_man
def test_roff_shows_any_text_as_it_is(tmp_path):
    text = ".SH x\n'quoted' \"twice\" `a` \\fB \\n ~/^ --flag é"
    (tmp_path / "x.1").write_text("\n".join([".TH X 1", ".SH X", *roff.example(text), ""]))
    assert all(line in shown(tmp_path / "x.1") for line in text.splitlines())


def test_the_format_pages_name_all_that_the_commands_store(hmlc):
    hmlc("example", "digits", "-o", "a.h5")
    hmlc("knn-graph", "a.h5", "--shard", "0/2", "-o", "shard.h5")
    for step in ("mask --missing 0.5", "complete-labels", "knn-graph --impute mean", "solve-mlmg", "cohere"):
        hmlc(*step.split(), "a.h5", "-o", "a.h5")
        assert undocumented("a.h5", "data-file.md") == []
    assert undocumented("shard.h5", "data-file.md", "shards.md") == []


def test_the_format_pages_name_all_that_a_search_and_its_model_store(hmlc):
    random_data(n=40).save("a.h5")
    flags = "--search=paper --ensemble --calibration degree --save-model model.h5"
    hmlc("knn-graph", "a.h5", "--balance", "-o", "a.h5")
    hmlc("solve-mlmg", "a.h5", *flags.split(), "-o", "a.h5")
    assert undocumented("a.h5", "data-file.md") == []
    assert undocumented("model.h5", "model-file.md", "data-file.md") == []
