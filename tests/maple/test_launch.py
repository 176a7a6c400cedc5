"""Real launchers, torchrun agents and training processes, on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.images.rows import image_source, pack
from hmlc_cli.maple.training.run_folder import RunFolder
from tests.maple.toys import flags, make_job, train, weights
from tests.support import ENVIRONMENT, REPOSITORY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")

# The flat model starts faster, and these tests are about processes.
LONG = {"flat": True, "epochs": 60, "patience": 0}


@pytest.fixture
def start(tmp_path, backbone):
    """Start `hmlc train-maple`. Everything that it starts carries a mark, and none may outlive the test."""
    launched = []

    def launch(data, *more, env=None, **options):
        settings = options.pop("settings", LONG)
        command = ["hmlc", "train-maple", data, *flags(**{"backbone": backbone} | settings), *more]
        environment = {name: value for name, value in ENVIRONMENT.items() if not name.startswith("SLURM")}
        environment |= {"HMLC_TEST_MARK": str(tmp_path), "TMPDIR": str(tmp_path)} | (env or {})
        launched.append(
            subprocess.Popen(
                command,
                cwd=tmp_path,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                **options,
            )
        )
        return launched[-1]

    yield launch
    left = processes(tmp_path)
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    for process in launched:
        process.wait()
    assert not left


def processes(mark, having=""):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            variables = path.read_bytes().decode(errors="replace").split("\0")
            if f"HMLC_TEST_MARK={mark}" in variables and having in variables:
                found.append(int(path.parent.name))
    return found


def finish(process, status=0):
    out, err = process.communicate(timeout=240)
    assert process.returncode == status, err.decode()
    return out, err.decode()


def wait_until(condition, process=None):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.stderr.read().decode()
        time.sleep(0.02)


def epochs(folder):
    with suppress(FileNotFoundError):
        return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    return []


def assert_same_training(found, expected):
    for mine, theirs in zip(epochs(found), epochs(expected), strict=True):
        assert mine | {"seconds": 0} == pytest.approx(theirs | {"seconds": 0}, rel=1e-4)


def test_two_processes_match_one_on_packed_images_from_a_pipe(start, tmp_path, shapes, backbone):
    # 26 rows in batches of 3 and 2 divide unevenly, and so do the 5 validation rows.
    # HiMulConE's loss is over pairs of rows, whichever process has them.
    settings = {"preset": "paper", "batch_size": 3, "head_learning_rate": 1e-2, "rival": "himulcone"}
    expected = train(make_job(shapes, backbone, **settings), tmp_path / "one")
    data = DataFile.open(shapes)
    pack(data, map(image_source(data).read, range(40)), 40)
    data.put("images", data.read_strings("images"), {"root": "/moved/away"})
    data.save(tmp_path / "packed.h5")
    with subprocess.Popen(["cat", tmp_path / "packed.h5"], stdout=subprocess.PIPE) as cat:
        model, _ = finish(
            start("-", "--nproc=2", "--run-dir=two", stdin=cat.stdout, settings=settings | {"threads": 4})
        )
    (tmp_path / "model.h5").write_bytes(model)
    assert model.startswith(b"\x89HDF")
    assert_same_training(tmp_path / "two", tmp_path / "one")
    assert [line["val_rows"] for line in epochs(tmp_path / "two")] == [5, 5]
    np.testing.assert_allclose(weights(tmp_path / "model.h5"), weights(expected), atol=5e-4)


def test_text_on_two_processes_stops_at_a_signal_and_resumes(start, hmlc, tmp_path, texts, bert):
    settings = {"backbone": bert, "input": "text", "epochs": 16, "patience": 0}
    train(make_job(texts, **settings), tmp_path / "one").save("one.h5")
    command = (texts, "--nproc=2", "--run-dir=two", "-o", "two.h5")
    process = start(*command, settings=settings)
    wait_until(lambda: epochs(tmp_path / "two"), process)
    process.send_signal(signal.SIGUSR1)
    finish(process, 75)
    assert "resuming" in finish(start(*command, settings=settings))[1]
    for name in ("one", "two"):
        hmlc("predict", texts, "--model", f"{name}.h5", "-o", f"{name}.scores")
    np.testing.assert_allclose(
        *(DataFile.open(f"{name}.scores").scores() for name in ("one", "two")), atol=1e-4
    )


def test_two_agents_train_as_two_nodes(start, tmp_path, shapes, backbone):
    settings = {"flat": True, "batch_size": 1}  # which leaves a node with no row
    train(make_job(shapes, backbone, **settings), tmp_path / "one")
    nodes = []
    for rank in (1, 0):
        slurm = {
            "JOB_ID": "7",
            "STEP_NUM_NODES": "2",
            "NODEID": str(rank),
            "STEP_NODELIST": "localhost,localhost",
        }
        env = {f"SLURM_{name}": value for name, value in slurm.items()}
        more = ["--run-dir=two", f"--cache-dir=cache{rank}"]
        nodes.append(start(shapes, *more, env=env, settings=settings))
    follower, leader = (finish(node)[0] for node in nodes)
    assert follower == b"" and leader.startswith(b"\x89HDF")
    assert_same_training(tmp_path / "two", tmp_path / "one")


def test_every_kind_of_interruption_resumes_to_the_unbroken_result(start, tmp_path, shapes, backbone):
    expected = weights(train(make_job(shapes, backbone, **LONG), tmp_path / "whole"))

    def run_on():
        before = len(epochs(next(tmp_path.glob("hmlc-run-*"), tmp_path)))
        process = start(shapes, "-o", "model.h5")
        wait_until(
            lambda: any(len(epochs(folder)) > before for folder in tmp_path.glob("hmlc-run-*")), process
        )
        return process

    process = run_on()
    for pid in processes(tmp_path):  # as a scheduler does
        os.kill(pid, signal.SIGTERM)
    assert "run the same command again" in finish(process, 75)[1]
    assert not processes(tmp_path) and not (tmp_path / "model.h5").exists()
    process = run_on()
    process.kill()
    finish(process, -signal.SIGKILL)
    wait_until(lambda: not processes(tmp_path))
    assert len(epochs(next(tmp_path.glob("hmlc-run-*")))) < LONG["epochs"]
    finish(start(shapes, "-o", "model.h5"))
    np.testing.assert_array_equal(weights(tmp_path / "model.h5"), expected)
    assert not list(tmp_path.glob("hmlc-run-*"))


def test_sigkill_during_a_save_leaves_the_previous_checkpoint(start, tmp_path, shapes, backbone):
    # The second checkpoint's process dies with the file half written.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal\n"
        "def fsync(fd, sync=os.fsync):\n"
        "    name = os.readlink(f'/proc/self/fd/{fd}')\n"
        "    if '.checkpoint' in name and os.path.exists('run/checkpoint.pt'):\n"
        "        os.ftruncate(fd, 1000)\n"
        "        os.kill(os.getpid(), signal.SIGKILL)\n"
        "    sync(fd)\n"
        "os.fsync = fsync\n"
    )
    settings = {"flat": True, "epochs": 3}
    process = start(
        shapes, "--run-dir=run", env={"PYTHONPATH": f"{tmp_path}:{REPOSITORY}"}, settings=settings
    )
    assert "killed by SIGKILL" in finish(process, 1)[1]
    assert list((tmp_path / "run").glob(".checkpoint*"))
    assert RunFolder(tmp_path / "run").load()[0].epoch == 1
    job = make_job(shapes, backbone, **settings)
    np.testing.assert_array_equal(
        weights(train(job, tmp_path / "run")), weights(train(job, tmp_path / "whole"))
    )


def test_one_dead_rank_ends_the_job(start, tmp_path, shapes):
    process = start(shapes, "--nproc=2", "--run-dir=run", settings=LONG | {"epochs": 100_000})
    wait_until(lambda: epochs(tmp_path / "run"), process)
    # torchrun is held back until both ranks have ended, so that it names the survivor's failure first.
    (victim,) = processes(tmp_path, having="RANK=1")
    torchrun = int(Path(f"/proc/{victim}/stat").read_text().rpartition(")")[2].split()[1])
    os.kill(torchrun, signal.SIGSTOP)
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: not processes(tmp_path, having="RANK=0"))
    os.kill(torchrun, signal.SIGCONT)
    out, err = finish(process, 1)
    assert out == b"" and "killed by SIGKILL" in err and "Traceback" not in err


def test_a_node_that_waits_for_the_others_can_be_stopped_even_under_nohup(start, tmp_path, shapes):
    slurm = {"SLURM_STEP_NUM_NODES": "2", "SLURM_NODEID": "0", "SLURM_STEP_NODELIST": "localhost"}
    process = start(shapes, env=slurm, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    wait_until(lambda: len(processes(tmp_path)) > 1, process)
    process.terminate()
    finish(process, 75)
