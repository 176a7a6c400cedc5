"""`hmlc solve-mlmg`."""

from typing import Annotated, Any, Literal

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.options import HierarchyOption, Input, Output, Refit, Rename, Seed, finite
from hmlc_cli.commands.common.streams import edit_data
from hmlc_cli.errors import UsageError, counted

STOPPED_SHORT = 3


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
    refit: Refit = False,
    method: Annotated[
        Literal["fast", "admm"], typer.Option(help="The solver; admm is the paper's.")
    ] = "fast",
    tol: Annotated[float, _weight("Stop at a duality gap of TOL x (beta + gamma) per cell.")] = 1e-6,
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

    Exit status 3 means that the solver stopped short of --tol; the feasible result is still written.

    Examples:
      hmlc example digits | hmlc knn-graph | hmlc solve-mlmg --beta 1 --gamma 0.1 | hmlc score
      hmlc example digits | hmlc knn-graph | hmlc solve-mlmg --no-hierarchy -o ml-pgd.h5
    """
    if method != "admm" and (schedule, rho, pgd_steps, step_reuse) != ("balanced", None, 5, 1):
        raise UsageError("--schedule, --rho, --pgd-steps and --step-reuse need --method admm")
    if rho == 0:
        raise UsageError("--rho must be above 0")
    from hmlc_cli.mlmg.admm import AdmmSettings
    from hmlc_cli.mlmg.solve import ModelSettings, SolverSettings, solve_file

    model = ModelSettings(beta, gamma, positive_weight, negative_weight, class_neighbors, not no_hierarchy)
    admm = AdmmSettings(schedule, rho, pgd_steps, step_reuse)
    solver = SolverSettings(method, tol, max_iter, start, seed, check_every, admm)
    with edit_data(source, output, hierarchy, rename) as data, console.progress("solving") as progress:
        solution = solve_file(data, model, solver, refit, progress)
        summary = (
            f"{counted(solution.iterations, 'iteration')}, {solution.seconds:.2f} s, gap {solution.gap:.2g}"
        )
        if solution.converged:
            console.log.info("solved: %s", summary)
        else:
            allowed = data.attrs("solver")["allowed_gap"]
            console.log.warning("stopped short of gap %.2g: %s; raise --max-iter or --tol", allowed, summary)
    if not solution.converged:
        raise typer.Exit(STOPPED_SHORT)
