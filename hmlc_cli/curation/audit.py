"""Finding the labels of a data file that are probably wrong or forgotten."""

import logging
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.curation.chances import Chances, forgotten_tags, wrong_tags
from hmlc_cli.curation.evidence import Evidence
from hmlc_cli.curation.tags import Tags, marks
from hmlc_cli.curation.witnesses import hear
from hmlc_cli.data.codes import TEST, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import FITTED, Provenance
from hmlc_cli.data.sparse import values_at as labels_at
from hmlc_cli.errors import HmlcError, check_choice, counted
from hmlc_cli.hierarchy.cells import find, propagate_max
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.sparse.matrices import lengths, only, products_at, spread, values_at, with_values
from hmlc_cli.workflows.other_scores import Scores, scored_rows

log = logging.getLogger(__name__)

Kind = Literal["wrong", "missing", "all"]

LEAST_MISSING = 0.001
SIMILAR_ROWS = 10


@dataclass(frozen=True)
class Findings:
    """Doubted cells, the surest first."""

    evidence: Evidence
    lines: NDArray[np.intp]  # each one's place among the audited rows
    columns: NDArray[np.integer]
    wrong: NDArray[np.bool_]  # else missing
    probabilities: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def rows(self) -> NDArray[np.intp]:
        """Each one's row in the file."""
        return self.evidence.tags.rows[self.lines]

    def given(self) -> NDArray[np.int8]:
        return labels_at(self.evidence.tags.labels, self.lines, self.columns)

    def similar(self) -> csr_array | None:
        """Each audited row's most similar others, numbered from 1."""
        near = self.evidence.witnesses.neighbors
        return only(near[0], near[0].data <= SIMILAR_ROWS) if near else None

    def support(self) -> NDArray[np.float32]:
        """The share of those rows that have the class; NaN if there are none."""
        near, tags = self.similar(), self.evidence.tags
        if near is None or not len(self):
            return np.full(len(self), np.nan, np.float32)
        votes = (with_values(near, 1) @ tags.closed).sorted_indices()[self.lines, self.columns]
        return np.divide(
            votes, lengths(near)[self.lines], out=votes * np.nan, where=lengths(near)[self.lines] > 0
        )


def audit(
    data: DataFile,
    kind: Kind = "all",
    top: int | None = None,
    scores: Scores | None = None,
    seed: int = 0,
    runtime: Runtime = Runtime(),  # noqa: B008
) -> Findings:
    """Audit the labelled training and validation rows. /truth is not read."""
    check_choice("kind", kind, Kind)
    labelled = (data.matrix("labels").max(axis=1, initial=UNKNOWN) != UNKNOWN) & (data.split() != TEST)
    scores = scores or _own_scores(data, labelled)
    rows = np.flatnonzero(labelled if scores is None else _judged_by(scores, data, labelled))
    tags = Tags.of(data, rows)
    if not tags.given.nnz:
        raise HmlcError(
            f"{data.name} has no positive label outside its test rows, so there is nothing to audit"
        )
    inputs = _inputs(data, rows, scores is not None, runtime)
    witnesses = hear(inputs, tags, None if scores is None else scores.values[rows], seed, runtime.stages)
    if not (witnesses.neighbors or witnesses.opinions):
        log.warning(
            "with no features, text, images or --scores, the only evidence is each row's other labels"
        )
    evidence, rng = Evidence(tags, witnesses), np.random.default_rng(seed)
    found: dict[str, tuple[Chances, csr_array]] = {}
    with runtime.stages("weighing the evidence"):
        wrong = wrong_tags(evidence, rng)
        if kind != "missing":
            found["wrong"] = wrong, only(wrong.cells, values_at(tags.confirmed, wrong.cells) == 0)
        if kind != "wrong":
            missing = forgotten_tags(evidence, wrong, rng)
            found["missing"] = missing, _one_line_each(missing.cells, tags, data)
    for name, (chances, cells) in found.items():
        log.info("%s: about %.0f labels, among %s", name, cells.sum(), counted(len(rows), "row"))
        if chances.weak:
            log.warning(
                "the evidence is too weak to tell how many labels are %s: trust the order, and not the "
                "probabilities; better features or --scores would help",
                name,
            )
    lists = [cells for _, cells in found.values()]
    lines = np.concatenate([spread(np.arange(len(rows)), cells) for cells in lists])
    columns, values = (
        np.concatenate([getattr(cells, part) for cells in lists]) for part in ("indices", "data")
    )
    is_wrong = np.repeat([name == "wrong" for name in found], [cells.nnz for cells in lists])
    order = np.lexsort((columns, lines, -values))[:top]
    return Findings(evidence, lines[order], columns[order], is_wrong[order], values[order])


