"""The chance that a tag is wrong, learned with no list of true mistakes.

A *decoy* is a class drawn by frequency and given to a row. If a share e of the tags are mistakes, which look
like decoys, and tags with some evidence are r times as common as decoys with it, such a tag is wrong with
chance e / r. The share e shows where hardly any right tag lies: among the worst decoys.

A mistake may have been swapped for a right tag, or added to them. Decoys of one kind can be told from
mistakes of the other, and so miss them. Both kinds are therefore tried, and the greater doubt stands.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hmlc_cli.curation.chances import LONGER, Tails, fit_calibration
from hmlc_cli.curation.evidence import NOTHING, Evidence, Slots
from hmlc_cli.curation.judge import Judge, fit_judge
from hmlc_cli.curation.tags import marks
from hmlc_cli.matrices.csr import only_cells, rows_of
from hmlc_cli.matrices.products import lengths, reduce_rows, spread, stack, values_at, with_values

DECOYS = 8  # for each tag that a judge learns from
MOST_SLOTS = 30_000  # to learn from
BANDS = 5  # of class frequency
WORST_DECOYS = 0.1  # the share of them in the short tail
DOUBTED = 0.2  # a tag with this chance of having been swapped in is searched for what it replaced
REFILLED = 0.3  # the chance that a place is still empty after a reviewer has added a tag to its row
MOST_LIKELY = 0.95


@dataclass(frozen=True)
class WrongTags:
    evidence: Evidence
    chances: csr_array  # for each row's most specific tags
    swapped: csr_array  # the same, but 0 where the tag was likelier added
    judge: Judge  # of tags against decoys in their place
    count: tuple[float, float] | None  # the least and the most that are left, if the evidence tells

    def alternatives(self, lines: NDArray[np.intp], taken: NDArray[np.integer]) -> csr_array:
        """For each of some cells, the chances that other classes belong in its place."""
        tags, found = self.evidence.tags, []
        for slots in self.evidence.slots(lines, taken):
            cells = slots.shortlist()
            cells = only_cells(cells, values_at(slots.taken_cells() + tags.denied[slots.lines], cells) == 0)
            odds = DECOYS * np.exp(self.judge.log_odds(slots.table(cells)))
            odds *= np.maximum(tags.counts[cells.indices], 0.5) / tags.counts.sum()
            found.append(with_values(cells, odds / spread(reduce_rows(np.add, odds, cells).clip(1), cells)))
        return stack(found)

    def replaced(self, by_doubted: bool) -> csr_array:
        """The chance that a wrong tag took each class's place. Such a row looks complete otherwise.

        That is a tag which a reviewer has removed or, with `by_doubted`, one that is still in doubt.
        """
        tags, before = self.evidence.tags, self.evidence.tags.before_review
        in_doubt = by_doubted & (self.swapped.data > DOUBTED) & (values_at(tags.confirmed, self.swapped) == 0)
        doubted = (only_cells(self.swapped, in_doubt) + (before.specific > tags.closed)).sorted_indices()
        lines = rows_of(doubted)
        chances = doubted.data * REFILLED ** lengths(tags.specific > before.closed)[lines]
        by_row = csr_array((chances, np.arange(len(lines)), doubted.indptr), (len(tags.rows), len(lines)))
        found = by_row @ self.alternatives(lines, doubted.indices)
        return only_cells(
            with_values(found, found.data.clip(max=MOST_LIKELY)), values_at(tags.closed, found) == 0
        )


def wrong_tags(evidence: Evidence, rng: np.random.Generator) -> WrongTags:
    past, cells = evidence.before_review, evidence.tags.specific
    groups, classes = past.tags.specific[past.tags.firsts].nonzero()
    sample = np.sort(rng.permutation(len(groups))[:MOST_SLOTS])
    lines, classes = past.tags.firsts[groups[sample]], classes[sample]
    real = _table_of_tags(past, lines, classes)
    audited = _table_of_tags(evidence, rows_of(cells), cells.indices)

    def against_decoys(taken: NDArray | int) -> tuple[NDArray, Judge, Tails]:
        parts = [_decoys(slots, rng) for slots in past.slots(lines, taken)]
        decoys, weights, decoy_classes = map(np.concatenate, zip(*parts, strict=True))
        judge = fit_judge(real, decoys, weights, rng)
        odds, decoy_odds = judge.log_odds(real), judge.log_odds(decoys)
        tails, rates = _error_rates(past.tags.counts, classes, odds, decoy_classes, decoy_odds, weights)
        floors = rates / DECOYS
        chance = fit_calibration(
            np.append(odds, decoy_odds), floors[np.append(classes, decoy_classes)], len(odds), weights
        )
        return chance(judge.log_odds(audited), floors[cells.indices]), judge, tails

    swapped, judge, swapped_tails = against_decoys(classes)
    if swapped_tails.is_weak:  # added decoys would then be told only by the number of tags in their rows
        return WrongTags(evidence, with_values(cells, swapped), with_values(cells, swapped), judge, None)
    added, _, added_tails = against_decoys(NOTHING)
    mended = (past.tags.specific > evidence.tags.closed).nnz
    bounds = np.maximum(swapped_tails.bounds(), added_tails.bounds())
    least, most = np.maximum(bounds * past.tags.specific.nnz - mended, 0)
    return WrongTags(
        evidence,
        with_values(cells, np.maximum(swapped, added)),
        with_values(cells, swapped * (swapped >= added)),
        judge,
        None if added_tails.is_weak else (least, most),
    )


def _table_of_tags(evidence: Evidence, lines: NDArray[np.intp], classes: NDArray) -> NDArray:
    return np.concatenate([slots.table(slots.taken_cells()) for slots in evidence.slots(lines, classes)])


def _decoys(slots: Slots, rng: np.random.Generator) -> tuple[NDArray, NDArray, NDArray]:
    """Their evidence, their weights and their classes. None is a class that the company rules out."""
    tags, count = slots.evidence.tags, len(slots.lines)
    usual = (tags.counts + 1e-9) / (tags.counts + 1e-9).sum(dtype=np.float64)
    drawn = rng.choice(len(usual), DECOYS * count, p=usual / usual.sum())
    decoys = marks(np.repeat(np.arange(count), DECOYS), drawn, slots.company.shape)
    barred = slots.implied if tags.nested else slots.implied + slots.company @ tags.offspring
    decoys = only_cells(decoys, values_at(barred, decoys) == 0)
    weights = decoys.data / spread(np.maximum(1 - with_values(barred, 1) @ usual, 0.1), decoys)
    return slots.table(decoys), weights, decoys.indices


def _error_rates(
    counts: NDArray, classes: NDArray, odds: NDArray, decoys: NDArray, decoy_odds: NDArray, weights: NDArray
) -> tuple[Tails, NDArray]:
    """The tags among the worst decoys of about as common classes, and each class's share of wrong tags.

    That is taken as a power of the class's frequency: 0 if mistakes are drawn like tags, -1 if uniformly.
    """
    rarity = np.log((counts.sum() + 1) / np.maximum(counts, 1))
    found, exposure = np.zeros((2, len(classes)), bool), np.zeros((2, len(classes)))
    cuts = np.quantile(rarity[classes], np.linspace(0, 1, BANDS + 1)[1:-1]) if len(classes) else []
    band = np.searchsorted(cuts, rarity)
    for number in np.intersect1d(band[classes], band[decoys]):
        ours, theirs = band[classes] == number, band[decoys] == number
        for tail, share in enumerate((WORST_DECOYS, LONGER * WORST_DECOYS)):
            cut = np.quantile(decoy_odds[theirs], share, weights=weights[theirs], method="inverted_cdf")
            found[tail, ours] = odds[ours] <= cut
            exposure[tail, ours] = np.average(decoy_odds[theirs] <= cut, weights=weights[theirs])
    tails = Tails(found.sum(axis=1), exposure.sum(axis=1))

    def merit(power: float) -> float:
        scale = np.exp(power * rarity[classes]) @ exposure[0] + 1e-9
        return power * (rarity[classes[found[0]]].sum() - 20) - found[0].sum() * np.log(scale)

    shape = np.exp(max(np.linspace(0, 1, 21), key=merit) * rarity)
    return tails, np.minimum(tails.share() * shape / np.average(shape, weights=counts + 1e-9), 0.9)
