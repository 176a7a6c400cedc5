"""Turn a data file and settings into a job: all that the training processes need, checked beforehand."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import TRAIN, UNKNOWN, VAL
from hmlc_cli.data.datafile import DataFile, fingerprint
from hmlc_cli.data.labels import close_upward
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.rows import image_source
from hmlc_cli.images.source import ImageSource
from hmlc_cli.images.survey import check_images, survey_images
from hmlc_cli.maple.pretrained.backbone import check_backbone
from hmlc_cli.maple.pretrained.hub import weights_digest
from hmlc_cli.maple.pretrained.text_tower import captions
from hmlc_cli.maple.settings import IMAGE_TEXT_BACKBONE, Settings
from hmlc_cli.maple.training.earlier import Earlier
from hmlc_cli.maple.training.examples import Examples, plan_lesson
from hmlc_cli.maple.training.weak import Rules
from hmlc_cli.progress import Progress, silent

log = logging.getLogger(__name__)

MOST_KNOWN, FEWEST_REMEMBERED = 0.5, 50


@dataclass(frozen=True)
class Job:
    settings: Settings
    hierarchy: Hierarchy
    source: ImageSource
    digests: dict[int, str]  # of the image of each row in use
    train: Examples
    validation: Examples
    single: list[list[int]]  # the levels that take a softmax
    rules: Rules
    identity: dict[str, str]  # a digest of each part of the data, to tell what changed between two runs
    remembered: NDArray[np.int64]  # the rows of the model's memory
    captions: list[list[str]] | None  # of each class, if the model reads names
    earlier: Earlier | None = None  # the model to start from


@dataclass(frozen=True)
class LabelledImages:
    name: str  # for messages
    ids: list[str]
    source: ImageSource
    hierarchy: Hierarchy
    labels: NDArray[np.int8]  # of the training and validation rows
    split: NDArray[np.uint8]
    class_names: list[str]  # what people call each class

    @classmethod
    def of(cls, data: DataFile) -> LabelledImages:
        labels = data.training_labels(refit=True)
        return cls(
            data.name,
            data.ids,
            image_source(data),
            data.hierarchy(described=True),
            labels,
            data.split(),
            data.class_names(),
        )


def prepare_job(
    data: LabelledImages,
    settings: Settings,
    teacher: NDArray[np.float32] | None = None,
    progress: Progress = silent,
    earlier: Earlier | None = None,
) -> Job:
    """Choose the rows, decode each of their images once, and fix the schedule.

    `teacher` holds a probability, or NaN, for each cell of `data`.
    """
    source, hierarchy = replace(data.source, white_level=settings.white_level), data.hierarchy
    labels, split = close_upward(data.labels, hierarchy), data.split
    fitting = np.flatnonzero(split <= (VAL if settings.refit else TRAIN))
    soft = None if teacher is None else np.ascontiguousarray(teacher[fitting], dtype=np.float32)

    if soft is not None and np.isnan(soft).all():
        raise HmlcError("the teacher has no scores for the training rows; predict with --rows all")

    spec = earlier.spec if earlier else check_backbone(settings.backbone, settings.image_size)
    named = settings.uses_names(spec.has_text_tower)
    if not named and (settings.prompt or (soft is None and (labels == UNKNOWN).all())):
        raise HmlcError(
            f"{'a prompt' if settings.prompt else 'training with no labels'} needs the names of the classes, "
            f"which {settings.backbone} is not reading; use a backbone such as {IMAGE_TEXT_BACKBONE}"
        )
    checking = np.flatnonzero((split == VAL) & (not settings.refit))
    lesson = plan_lesson(
        data.labels, fitting, checking, hierarchy, settings, soft, data.name, (labels == UNKNOWN).all()
    )
    train, validation = lesson.train, lesson.validation
    if settings.has_tokens and not len(hierarchy.edges):
        log.warning(
            "%s has no hierarchy, so the graph layers have no edges; give --hierarchy or --flat", data.name
        )
    rows = sorted([*train.rows.tolist(), *validation.rows.tolist()])
    if earlier:
        source = earlier.reading(source)
        found = check_images(source, progress, rows, settings.image_size)
    else:
        source, found = survey_images(source, progress, rows, settings.image_size, train.rows.tolist())
    digests = dict(zip(rows, found, strict=True))
    remembered = _to_remember(fitting, train, settings)
    others = np.setdiff1d(remembered, rows).tolist()
    try:
        unlabelled = dict(zip(others, check_images(source, progress, others), strict=True))
    except HmlcError as error:
        if not train:
            raise
        log.warning("%s\nso no image without labels is used", error)
        remembered, unlabelled = remembered[:0], {}
    identity = {
        "classes": _digest(hierarchy.names),
        "hierarchy": _digest(sorted(hierarchy.edges.tolist())),
        "training rows": _digest(data.ids[row] for row in train.rows),
        "validation rows": _digest(data.ids[row] for row in validation.rows),
        "labels": fingerprint(labels[rows])[:16],
        "images": _digest([source.bands, *rows, *digests.values()]),
        "teacher scores": _digest([] if soft is None else [hashlib.sha256(soft.data).hexdigest()]),
        "backbone weights": earlier.digest if earlier else weights_digest(settings.backbone),
    }
    return Job(
        settings.scheduled(len(train)),
        hierarchy,
        source,
        digests | unlabelled,
        train,
        validation,
        lesson.single,
        lesson.rules,
        identity,
        remembered,
        captions(hierarchy, data.class_names, settings.prompt) if named else None,
        earlier,
    )


def _to_remember(fitting: NDArray[np.int64], train: Examples, settings: Settings) -> NDArray[np.int64]:
    """A sample of the training rows, unless most of their labels are known."""
    known = np.count_nonzero(train.weights) / max(len(fitting) * train.weights.shape[1], 1)
    count = min(len(fitting), settings.most_remembered)
    if known > MOST_KNOWN or count < FEWEST_REMEMBERED:
        return fitting[:0]
    return np.sort(np.random.default_rng(settings.seed).permutation(fitting)[:count])


def describe_job(job: Job) -> str:
    """One line on what is about to be trained."""
    settings = job.settings
    if not job.train:
        return (
            f"{counted(len(job.hierarchy), 'class')} by their names, on {settings.backbone}, with no labels"
        )
    checked = (
        counted(len(job.validation), "validation row") if job.validation else "no labelled validation rows"
    )
    return (
        f"{settings.rival or ('flat model' if settings.flat else 'MAPLE')} on {settings.backbone}, "
        f"preset {settings.preset}: {counted(settings.epochs or 0, 'epoch')} "
        f"over {counted(len(job.train), 'training row')}, "
        f"with {checked}{_reading(job)}"
    )


def _reading(job: Job) -> str:
    """What was concluded about the labels, and how to overrule it."""
    if job.rules.presumed:
        return "; the labels list mostly positives, so an image is taken to have few more than those"
    if job.single:
        levels = counted(len(job.single), "level")
        return f"; no row has two positives in {levels}, so a softmax is used there (--loss bce forbids it)"
    return ""


def _digest(items: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(items)).encode()).hexdigest()[:16]
