import numpy as np

from hmlc_cli.hierarchy.dag import Hierarchy


def test_a_class_that_is_not_raised_passes_up_only_its_own_value():
    chain = Hierarchy.from_pairs([("a", "b"), ("b", "c"), ("c", "d")], list("abcd"))
    raised = chain.propagate_max(np.array([np.nan, 0.2, np.nan, 0.9]), only=np.array([1, 0, 1, 0], bool))
    assert raised.tolist() == [0.2, 0.2, 0.9, 0.9]
