"""Another model's scores as a prior or a teacher: probabilities, and refused if they would leak labels."""

import logging

import numpy as np

from hmlc_cli.data.closure import raised
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.learners.training_set import Prior
from hmlc_cli.reading.opening import Spec
from hmlc_cli.workflows.other_scores import Scores
from hmlc_cli.workflows.scoring.scale import as_probabilities, find_scale

log = logging.getLogger(__name__)


def read_prior(spec: Spec, data: DataFile) -> Prior:
    """Scores in any form that `hmlc score` reads, as probabilities for the rows and classes of `data`."""
    scores = Scores.read(spec, data)
    if scores.record and (leaks := scores.record.withheld(data)):
        verb = "may have been" if scores.record.withheld(data, ["presumed"]) else "was"
        raise HmlcError(
            f"{scores.name} {verb} fitted on {counted(leaks, 'label')} that {data.name} hides or holds out "
            "for testing\nfit the prior again, after mask and split"
        )
    if unscored := int((~scores.values.predicted()).sum()):
        log.info("%s has no scores for %s, which get no pull", scores.name, counted(unscored, "row"))
    scale = find_scale(scores.values)
    if scale == "unbounded":
        highest = np.nanmax(scores.values.row_max())
        raise HmlcError(f"{scores.name} has scores up to {highest:g}; a prior needs probabilities or logits")
    if scale in ("logits", "log-probabilities"):
        log.info("%s has scores well below 0, so they are taken as %s", scores.name, scale)
    values = raised(scores.values, data.hierarchy()) if scores.assigned else scores.values
    with np.errstate(invalid="ignore"):  # a row of NaN stays so
        values = values.map(lambda cells: as_probabilities(cells, scale).astype(np.float32))
    return Prior(values, scores.name, scores.record)
