"""The chance that a tag was forgotten.

If a share f of the true tags were left out, a class that is given with odds o, for its evidence, was
forgotten with chance o f / (1 - f) where it is not given. The share f shows where hardly any class is truly
absent: among the cells with the best evidence.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from hmlc_cli.curation.chances import LONGER, Tails, fit_calibration
from hmlc_cli.curation.evidence import Evidence, Slots
from hmlc_cli.curation.judge import fit_judge
from hmlc_cli.matrices import UNKNOWN
from hmlc_cli.matrices.csr import only_cells, rows_of
from hmlc_cli.matrices.products import lengths, stack, values_at, with_values

MOST_ROWS = 10_000  # to learn from
BEST_TAGS = 0.06  # the share of them in the short tail
FEW_EMPTY = 0.02  # rows with no tag, for each row with one


def forgotten_tags(evidence: Evidence, rng: np.random.Generator) -> csr_array:
    """For each row's likeliest classes that its tags do not imply. For an unknown cell, that it is true."""
    tags, past = evidence.tags, evidence.before_review

    def is_open(slots: Slots, cells: csr_array) -> NDArray[np.bool_]:
        return (tags.labels[slots.lines].at(rows_of(cells), cells.indices) == UNKNOWN) & (not tags.lists_only)

    def given(slots: Slots) -> NDArray:
        own = slots.taken_cells()
        return slots.table(only_cells(own, values_at(slots.shortlist(), own) > 0))

    def not_given(slots: Slots) -> NDArray:
        cells = slots.shortlist()
        return slots.table(only_cells(cells, ~is_open(slots, cells)))

    sample, sizes = np.sort(rng.permutation(tags.firsts)[:MOST_ROWS]), lengths(past.tags.given)
    # Where rows with no tag were left out, a row's only tag could not be absent, whatever the evidence.
    fewest = int(np.count_nonzero(sizes == 0) < FEW_EMPTY * np.count_nonzero(sizes == 1))
    tagged = sample[sizes[sample] > fewest]
    places, classes = past.tags.specific[tagged].nonzero()
    present = np.concatenate([given(slots) for slots in past.slots(tagged[places], classes)])
    absent = np.concatenate([not_given(slots) for slots in past.slots(sample[sizes[sample] >= fewest])])
    judge = fit_judge(present, absent, np.ones(len(absent)), rng)
    present, absent = judge.log_odds(present), judge.log_odds(absent)
    share = _tails(present, absent).share()
    floor = share / (1 - share)
    forgotten = fit_calibration(-np.append(absent, present), floor, len(absent), np.ones(len(present)))

    def chances(slots: Slots) -> csr_array:
        cells = slots.shortlist()
        log_odds = judge.log_odds(slots.table(cells))
        tagged = expit(log_odds) * is_open(slots, cells)
        return with_values(cells, tagged + (1 - tagged) * forgotten(-log_odds, floor))

    return stack([chances(slots) for slots in evidence.slots(np.arange(len(tags.rows)))])


def _tails(present: NDArray, absent: NDArray) -> Tails:
    best = min(max(BEST_TAGS, 100 / max(len(present), 1)), 0.25)
    cuts = np.quantile(present, [1 - best, 1 - LONGER * best]) if len(present) else np.full(2, np.inf)
    given, lacking = ((log_odds >= cuts[:, None]).sum(axis=1) for log_odds in (present, absent))
    return Tails(lacking, given + lacking)
