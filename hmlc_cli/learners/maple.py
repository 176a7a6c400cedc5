"""MAPLE as a learner. Its network, training and launch are in `hmlc_cli.maple`, which needs torch."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import VAL
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.provenance import FITTED
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.interruption import interrupt, on_stop_signals
from hmlc_cli.learners.contract import Learner, Model, NotLeading, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.maple import settings as presets
from hmlc_cli.maple.launch.devices import decoding_threads, require_extra, visible_devices
from hmlc_cli.maple.launch.placement import Placement, place
from hmlc_cli.maple.pretrained.hub import is_image_text
from hmlc_cli.maple.settings import ARCHITECTURE, Settings
from hmlc_cli.matrices import NEGATIVE, UNKNOWN
from hmlc_cli.settings import as_text

if TYPE_CHECKING:
    from hmlc_cli.maple.inference import Runner
    from hmlc_cli.maple.network.model import Maple
    from hmlc_cli.maple.training.job import Job
    from hmlc_cli.maple.training.run_folder import RunFolder

log = logging.getLogger(__name__)


@dataclass
class MapleModel(Model):
    file: ModelFile

    def __post_init__(self) -> None:
        self.reads = (Settings.stored_in(self.file).input,)

    @cached_property
    def network(self) -> Maple:
        require_extra()
        from hmlc_cli.maple.storage import restore_model

        return restore_model(self.file)

    def predict(self, inputs: Inputs, runtime: Runtime) -> NDArray[np.float32]:
        network, runner = self.network, make_runner(runtime)
        if network.settings.input == "text":
            return runner.scores(network, inputs.text or [], np.arange(len(inputs)))
        assert inputs.images is not None
        return runner.scores(network, inputs.images, inputs.rows)

    @property
    def reads_names(self) -> bool:
        return self.file.has("weights/names.texts")

    def extended(self, hierarchy: Hierarchy) -> Self:
        network = self.network.cpu()  # a prediction leaves it on its device
        from hmlc_cli.maple.storage import store_model
        from hmlc_cli.maple.training.continuing import extend_model

        return replace(self, file=store_model(extend_model(network, hierarchy)))

    def to_file(self, method: str, hierarchy: Hierarchy) -> ModelFile:
        self.file.root_attrs["kind"] = method
        return self.file

    @classmethod
    def from_file(cls, file: ModelFile, hierarchy: Hierarchy) -> Self:
        return cls(file)


@dataclass(frozen=True, kw_only=True)
class MapleLearner(Learner):
    """MAPLE: fine-tunes a pretrained encoder of images or text, from the classes' names and hierarchy."""

    needs = ("images", "text")
    takes_prior = True
    costly = True

    settings: Settings = field(default_factory=Settings)

    def needs_labels(self, training: TrainingSet) -> bool:
        return training.prior is None

    def continuing(self, earlier: ModelFile) -> Self:
        stored = vars(Settings.stored_in(earlier))
        tied = list(ARCHITECTURE)
        if "leaf" in (stored["loss"], self.settings.loss) and not stored["flat"]:
            tied.append("loss")  # it decides which classes have weights
        for key in tied:
            mine = getattr(self.settings, key)
            if mine != stored[key] and (key in self.fixed or mine != getattr(Settings, key)):
                raise UsageError(f"{earlier.name} has {key}={as_text(stored[key])}, which cannot change now")
        shared = self.with_settings({key: stored[key] for key in tied})
        usual = ["preset", "text_length"]
        if stored["trained_blocks"] != 0:  # a backbone that few labels left frozen may train now
            usual.append("trained_blocks")
        return shared if "preset" in self.fixed else shared.with_defaults({key: stored[key] for key in usual})

    def choose(self, training: TrainingSet, runtime: Runtime) -> Self:
        require_extra()
        preset = "full" if "preset" not in self.fixed and _place(runtime).has_gpu else "fast"
        kind = "images" if training.inputs.images else "text"
        learner = self.with_defaults({"preset": preset, "input": kind})
        settings = learner.settings
        training.inputs.require([settings.input], f"input={settings.input}")
        usual = presets.preset_values(settings.preset, settings.input, settings.flat)
        return learner.with_defaults(usual | learner._defaults_for_labels(training))

    def _defaults_for_labels(self, training: TrainingSet) -> dict[str, Any]:
        """Where the labels call for other values than the preset's."""
        settings, hierarchy = self.settings, training.hierarchy
        values: dict[str, Any] = {}
        adapts = settings.preset in ("fast", "full")
        if settings.input == "images" and adapts:
            values |= presets.many_class_values(np.bincount(hierarchy.levels)[1:].tolist())
        head_is_open = not (settings.rival or "token_levels" in self.fixed)
        if settings.input == "text" and adapts and head_is_open and _one_leaf_a_row(training):
            values["loss"] = "leaf"
        if settings.input == "images" and settings.preset == "fast":
            rows = len(training.labelled)
            if _mostly_weak(training):
                values |= presets.GENTLE
            if rows < presets.FEW_ROWS and not settings.trained_blocks and self._reads_names(training):
                values |= presets.few_shot_values(rows, int(hierarchy.is_leaf.sum()))
        return values | (presets.HEAD_ONLY if _leaves_out_most_classes(training) else {})

    def _reads_names(self, training: TrainingSet) -> bool:
        if training.earlier is not None:
            return MapleModel(training.earlier).reads_names
        return "backbone" in self.fixed and self.settings.uses_names(is_image_text(self.settings.backbone))

    def fit(self, training: TrainingSet, runtime: Runtime) -> MapleModel:
        with ExitStack() as stack:
            with on_stop_signals(interrupt):
                from hmlc_cli.maple.torchrun import launch  # takes seconds, in which a signal may come

                file = stack.enter_context(launch(*self.plan(training, runtime)))
            if file is not None and runtime.until_saved is not None:
                runtime.until_saved.push(stack.pop_all())  # the checkpoint stays until then
            elif file is not None:
                file = ModelFile.from_bytes(file.to_bytes(), "the model")
        if file is None:
            raise NotLeading
        return MapleModel(file)

    def plan(self, training: TrainingSet, runtime: Runtime) -> tuple[Job, Placement, RunFolder]:
        """What to train, where, and the folder for its checkpoint."""
        from hmlc_cli.maple.training.job import LabelledRows, describe_job, prepare_job
        from hmlc_cli.maple.training.run_folder import RunFolder

        inputs, teacher, placement = training.inputs, training.prior, _place(runtime)
        record = teacher.provenance if teacher and not self.refit else None
        if record and record.rows(inputs.ids, FITTED)[training.split == VAL].any():
            raise HmlcError(
                "the teacher was fitted on the validation rows, which then cannot judge an epoch or a "
                "threshold; give --refit, or train the teacher with --no-refit"
            )
        images = inputs.images and replace(inputs.images, threads=decoding_threads(placement.devices))
        source = inputs.text if self.settings.input == "text" else images
        assert source is not None
        labels = training.with_validation().matrix
        rows = LabelledRows(inputs.name, inputs.ids, source, training.hierarchy, labels, training.split)
        rows = replace(rows, one_path=training.one_path, teacher=teacher.values if teacher else None)
        cache = Path(runtime.cache_dir) if runtime.cache_dir else None
        job = prepare_job(rows, self.settings, training.earlier, cache)
        if placement.node_rank == 0:
            log.info("%s", describe_job(job))
        folder = (
            RunFolder(Path(runtime.run_dir)) if runtime.run_dir else RunFolder.beside(runtime.output, job)
        )
        return job, placement, folder


