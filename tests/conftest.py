import subprocess

import pytest

from hmlc_cli.commands.common.app import run


@pytest.fixture
def hmlc(capfd, tmp_path, monkeypatch):
    """Run one command in this process, in a scratch folder: `hmlc("info", "a.h5")`.

    It asserts the exit status (`status=0`) and returns the output. For pipes, see `tests.support.shell`.
    """
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        capfd.readouterr()
        code = run([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert code == status, f"hmlc {arguments} exited {code}: {err}"
        assert "fault in hmlc" not in err, err
        return subprocess.CompletedProcess(arguments, code, out, err)

    return call
