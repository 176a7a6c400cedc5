"""What every command promises, checked on real processes where a pipe, a terminal or a signal matters."""

import os
import pty
import subprocess
import sys

import h5py
import pytest

from hmlc_cli import __version__
from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.app import command_modules
from hmlc_cli.commands.common.console import printable
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.progress import tracked
from tests.data.samples import random_data
from tests.support import ENVIRONMENT, shell


@pytest.fixture(autouse=True)
def files(tmp_path):
    random_data(n=3000).save(tmp_path / "a.h5")
    (tmp_path / "out.h5").write_text("earlier")


def assert_clean_failure(result, folder, message, status=1):
    assert result.returncode == status
    assert message in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr
    assert (folder / "out.h5").read_text() == "earlier"
    assert not list(folder.glob(".*tmp"))


@pytest.mark.parametrize(
    "script, message",
    [
        ("true | hmlc knn-graph -o out.h5", "stdin is empty: the previous command wrote nothing"),
        ("head -c 9000 a.h5 | hmlc knn-graph -o out.h5", "stdin is truncated"),
        ("echo a,b | hmlc knn-graph -o out.h5", "not HDF5"),
        ("ulimit -f 20; hmlc knn-graph a.h5 -o out.h5", "out.h5: cannot write: File too large"),
        ("hmlc knn-graph a.h5 > /dev/full", "stdout: cannot write: No space left on device"),
        ("hmlc info a.h5 > /dev/full", "No space left on device"),
    ],
)
def test_a_broken_pipeline_is_explained_and_loses_nothing(tmp_path, script, message):
    result = shell(script, tmp_path, check=False)
    assert_clean_failure(result, tmp_path, message)
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "attrs, message",
    [
        ({"format": "cooler"}, "not an hmlc file"),
        ({"format_version": 4}, "upgrade hmlc"),
        ({"format": "hmlc-model"}, "is a model file, not a data file"),
        ({"format": "hmlc-shard"}, "hmlc merge"),
    ],
)
def test_other_files_are_refused(hmlc, tmp_path, attrs, message):
    with h5py.File("a.h5", "a") as file:
        file.attrs.update(attrs)
    assert_clean_failure(hmlc("knn-graph", "a.h5", "-o", "out.h5", status=1), tmp_path, message)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("solve-mlmg a.h5 -o out.h5", "run `hmlc knn-graph` first"),
        ("knn-graph gone.h5 -o out.h5", "gone.h5: No such file"),
        ("knn-graph a.h5 -o gone/out.h5", "there is no folder"),
        ("knn-graph a.h5 -o .", "it names a folder"),
        ("mask a.h5 --missing 0.5 --hierarchy cycle.tsv -o out.h5", "cycle"),
    ],
)
def test_bad_input_exits_1(hmlc, tmp_path, arguments, message):
    (tmp_path / "cycle.tsv").write_text("parent\tchild\ncat\tdog\ndog\tcat\n")
    assert_clean_failure(hmlc(*arguments.split(), status=1), tmp_path, message)


@pytest.mark.parametrize(
    "arguments",
    [
        "solve",
        "mask a.h5",
        "mask a.h5 --missing 0.1 --missing=0.2",
        "mask a.h5 --missing 0.1 --encoding klingon",
        "import a.h5 --header --no-header",
        "mask a.h5 --missing 60",
        "mask a.h5 --missing nan",
        "split a.h5",
        "split a.h5 --test 0.5 --val 0.5",
        "knn-graph a.h5 --shard 3/2",
        "solve-mlmg a.h5 --rho 2",
        "solve-mlmg a.h5 --rename a=b",
    ],
)
def test_wrong_usage_exits_2_in_at_most_two_lines(hmlc, arguments):
    result = hmlc(*arguments.split(), status=2)
    assert result.stdout == "" and 1 <= len(result.stderr.splitlines()) <= 2


