"""A run's folder: its settings, what data it is for, its metrics, its logs and its checkpoint."""

from __future__ import annotations

import errno
import fcntl
import hashlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
import yaml

from hmlc_cli.errors import HmlcError
from hmlc_cli.files import atomic_output
from hmlc_cli.maple.pretrained.hub import loading
from hmlc_cli.maple.training.job import Job


@dataclass
class State:
    """Where a run is. With the seed, this also fixes the learning rate and every random draw to come."""

    epoch: int = 0  # finished epochs
    step: int = 0  # finished steps of the current epoch
    loss_sum: float = 0.0  # over those steps' rows
    seconds: float = 0.0  # spent on them
    history: list[dict[str, Any]] = field(default_factory=list)  # the lines of metrics.jsonl
    best_epoch: int = 0  # counted from 1; 0 until one is validated
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class RunFolder:
    path: Path
    temporary: bool = False  # named after the job, and removed once the model is written

    @classmethod
    def beside(cls, output: str, job: Job) -> RunFolder:
        """The folder of a run that names none: the same command finds it again, and no other does."""
        key = hashlib.sha256(repr((job.settings, job.identity)).encode()).hexdigest()[:12]
        to_file = output != "-" and not output.startswith(("/dev/", "/proc/"))
        parent = Path(output).absolute().parent if to_file else Path.cwd()
        parent = parent if os.access(parent, os.W_OK) else Path(tempfile.gettempdir())
        return cls(parent / f"hmlc-run-{key}", temporary=True)

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def cache(self) -> Path:
        return self.path / "hmlc-cache"

    def refuse_changes(self, job: Job) -> None:
        """A folder with a checkpoint belongs to the run that wrote it."""
        if not self.checkpoint.exists():
            return
        settings, data = self._read("settings.yaml"), self._read("digests.yaml")
        changes = [
            f"{name} was {settings.get(name)}, now {value}"
            for name, value in asdict(job.settings).items()
            if settings.get(name) != value
        ]
        if parts := [part for part, digest in job.identity.items() if data.get(part) != digest]:
            changes.append(f"the {', '.join(parts)} changed")
        if changes:
            raise HmlcError(
                f"{self.path} holds a different run: {'; '.join(changes)}\n"
                "undo the change to resume it, or give a new --run-dir"
            )

    @contextmanager
    def claim(self, job: Job) -> Iterator[int]:
        """Take the folder for `job`. Yields the lock's descriptor, for the processes that will write here."""
        self.path.mkdir(parents=True, exist_ok=True)
        with open(self.path / ".lock", "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:  # any other error is a file system without locks
                if error.errno in (errno.EAGAIN, errno.EACCES):
                    raise HmlcError(f"another run is using {self.path}; give a new --run-dir") from None
            self.refuse_changes(job)
            for unfinished in self.path.glob(f".{self.checkpoint.name}.*.tmp"):
                unfinished.unlink()
            self._write("settings.yaml", yaml.safe_dump(asdict(job.settings), sort_keys=False))
            self._write("digests.yaml", yaml.safe_dump(job.identity, sort_keys=False))
            try:
                yield lock.fileno()
            except HmlcError:
                if self.temporary and not self.checkpoint.exists():
                    self.tidy()
                raise

    def save(self, state: State, parts: dict[str, Any]) -> None:
        """Replace the checkpoint, whole or not at all. `parts` are state dictionaries by name."""
        # Serialised first, since torch reports a full disk as an obscure error of its archive writer.
        content = io.BytesIO()
        torch.save({"state": vars(state), **parts}, content)
        with atomic_output(self.checkpoint) as file:
            file.write(content.getbuffer())

    def load(self) -> tuple[State, dict[str, Any]]:
        """What `save` was given. Only tensors and plain values are unpickled."""
        with loading(str(self.checkpoint), "delete it to start the run again"):
            parts = torch.load(self.checkpoint, "cpu", weights_only=True)
            return State(**parts.pop("state")), parts

    def write_metrics(self, epochs: Sequence[Mapping[str, Any]]) -> None:
        """Written whole, so that a resumed run neither repeats nor loses a line."""
        self._write("metrics.jsonl", "".join(json.dumps(epoch, allow_nan=False) + "\n" for epoch in epochs))

    def read_metrics(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.path / "metrics.jsonl").read_text().splitlines()]

    def tidy(self) -> None:
        """Remove what a finished run no longer needs."""
        shutil.rmtree(self.path if self.temporary else self.cache, ignore_errors=True)

    def _read(self, name: str) -> dict[str, Any]:
        with suppress(OSError, UnicodeDecodeError, yaml.YAMLError):
            content = yaml.safe_load((self.path / name).read_text(encoding="utf-8"))
            if isinstance(content, dict):
                return content
        raise HmlcError(f"{self.path} has a checkpoint but no readable {name}; give a new --run-dir")

    def _write(self, name: str, text: str) -> None:
        with atomic_output(self.path / name) as file:
            file.write(text.encode())
