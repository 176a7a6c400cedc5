"""MAPLE as a learner. Its network, training and launch are in `hmlc_cli.maple`, which needs torch."""

from __future__ import annotations

import json
import logging
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, VAL
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.provenance import FITTED
from hmlc_cli.data.sparse import dense
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.interruption import interrupt, on_stop_signals
from hmlc_cli.learners.contract import Learner, Model, NotLeading, Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.maple.launch.devices import require_extra, visible_devices
from hmlc_cli.maple.launch.placement import Placement, place
from hmlc_cli.maple.pretrained.hub import is_image_text
from hmlc_cli.maple.settings import ARCHITECTURE, FEW_ROWS, GENTLE, Settings, few_shot_values, preset_values
from hmlc_cli.progress import Progress
from hmlc_cli.settings import as_text

if TYPE_CHECKING:
    from hmlc_cli.maple.training.job import Job
    from hmlc_cli.maple.training.run_folder import RunFolder

log = logging.getLogger(__name__)


@dataclass
class MapleModel(Model):
    file: ModelFile

    block_rows = 1 << 20  # it makes its own batches

    def predict(self, inputs: Inputs, runtime: Runtime) -> NDArray[np.float32]:
        require_extra()
        from hmlc_cli.maple import inference

        assert inputs.images is not None
        cache = Path(runtime.cache_dir) if runtime.cache_dir else None
        with runtime.stages("predicting") as progress:
            how = inference.Runtime(
                visible_devices(runtime.device), runtime.precision, runtime.batch_size, progress
            )
            return inference.predict_images(self.file, inputs.images, inputs.rows, how, cache)

    @property
    def reads_names(self) -> bool:
        return self.file.has("weights/names.texts")

    def extended(self, hierarchy: Hierarchy, class_names: list[str]) -> Self:
        require_extra()
        from hmlc_cli.maple.extending import extend_model

        return replace(self, file=extend_model(self.file, hierarchy, class_names))

    def to_file(self, method: str, hierarchy: Hierarchy) -> ModelFile:
        self.file.root_attrs["kind"] = method
        return self.file

    @classmethod
    def from_file(cls, file: ModelFile, hierarchy: Hierarchy) -> Self:
        return cls(file)


@dataclass(frozen=True, kw_only=True)
class MapleLearner(Learner):
    """MAPLE: fine-tunes an image backbone, with a token for each class and a graph network over them."""

    needs = ("images",)
    takes_prior = True

    settings: Settings = field(default_factory=Settings)

    def needs_labels(self, training: TrainingSet) -> bool:
        return training.prior is None

    def continuing(self, earlier: ModelFile) -> Self:
        if not earlier.has("backbone"):
            raise HmlcError(f"{earlier.name} is a model of kind {earlier.kind!r}, with no backbone to tune")
        stored = asdict(Settings()) | json.loads(earlier.read_strings("settings")[0])
        for key in ARCHITECTURE:
            mine = getattr(self.settings, key)
            if mine != stored[key] and (key in self.fixed or mine != getattr(Settings, key)):
                raise UsageError(f"{earlier.name} has {key}={as_text(stored[key])}, which cannot change now")
        shared = self.with_settings({key: stored[key] for key in ARCHITECTURE})
        # An image-text backbone that few labels left frozen may train now.
        usual = ("preset", "trained_blocks") if stored["trained_blocks"] != 0 else ("preset",)
        return shared if "preset" in self.fixed else shared.with_defaults({key: stored[key] for key in usual})

    def choose(self, training: TrainingSet, runtime: Runtime) -> Self:
        require_extra()
        learner = self.with_defaults({"preset": "paper" if _place(runtime).has_gpu else "fast"})
        few = learner.settings.preset == "fast" and len(training.labelled) < FEW_ROWS
        if few and not learner.settings.trained_blocks and learner._reads_names(training):
            leaves = int(training.hierarchy.is_leaf.sum())
            learner = learner.with_defaults(few_shot_values(len(training.labelled), leaves))
        if learner.settings.preset == "fast" and _mostly_weak(training):
            learner = learner.with_defaults(GENTLE)
        return learner.with_defaults(preset_values(learner.settings.preset, learner.settings.flat))

    def _reads_names(self, training: TrainingSet) -> bool:
        if training.earlier is not None:
            return MapleModel(training.earlier).reads_names
        return "backbone" in self.fixed and self.settings.uses_names(is_image_text(self.settings.backbone))

    def fit(self, training: TrainingSet, runtime: Runtime) -> MapleModel:
        with ExitStack() as stack:
            with on_stop_signals(interrupt), runtime.stages("training") as progress:
                from hmlc_cli.maple.launch.torchrun import launch  # takes seconds, in which a signal may come

                job, placement, folder = self.plan(training, runtime, progress)
                cache = Path(runtime.cache_dir) if runtime.cache_dir else None
                file = stack.enter_context(launch(job, placement, folder, cache, progress))
            if file is not None and runtime.until_saved is not None:
                runtime.until_saved.push(stack.pop_all())  # the checkpoint stays until then
            elif file is not None:
                file = ModelFile.from_bytes(file.to_bytes(), "the model")
        if file is None:
            raise NotLeading
        return MapleModel(file)

    def plan(
        self, training: TrainingSet, runtime: Runtime, progress: Progress
    ) -> tuple[Job, Placement, RunFolder]:
        """What to train, where, and the folder for its checkpoint."""
        from hmlc_cli.maple.training.earlier import Earlier
        from hmlc_cli.maple.training.job import LabelledImages, describe_job, prepare_job
        from hmlc_cli.maple.training.run_folder import RunFolder

        inputs, teacher, placement = training.inputs, training.prior, _place(runtime)
        seen = (
            teacher
            and teacher.provenance
            and teacher.provenance.rows(inputs.ids, FITTED)[training.split == VAL].any()
        )
        if teacher and seen and not self.refit:
            log.warning(
                "%s was fitted on the validation rows, so their figures will be too good", teacher.name
            )
        assert inputs.images is not None
        labels = training.with_validation().labels
        images = LabelledImages(
            inputs.name,
            inputs.ids,
            inputs.images,
            training.hierarchy,
            labels,
            training.split,
            training.class_names,
        )
        earlier = None if training.earlier is None else Earlier.of(training.earlier)
        job = prepare_job(
            images, self.settings, dense(teacher.values) if teacher else None, progress, earlier
        )
        if placement.node_rank == 0:
            log.info("%s", describe_job(job))
        folder = (
            RunFolder(Path(runtime.run_dir)) if runtime.run_dir else RunFolder.beside(runtime.output, job)
        )
        return job, placement, folder


def _mostly_weak(training: TrainingSet) -> bool:
    """Whether most labelled rows rule out no leaf, as with coarse labels or lists of positives."""
    leaves = training.labels[training.labelled][:, training.hierarchy.is_leaf]
    return training.prior is None and 2 * int((leaves == NEGATIVE).any(axis=1).sum()) < len(leaves)


def _place(runtime: Runtime) -> Placement:
    return place(runtime.device, runtime.nproc, runtime.nodes, runtime.node_rank, runtime.rendezvous)
