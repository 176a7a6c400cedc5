"""The leaf confusions of one model, or of two and their difference."""

import logging

import numpy as np
from matplotlib.figure import Figure

from hmlc_cli.errors import UsageError, counted
from hmlc_cli.metrics.decisions import LeafConfusions, leaf_confusions
from hmlc_cli.plots.matrices import draw_confusions
from hmlc_cli.workflows.plotting.graded import Graded, grade
from hmlc_cli.workflows.plotting.request import Request

log = logging.getLogger(__name__)

USUAL_LEAVES = 25


def confusion_figure(request: Request) -> Figure:
    """The first input is the baseline. The totals (Table 7) cover all leaves, and are also logged."""
    if len(request.inputs) > 2:
        raise UsageError(f"confusion takes a baseline and a model, not {len(request.inputs)} inputs")
    models = grade(request)
    hierarchy = models[0].problem.hierarchy
    leaves = [name for name, is_leaf in zip(hierarchy.names, hierarchy.is_leaf, strict=True) if is_leaf]
    rules = [model.rule() for model in models]
    found = [_count(model, leaves) for model in models]
    titles = [
        f"{model.name}\n{counted(counts.total, 'confusion')} {rule}\n"
        f"{counted(counts.missed, 'leaf', 'leaves')} missed, {counts.wrong:,} wrong"
        for model, rule, counts in zip(models, rules, found, strict=True)
    ]
    if len(found) == 2:
        reduction = found[0].total - found[1].total
        share = f"{reduction / found[0].total:.1%}" if found[0].total else "undefined"
        titles.append(f"second minus first\nabsolute reduction {reduction:,}\nimprovement {share}")
    for title in titles:
        log.info("%s", title.replace("\n", ": ", 1).replace("\n", "; "))

    involved = sum(counts.pairs.sum(axis=0) + counts.pairs.sum(axis=1) for counts in found)
    shown = np.sort(np.argsort(-np.asarray(involved), kind="stable")[: request.top or USUAL_LEAVES])
    caption = f"{models[0].scope}; a confusion pairs a missed true leaf with a wrong one in its row"
    if len(shown) < len(leaves):
        caption += f"\nshowing the {len(shown)} most confused of {len(leaves):,} leaves; the totals cover all"
    return draw_confusions([leaves[i] for i in shown], [c.among(shown) for c in found], titles, caption)


def _count(model: Graded, leaves: list[str]) -> LeafConfusions:
    columns = np.array([model.problem.hierarchy.index[name] for name in leaves])
    return leaf_confusions(model.grader.pair(decided=True).among(columns), model.grader.cut)
