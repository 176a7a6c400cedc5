"""The cells that a reviewer is asked about. For new rows they are a model's least sure answers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.curation.evidence import Evidence
from hmlc_cli.data.amendments import LABELS
from hmlc_cli.data.closure import most_specific, own_classes
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.rules import Rule, own_shares
from hmlc_cli.errors import HmlcError
from hmlc_cli.matrices import POSITIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.csr import only_cells, rows_of
from hmlc_cli.matrices.products import largest, reduce_rows, with_values
from hmlc_cli.workflows.other_scores import Scores
from hmlc_cli.workflows.scoring.scale import as_probabilities, find_scale
from hmlc_cli.writing.content import Lines

KINDS = ("missing", "wrong", "predicted")
CANDIDATES = 200  # of a row's best scores, which hold its likely classes and their ancestors
BLOCK_LINES = 1 << 16


@dataclass(frozen=True)
class Findings:
    """In the order in which to ask."""

    rows: NDArray[np.intp]
    columns: NDArray[np.integer]
    kinds: NDArray[np.integer]  # places in KINDS
    probabilities: NDArray[np.floating]  # that the label, or the prediction, is mistaken
    alternatives: Callable[[], csr_array]  # for each, how likely other classes are in its place
    evidence: Evidence | None = None

    def similar(self) -> tuple[NDArray, NDArray]:
        """How many of each one's most similar rows have the class, and how many such rows there are."""
        if self.evidence is None or not len(self.rows):
            return np.zeros(len(self.rows)), np.zeros(len(self.rows))
        tags, near = self.evidence.tags, self.evidence.similar.sign()
        groups = tags.groups_of(self.rows)
        votes = (near @ tags.closed[tags.firsts]).sorted_indices()
        return votes[groups, self.columns], near.sum(axis=1)[groups]

    def table(self, data: DataFile) -> Lines:
        rows, columns, number = self.rows, self.columns, np.dtype(np.float32)
        given = data.label_matrix().at(rows, columns) if data.has("labels") else np.full(len(rows), UNKNOWN)
        table: dict[str, tuple] = {  # each column's words or type, and its values
            "id": (data.ids, rows),
            "class": (data.classes, columns),
            "kind": (KINDS, self.kinds),
            "probability": (number, self.probabilities.round(6).astype(number)),
            "given": (LABELS, given % len(LABELS)),
            "similar": (number, np.ma.divide(*self.similar()).round(6).astype(number)),
        }
        if data.has("class_names"):
            table["class_name"] = data.class_names(), columns
        starts = range(0, len(rows), BLOCK_LINES)
        blocks = ([values[start : start + BLOCK_LINES] for _, values in table.values()] for start in starts)
        return Lines({heading: kind for heading, (kind, _) in table.items()}, blocks)


def least_sure(data: DataFile, scores: Scores, rule: Rule, top: int | None) -> Findings:
    """Each new row's best class and, with many paths, all that the rule decides. The least sure row first."""
    hierarchy, values = data.hierarchy(), scores.values
    labels = data.label_matrix() if data.has("labels") else LabelMatrix.empty(values.shape, np.int8(UNKNOWN))
    rows = np.flatnonzero(values.predicted() & (labels.row_max() != POSITIVE) & (data.split() != TEST))
    if not len(rows):
        raise HmlcError(
            f"{scores.name} scores no row that is still to be labelled, outside the test rows\n"
            "score new rows with `hmlc predict`, or check the labels with --kind all"
        )
    labels, chances = labels[rows], as_chances(values[rows])

    # A parent's score holds its children's, and only the rest speaks for the parent as the row's own class.
    best = chances.top(CANDIDATES).stored
    own = best if scores.assigned else own_shares(best, hierarchy)
    can_be_given = own_classes(hierarchy, data.derived())[own.indices]
    own = only_cells(own, can_be_given & (own.data > 0) & (labels.at(rows_of(own), own.indices) == UNKNOWN))
    asked = with_values(largest(own, 1), 1)
    if not rule.one_path:
        decided = most_specific(rule.decide(chances, hierarchy), hierarchy).positives()
        decided = only_cells(decided, labels.at(rows_of(decided), decided.indices) == UNKNOWN)
        asked = (asked + decided).sorted_indices()
    lines = rows_of(asked)
    doubts = 1 - chances.at(lines, asked.indices)
    order = np.lexsort((doubts, lines, -reduce_rows(np.maximum, doubts, asked)[lines]))[:top]
    kinds = np.full(len(order), KINDS.index("predicted"))
    return Findings(rows[lines[order]], asked.indices[order], kinds, doubts[order], lambda: own[lines[order]])


def as_chances(scores: ScoreMatrix) -> ScoreMatrix:
    """Any model's scores, from 0 to 1. A cell with none gets 0."""
    scale = find_scale(scores)
    if scale == "unbounded":  # such as votes
        finite = scores.stored.data[np.isfinite(scores.stored.data)]
        scores = scores.map(lambda values: (values - finite.min()) / max(np.ptp(finite), 1e-30))
    return scores.map(lambda values: np.nan_to_num(as_probabilities(values, scale)).astype(np.float32))
