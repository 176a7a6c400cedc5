"""Which scores predict their class."""

from __future__ import annotations

import logging
from dataclasses import dataclass

from hmlc_cli.errors import HmlcError
from hmlc_cli.workflows.scoring.scale import Scale, on_scale
from hmlc_cli.workflows.scoring.settings import USUAL_THRESHOLD, Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Threshold:
    value: float  # as the user knows it: a probability, even where the scores are logits
    cut: float  # the least score that predicts a class
    stored: float | None = None  # the one that came with the scores
    chosen: bool = False  # by the user
    source: str = ""

    @classmethod
    def of(cls, settings: Settings, scale: Scale, stored: float | None, source: str) -> Threshold:
        if settings.threshold != "stored":
            value = USUAL_THRESHOLD if settings.threshold is None else float(settings.threshold)
            return cls(value, on_scale(value, scale), stored, settings.threshold is not None, source)
        if stored is None:
            raise HmlcError(f"--threshold stored: {source} stores no threshold; give a number")
        return cls(stored, stored, stored, True, source)

    def say_if_not_stored(self) -> None:
        if self.stored is not None and self.stored != self.cut:
            log.log(
                logging.INFO if self.chosen else logging.WARNING,
                "the threshold in use is %g, not the %g that %s stores; for that, give --threshold stored",
                *(self.value, self.stored, self.source),
            )