def make_runner(runtime: Runtime) -> Runner:
    require_extra()
    from hmlc_cli.maple.inference import Runner

    return Runner(visible_devices(runtime.device), runtime.precision, runtime.batch_size, runtime.cache_dir)


def _mostly_weak(training: TrainingSet) -> bool:
    """Whether most labelled rows rule out no leaf, as with coarse labels or lists of positives."""
    ruling_out = (training.matrix == NEGATIVE).any_in(training.hierarchy.is_leaf)
    return training.prior is None and 2 * int(ruling_out.sum()) < len(training.labelled)


def _one_leaf_a_row(training: TrainingSet) -> bool:
    """Then the leaves' softmax says all, and separate losses for their ancestors only blur siblings."""
    leaves = np.flatnonzero(training.hierarchy.is_leaf)
    ruled_out = (training.with_validation().matrix.take_columns(leaves) == NEGATIVE).count(axis=1)
    # Without enough rows that know every leaf there is no softmax, and coarse rows would teach nothing.
    whole = ~(training.matrix == UNKNOWN).any_in(training.hierarchy.is_leaf)
    enough = whole.sum() >= min(presets.FEWEST_WHOLE_ROWS, len(training.labelled))
    return training.one_path and bool(enough and (ruled_out < len(leaves)).all())


def _leaves_out_most_classes(training: TrainingSet) -> bool:
    """Whether most leaves of the initial model have no label here to hold them in place."""
    if training.earlier is None or training.prior is not None:
        return False
    hierarchy = training.hierarchy
    old = (match_classes(training.earlier.hierarchy(), hierarchy).columns >= 0) & hierarchy.is_leaf
    unlabelled = (training.matrix != UNKNOWN).count(axis=0) == 0
    return bool(2 * (old & unlabelled).sum() > old.sum())


def _place(runtime: Runtime) -> Placement:
    return place(runtime.device, runtime.nproc, runtime.nodes, runtime.node_rank, runtime.rendezvous)