def test_a_job_beyond_the_memory_limit_is_refused_with_its_need(hmlc, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    result = hmlc("knn-graph", "a.h5", "-k", 2000, "-o", "out.h5", status=1)
    assert_clean_failure(result, tmp_path, "MB of memory, but the SLURM job allows 104.9 MB")


@pytest.mark.parametrize(
    "arguments, stream, message", [(["a.h5"], "stdout", "terminal"), (["-o", "out.h5"], "stdin", "no input")]
)
def test_hdf5_never_meets_a_terminal(tmp_path, arguments, stream, message):
    near, far = pty.openpty()
    result = subprocess.run(
        ["hmlc", "knn-graph", *arguments],
        cwd=tmp_path,
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        text=True,
        timeout=60,
        **{stream: far},
    )
    os.close(near)
    os.close(far)
    assert_clean_failure(result, tmp_path, message, status=2)


@pytest.mark.parametrize("command", ["knn-graph a.h5", "export a.h5 --what features"])
def test_a_closed_pipe_is_silent(tmp_path, command):
    result = shell(f"hmlc {command} -q | head -c 1 > /dev/null", tmp_path, False, {"PYTHONUNBUFFERED": "1"})
    assert (result.returncode, result.stderr) == (141, "")


def test_redirections_and_process_substitution(tmp_path):
    shell(
        "hmlc mask --missing 0.5 -o /dev/stdout < a.h5 > b.h5; hmlc mask <(cat b.h5) --missing 0 -o b.h5.new",
        tmp_path,
    )
    with DataFile.open(tmp_path / "b.h5.new") as data:
        assert (
            data.history()[0]
            == f"hmlc mask --missing 0.5 --among leaves --unit cells --seed 0  # hmlc {__version__}"
        )
        assert len(data.history()) == 2


def test_quiet_may_come_before_or_after_the_command(hmlc):
    assert "hid" in hmlc("mask", "a.h5", "--missing", 0.5, "-o", "b.h5").stderr
    assert hmlc("mask", "a.h5", "--missing", 0.5, "-o", "b.h5", "--quiet").stderr == ""
    assert hmlc("-q", "mask", "a.h5", "--missing", 0.5, "-o", "b.h5").stderr == ""


def test_version_and_completion(hmlc):
    assert hmlc("--version").stdout == f"hmlc {__version__}\n"
    words = {"_HMLC_COMPLETE": "complete_bash", "COMP_WORDS": "hmlc solve-mlmg --bet", "COMP_CWORD": "2"}
    assert shell("hmlc", env=words).stdout.split() == ["--beta"]


@pytest.mark.parametrize("name", command_modules())
def test_every_command_has_an_example_and_the_common_options(hmlc, name):
    text = hmlc(name, "--help").stdout
    assert all(word in text for word in ("Examples:", "--quiet", "--verbose", "--threads", "--seed"))


@pytest.mark.parametrize(
    "arguments, heavy",
    [(["--help"], {"numpy", "h5py", "rich"}), (["info", "a.h5"], {"scipy", "rich", "yaml"})],
)
def test_light_commands_stay_light(tmp_path, arguments, heavy):
    script = (
        f"import sys; from hmlc_cli.commands.common.app import run; run({arguments}); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).splitlines()[-1]
    assert not set(loaded.split()) & (heavy | {"torch", "sklearn", "numba", "nltk", "matplotlib"})


def test_control_characters_are_spelled_out():
    assert printable("[bold]é\x1b[2J\n") == "[bold]é\\x1b[2J\\n"


@pytest.mark.parametrize(
    "line", ["solve-mlmg --prior -", "solve-mlmg data.h5 --prior - --hierarchy -", "predict --model -"]
)
def test_two_inputs_cannot_share_stdin(hmlc, line):
    assert "only one input can be stdin" in hmlc(*line.split(), status=2).stderr


def test_a_command_shows_the_version(hmlc):
    assert hmlc("score", "--version").stdout == hmlc("--version").stdout != ""


@pytest.mark.parametrize("terminal", [False, True])
def test_only_the_outermost_work_shows_its_progress(monkeypatch, capfd, terminal):
    monkeypatch.setattr(console, "SECONDS_BETWEEN_BARS" if terminal else "SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(console, "_terminal", lambda: terminal)
    monkeypatch.setattr(os, "get_terminal_size", lambda _: os.terminal_size((80, 24)))
    console.start("hmlc train", quiet=False, verbose=False)
    for _ in tracked("searching", range(2)):
        assert list(tracked("fitting", "ab")) == ["a", "b"]
    console.stop()
    shown = capfd.readouterr().err
    assert "hmlc train: searching: 1 of 2" in shown and "fitting" not in shown
    assert ("[######      ]" in shown) == terminal and shown.endswith("\r\x1b[K" if terminal else "\n")
