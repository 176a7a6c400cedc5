"""The training loop, the same in one process or many, which can stop after any step and resume exactly."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hmlc_cli.errors import HmlcError
from hmlc_cli.interruption import Interrupted
from hmlc_cli.maple.inputs import CachedImages, Images, Texts, forward_batches
from hmlc_cli.maple.launch.devices import autocast, resolve_precision, send, shared_precision
from hmlc_cli.maple.launch.ranks import Ranks, StepSums
from hmlc_cli.maple.network import randomness
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.network.rivals import Labels
from hmlc_cli.maple.training.finishing import finish, merit, needs_new_biases, validate
from hmlc_cli.maple.training.job import Job
from hmlc_cli.maple.training.loss import make_loss
from hmlc_cli.maple.training.optimizer import Optimizer
from hmlc_cli.maple.training.run_folder import RunFolder, State
from hmlc_cli.maple.training.start import build_model, calibrate, read_class_names
from hmlc_cli.progress import Progress, silent, stage
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

SHOWN = ("train_loss", "val_loss", "val_auprc")
SECONDS_BETWEEN_SAVES = 600
ROWS_AT_ONCE = 64  # on one device; a larger share of a batch takes several passes
SORTED_BATCHES = 50  # the texts of so many batches are sorted by length together


class Trainer:
    """`stopped` is asked after every step; if it is true in any process, all save and raise `Interrupted`."""

    def __init__(
        self,
        job: Job,
        folder: RunFolder,
        ranks: Ranks | None = None,
        stopped: Callable[[], bool] = lambda: False,
    ) -> None:
        self.job, self.settings, self.inputs, self.folder = job, job.settings, job.inputs, folder
        self.ranks, self.stopped = ranks or Ranks(), stopped
        self.device = self.ranks.device
        own = resolve_precision(self.settings.precision, self.device, cpu_bf16=self.settings.input == "text")
        self.precision = shared_precision(self.ranks.gather(own))
        self.epochs, batch_size = self.settings.epochs or 0, self.settings.batch_size or 1
        self.steps_per_epoch = math.ceil(job.repeats.sum() / batch_size)
        self.model = build_model(job).to(self.device)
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
        self.state = State()
        self._saved_at, self._save_seconds = time.monotonic(), 0.0

    def train(self) -> Maple:
        """The model at its best validation epoch, or else its last."""
        resumed = self._resume()
        if not self._finished() or len(self.job.memory_rows) or needs_new_biases(self.job):
            self.fill_cache()
        if not self._finished():
            if not resumed:
                with self._without_gradients():
                    calibrate(self.model, self.job, self.inputs, self.loss)
                    if self.settings.input == "text":
                        read_class_names(self.model)
            self._train_epochs()
        state = self.state
        if state.best_epoch:
            log.info("keeping epoch %d of %d, the best on the validation rows", state.best_epoch, state.epoch)
            self.model.load_state_dict(state.best_weights, strict=False)
        finish(self.model, self.job, self.loss, self.evaluate)
        self.ranks.sum(0)  # the folder is complete before any node goes on to tidy it
        return self.model

    def fill_cache(self) -> None:
        """All processes meet after each batch, also those with nothing to do, so a long wait means a hang."""
        images, encoder, ranks = self.inputs, self.model.encoder, self.ranks
        if not (self.settings.caches and encoder.frozen_blocks and isinstance(images, Images)):
            return
        self.inputs = CachedImages(images, self.job.cache_root or self.folder.cache, encoder, self.precision)
        rows = list(images.digests)
        # The second pass finds work only where nodes do not share the folder, and the third only looks.
        for share in (rows[ranks.rank :: ranks.count], rows[ranks.local_rank :: ranks.local_count], rows):
            self.inputs.fill(share, lambda: bool(ranks.sum(True, self.stopped())[1]))
            busy = 1.0
            while busy:
                busy, stop = ranks.sum(False, self.stopped())
            if stop:
                raise Interrupted

    def _train_epochs(self) -> None:
        network, board = self.ranks.averaging(self.model), None
        with ExitStack() as stack, stage("training") as progress:
            if self.ranks.rank == 0 and not self.folder.temporary:
                from torch.utils.tensorboard import SummaryWriter

                # It forgets any epoch that came after the checkpoint.
                folder, first = str(self.folder.path / "tensorboard"), self.state.epoch + 1
                board = stack.enter_context(SummaryWriter(folder, purge_step=first, flush_secs=1))
            while not self._finished():
                self.train_epoch(network, progress)
                line = self._end_epoch()
                for name, value in line.items():
                    if board and name != "epoch" and value is not None:
                        board.add_scalar(name, value, line["epoch"])

    def _finished(self) -> bool:
        stale = self.state.epoch - self.state.best_epoch if self.state.best_epoch else 0
        return self.state.epoch >= self.epochs or 0 < self.settings.patience <= stale

    def epoch_batches(self) -> list[NDArray]:
        """This epoch's batches of examples. A batch's texts are of like length, so that few are padded."""
        job, steps = self.job, self.steps_per_epoch
        random = randomness.generator(self.settings.seed, randomness.ORDER, self.state.epoch)
        batches = np.array_split(random.permutation(np.arange(len(job.train)).repeat(job.repeats)), steps)
        if not isinstance(job.inputs, Texts):
            return batches
        for start in range(0, steps, SORTED_BATCHES):
            part = batches[start : start + SORTED_BATCHES]
            examples = np.concatenate(part)
            examples = examples[job.inputs.by_length(job.train.rows[examples])]
            batches[start : start + SORTED_BATCHES] = np.array_split(examples, len(part))
        return [batches[at] for at in random.permutation(steps)]

    def load(self, batches: list[NDArray]) -> Generator[Tensor, None, None]:
        """The input for batches of examples: each of the model's views, perhaps augmented."""
        augment = partial(randomness.generator, self.settings.seed, randomness.AUGMENTATION, self.state.epoch)
        rows = (self.job.train.rows[batch].tolist() for batch in batches)
        return self.inputs.load(rows, self.model.views, augment if self.settings.augment else None)

    def train_epoch(self, network: torch.nn.Module, progress: Progress = silent) -> None:
        state, ranks, batches = self.state, self.ranks, self.epoch_batches()[self.state.step :]
        # A process with no row of a batch still joins the step, with one row that weighs nothing.
        shares = [
            batch[ranks.rank :: ranks.count] if ranks.rank < len(batch) else batch[:1] for batch in batches
        ]
        started, sums = time.monotonic() - state.seconds, StepSums(ranks)
        with closing(self.load(shares)) as loader:
            for batch, share, inputs in zip(batches, shares, loader, strict=True):
                due = time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES
                sums.add(self.step(network, inputs, share, len(batch)), self.stopped(), due)
                state.step += 1
                loss, stop, save = sums.read(last=state.step == self.steps_per_epoch)
                self._require_finite(loss)
                state.loss_sum, state.seconds = state.loss_sum + loss, time.monotonic() - started
                detail = f"epoch {state.epoch + 1} of {self.epochs}, loss {loss / len(batch):.4f}"
                progress(state.epoch * self.steps_per_epoch + state.step, self.optimizer.total_steps, detail)
                if stop:
                    self._interrupt()
                if save:
                    self._save()

    def step(self, network: Any, inputs: Tensor, share: NDArray, batch_rows: int) -> Tensor:
        """Learn from this process's `share` of a batch, and return its loss. The host waits for nothing."""
        state, ranks, total = self.state, self.ranks, torch.zeros((), device=self.device)
        size = self.rows_at_once
        for start in range(0, len(share), size):
            part = inputs[start : start + size * self.model.views]
            # The processes average their gradients only in the last pass.
            with network.no_sync() if ranks.grouped and start + size < len(share) else nullcontext():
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
            untouched = send(torch.from_numpy(self.job.untouched), self.device)
            outputs = torch.where(untouched, outputs.detach(), outputs)
        losses = outputs if self.settings.rival else self.loss(outputs, targets, weights)
        return losses.sum() * (self.ranks.rank < batch_rows)

    def _end_epoch(self) -> dict[str, Any]:
        """Returns its line of metrics.jsonl."""
        state, started, validation = self.state, time.monotonic(), self.job.validation
        line: dict[str, Any] = {"epoch": state.epoch + 1}
        line["train_loss"] = state.loss_sum / int(self.job.repeats.sum())
        if validation:
            line |= validate(self.model, self.loss, self.evaluate(validation.rows)[0], validation)
            if not state.best_epoch or merit(line) > merit(state.history[state.best_epoch - 1]):
                state.best_epoch = line["epoch"]
                state.best_weights = {key: each.to("cpu", copy=True) for key, each in self._weights().items()}
        last_step = line["epoch"] * self.steps_per_epoch - 1
        line["learning_rate"] = self.settings.learning_rate * self.optimizer.factor(last_step)
        line["seconds"] = round(state.seconds + time.monotonic() - started, 3)
        state.history.append(line)
        state.epoch, state.step, state.loss_sum, state.seconds = line["epoch"], 0, 0.0, 0.0
        # Where epochs are short, saving after each would take longer than they do.
        if self._finished() or time.monotonic() - self._saved_at > 20 * self._save_seconds:
            self._save()
        if self.ranks.rank == 0:
            self.folder.write_metrics(state.history)
        shown = [f"{key} {line[key]:.4f}" for key in SHOWN if line.get(key) is not None]
        log.info("epoch %d of %d: %s, %.1f s", state.epoch, self.epochs, ", ".join(shown), line["seconds"])
        return line

    def evaluate(self, rows: NDArray) -> tuple[Tensor, Tensor]:
        """The logits and descriptors of each row exactly once, however they divide among the processes."""
        ranks, parts = self.ranks, []
        share = slice(ranks.rank, None, ranks.count)
        with self._without_gradients():
            for places, batch in forward_batches(self.inputs, rows, self.device, share=share):
                logits, encoded = self.model.read(batch)
                parts.append((places, torch.cat([logits, encoded.descriptor], dim=1).cpu()))
                if self.stopped():
                    break
        if ranks.sum(self.stopped())[0]:
            # A finished run is already saved, and the model may now hold an earlier epoch's weights.
            self._interrupt(save=not self._finished())
        everyones = [part for each in ranks.gather(parts) for part in each]
        order, values = zip(*everyones, strict=True)
        whole = torch.cat(values)[np.concatenate(order).argsort()]
        logits, descriptors = whole.tensor_split([len(self.model.outputs.classes)], dim=1)
        self._require_finite(logits.sum().item())
        return logits, descriptors

    @contextmanager
    def _without_gradients(self) -> Iterator[None]:
        """Such passes have batches of another size, and would only be compiled again."""
        eager = torch.compiler.set_stance("force_eager") if self.settings.compile else nullcontext()
        with eager, torch.no_grad(), autocast(self.device, self.precision):
            yield

    def _weights(self) -> dict[str, Tensor]:
        """All of the model that the backbone's file does not give."""
        frozen = {name for name, weight in self.model.named_parameters() if not weight.requires_grad}
        return {name: value for name, value in self.model.state_dict().items() if name not in frozen}

    def _save(self) -> None:
        started = time.monotonic()
        if self.ranks.rank == 0:
            self.folder.save(
                self.state, {"weights": self._weights(), "optimizer": self.optimizer.state_dict()}
            )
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
            raise HmlcError(f"only some nodes see {self.folder.path}; put --run-dir on a shared file system")
        if found:
            self.state, parts = self.folder.load()
            self.model.load_state_dict(parts["weights"], strict=False)
            self.optimizer.load_state_dict(parts["optimizer"])
            place = f"epoch {self.state.epoch + 1}, after step {self.state.step} of {self.steps_per_epoch}"
            log.info(
                "resuming %s %s", self.folder.path, "with no step left" if self._finished() else f"at {place}"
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
