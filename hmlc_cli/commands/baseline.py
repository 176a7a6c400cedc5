"""`hmlc baseline`."""

from typing import Literal

from hmlc_cli.commands.common.options import DataOutput, HierarchyOption, Input, Refit, Rename, Seed, option
from hmlc_cli.commands.common.streams import edit_data
from hmlc_cli.errors import UsageError


def command(
    source: Input = "-",
    output: DataOutput = "-",
    method: Literal["frequency", "linear", "svm", "kernel", "forest"] = option("kernel", "The model."),
    scale: Literal["none", "minmax", "standard", "l2", "hellinger"] | None = option(
        None, "Default: standard for linear, minmax for svm, the best for kernel."
    ),
    c: float | None = option(
        None, "Inverse penalty. Default: 1 for svm, chosen on held-out rows for linear.", "X", "-C", min=1e-12
    ),
    refit: Refit = False,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    seed: Seed = 0,
) -> None:
    """Score every row with a simple supervised model.

    frequency gives each class's share of positives. linear is logistic regression. svm is the ML-MG paper's
    baseline, one Gaussian SVM per class. kernel is Gaussian kernel ridge regression, tuned by leave-one-out
    error, in a low-rank form above 12,000 labelled rows. forest is extremely randomised trees.

    All train on the known cells only, and fill missing features with their means. They do not enforce the
    hierarchy: put complete-labels before and cohere after, or give the result to solve-mlmg --prior.
    `hmlc train` saves the same methods as models.

    Examples:
      hmlc example digits | hmlc mask --missing 0.6 | hmlc baseline --method kernel | hmlc score
    """
    if c is not None and method not in ("linear", "svm"):
        raise UsageError("-C is for --method linear and svm")
    if scale is not None and method in ("frequency", "forest"):
        raise UsageError(f"--scale has no effect on --method {method}")
    from hmlc_cli.learners.contract import Runtime
    from hmlc_cli.learners.registry import make_learner
    from hmlc_cli.workflows.training import score_own_rows

    given = {"scale": scale, "c": c, "refit": refit, "seed": seed}
    learner = make_learner(method, {key: value for key, value in given.items() if value is not None})
    with edit_data(source, output, hierarchy, rename) as data:
        data.require("labels")
        score_own_rows(data, learner, Runtime())
