"""The values of /labels, /truth, /origin and /split."""

from typing import Literal

from hmlc_cli.matrices import NEGATIVE as NEGATIVE
from hmlc_cli.matrices import POSITIVE as POSITIVE
from hmlc_cli.matrices import UNKNOWN as UNKNOWN

GIVEN, OVER_UNKNOWN, OVER_NEGATIVE, HIDDEN = 0, 1, 2, 3

TRAIN, VAL, TEST = 0, 1, 2
SPLIT_NAMES = ("train", "val", "test")
RowChoice = Literal["test", "val", "train", "all"]

# Attributes of labels whose source named only the most specific classes, and left the rest to follow.
IMPLIED = {"ancestors": "implied"}
