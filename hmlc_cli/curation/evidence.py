"""The evidence for a class in a row, none of which rests on that cell's own label, or on a copy's.

A *slot* is a row with one of its tags taken out, or with none. The tags that remain are its *company*.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import logit

from hmlc_cli.curation.tags import Tags, marks
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.matrices.csr import only_cells, rows_of
from hmlc_cli.matrices.products import (
    largest,
    lengths,
    products_at,
    ranks,
    reduce_rows,
    spread,
    unit_rows,
    values_at,
    with_values,
)

Floats = NDArray[np.float32]

CONTEXT = 7
FOLDS = 3
SHORTLIST = 20
SIMILAR_ROWS = 10
PSEUDO_ROWS = 3
AGREEMENT = 1.5  # a neighbour's vote grows by e to this power for each tag of the company that it shares
BLOCK_PAIRS = 1 << 21
NOTHING = -1  # what is taken out of a whole row


@dataclass(frozen=True)
class Evidence:
    """The `neighbors` and the `scores` have a line for each group of copies."""

    tags: Tags
    neighbors: list[csr_array]  # for each kind of input, each row's nearest others, by their places from 1
    scores: list[ScoreMatrix]  # each a model's chance for every cell, roughly from 0 to 1

    @cached_property
    def before_review(self) -> "Evidence":
        """With the mended mistakes put back, to learn from: without them the rest would seem too rare."""
        return replace(self, tags=self.tags.before_review) if self.tags.mended.nnz else self

    @cached_property
    def frequency(self) -> Floats:
        return (self.tags.counts + 0.5) / (len(self.tags.firsts) + 1)

    @cached_property
    def rarity(self) -> Floats:
        rarity = -np.log(self.frequency)
        return rarity / rarity[self.tags.by_group.indices].mean()

    @cached_property
    def together(self) -> csr_array:
        """How many groups have each two classes."""
        return (self.tags.by_group.T @ self.tags.by_group).tocsr().sorted_indices()

    @cached_property
    def likeliest(self) -> list[csr_array]:
        """Each group's best classes, by each model."""
        best = (scores.top(2 * SHORTLIST).stored for scores in self.scores)
        return [only_cells(cells, cells.data > 0) for cells in best]

    @cached_property
    def similar(self) -> csr_array:
        """For each group, the few others that a reviewer is told of. The nearest has the highest value."""
        if not self.neighbors:
            return csr_array((len(self.tags.firsts),) * 2, dtype=np.float32)
        places = self.neighbors[0]
        return largest(with_values(places, 1 / places.data), SIMILAR_ROWS)

    def slots(self, lines: NDArray[np.intp], taken: NDArray[np.integer] | int = NOTHING) -> Iterator["Slots"]:
        """Some of the audited rows, each less a tag, in blocks of bounded memory."""
        sizes, taken = lengths(self.tags.given), np.broadcast_to(taken, len(lines))
        costs = np.cumsum(sizes[lines] * SHORTLIST + 100 * sizes.mean()) // BLOCK_PAIRS
        for block in np.split(np.arange(len(lines)), np.flatnonzero(np.diff(costs)) + 1):
            yield Slots(self, lines[block], taken[block])


