"""Turn labelled rows and settings into a job: all that the training processes need, checked beforehand."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import TRAIN, VAL
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.bands import Bands
from hmlc_cli.images.rows import image_source
from hmlc_cli.images.source import ImageSource
from hmlc_cli.images.survey import check_images, survey_images
from hmlc_cli.maple.inputs.texts import Texts
from hmlc_cli.maple.network.outputs import Outputs
from hmlc_cli.maple.pretrained.backbone import BackboneSpec, read_backbone
from hmlc_cli.maple.pretrained.hub import backbone_folder, text_model_folder, weights_digest
from hmlc_cli.maple.pretrained.text_backbone import TextSpec, read_text_spec
from hmlc_cli.maple.pretrained.text_tower import captions
from hmlc_cli.maple.settings import IMAGE_TEXT_BACKBONE, Settings
from hmlc_cli.maple.training.examples import Examples, single_label_levels
from hmlc_cli.maple.training.initial_model import InitialModel
from hmlc_cli.maple.training.weak import Rules, repeats
from hmlc_cli.matrices import POSITIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix
from hmlc_cli.progress import Progress, silent

MOST_KNOWN, FEWEST_MEMORY_ROWS = 0.5, 50  # for a model to get a memory
MOST_VALIDATION_CELLS = 1 << 25  # their scores are held at once


@dataclass(frozen=True)
class LabelledRows:
    name: str  # for messages
    ids: list[str]
    source: ImageSource | list[str]
    hierarchy: Hierarchy
    labels: LabelMatrix  # of the training and validation rows
    split: NDArray[np.uint8]
    one_path: bool = False

    @classmethod
    def of(cls, data: DataFile) -> LabelledRows:
        source = image_source(data) if data.has("images") else data.text()
        return cls(
            data.name, data.ids, source, data.hierarchy(), data.visible_labels(refit=True), data.split()
        )


@dataclass(frozen=True)
class Plan:
    """What is to be learned from the labels."""

    train: Examples
    repeats: NDArray[np.int64]  # how often an epoch takes each of those
    validation: Examples
    rules: Rules
    single: list[list[int]]  # the levels that take a softmax
    untouched: NDArray[np.bool_]  # the outputs that the initial model knows, and no label speaks of


@dataclass(frozen=True)
class Job(Plan):
    settings: Settings
    hierarchy: Hierarchy
    source: ImageSource | Texts
    digests: dict[int, str]  # of the image of each row in use
    identity: dict[str, str]  # a digest of each part of the data, to tell what changed between two runs
    memory_rows: NDArray[np.int64]
    captions: list[list[str]] | None  # of each class, for an image-text backbone
    initial: InitialModel | None

    @property
    def bands(self) -> Bands | None:
        return self.source.bands if isinstance(self.source, ImageSource) else None


def prepare_job(
    data: LabelledRows,
    settings: Settings,
    teacher: ScoreMatrix | None = None,
    progress: Progress = silent,
    initial: InitialModel | None = None,
) -> Job:
    """Choose the rows, read the input of each once, and fix the schedule.

    `teacher` holds a probability, or NaN, for each cell of `data`.
    """
    spec, backbone_digest = (initial.about.spec, initial.digest) if initial else _check_backbone(settings)
    named = isinstance(spec, BackboneSpec) and settings.uses_names(spec.has_text_tower)
    if not named and (settings.prompt or (teacher is None and not data.labels.labelled().any())):
        raise HmlcError(
            f"{'a prompt' if settings.prompt else 'training with no labels'} needs an image-text backbone, "
            f"which {settings.backbone} is not; for images, use a backbone such as {IMAGE_TEXT_BACKBONE}"
        )
    plan = plan_targets(data, settings, teacher, initial)
    train, validation = plan.train, plan.validation
    rows, memory_rows = sorted([*train.rows.tolist(), *validation.rows.tolist()]), train.rows[:0]
    source: ImageSource | Texts
    if isinstance(data.source, ImageSource):
        source = replace(data.source, white_level=settings.white_level)
        if initial:
            source = initial.about.reading(source)
            found = check_images(source, progress, rows, settings.image_size)
        else:
            source, found = survey_images(source, progress, rows, settings.image_size, train.rows.tolist())
        memory_rows = _choose_memory_rows(data, train, settings)
        digests = dict(zip(rows, found, strict=True)) | _check_others(source, memory_rows, rows, progress)
        inputs = _digest([source.bands, *rows, *found])
    else:
        assert isinstance(spec, TextSpec)
        source, digests = Texts(data.source, rows, spec, settings.text_length), {}
        inputs = _digest((row, data.source[row]) for row in rows)
    identity = {
        "classes": _digest([data.hierarchy.names, data.hierarchy.titles]),
        "hierarchy": _digest(sorted(data.hierarchy.edges.tolist())),
        "training rows": _digest(data.ids[row] for row in train.rows),
        "validation rows": _digest(data.ids[row] for row in validation.rows),
        "labels": _matrix_digest(train.labels, validation.labels) + _digest(plan.single),
        settings.input: inputs,
        "teacher scores": "" if train.teacher is None else _matrix_digest(train.teacher),
        "backbone weights": backbone_digest,
    }
    return Job(
        **vars(plan),
        settings=settings.scheduled(len(train)),
        hierarchy=data.hierarchy,
        source=source,
        digests=digests,
        identity=identity,
        memory_rows=memory_rows,
        captions=captions(data.hierarchy, settings.prompt) if named else None,
        initial=initial,
    )


def plan_targets(
    data: LabelledRows,
    settings: Settings,
    teacher: ScoreMatrix | None = None,
    initial: InitialModel | None = None,
) -> Plan:
    if settings.flat and settings.rival:
        raise UsageError(f"{settings.rival} needs the hierarchy; leave out --flat")
    hierarchy, outputs = data.hierarchy, Outputs.of(data.hierarchy, settings.flat)
    classes, fitting = np.array(outputs.classes), _fitting_rows(data, settings)
    rules = Rules.of(data.labels[fitting], hierarchy, settings.at_least_one)
    train = Examples(fitting, rules.deduce(data.labels[fitting]), hierarchy, classes, rules.presumed)
    if teacher is not None:
        train = replace(train, teacher=teacher[fitting], teacher_weight=settings.teacher_weight)
        if not teacher[fitting].predicted().any():
            raise HmlcError("the teacher has no scores for the training rows; predict with --rows all")
    elif data.labels.labelled().any() and not (train.labels.take_columns(classes) == POSITIVE).count():
        raise HmlcError(
            f"{data.name} has no positive training label, so there is nothing to learn; "
            "check the label table, `hmlc split` and `hmlc mask`"
        )
    train = train.informative()

    checking = np.flatnonzero((data.split == VAL) & (not settings.refit))
    given = data.labels[checking]
    presumed = Rules.of(given, hierarchy, False).presumed
    validation = Examples(checking, rules.deduce(given), hierarchy, classes, presumed).informative()
    # Validation rows can show that a row has several classes where each training row names only one.
    single = single_label_levels(LabelMatrix.stack([train.labels, validation.labels]), outputs, data.one_path)
    untouched = np.zeros(len(classes), bool)
    if initial and teacher is None:
        untouched = ((initial.sources >= 0) & ((data.labels[fitting] != UNKNOWN).count(axis=0) == 0))[classes]
        single = [
            level
            for level in outputs.levels
            if (initial.had_softmax(outputs, level) if untouched[level].any() else level in single)
        ]
    sample = np.random.default_rng(0).permutation(len(validation))[: MOST_VALIDATION_CELLS // len(classes)]
    # As given: a row whose leaves all follow from its parents says nothing new about siblings.
    partial = (data.labels[train.rows] == UNKNOWN).any_in(hierarchy.is_leaf) & (teacher is None)
    single = [] if settings.loss == "bce" or settings.rival else single
    return Plan(train, repeats(partial), validation[np.sort(sample)], rules, single, untouched)


def describe_job(job: Job) -> str:
    """One line on what is about to be trained, and on what was concluded about the labels."""
    settings = job.settings
    if not job.train:
        classes = counted(len(job.hierarchy), "class")
        return f"{classes} by their names, on {settings.backbone}, with no labels"
    line = (
        f"{settings.rival or ('flat model' if settings.flat else 'MAPLE')} on {settings.backbone}, "
        f"preset {settings.preset}: {counted(settings.epochs or 0, 'epoch')} "
        f"over {counted(len(job.train), 'training row')}, "
        f"with {counted(len(job.validation), 'validation row')}"
    )
    if job.rules.presumed:
        return f"{line}; the labels list mostly positives, so a row is taken to have few more than those"
    if job.single:
        levels = counted(len(job.single), "level")
        return f"{line}; rows have one positive in {levels}, so a softmax is used (--loss bce forbids it)"
    return line


def _check_backbone(settings: Settings) -> tuple[BackboneSpec | TextSpec, str]:
    """Refuse an unsuitable backbone now, rather than after every image has been decoded."""
    name = settings.backbone
    if settings.input == "text":
        return read_text_spec(name), weights_digest(text_model_folder(name))
    return read_backbone(name, settings.image_size)[1], weights_digest(backbone_folder(name))


def _fitting_rows(data: LabelledRows, settings: Settings) -> NDArray[np.int64]:
    return np.flatnonzero(data.split <= (VAL if settings.refit else TRAIN))


def _choose_memory_rows(data: LabelledRows, train: Examples, settings: Settings) -> NDArray[np.int64]:
    """A sample of the training rows, unless most of their labels are known."""
    fitting = _fitting_rows(data, settings)
    count = min(len(fitting), settings.most_memory_rows)
    if count < FEWEST_MEMORY_ROWS or train.known_share * len(train) > MOST_KNOWN * len(fitting):
        return fitting[:0]
    return np.sort(np.random.default_rng(settings.seed).permutation(fitting)[:count])


def _check_others(
    source: ImageSource, wanted: NDArray, checked: list[int], progress: Progress
) -> dict[int, str]:
    others = np.setdiff1d(wanted, checked).tolist()
    try:
        return dict(zip(others, check_images(source, progress, others), strict=True))
    except HmlcError as error:
        raise HmlcError(
            f"{error}\nthey have no labels, so the setting unlabelled=0 also leaves them out"
        ) from None


def _digest(items: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(items)).encode()).hexdigest()[:16]


def _matrix_digest(*matrices: CellMatrix) -> str:
    arrays = (np.ascontiguousarray(array) for matrix in matrices for array in matrix.arrays())
    return _digest(hashlib.sha256(array.data).hexdigest() for array in arrays)
