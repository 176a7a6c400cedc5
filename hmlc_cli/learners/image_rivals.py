"""MAPLE's rivals as learners: its backbone and schedule, under a head from `maple.network.rivals`."""

from dataclasses import dataclass

from hmlc_cli.learners.maple import MapleLearner
from hmlc_cli.maple.settings import Settings


@dataclass(frozen=True, kw_only=True)
class CHmcnnImages(MapleLearner):
    """C-HMCNN on images: a parent scores its best descendant, under a loss that allows for that."""

    settings: Settings = Settings(rival="c-hmcnn")  # noqa: RUF009


@dataclass(frozen=True, kw_only=True)
class HiMulConE(MapleLearner):
    """HiMulConE: draws images together the deeper the classes that they share, under a linear classifier."""

    settings: Settings = Settings(rival="himulcone")  # noqa: RUF009


@dataclass(frozen=True, kw_only=True)
class Hmi(MapleLearner):
    """HMI: images are points of a hyperbolic space, and classes are regions of it that nest or exclude."""

    settings: Settings = Settings(rival="hmi")  # noqa: RUF009