def _own_scores(data: DataFile, labelled: NDArray[np.bool_]) -> Scores | None:
    """The file's /scores, unless they have seen its labels or cover only a part of them."""
    if not data.has("scores"):
        return None
    scores = Scores.of(data)
    if scores.record and scores.record.rows(data.ids, FITTED)[labelled].any():
        log.info("leaving out /scores, which were fitted on the labels in doubt")
    elif not scored_rows(scores.values)[labelled].all():
        log.info("leaving out /scores, which some labelled rows lack")
    else:
        log.info("taking /scores as evidence")
        return scores
    return None


def _judged_by(scores: Scores, data: DataFile, labelled: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The labelled rows whose scores did not see their labels."""
    scored = labelled & scored_rows(scores.values)
    seen = scored & (scores.record or Provenance()).rows(data.ids, FITTED)
    if scores.record is None:
        log.info("%s must not have learned from the rows that it scores; hmlc cannot check that", scores.name)
    if not (scored & ~seen).any():
        cause = "was fitted on the labels that it would judge" if seen.any() else "scores no labelled row"
        raise HmlcError(
            f"{scores.name} {cause}\nmake scores with `hmlc cross-validate`, or leave out --scores"
        )
    for left_out, cause in ((seen, "was fitted on"), (labelled & ~scored, "does not score")):
        if left_out.any():
            log.warning(
                "leaving out %s that %s %s", counted(left_out.sum(), "labelled row"), scores.name, cause
            )
    return scored & ~seen


def _inputs(data: DataFile, rows: NDArray[np.intp], has_scores: bool, runtime: Runtime) -> Inputs:
    inputs = Inputs.of(data, ("features", "text", "graph"))[rows]
    if Provenance.of(data, "features").rows(inputs.ids, (*FITTED, "out-of-fold")).any():
        log.warning("leaving out /features, which come from a model that was fitted on the labels in doubt")
        inputs = inputs.only(["text"])
    if inputs.kinds or has_scores or not data.has("images"):
        return inputs
    from hmlc_cli.maple.launch.devices import require_extra, visible_devices

    require_extra()
    from hmlc_cli.maple import inference
    from hmlc_cli.maple.images.sources import image_source
    from hmlc_cli.maple.settings import resolve_settings

    settings = resolve_settings(None, {"preset": "fast"}, has_gpu=False)
    log.info("embedding the images with %s; `hmlc embed` does that once for all audits", settings.backbone)
    with runtime.stages("embedding") as progress:
        how = inference.Runtime(visible_devices(runtime.device), progress=progress)
        images = image_source(data, runtime.image_root)
        features = inference.embed_with_backbone(settings, images, data.split(), rows, how)[0]
    return replace(inputs, features=features)


def _one_line_each(cells: csr_array, tags: Tags, data: DataFile) -> csr_array:
    """The suggestions that no reviewer has turned down, and none together with its ancestor.

    A class gives way to a descendant that is at least half as likely, and otherwise stands for it.
    """
    lineage, hierarchy = tags.tree.lineage, data.hierarchy()
    cells = only(cells, (cells.data >= LEAST_MISSING) & (products_at(tags.denied, lineage, cells) == 0))
    cells = cells.sorted_indices()
    steps = hierarchy.parent_matrix[cells.indices]
    rows = spread(spread(np.arange(len(tags.rows)), cells), steps)
    below = marks(rows, steps.indices, cells.shape)
    below.data[:] = 0
    np.maximum.at(below.data, find(below, rows, steps.indices), spread(cells.data, steps))
    cells = only(cells, 2 * values_at(propagate_max(below, hierarchy), cells) < cells.data)
    return only(cells, products_at(with_values(cells, 1), lineage, cells) == 1)
