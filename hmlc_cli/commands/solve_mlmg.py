"""`hmlc solve-mlmg`."""

import os
import shlex
from types import SimpleNamespace
from typing import Annotated, Any, Literal

import typer

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.options import (
    HierarchyOption,
    Input,
    Output,
    Refit,
    Rename,
    Seed,
    check_inputs,
    finite,
)
from hmlc_cli.commands.common.streams import check_binary_output, edit_data, write_file
from hmlc_cli.errors import UsageError, counted

STOPPED_SHORT = 3
METRICS = "ap,auprc"
CHOSEN = ("beta", "gamma", "fill", "calibration", "ensemble")


def _weight(text: str) -> Any:
    return typer.Option(min=0, callback=finite, metavar="X", help=text)


def _count(text: str, least: int = 1) -> Any:
    return typer.Option(min=least, metavar="N", help=text)


def command(
    source: Input = "-",
    output: Output = "-",
    beta: Annotated[float, _weight("Weight of smoothness over similar rows.")] = 1.0,
    gamma: Annotated[float, _weight("Weight of smoothness over classes that occur together.")] = 0.1,
    positive_weight: Annotated[float, _weight("Reward for agreeing with a positive label.")] = 100.0,
    negative_weight: Annotated[float, _weight("Reward for agreeing with a negative label.")] = 1.0,
    class_neighbors: Annotated[int, _count("Neighbours per class in the class graph.", 0)] = 10,
    no_hierarchy: Annotated[
        bool, typer.Option("--no-hierarchy", help="Drop the parent >= child constraints (ML-PGD).")
    ] = False,
    fill: Annotated[
        bool, typer.Option("--fill", help="Solve as if after complete-labels, leaving /labels as it is.")
    ] = False,
    refit: Refit = False,
    prior: Annotated[
        str | None, typer.Option(metavar="FILE", help="Pull towards these scores: any file that score reads.")
    ] = None,
    ensemble: Annotated[
        bool,
        typer.Option(
            "--ensemble", help="Pull towards a prior learned from the features, averaged with any --prior."
        ),
    ] = False,
    prior_weight: Annotated[float, _weight("Weight of the squared distance to the prior.")] = 1.0,
    calibration: Annotated[
        Literal["none", "degree", "max"],
        typer.Option(
            help="Rescale each row: to undo the effect of its degree, or so that its best class is 1."
        ),
    ] = "none",
    auto: Annotated[
        bool,
        typer.Option(
            "--auto", help="Build the graph, learn a prior and choose the settings. Implies --refit."
        ),
    ] = False,
    tune: Annotated[
        bool, typer.Option("--tune", help="Choose beta and gamma from the paper's grid.")
    ] = False,
    metric: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="What --auto and --tune maximise: the mean of some of ap, auprc, auprc_macro, roc_auc.",
        ),
    ] = METRICS,
    save_model: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Also write a model, with which predict labels new rows."),
    ] = None,
    method: Annotated[
        Literal["fast", "admm"], typer.Option(help="The solver; admm is the paper's.")
    ] = "fast",
    tol: Annotated[
        float, _weight("Stop at a duality gap of TOL x (beta + gamma + prior weight) per cell.")
    ] = 1e-6,
    max_iter: Annotated[
        int | None, _count("Most iterations. Default: 3000 for fast, 5000 for admm, 20 as printed.")
    ] = None,
    start: Annotated[Literal["zero", "random"], typer.Option(help="The start of unknown cells.")] = "zero",
    check_every: Annotated[
        int | None, _count("Evaluate the objective and gap at least this often; 1 gives a full trace.")
    ] = None,
    schedule: Annotated[
        Literal["balanced", "printed"],
        typer.Option(help="admm: printed is Algorithm 1 to the letter, which stops short of the optimum."),
    ] = "balanced",
    rho: Annotated[
        float | None, _weight("admm: the first penalty. Default: 2 (beta + gamma); 1 as printed.")
    ] = None,
    pgd_steps: Annotated[int, _count("admm: projected gradient steps per round.")] = 5,
    step_reuse: Annotated[
        int, _count("admm: search for the step size once in N steps, damping it by 0.9 between (paper: 5).")
    ] = 1,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    seed: Seed = 0,
) -> None:
    """Fill in unknown labels with ML-MG.

    Finds scores in [0, 1] that agree with the known labels, vary little between similar rows and between
    classes that occur together, and never put a child above its parent. The problem is convex, and the solver
    stops on a certificate: the duality gap bounds how far the objective is from the optimum. Run knn-graph
    first. complete-labels before it gives the paper's "Filling" variants.

    --auto needs only features and labels, and usually gives the best scores. It and --tune hold out known
    cells, show what they tried, and print the command that repeats the winner. A setting that you give is
    kept fixed.

    Exit status 3 means that the solver stopped short of --tol; the feasible result is still written.

    Examples:
      hmlc example digits | hmlc knn-graph | hmlc solve-mlmg --beta 1 --gamma 0.1 | hmlc score
      hmlc example digits | hmlc knn-graph | hmlc solve-mlmg --no-hierarchy -o ml-pgd.h5
      hmlc example digits | hmlc solve-mlmg --auto --save-model model.h5 | hmlc score
    """
    _check_usage(SimpleNamespace(**locals()))
    check_inputs(source, prior, hierarchy)
    from hmlc_cli.mlmg.admm import AdmmSettings
    from hmlc_cli.mlmg.solve import ModelSettings, SolverSettings
    from hmlc_cli.workflows.mlmg.recipe import Recipe
    from hmlc_cli.workflows.mlmg.run import solve_file

    weights = (beta, gamma, positive_weight, negative_weight)
    model = ModelSettings(*weights, class_neighbors, not no_hierarchy, prior_weight, fill, calibration)
    recipe, refit = Recipe(model, ensemble=ensemble), refit or auto
    admm = AdmmSettings(schedule, rho, pgd_steps, step_reuse)
    solver = SolverSettings(method, tol, max_iter, start, seed, check_every, admm)
    with edit_data(source, output, hierarchy, rename) as data:
        given_prior = choice = None
        if save_model:
            from hmlc_cli.workflows.mlmg.model import check_saveable, make_model

            check_binary_output(save_model)
            if not auto:
                check_saveable(data)
        if prior:
            from hmlc_cli.workflows.mlmg.prior import read_prior

            given_prior = read_prior(prior, data)
        if auto or tune:
            from hmlc_cli.workflows.mlmg.choose import Search, choose_settings

            fixed = history.given(*CHOSEN)
            search = Search(auto, [name.strip() for name in metric.split(",")], fixed, seed)
            choice = choose_settings(data, recipe, search, refit, given_prior, console.progress)
            recipe = choice.recipe
            history.resolve(refit=refit, **{name: recipe.get(name) for name in CHOSEN})
        outcome = solve_file(data, recipe, solver, refit, given_prior, console.progress)
        if choice:
            repeat = recipe.commands(refit, seed) + (f" --prior {shlex.quote(prior)}" if prior else "")
            choice.store(data, repeat)
            console.log.info("to repeat without the search: %s", repeat)
        if save_model:
            write_file(make_model(data, outcome), save_model)
        _report(outcome, tol)
    if not outcome.solution.converged:
        raise typer.Exit(STOPPED_SHORT)