@dataclass(frozen=True)
class Slots:
    evidence: Evidence
    lines: NDArray[np.intp]
    taken: NDArray[np.integer]

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        return self.evidence.tags.groups[self.lines]

    @cached_property
    def company(self) -> csr_array:
        tags = self.evidence.tags.given[self.lines]
        return only_cells(tags, tags.indices != spread(self.taken, tags))

    @cached_property
    def implied(self) -> csr_array:
        """The company and its ancestors."""
        return self.company @ self.evidence.tags.hierarchy.lineage

    @cached_property
    def counted(self) -> csr_array:
        """The tags by which each row is in the counts, which must be subtracted from those."""
        return self.evidence.tags.by_group[self.groups]

    @cached_property
    def votes(self) -> list[csr_array]:
        """For each kind of input: the nearest rows' tags, and again with weight for sharing the company."""
        tags, votes = self.evidence.tags.by_group, []
        telling = with_values(self.company, self.evidence.rarity[self.company.indices])
        for neighbors in self.evidence.neighbors:
            near = neighbors[self.groups]
            shared = products_at(telling, tags, near)
            shared -= spread(reduce_rows(np.maximum, shared, near), near)
            for weights in ((near.data + 2) ** -1.5, np.exp(AGREEMENT * shared) / (near.data + 4)):
                votes.append(unit_rows(with_values(near, weights), 1) @ tags)
        return votes

    def taken_cells(self) -> csr_array:
        return marks(np.arange(len(self.lines)), self.taken, self.company.shape)

    def shortlist(self) -> csr_array:
        """The classes that are likeliest to fill each slot."""
        evidence, tags = self.evidence, self.evidence.tags
        proposals = [*self.votes, *(best[self.groups] for best in evidence.likeliest)]
        if not evidence.scores:
            # Less the row's own share, or the tag that was taken out would propose itself.
            shares = with_values(self.company, 1 / np.maximum(tags.counts[self.company.indices], 1))
            seen, own = shares @ evidence.together, shares.multiply(self.counted).sum(axis=1)
            seen = with_values(seen, seen.data - spread(own, seen) * values_at(self.counted, seen))
            proposals.append(only_cells(seen, seen.data > 1e-6))
        merged = csr_array(self.company.shape, dtype=np.float32)
        for scores in proposals:
            scores = only_cells(
                scores, (values_at(self.implied, scores) == 0) & ~tags.derived[scores.indices]
            )
            best = largest(scores, SHORTLIST).sorted_indices()
            merged += with_values(best, 1 / (3 + ranks(best)))
        return largest(merged, SHORTLIST).sorted_indices()

    def table(self, cells: csr_array) -> Floats:
        """A line for each cell: a rough log of the class's chance over its usual one, `CONTEXT` columns about
        the class or the row, all that speaks for the class, and last the row's fold."""
        evidence, tags = self.evidence, self.evidence.tags
        # A model's score leaves the row out, so the frequency must, or their ratio would tell the label.
        own, size = values_at(self.counted, cells), lengths(self.company)
        usual = (tags.counts[cells.indices] - own + 0.5) / len(tags.firsts)

        def lift(chances: NDArray, unit: float) -> NDArray:
            return np.arcsinh(chances / ((usual + 0.0005) * unit))

        votes = [values_at(each, cells) for each in self.votes]
        scores = [self._at(each, cells) for each in evidence.scores]
        support = self._keeping_company(cells) + [lift(shares, 0.1) for shares in votes]
        for chances in scores:
            support += [lift(chances, 0.5), chances.clip(-0.2, 1.2), logit(chances.clip(1e-4, 1 - 1e-4))]
        of_row = [np.log1p(size), size == 0, *np.zeros((2, len(size)))]
        if scores:
            total = reduce_rows(np.add, self._at(evidence.scores[0], self.company), self.company)
            best = evidence.likeliest[0][self.groups]
            of_row[2:] = total / np.maximum(size, 1), reduce_rows(np.maximum, best.data, best)
        breadth = np.log((tags.closed_counts + 1) / (tags.counts + 1))
        refines = tags.nested & (products_at(self.company, tags.hierarchy.lineage, cells) > 0)
        context = [np.log(evidence.frequency[cells.indices]), breadth[cells.indices], refines]
        context += [spread(values, cells) for values in of_row]
        rough = scores or votes[:1]
        guess = np.log(np.mean(rough, axis=0).clip(0, 1) / usual + 0.05) if rough else support[0]
        return np.stack([guess, *context, *support, spread(self.groups % FOLDS, cells)], 1, dtype=np.float32)

    def _at(self, scores: ScoreMatrix, cells: csr_array) -> Floats:
        return scores[self.groups].at(rows_of(cells), cells.indices)

    def _keeping_company(self, cells: csr_array) -> list[NDArray]:
        """How much each tag of the company raises the class's chance in other rows: sum, most and least."""
        evidence, tags = self.evidence, self.evidence.tags
        pairs = with_values(self.company, 1 + values_at(self.counted, self.company))[rows_of(cells)]
        if not pairs.nnz:
            return [np.zeros(cells.nnz)] * 3
        classes, tag_is_counted = spread(cells.indices, pairs), pairs.data - 1
        both_are_counted = tag_is_counted * spread(values_at(self.counted, cells), pairs)
        usual = evidence.frequency[classes]
        seen = evidence.together[pairs.indices, classes] - both_are_counted + PSEUDO_ROWS * usual
        lifts = np.log(seen / (tags.counts[pairs.indices] - tag_is_counted + PSEUDO_ROWS) / usual)
        if not tags.nested:  # then no class is ever beside its ancestor, which says nothing against it
            lifts *= tags.hierarchy.lineage[classes, pairs.indices] == 0
        return [reduce_rows(operation, lifts, pairs) for operation in (np.add, np.maximum, np.minimum)]
