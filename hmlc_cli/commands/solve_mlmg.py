"""`hmlc solve-mlmg`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hmlc_cli import settings
from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import DataOutput, HierarchyOption, Input, Refit, Rename, option
from hmlc_cli.commands.common.streams import edit_data, write_file
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.mlmg.settings import ModelSettings, SolverSettings

if TYPE_CHECKING:
    from hmlc_cli.learners.mlmg.learner import MlMg

STOPPED_SHORT = 3
METRICS = "ap,auprc"
MODEL, SOLVER = Flags(ModelSettings), Flags(SolverSettings)
NOTHING_TO_FILL = (
    "there is no unknown cell to fill, and a known negative stays near 0; "
    "to find forgotten tags, import with --zeros unknown and solve with --auto or --prior"
)


def command(
    source: Input = "-",
    output: DataOutput = "-",
    *,
    model: Annotated[dict[str, Any], MODEL],
    refit: Refit = False,
    prior: str | None = option(None, "Pull towards these scores: any file that score reads.", "FILE"),
    ensemble: bool | None = option(
        None,
        "Pull towards a prior learned from the inputs, averaged with any --prior. "
        "Default: only on the networks of knn-graph --edges.",
    ),
    auto: bool = option(False, "Build the graph, learn a prior and choose the settings. Implies --refit."),
    search: Literal["paper"] | None = option(None, "Choose beta and gamma from the paper's grid."),
    tune: bool = option(False, "", hidden=True),
    metric: str = option(
        METRICS,
        "What --auto and --search maximise: the mean of some of ap, auprc, auprc_macro, roc_auc.",
        "A,B",
    ),
    save_model: str | None = option(None, "Also write a model, with which predict labels new rows.", "MODEL"),
    solver: Annotated[dict[str, Any], SOLVER],
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
) -> None:
    """Fill in unknown labels with ML-MG.

    Finds scores in [0, 1] that agree with the known labels, vary little between similar rows and between
    classes that occur together, and never put a child above its parent. The problem is convex, and the solver
    stops on a certificate: the duality gap bounds how far the objective is from the optimum. Run knn-graph
    first. complete-labels before it gives the paper's "Filling" variants.

    --auto needs only labels and features, text or networks, and usually gives the best scores. It and
    --search hold out known cells, show what they tried, and print the command that repeats the winner. A
    setting that you give is kept fixed.

    With very many classes, or with --candidates, it solves for each row's likeliest classes and holds the
    rest at 0. The scores are then sparse, and the certificate covers only those cells.

    Exit status 3 means that the solver stopped short of --tol; the feasible result is still written.

    Examples:
      hmlc example digits | hmlc knn-graph | hmlc solve-mlmg --beta 1 --gamma 0.1 | hmlc score
      hmlc example digits | hmlc knn-graph | hmlc solve-mlmg --no-hierarchy -o ml-pgd.h5
      hmlc example digits | hmlc solve-mlmg --auto --save-model model.h5 | hmlc score
    """
    # A default value is never at fault, so that a line of /history can be run again.
    weighs_nothing = model.get("prior_weight", 1) != 1 and not (prior or ensemble or auto)
    for found, message in [
        (weighs_nothing, "--prior-weight needs --prior, --ensemble or --auto"),
        (tune, "the paper's grid is --search paper; --tune belongs to `hmlc train`"),
        (auto and search, "--auto includes --search; give one of them"),
        (metric != METRICS and not (auto or search), "--metric needs --auto or --search"),
        (save_model and prior, "a saved model cannot compute --prior for new rows; use --ensemble"),
    ]:
        if found:
            raise UsageError(message)
    from hmlc_cli.learners.contract import Runtime
    from hmlc_cli.learners.mlmg.learner import MlMg
    from hmlc_cli.matrices import UNKNOWN
    from hmlc_cli.workflows.prior import read_prior
    from hmlc_cli.workflows.solving import solve_with
    from hmlc_cli.workflows.training import finish

    given = model | solver | {"search": "all" if auto else search or "none", "metric": metric}
    given |= {"refit": refit or auto} | ({} if ensemble is None else {"ensemble": ensemble})
    learner = MlMg().with_settings(given)
    learner.check_solver()
    with edit_data(source, output, hierarchy, rename) as data:
        if save_model and not auto and data.has("graph/instances") and not data.has("graph/instances/reach"):
            raise HmlcError(
                f"{data.name}: --save-model needs a graph made from /features or /text; run `hmlc knn-graph`"
            )
        outcome, training = solve_with(data, learner, read_prior(prior, data) if prior else None)
        learner = outcome.learner
        if auto or search:
            history.resolve(**vars(learner.model), refit=learner.refit, ensemble=learner.ensemble)
            repeat = _repeat(learner, bool(outcome.graph.networks))
            repeat += history.flags("prior", "hierarchy", "rename")
            learner.trials.store(data, "solver/search", repeat)
            console.log.info("to repeat without the search: %s", repeat)
        if save_model:
            trained = finish(learner, outcome.model(training), data, training, Runtime())
            trained.file.root_attrs["command"] += " --paths many" + history.flags("hierarchy", "rename")
            write_file(trained.file, save_model)
        elif not (outcome.problem.labels == UNKNOWN).count():
            console.log.warning(NOTHING_TO_FILL)
    if not outcome.solution.converged:
        raise typer.Exit(STOPPED_SHORT)


def _repeat(learner: "MlMg", on_networks: bool) -> str:
    """The pipe that solves with these settings and no search."""
    values = settings.values(learner)
    words = ["hmlc solve-mlmg", MODEL.words(values, always=("beta", "gamma")), SOLVER.words(values)]
    words += [f"--{key}" for key in ("ensemble", "refit") if values[key]]
    words += ["--no-ensemble"] * (learner.keep_graph and not learner.ensemble and on_networks)
    graph = Flags(GraphSettings, omit=["impute"]).words(values, always=("k", "scale"))
    first = "" if learner.keep_graph else f"hmlc knn-graph {graph} --impute mean | "
    return first + " ".join(filter(None, words))