def _check_usage(options: SimpleNamespace) -> None:
    """A default value is never at fault, so that a line of /history can be run again."""
    for_admm = (options.schedule, options.rho, options.pgd_steps, options.step_reuse) != (
        "balanced",
        None,
        5,
        1,
    )
    has_prior = options.prior or options.ensemble or options.auto
    model_path = options.save_model and os.path.realpath(options.save_model)
    faults = [
        (for_admm and options.method != "admm", "--schedule, --rho and the step options need --method admm"),
        (options.rho == 0, "--rho must be above 0"),
        (options.prior_weight != 1 and not has_prior, "--prior-weight needs --prior, --ensemble or --auto"),
        (options.auto and options.tune, "--auto includes --tune; give one of them"),
        (options.metric != METRICS and not (options.auto or options.tune), "--metric needs --auto or --tune"),
        (model_path and options.prior, "a saved model cannot compute --prior for new rows; use --ensemble"),
        (
            model_path == os.path.realpath(options.output),
            "--save-model and the output must be different files",
        ),
    ]
    for found, message in faults:
        if found:
            raise UsageError(message)


def _report(outcome: Any, tol: float) -> None:
    solution = outcome.solution
    summary = f"{counted(solution.iterations, 'iteration')}, {solution.seconds:.2f} s, gap {solution.gap:.2g}"
    if solution.converged:
        console.log.info("solved: %s", summary)
    else:
        allowed = outcome.problem.allowed_gap(tol)
        console.log.warning("stopped short of gap %.2g: %s; raise --max-iter or --tol", allowed, summary)
