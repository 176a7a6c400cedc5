"""Run a job under torchrun: the launcher, and as a program, what each training process does.

The processes inherit two pipes. Closing their stdin asks them to save and stop, which also happens if the
launcher is killed. Their stdout carries events back, and ends only when every one of them has gone.
"""

import gc
import json
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any

from hmlc_cli import progress
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.rows import unpacked
from hmlc_cli.interruption import STOP_SIGNALS, Interrupted, on_stop_signals
from hmlc_cli.maple.inputs import Images
from hmlc_cli.maple.launch.devices import decoding_threads, within_gpu_memory
from hmlc_cli.maple.launch.placement import Placement, meet
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.storage import store_model
from hmlc_cli.maple.training.job import Job
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.trainer import Trainer
from hmlc_cli.resources import limit_threads

log = logging.getLogger("hmlc_cli")

WORKER = ("-m", "hmlc_cli.maple.torchrun")
EVENT_MARK = "\x1ehmlc "
LONGEST_TEXT = 600  # so that an event is one atomic write to the pipe


def process_environment(placement: Placement) -> dict[str, str]:
    """The variables that the launch adds. The node's threads are divided among its processes."""
    threads = str(max(1, decoding_threads(placement.devices) // len(placement.devices)))
    variables = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), threads)
    if not placement.has_gpu:  # else the optimiser and autograd would make a context on the first GPU
        variables["CUDA_VISIBLE_DEVICES"] = ""
    if placement.is_local and sys.platform == "linux":  # else the host's own name has to resolve
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            variables[name] = os.environ.get(name, "lo")
    return variables


@contextmanager
def launch(job: Job, placement: Placement, folder: RunFolder) -> Iterator[ModelFile | None]:
    """Train, and give node 0 the model to write out; the folder is tidied once that has succeeded.

    Raises `Interrupted` after a stop signal. Call it from the main thread.
    """
    leads = placement.node_rank == 0
    with ExitStack() as stack:
        folder.refuse_changes(job)
        locks = [stack.enter_context(folder.claim(job))] if leads else []
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hmlc-")))
        if isinstance(images := job.inputs, Images):
            source = unpacked(replace(images.source, threads=None), images.digests, scratch / "images")
            job = replace(job, inputs=Images(source, images.side, images.digests))
        placement = stack.enter_context(meet(placement, folder.path))
        (scratch / "job").write_bytes(pickle.dumps((job, placement, folder)))  # only this user can read it
        # torchrun leaves its own folders in TMPDIR.
        variables = process_environment(placement) | {"TMPDIR": str(scratch)}
        _run(placement.torchrun(*WORKER, str(scratch / "job")), variables, locks)
        yield stack.enter_context(ModelFile.open(scratch / "model.h5")) if leads else None
    if leads:
        folder.tidy()


def _run(command: list[str], variables: dict[str, str], locks: list[int]) -> None:
    """One torchrun, from its start until it and all its processes have ended."""
    events: dict[str, Any] = {}  # the first of each kind
    output: deque[str] = deque(maxlen=2000)
    signals: list[int] = []

    def stop(number: int) -> None:
        impatient = number == signal.SIGINT and number in signals
        signals.append(number)
        process.stdin.close()
        if impatient or "started" not in events:  # before the start there is nothing to save
            process.send_signal(signal.SIGHUP)

    with on_stop_signals(signals.append), progress.stage("training") as report:
        process = _start(command, variables, locks)
        with on_stop_signals(stop), process:
            if signals:
                stop(signal.SIGTERM)
            for line in process.stdout:
                text, mark, event = line.decode(errors="replace").rstrip("\n").partition(EVENT_MARK)
                if text:
                    log.debug("%s", text)
                    output.append(text)
                if mark:
                    kind, *values = json.loads(event)
                    events.setdefault(kind, values)
                    if kind == "log":
                        log.log(values[0], "%s", values[1])
                    elif kind == "progress":
                        report(*values)
    if "error" in events:
        raise HmlcError(events["error"][0])
    if "finished" in events:
        return
    if signals or "interrupted" in events:
        raise Interrupted
    cause = _cause("\n".join(output), events.get("crash", [])) or f"status {process.returncode}"
    raise HmlcError(
        f"training failed: {cause}\n"
        "the same command resumes from the last checkpoint; --verbose shows torchrun's output"
    )


