"""Doing an experiment's runs. Each leaves its results whole or not at all, and those mark it as done."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hmlc_cli import __version__
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.mask import mask_labels
from hmlc_cli.data.rules import Rule
from hmlc_cli.data.split import keep_shots
from hmlc_cli.errors import HmlcError, UsageError, listing
from hmlc_cli.files import atomic_output
from hmlc_cli.images.rows import image_source
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.workflows import prediction
from hmlc_cli.workflows.cohere import cohere_file
from hmlc_cli.workflows.experiment.plan import Plan, Run
from hmlc_cli.workflows.scoring.inputs import Files
from hmlc_cli.workflows.scoring.measures import EVERY_GROUP, metric_names, uses_threshold
from hmlc_cli.workflows.scoring.report import score
from hmlc_cli.workflows.scoring.settings import Settings
from hmlc_cli.workflows.training import finish, prepare

log = logging.getLogger(__name__)

CLOCKS = ("seconds", "cpu_seconds")
TIMES = tuple(f"{step}_{clock}" for step in ("tune", "fit", "predict") for clock in CLOCKS)
INPUT_STRINGS = ("ids", "classes", "class_names", "text", "feature_names", "feature_columns")
INPUT_ARRAYS = ("labels", "truth", "origin", "split", "features", "hierarchy/edges", "graph/instances")


class Experiment:
    def __init__(self, data: DataFile, folder: Path, plan: Plan, runtime: Runtime) -> None:
        self.data, self.folder, self.plan, self.runtime = data, folder, plan, runtime
        self.decoders = {name: f"cssag-{plan.top}" if name == "cssag" else name for name in plan.decoder}
        shown = [re.split("[./:]", name)[-1] for name in plan.metrics]
        self._metrics = metric_names([name for name in shown if name not in TIMES])
        self._graded = {"exclude": sorted(plan.exclude), "threshold": plan.threshold}

    def files(self, run: Run) -> list[Path]:
        return [self.folder / f"{run.name}_{tag}.json" for tag in self.decoders.values()]

    def pending(self, runs: Sequence[Run]) -> list[Run]:
        """The runs that are still to do. Results that were made another way are refused, never mixed in."""
        if self.folder.exists() and not self.folder.is_dir():
            raise HmlcError(f"{self.folder} is a file; --dir names a folder")
        has_test_rows = self.plan.rows or (self.data.split() == TEST).any()
        if not has_test_rows and any(run.hides_nothing for run in runs):
            raise HmlcError(
                f"{self.data.name} has no test rows, so with nothing hidden there is nothing to grade; "
                "run `hmlc split --test 0.2` first"
            )
        done = [[self._is_done(run, path) for path in self.files(run)] for run in runs]  # checks every file
        return [run for run, files in zip(runs, done, strict=True) if not all(files)]

    def complete(self, runs: Sequence[Run]) -> list[Run]:
        """Do the runs, and return those that failed. One failure, such as for memory, stops no other."""
        self.folder.mkdir(parents=True, exist_ok=True)
        failed = []
        for number, run in enumerate(runs, 1):
            log.info("run %d of %d: %s", number, len(runs), run.title)
            try:
                with ExitStack() as stack:
                    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hmlc-")))
                    kept = self.folder / f"{run.name}.h5"
                    self._do(run, scratch, replace(self.runtime, output=str(kept), until_saved=stack))
            except UsageError:
                raise
            except (HmlcError, MemoryError) as error:
                log.warning("%s failed: %s", run.title, str(error) or "out of memory")
                failed.append(run)
        return failed

    def _do(self, run: Run, scratch: Path, runtime: Runtime) -> None:
        is_kept = self.plan.keep_scores or (self.folder / f"{run.name}.h5").exists()
        folder = self.folder if is_kept else scratch
        usual, raw = folder / f"{run.name}.h5", folder / f"{run.name}_raw.h5"
        if not usual.exists():
            needs_raw = self.plan.keep_scores or set(self.decoders) != {"max"}
            self._fit(run, usual, raw if needs_raw else None, runtime)
        for (decoder, tag), path in zip(self.decoders.items(), self.files(run), strict=True):
            with ExitStack() as closing:
                data = closing.enter_context(DataFile.open(usual if decoder == "max" else raw))
                about = json.loads(data.attrs("scores").get("experiment", "{}"))
                self._check(usual, about.get("recipe", {}), self._recipe(run))
                if decoder == "cssag":
                    cohere_file(data, closing, "cssag", self.plan.top)
                elif decoder == "isotonic" and data.has("hierarchy"):
                    cohere_file(data, closing, "isotonic")
                result = score(Files(data), self._grading_of(data, run.tags | {"decoder": tag}))
            if result["counts"].get("fitted_cells"):  # a warning would not reach the table
                raise HmlcError("its scores were fitted on labels that would grade them")
            result["all"] |= about.pop("times")
            about["recipe"] |= self._graded
            with atomic_output(path) as file:
                file.write(json.dumps(result | {"experiment": about}, allow_nan=False).encode() + b"\n")

    def _grading_of(self, data: DataFile, tags: dict[str, str]) -> Settings:
        plan, metrics = self.plan, [*EVERY_GROUP, "ahl", *self._metrics]
        grading = Settings(rows=plan.rows, cells=plan.cells, exclude=plan.exclude, metrics=metrics, tags=tags)
        if plan.threshold != "stored" or Rule.of(data.attrs("scores")):
            return replace(grading, threshold=plan.threshold)
        # A rule for one path is for the model's distribution, which the raw scores are not.
        if needy := list(filter(uses_threshold, metrics)):
            raise UsageError(
                f"{needy[0]} needs a threshold, and {tags['method']} has no rule for --decoder "
                f"{tags['decoder']}, since each row lies on one path; give one, as in --threshold 0.5"
            )
        return grading

    def _fit(self, run: Run, usual: Path, raw: Path | None, runtime: Runtime) -> None:
        """As `mask | train | predict`, and for the `raw` scores `predict --no-cohere`."""
        times: dict[str, float] = {}
        with DataFile.from_bytes(self._content, self.data.name) as data:
            if "missing" in run.hiding and not run.hides_nothing:
                mask_labels(data, float(run.hiding["missing"]), self.plan.among, self.plan.unit, run.seed)
            elif not run.hides_nothing:
                keep_shots(data, int(run.hiding["shots"]), run.seed)
            held_out = self.plan.rows == "val"  # or a method could tune on, or refit, what grades it
            with _timed(times, "tune"):
                learner, training = prepare(data, run.learner(), runtime, run.grid, hold_out_val=held_out)
            with _timed(times, "fit"):
                trained = finish(learner, learner.fit(training, runtime), data, training, runtime)
            rows = prediction.choose_rows(data, self.plan.rows or (self.plan.cells and "all"))
            command = trained.file.root_attrs["command"] + " --hold-out-val" * held_out
            for path in filter(None, (raw, usual)):  # the usual one last, since it marks the fit as done
                with _timed(times, "predict"):
                    prediction.predict(trained, data, rows, runtime, coherent=path == usual)
                about = json.dumps({"recipe": self._recipe(run), "train": command, "times": times})
                data.put("scores", data.score_matrix(), data.attrs("scores") | {"experiment": about})
                data.save(path)

    def _is_done(self, run: Run, path: Path) -> bool:
        if not path.exists():
            return False
        try:
            result = json.loads(path.read_bytes())
            recipe, found = dict(result["experiment"]["recipe"]), set(result["all"])
        except (ValueError, KeyError, TypeError):
            raise HmlcError(f"{path} is not a result of `hmlc experiment`; delete it") from None
        self._check(path, recipe, self._recipe(run) | self._graded)
        return found >= set(self._metrics)

    def _check(self, path: Path, found: dict[str, Any], recipe: dict[str, Any]) -> None:
        if different := [key for key in recipe if found.get(key) != recipe[key]]:
            raise HmlcError(f"{path} was made with other {listing(different)}; change --dir, or delete it")

    def _recipe(self, run: Run) -> dict[str, Any]:
        """All that decides a run's scores, and is not in its name."""
        recipe: dict[str, Any] = {"hmlc version": __version__, "data": self._digest}
        recipe |= {"method": run.method, "rows": self.plan.rows, "cells": self.plan.cells}
        if "images" in run.learner().needs or not self.data.has("features"):
            recipe["images"] = self._pixels
        hiding = {"among": self.plan.among, "unit": self.plan.unit} if "missing" in run.hiding else {}
        return recipe | hiding | {"settings": run.given | run.grid}

    @cached_property
    def _content(self) -> bytes:
        return self.data.to_bytes()

    @cached_property
    def _digest(self) -> str:
        """Of what the data holds, so that the same data piped in again, or imported anew, resumes."""
        with DataFile.from_bytes(self._content, self.data.name) as data:  # in which every part is stored
            return data.digest(INPUT_STRINGS + INPUT_ARRAYS)

    @cached_property
    def _pixels(self) -> str | None:
        """A digest of the images themselves, which can change under the same names."""
        if not self.data.has("images"):
            return None
        source = image_source(self.data, self.runtime.image_root)
        if source.packed is None and not source.root.exists():  # then no method can read them
            return None
        found = [source.digested(row)[1] for row in range(self.data.n_rows)]
        return hashlib.sha256(repr((found, source.bands)).encode()).hexdigest()[:32]


@contextmanager
def _timed(times: dict[str, float], step: str) -> Iterator[None]:
    """CPU time includes that of finished child processes, such as torchrun's."""

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), time.process_time() + sum(os.times()[2:4])

    start = clocks()
    yield
    for clock, before, after in zip(CLOCKS, start, clocks(), strict=True):
        times[f"{step}_{clock}"] = round(after - before, 3)
