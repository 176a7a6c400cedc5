"""The training loop, the same in one process or many, which can stop after any step and resume exactly."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hmlc_cli.errors import HmlcError
from hmlc_cli.interruption import Interrupted
from hmlc_cli.maple.inputs.pixels import in_batches
from hmlc_cli.maple.launch.devices import (
    autocast,
    forward_batch_size,
    resolve_precision,
    send,
    shared_precision,
)
from hmlc_cli.maple.launch.ranks import Ranks, StepSums
from hmlc_cli.maple.network import randomness
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.network.rivals.head import Labels
from hmlc_cli.maple.training.board import Board
from hmlc_cli.maple.training.checkpoint import State, load_checkpoint, save_checkpoint
from hmlc_cli.maple.training.finishing import add_memory, needs_new_biases, refit_biases
from hmlc_cli.maple.training.job import Job
from hmlc_cli.maple.training.loader import Loader
from hmlc_cli.maple.training.optimizer import Optimizer
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.start import build_model, calibrate, read_class_names
from hmlc_cli.maple.training.validation import merit, validate
from hmlc_cli.maple.training.weak_loss import make_loss
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 600
ROWS_AT_ONCE = 64  # on one device; a larger share of a batch takes several passes


class Trainer:
    """`stopped` is asked after every step; if it is true in any process, all save and raise `Interrupted`."""

    def __init__(
        self,
        job: Job,
        sentences: NDArray[np.float32] | None,
        folder: RunFolder,
        cache_root: Path | None = None,
        ranks: Ranks | None = None,
        stopped: Callable[[], bool] = lambda: False,
        progress: Progress = silent,
    ) -> None:
        self.job, self.settings, self.folder = job, job.settings, folder
        self.ranks, self.stopped, self.progress = ranks or Ranks(), stopped, progress
        self.device = self.ranks.device
        own = resolve_precision(self.settings.precision, self.device, cpu_bf16=self.settings.input == "text")
        self.precision = shared_precision(self.ranks.gather(own))
        self.epochs, batch_size = self.settings.epochs or 0, self.settings.batch_size or 1
        self.steps_per_epoch = math.ceil(job.repeats.sum() / batch_size)
        self.model = build_model(job, sentences).to(self.device)
        # A loss that compares views needs the whole batch in one pass.
        self.rows_at_once = ROWS_AT_ONCE if self.model.views == 1 else batch_size
        if self.device.type == "cpu":
            rows = min(math.ceil(min(batch_size, len(job.train)) / self.ranks.count), self.rows_at_once)
            needed = self.ranks.local_count * self.model.training_bytes(rows * self.model.views)
            require_memory(needed, f"training with --batch-size {batch_size}")
        if self.settings.compile:
            for block in self.model.encoder.trained_modules:
                block.compile()  # they share one compiled graph
        self.loss = make_loss(self.settings.loss, job.train, job.rules, self.model.outputs, job.single)
        self.loss.to(self.device)
        self.optimizer = Optimizer(self.model, self.steps_per_epoch, self.precision)
        self.loader = Loader(job, self.model, cache_root or folder.cache, self.precision)
        self.state = State()
        self._saved_at, self._save_seconds = time.monotonic(), 0.0

    def train(self) -> Maple:
        """The model at its best validation epoch, or else its last."""
        resumed = self._resume()
        if not self._finished() or len(self.job.memory_rows) or needs_new_biases(self.job):
            self.loader.fill_cache(self.ranks, self.progress, self.stopped)
        if not self._finished():
            if not resumed:
                with self._uncompiled(), autocast(self.device, self.precision):
                    calibrate(self.model, self.job, self.loader, self.loss)
                    if self.settings.input == "text":
                        read_class_names(self.model)
            network = self.ranks.averaging(self.model)
            kept = self.ranks.rank == 0 and not self.folder.temporary
            with closing(Board(self.folder.board if kept else None, self.state.history)) as board:
                while not self._finished():
                    self.train_epoch(network)
                    self._end_epoch()
                    board.add(self.state.history[-1])
        state = self.state
        if state.best_epoch:
            log.info("keeping epoch %d of %d, the best on the validation rows", state.best_epoch, state.epoch)
            self.model.load_state_dict(state.best_weights, strict=False)
        if needs_new_biases(self.job):
            refit_biases(self.model, self.job, self.loss, self.evaluate)
        if len(self.job.memory_rows):
            add_memory(self.model, self.job, self.loss, self.evaluate)
        self.ranks.sum(0)  # the folder is complete before any node goes on to tidy it
        return self.model

    def _finished(self) -> bool:
        stale = self.state.epoch - self.state.best_epoch if self.state.best_epoch else 0
        return self.state.epoch >= self.epochs or 0 < self.settings.patience <= stale

    def train_epoch(self, network: torch.nn.Module) -> None:
        state, train, ranks = self.state, self.job.train, self.ranks
        batches = self.loader.deal(self.steps_per_epoch, state.epoch)[state.step :]
        # A process with no row of a batch still joins the step, with one row that weighs nothing.
        shares = [
            batch[ranks.rank :: ranks.count] if ranks.rank < len(batch) else batch[:1] for batch in batches
        ]
        started, sums = time.monotonic() - state.seconds, StepSums(ranks)
        with closing(
            self.loader.load([train.rows[share].tolist() for share in shares], state.epoch)
        ) as loader:
            for batch, share, inputs in zip(batches, shares, loader, strict=True):
                due = time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES
                sums.add(self.step(network, inputs, share, len(batch)), self.stopped(), due)
                state.step += 1
                loss, stop, save = sums.read(last=state.step == self.steps_per_epoch)
                self._require_finite(loss)
                state.loss_sum, state.seconds = state.loss_sum + loss, time.monotonic() - started
                self.progress(
                    state.epoch * self.steps_per_epoch + state.step,
                    self.epochs * self.steps_per_epoch,
                    f"epoch {state.epoch + 1} of {self.epochs}, loss {loss / len(batch):.4f}",
                )
                if stop:
                    self._interrupt()
                if save:
                    self._save()

    def step(self, network: torch.nn.Module, inputs: Tensor, share: NDArray, batch_rows: int) -> Tensor:
        """Learn from this process's `share` of a batch, and return its loss. The host waits for nothing."""
        state, ranks, total = self.state, self.ranks, torch.zeros((), device=self.device)
        size = self.rows_at_once
        for start in range(0, len(share), size):
            part = inputs[start : start + size * self.model.views]
            with ranks.deferring(network, start + size < len(share)):
                loss = self._loss(network, part, share[start : start + size], batch_rows)
                # The processes' gradients are averaged, so this makes them those of the batch's mean.
                self.optimizer.add_gradient(loss * ranks.count / batch_rows)
            total += loss.detach()
        self.optimizer.step(state.epoch * self.steps_per_epoch + state.step)
        return total

    def _loss(self, network: torch.nn.Module, inputs: Tensor, part: NDArray, batch_rows: int) -> Tensor:
        examples, state = self.job.train[part], self.state
        # A row that an epoch takes several times draws other noise at each step.
        streams = examples.rows + (self.job.repeats[part] > 1) * (state.step << 32)
        noise = randomness.RowNoise(self.settings.seed, state.epoch, streams.tolist(), self.model.views)
        targets, weights = (send(torch.from_numpy(cells), self.device) for cells in examples.cells())
        labels = Labels(targets, weights, partial(self.ranks.whole_batch, rows=batch_rows))
        with autocast(self.device, self.precision):
            outputs = network(send(inputs, self.device), noise, labels)
        if not self.settings.rival and self.job.untouched.any():
            outputs = torch.where(
                send(torch.from_numpy(self.job.untouched), self.device), outputs.detach(), outputs
            )
        losses = outputs if self.settings.rival else self.loss(outputs, targets, weights)
        return losses.sum() * (self.ranks.rank < batch_rows)

    def _end_epoch(self) -> None:
        state, started = self.state, time.monotonic()
        line: dict[str, Any] = {
            "epoch": state.epoch + 1,
            "train_loss": state.loss_sum / int(self.job.repeats.sum()),
        }
        if self.job.validation:
            line |= validate(
                self.model, self.loss, self.evaluate(self.job.validation.rows)[0], self.job.validation
            )
            if not state.best_epoch or merit(line) > merit(state.history[state.best_epoch - 1]):
                state.best_epoch = line["epoch"]
                state.best_weights = {
                    name: value.to("cpu", copy=True) for name, value in self._weights().items()
                }
        line["learning_rate"] = self.settings.learning_rate * self.optimizer.factor(
            line["epoch"] * self.steps_per_epoch - 1
        )
        line["seconds"] = round(state.seconds + time.monotonic() - started, 3)
        state.history.append(line)
        state.epoch, state.step, state.loss_sum, state.seconds = line["epoch"], 0, 0.0, 0.0
        # Where epochs are short, saving after each would take longer than they do.
        if self._finished() or time.monotonic() - self._saved_at > 20 * self._save_seconds:
            self._save()
        if self.ranks.rank == 0:
            self.folder.write_metrics(state.history)
        shown = [
            f"{key} {line[key]:.4f}"
            for key in ("train_loss", "val_loss", "val_auprc")
            if line.get(key) is not None
        ]
        log.info("epoch %d of %d: %s, %.1f s", state.epoch, self.epochs, ", ".join(shown), line["seconds"])

    def evaluate(self, rows: NDArray) -> tuple[Tensor, Tensor]:
        """The logits and descriptors of each row exactly once, however they divide among the processes."""
        ranks, parts = self.ranks, []
        mine = np.array_split(rows, ranks.count)[ranks.rank].tolist()
        loader = self.loader.load(in_batches(mine, forward_batch_size(self.device, self.settings.input)))
        # Batches of another size, with no gradient, would only be compiled again.
        with closing(loader), torch.no_grad(), autocast(self.device, self.precision), self._uncompiled():
            for inputs in loader:
                logits, encoded = self.model.read(send(inputs, self.device))
                parts.append(torch.cat([logits, encoded.descriptor], dim=1))
                if self.stopped():
                    break
        if ranks.sum(self.stopped())[0]:
            # A finished run is already saved, and the model may now hold an earlier epoch's weights.
            self._interrupt(save=not self._finished())
        whole = torch.cat([part for each in ranks.gather([part.cpu() for part in parts]) for part in each])
        logits, descriptors = whole.tensor_split([len(self.model.outputs.classes)], dim=1)
        self._require_finite(logits.sum().item())
        return logits, descriptors

    def _uncompiled(self) -> AbstractContextManager:
        return torch.compiler.set_stance("force_eager") if self.settings.compile else nullcontext()

    def _weights(self) -> dict[str, Tensor]:
        """All of the model that the backbone's file does not give."""
        frozen = {name for name, weight in self.model.named_parameters() if not weight.requires_grad}
        return {name: value for name, value in self.model.state_dict().items() if name not in frozen}

    def _save(self) -> None:
        started = time.monotonic()
        if self.ranks.rank == 0:
            parts = {"weights": self._weights(), "optimizer": self.optimizer.state_dict()}
            save_checkpoint(self.folder.checkpoint, self.state, parts)
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - started

    def _interrupt(self, save: bool = True) -> None:
        if save:
            self._save()
        self.ranks.sum(0)  # no process leaves, and so ends the others, before the save is complete
        raise Interrupted

    def _resume(self) -> bool:
        found = self.folder.checkpoint.exists()
        if self.ranks.sum(found)[0] not in (0, self.ranks.count):
            raise HmlcError(
                f"only some nodes see {self.folder.checkpoint}; put --run-dir on a shared file system"
            )
        if found:
            self.state, parts = load_checkpoint(self.folder.checkpoint)
            self.model.load_state_dict(parts["weights"], strict=False)
            self.optimizer.load_state_dict(parts["optimizer"])
            place = f"epoch {self.state.epoch + 1}, after step {self.state.step} of {self.steps_per_epoch}"
            log.info(
                "the run in %s is already finished" if self._finished() else f"resuming %s at {place}",
                self.folder.path,
            )
        if self.ranks.rank == 0:
            self.folder.write_metrics(self.state.history)
        return found

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise HmlcError(
                f"training diverged in epoch {self.state.epoch + 1}: the model's output is not finite; "
                "lower the learning rates" + (", or use --precision fp32" if self.precision == "fp16" else "")
            )
