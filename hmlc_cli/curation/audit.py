"""Finding the labels of a data file that are probably wrong or forgotten."""

import logging
import math
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.curation.findings import KINDS, Findings, as_chances, least_sure
from hmlc_cli.curation.forgotten import forgotten_tags
from hmlc_cli.curation.from_inputs import gather_evidence, usable_inputs
from hmlc_cli.curation.tags import Tags
from hmlc_cli.curation.wrong import WrongTags, wrong_tags
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.copies import copies_in
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import FITTED, Provenance
from hmlc_cli.data.rules import Rule
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.matrices import POSITIVE
from hmlc_cli.matrices.csr import find, only_cells, rows_of
from hmlc_cli.matrices.products import products_at, spread, values_at, with_values
from hmlc_cli.workflows.other_scores import Scores

log = logging.getLogger(__name__)

Kind = Literal["wrong", "missing", "all", "predicted"]

LEAST_MISSING = 0.001


def audit(
    data: DataFile,
    kind: Kind | None,
    top: int | None,
    scores: Scores | None,
    seed: int,
    runtime: Runtime,
    with_offers: bool = False,
) -> Findings:
    """Check the labels outside the test rows or, if there are none, the predictions. /truth is not read.

    `with_offers`, each doubted label is shown beside its alternatives, so those need no lines of their own.
    """
    is_open = data.split() != TEST
    has_tags = data.has("labels") and (data.label_matrix().row_max() == POSITIVE)[is_open].any()
    if kind == "predicted" or (kind is None and not has_tags and (scores or data.has("scores"))):
        rule = None if scores else Rule.of(data.attrs("scores"))
        return least_sure(data, scores or Scores.of(data), rule or Rule(), top)
    if not has_tags:
        raise HmlcError(
            f"{data.name} has no positive label outside its test rows, so there is nothing to audit"
        )

    rows, scores = _rows_and_scores(data, data.label_matrix().labelled() & is_open, scores)
    tags = Tags.of(data, rows, copies_in(data, runtime.image_root))
    if not tags.given.nnz:
        raise HmlcError(f"{data.name} has no positive label in the rows that have scores; leave out --scores")
    inputs = usable_inputs(data, rows[tags.firsts], scores is None, runtime)
    chances = None if scores is None else as_chances(scores.values[rows[tags.firsts]])
    if scores is None and not inputs.kinds:
        log.info(
            "with no features, text, images, graph or --scores, each label is judged by its row's others"
        )
    evidence = gather_evidence(tags, inputs, chances, seed)

    rng, found = np.random.default_rng(seed), {}
    wrong = wrong_tags(evidence, rng)
    if kind != "missing":
        found["wrong"] = only_cells(wrong.chances, values_at(tags.confirmed, wrong.chances) == 0)
        log.info("%s", _count(wrong))
    if kind != "wrong":
        replaced = wrong.replaced(by_doubted=kind == "missing" or not with_offers)
        found["missing"] = _one_line_each(forgotten_tags(evidence, rng).maximum(replaced), tags)
    parts = [(rows_of(c), c.indices, np.full(c.nnz, KINDS.index(name)), c.data) for name, c in found.items()]
    lines, columns, kinds, values = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((columns, lines, -values))[:top]
    lines, columns = lines[order], columns[order]
    offers = partial(wrong.alternatives, lines, columns)
    return Findings(rows[lines], columns, kinds[order], values[order], offers, evidence)


def _count(wrong: WrongTags) -> str:
    if wrong.count is None:
        return "the evidence is too weak to count the wrong labels, so trust the order, not the probabilities"
    total, (least, most) = wrong.chances.nnz, wrong.count
    step = 10 ** max(len(str(round(most))) - 2, 0)  # no more digits than it knows
    least, most = math.floor(least / step) * step, min(math.ceil(most / step) * step, total)
    return f"wrong: between {least:,} and {most:,} of {counted(total, 'label')}"


def _rows_and_scores(
    data: DataFile, labelled: NDArray[np.bool_], given: Scores | None
) -> tuple[NDArray[np.intp], Scores | None]:
    """`given` scores judge the labelled rows that they have not seen. /scores serve only if that is all."""
    if given is None and not data.has("scores"):
        return np.flatnonzero(labelled), None
    scores = given or Scores.of(data)
    fitted = (scores.record or Provenance()).rows(data.ids, FITTED)
    judged = labelled & scores.values.predicted() & ~fitted
    if left_out := np.count_nonzero(labelled & ~judged):
        cause = f"{scores.name} does not score {counted(left_out, 'labelled row')}, or was fitted on them"
        if not given:
            log.info("leaving out /scores: %s", cause)
            return np.flatnonzero(labelled), None
        if not judged.any():
            raise HmlcError(f"{cause}\nmake scores with `hmlc cross-validate`, or leave out --scores")
        log.warning("%s; those rows are left out", cause)
    unchecked = "" if scores.record else "; hmlc cannot check that they have not seen their rows' labels"
    log.info("taking the scores in %s as evidence%s", scores.name, unchecked)
    return np.flatnonzero(judged), scores


def _one_line_each(cells: csr_array, tags: Tags) -> csr_array:
    """The suggestions that no reviewer has turned down, and none together with its ancestor.

    A class gives way to a descendant that is at least half as likely, and otherwise stands for it.
    """
    allowed = (cells.data >= LEAST_MISSING) & (products_at(tags.denied, tags.hierarchy.lineage, cells) == 0)
    cells = only_cells(cells, allowed).sorted_indices()
    above = tags.hierarchy.lineage[cells.indices]  # a line for each cell
    places = find(cells, spread(rows_of(cells), above), above.indices)
    is_ancestor = (places >= 0) & (places != rows_of(above))
    best_below = np.zeros(cells.nnz)
    np.maximum.at(best_below, places[is_ancestor], spread(cells.data, above)[is_ancestor])
    cells = only_cells(cells, 2 * best_below < cells.data)
    return only_cells(cells, products_at(with_values(cells, 1), tags.hierarchy.lineage, cells) == 1)