def _start(command: list[str], variables: dict[str, str], locks: list[int]) -> Any:
    log.debug("starting %s", " ".join(command))
    # A scheduler signals every process of a job, and torchrun would then kill its workers within 30 s,
    # saved or not. It inherits these signals blocked, and the workers unblock them.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    # `_run` ends torchrun with SIGHUP, which under nohup it would inherit as ignored.
    hangup = signal.signal(signal.SIGHUP, lambda *_: None)
    options: dict[str, Any] = {"env": os.environ | variables, "pass_fds": locks, "start_new_session": True}
    try:
        return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, **options)
    finally:
        signal.signal(signal.SIGHUP, hangup)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _cause(output: str, crashes: list[str]) -> str | None:
    """Why torchrun failed. The processes that it ended itself, after another's failure, do not count."""
    dismissed = re.findall(r"Sending process (\d+) closing signal", output)
    for name, process in re.findall(r"Signal \d+ \((\w+)\) received by PID (\d+)", output):
        if process not in dismissed:
            return f"a process was killed by {name}" + (" (out of memory?)" if name == "SIGKILL" else "")
    complaints = crashes or re.findall(r"^[\w.]+(?:Error|Exception): \S.*", output, re.MULTILINE)
    return complaints[-1] if complaints else None


def _send(kind: str, *values: object) -> None:
    values = tuple(value[:LONGEST_TEXT] if isinstance(value, str) else value for value in values)
    with suppress(BrokenPipeError):  # the launcher is gone, but there is still a checkpoint to save
        os.write(1, f"{EVENT_MARK}{json.dumps([kind, *values])}\n".encode())


class _Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send("log", record.levelno, record.getMessage())


def _watch_for_stop() -> Callable[[], bool]:
    requests: list[int] = []  # not an Event, whose lock a second signal could find held

    def await_launcher() -> None:
        os.read(0, 1)
        requests.append(0)
        log.info("stopping after this step, to save a checkpoint")

    threading.Thread(target=await_launcher, daemon=True).start()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: requests.append(number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    return lambda: bool(requests)


def _work(job_file: Path) -> None:
    job, placement, folder = pickle.loads(job_file.read_bytes())
    stopped = _watch_for_stop()
    limit_threads(int(os.environ["OMP_NUM_THREADS"]))
    ranks = Ranks.join(placement.devices, placement.even_alone)
    _send("started")
    speaks = placement.node_rank == ranks.local_rank == 0
    log.addHandler(_Relay())
    log.setLevel(logging.DEBUG if speaks else logging.WARNING)
    if speaks:
        progress.display = lambda task: nullcontext(
            lambda done, total, detail="": _send("progress", done, total, detail or task)
        )
    if any(other != (job.settings, job.identity) for other in ranks.gather((job.settings, job.identity))):
        raise HmlcError("the nodes were given different data or settings; run the same command on each")
    try:
        with within_gpu_memory():
            model = Trainer(job, folder, ranks, stopped).train()
    except Interrupted:
        _send("interrupted")
    else:
        if speaks:
            store_model(model).save(job_file.with_name("model.h5"))
        if ranks.local_rank == 0:
            _send("finished")
    ranks.leave()


def main() -> None:
    try:
        _work(Path(sys.argv[1]))
    except HmlcError as error:
        _send("error", str(error))
    except Exception as error:
        _send("log", logging.DEBUG, traceback.format_exc()[-LONGEST_TEXT:])
        _send("crash", f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}")
    else:
        gc.freeze()  # spares the exit a search of torch's objects for garbage
        return
    os._exit(1)  # an orderly exit could wait for ever on a collective that the others never join


if __name__ == "__main__":
    main()
