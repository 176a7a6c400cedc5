from itertools import product

import numpy as np

from hmlc_cli.metrics import blocks
from hmlc_cli.metrics.leaf_confusions import leaf_confusions


def test_counts_match_a_loop_over_all_pairs(monkeypatch):
    monkeypatch.setattr(blocks, "ROW_BLOCK_CELLS", 1000)
    random = np.random.default_rng(0)
    truth = random.choice(np.int8([1, 0, -1]), (900, 4), p=[0.45, 0.45, 0.1])
    scores = random.choice(np.float32([0.1, 0.7, 0.2]), truth.shape)
    expected = np.zeros((4, 4), dtype=int)
    for row, missed, wrong in product(range(900), range(4), range(4)):
        if (truth[row, missed], truth[row, wrong]) == (1, 0):
            expected[missed, wrong] += scores[row, missed] < 0.5 < scores[row, wrong]
    found = leaf_confusions(truth, scores, 0.7)
    assert found.among(np.arange(4)).tolist() == expected.tolist()
    assert found.total == expected.sum()
    assert (found.missed, found.wrong) == ((scores[truth == 1] < 0.5).sum(), (scores[truth == 0] > 0.5).sum())
