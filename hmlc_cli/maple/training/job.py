"""Turn labelled rows and settings into a job: all that the training processes need, checked beforehand."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import TRAIN, VAL
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.files import atomic_output
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.source import ImageSource
from hmlc_cli.images.survey import survey_images
from hmlc_cli.maple.inputs import Images, Texts
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.network.outputs import Outputs, upper_classes
from hmlc_cli.maple.pretrained.backbone import BackboneSpec, load_backbone
from hmlc_cli.maple.pretrained.class_names import captions, embed_captions, embed_classes
from hmlc_cli.maple.pretrained.hub import backbone_folder, text_model_folder, weights_digest
from hmlc_cli.maple.pretrained.text import read_text_spec
from hmlc_cli.maple.settings import IMAGE_TEXT_BACKBONE, Settings
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.maple.training.continuing import had_softmax, places_in
from hmlc_cli.maple.training.targets import Examples, Rules, repeats, single_label_levels
from hmlc_cli.matrices import POSITIVE, UNKNOWN, CellMatrix, LabelMatrix, ScoreMatrix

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
    teacher: ScoreMatrix | None = None  # a probability, or NaN, for each cell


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
    inputs: Texts | Images
    identity: dict[str, str]  # a digest of each part of the data, to tell what changed between two runs
    memory_rows: NDArray[np.int64]
    sentences: NDArray[np.float32] | None  # each class's embedded name, for a model of images
    initial: bytes | None  # the model file to start from
    cache_root: Path | None


def prepare_job(
    data: LabelledRows, settings: Settings, initial: ModelFile | None = None, cache_root: Path | None = None
) -> Job:
    """Choose the rows, read the input of each once, and fix the schedule."""
    earlier, name = None, settings.backbone
    # An unsuitable backbone is refused now, rather than after every image has been decoded.
    if initial is not None:
        earlier = restore_model(initial)
        spec, weights = earlier.encoder.spec, str(initial.root_attrs.get("digest"))
    elif settings.input == "text":
        spec, weights = read_text_spec(name), weights_digest(text_model_folder(name))
    else:
        spec, weights = load_backbone(name, settings.image_size)[1], weights_digest(backbone_folder(name))
    named = isinstance(spec, BackboneSpec) and settings.uses_names(spec.has_text_tower)
    if not named and (settings.prompt or (data.teacher is None and not data.labels.labelled().any())):
        raise HmlcError(
            f"{'a prompt' if settings.prompt else 'training with no labels'} needs an image-text backbone, "
            f"which {name} is not; for images, use a backbone such as {IMAGE_TEXT_BACKBONE}"
        )
    plan = plan_targets(data, settings, earlier)
    train, validation = plan.train, plan.validation
    memory_rows = _choose_memory_rows(data, train, settings)
    rows = np.unique(np.concatenate([train.rows, validation.rows, memory_rows])).tolist()
    inputs: Texts | Images
    sentences = None
    if isinstance(data.source, ImageSource):
        source, deciding = replace(data.source, white_level=settings.white_level), train.rows.tolist()
        if earlier:  # it has decided how images are read
            source, deciding = earlier.reading(source), []
        source, found = survey_images(source, rows, settings.image_size, deciding)
        inputs = Images(source, settings.image_size, dict(zip(rows, found, strict=True)))
        content = _digest([source.bands, *rows, *found])
        if earlier and (places_in(earlier, data.hierarchy) >= 0).all():  # the vectors are among its weights
            width = earlier.sentence_width
            sentences = np.zeros((len(data.hierarchy), width), np.float32) if width else None
        elif named:
            sentences = _embed_captions(captions(data.hierarchy, settings.prompt), name, weights, cache_root)
        elif settings.has_tokens:
            upper = upper_classes(data.hierarchy, settings.token_levels)
            sentences = embed_classes(data.hierarchy, settings.text_model, upper)
    else:
        inputs = Texts(data.source, rows, spec, settings.text_length)
        content = _digest((row, data.source[row]) for row in rows)
    identity = {
        "classes": _digest([data.hierarchy.names, data.hierarchy.titles]),
        "hierarchy": _digest(sorted(data.hierarchy.edges.tolist())),
        "training rows": _digest(data.ids[row] for row in train.rows),
        "validation rows": _digest(data.ids[row] for row in validation.rows),
        "labels": _matrix_digest(train.labels, validation.labels) + _digest(plan.single),
        settings.input: content,
        "teacher scores": "" if train.teacher is None else _matrix_digest(train.teacher),
        "backbone weights": weights,
    }
    return Job(
        **vars(plan),
        settings=settings.scheduled(len(train)),
        hierarchy=data.hierarchy,
        inputs=inputs,
        identity=identity,
        memory_rows=memory_rows,
        sentences=sentences,
        initial=None if initial is None else initial.to_bytes(),
        cache_root=cache_root,
    )


def plan_targets(data: LabelledRows, settings: Settings, earlier: Maple | None = None) -> Plan:
    if settings.leaves_only and settings.rival:
        raise UsageError(f"{settings.rival} needs the hierarchy; leave out --flat and --loss leaf")
    hierarchy, outputs = data.hierarchy, Outputs.of(data.hierarchy, settings.leaves_only)
    classes, fitting, teacher = np.array(outputs.classes), _fitting_rows(data, settings), data.teacher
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
    if earlier and teacher is None:
        places = places_in(earlier, hierarchy)[classes]
        untouched = (places >= 0) & ((data.labels[fitting] != UNKNOWN).count(axis=0) == 0)[classes]
        single = [
            level
            for level in outputs.levels
            if (had_softmax(earlier, places[level]) if untouched[level].any() else level in single)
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


def _embed_captions(groups: list[list[str]], backbone: str, weights: str, cache_root: Path | None) -> NDArray:
    if cache_root is None:
        return embed_captions(groups, backbone)
    if not (path := cache_root / f"names-{_digest([weights, groups])}.npy").exists():
        cache_root.mkdir(parents=True, exist_ok=True)
        with atomic_output(path) as file:
            np.save(file, embed_captions(groups, backbone))
    return np.load(path)


def _fitting_rows(data: LabelledRows, settings: Settings) -> NDArray[np.int64]:
    return np.flatnonzero(data.split <= (VAL if settings.refit else TRAIN))


def _choose_memory_rows(data: LabelledRows, train: Examples, settings: Settings) -> NDArray[np.int64]:
    """A sample of the training rows, unless most of their labels are known."""
    fitting = _fitting_rows(data, settings)
    count = min(len(fitting), settings.most_memory_rows) if settings.input == "images" else 0
    if count < FEWEST_MEMORY_ROWS or train.known_share * len(train) > MOST_KNOWN * len(fitting):
        return fitting[:0]
    return np.sort(np.random.default_rng(settings.seed).permutation(fitting)[:count])


def _digest(items: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(items)).encode()).hexdigest()[:16]


def _matrix_digest(*matrices: CellMatrix) -> str:
    arrays = (np.ascontiguousarray(array) for matrix in matrices for array in matrix.arrays())
    return _digest(hashlib.sha256(array.data).hexdigest() for array in arrays)
