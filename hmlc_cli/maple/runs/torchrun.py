"""Run a job under torchrun, and relay between its processes and the caller.

The processes inherit two pipes. Closing their stdin asks them to save and stop, which also happens if the
launcher is killed. Their stdout carries events back, and ends only when every one of them has gone.
"""

from __future__ import annotations

import json
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.rows import stage
from hmlc_cli.images.source import ImageSource
from hmlc_cli.interruption import STOP_SIGNALS, Interrupted, on_stop_signals
from hmlc_cli.maple.launch.devices import decoding_threads
from hmlc_cli.maple.launch.placement import Placement, meet
from hmlc_cli.maple.training.job import Job
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.start import class_sentences
from hmlc_cli.progress import Progress, silent

log = logging.getLogger(__name__)

WORKER = ("-m", "hmlc_cli.maple.runs.worker")
EVENT_MARK = "\x1ehmlc "
OUT_OF_MEMORY = "the GPU is out of memory; use more GPUs, or a smaller --batch-size or --trained-blocks"


@dataclass(frozen=True)
class Order:
    """What each process of a node is told, through a file in a folder that only this user can read."""

    job: Job
    sentences: NDArray[np.float32] | None
    folder: RunFolder
    cache_root: Path | None
    placement: Placement
    threads: int
    model_path: Path


def process_environment(placement: Placement) -> dict[str, str]:
    """The variables that the launch adds. The node's threads are divided among its processes."""
    threads = str(max(1, decoding_threads(placement.devices) // len(placement.devices)))
    variables = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), threads)
    if not placement.has_gpu:  # else the optimiser and autograd would make a context on the first GPU
        variables["CUDA_VISIBLE_DEVICES"] = ""
    if placement.is_local and sys.platform == "linux":  # else the host's own name has to resolve
        variables |= {
            name: os.environ.get(name, "lo") for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
        }
    return variables


@contextmanager
def launch(
    job: Job,
    placement: Placement,
    folder: RunFolder,
    cache_root: Path | None = None,
    progress: Progress = silent,
) -> Iterator[ModelFile | None]:
    """Train, and give node 0 the model to write out; the folder is tidied once that has succeeded.

    Raises `Interrupted` after a stop signal. Call it from the main thread.
    """
    leads = placement.node_rank == 0
    with ExitStack() as stack:
        folder.refuse_changes(job)
        locks = [stack.enter_context(folder.claim(job))] if leads else []
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hmlc-")))
        sentences = class_sentences(job, cache_root)
        if isinstance(job.source, ImageSource):
            job = replace(
                job, source=stage(replace(job.source, threads=None), list(job.digests), scratch / "images")
            )
        placement = stack.enter_context(meet(placement, folder.path))
        variables = process_environment(placement)
        threads = int(variables["OMP_NUM_THREADS"])
        order = Order(job, sentences, folder, cache_root, placement, threads, scratch / "model.h5")
        (scratch / "order").write_bytes(pickle.dumps(order))
        command = placement.torchrun(*WORKER, str(scratch / "order"))
        # torchrun leaves its own folders in TMPDIR.
        _Session(command, variables | {"TMPDIR": str(scratch)}, progress).run(locks)
        yield stack.enter_context(ModelFile.open(order.model_path)) if leads else None
    if leads:
        folder.tidy()


class _Session:
    """One torchrun, from its start until it and all its processes have ended."""

    def __init__(self, command: list[str], variables: dict[str, str], progress: Progress) -> None:
        self.command, self.variables, self.progress = command, variables, progress
        self.events: dict[str, Any] = {}  # the first of each kind
        self.killed_by: str | None = None
        self.dismissed: set[str] = set()  # the processes that torchrun itself ended, after another's failure
        self.last_complaint = ""
        self.signals: list[int] = []

    def run(self, locks: list[int]) -> None:
        log.debug("starting %s", " ".join(self.command))
        with on_stop_signals(self._stop):
            # A scheduler signals every process of a job, and torchrun would then kill its workers within
            # 30 s, saved or not. It inherits these signals blocked, and the workers unblock them.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            # `_stop` ends torchrun with SIGHUP, which under nohup it would inherit as ignored.
            hangup = signal.signal(signal.SIGHUP, lambda *_: None)
            try:
                self.process = subprocess.Popen(
                    self.command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    env=os.environ | self.variables,
                    pass_fds=locks,
                    start_new_session=True,
                )
            finally:
                signal.signal(signal.SIGHUP, hangup)
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            with self.process:
                if self.signals:
                    self._stop(signal.SIGTERM)
                for line in self.process.stdout or ():
                    self._read(line.decode(errors="replace").rstrip("\n"))
        self._conclude()

    def _stop(self, number: int) -> None:
        impatient = number == signal.SIGINT and number in self.signals
        self.signals.append(number)
        if not hasattr(self, "process") or self.process.stdin is None:
            return
        self.process.stdin.close()
        if impatient or "started" not in self.events:  # before the start there is nothing to save
            self.process.send_signal(signal.SIGHUP)

    def _read(self, line: str) -> None:
        text, mark, event = line.partition(EVENT_MARK)
        if text:
            log.debug("%s", text)
            if found := re.search(r"Sending process (\d+) closing signal", text):
                self.dismissed.add(found[1])
            elif found := re.search(r"Signal \d+ \((\w+)\) received by PID (\d+)", text):
                if found[2] not in self.dismissed:
                    self.killed_by = found[1]
            elif re.match(r"[\w.]+(Error|Exception): \S", text):
                self.last_complaint = text
        if mark:
            kind, *values = json.loads(event)
            self.events.setdefault(kind, values)
            if kind == "log":
                log.log(values[0], "%s", values[1])
            elif kind == "progress":
                self.progress(*values)

    def _conclude(self) -> None:
        if "error" in self.events:
            raise HmlcError(self.events["error"][0])
        if "finished" in self.events:
            return
        if self.signals or "interrupted" in self.events:
            raise Interrupted
        if self.killed_by:
            hint = " (out of memory?)" if self.killed_by == "SIGKILL" else ""
            cause = f"a training process was killed by {self.killed_by}{hint}"
        else:
            complaint = self.events.get("crash", [self.last_complaint])[0]
            cause = (
                f"training failed: {complaint or f'torchrun exited with status {self.process.returncode}'}"
            )
        raise HmlcError(
            f"{cause}\nthe same command resumes from the last checkpoint; --verbose shows torchrun's output"
        )
