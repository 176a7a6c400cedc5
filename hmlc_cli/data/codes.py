"""The values of /labels, /truth, /origin and /split."""

from typing import Literal

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1  # as in `matrices`, which would make --help load NumPy

GIVEN, OVER_UNKNOWN, OVER_NEGATIVE, HIDDEN = 0, 1, 2, 3

TRAIN, VAL, TEST = 0, 1, 2
SPLIT_NAMES = ("train", "val", "test")
RowChoice = Literal["test", "val", "train", "all"]

# Attributes of labels whose source named only the most specific classes, and left the rest to follow.
IMPLIED = {"ancestors": "implied"}
