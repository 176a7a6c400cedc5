"""The settings of the ML-MG problem and of its solvers."""

from dataclasses import dataclass, field
from typing import Literal

from hmlc_cli.errors import check_choice
from hmlc_cli.settings import setting

Calibration = Literal["none", "degree", "max"]
Method = Literal["fast", "admm"]
Start = Literal["zero", "random"]

FEWEST_CANDIDATES = 100


@dataclass(frozen=True)
class ModelSettings:
    """What decides the scores."""

    beta: float = setting(1.0, "Weight of smoothness over similar rows.")
    gamma: float = setting(0.1, "Weight of smoothness over classes that occur together.")
    positive_weight: float = setting(100.0, "Reward for agreeing with a positive label.")
    negative_weight: float = setting(1.0, "Reward for agreeing with a negative label.")
    class_neighbors: int = setting(10, "Neighbours per class in the class graph.")
    use_hierarchy: bool = setting(
        True, "Keep parent >= child; without that, this is ML-PGD.", flags=["--use-hierarchy/--no-hierarchy"]
    )
    prior_weight: float = setting(1.0, "Weight of the squared distance to the prior.")
    fill: bool = setting(False, "Solve as if after complete-labels, leaving /labels as it is.")
    calibration: Calibration = setting(
        "none", "Rescale each row: to undo the effect of its degree, or so that its best class is 1."
    )
    candidates: int | None = setting(
        None,
        "Solve only for each row's K likeliest classes and their ancestors, and write sparse scores. "
        f"Default: all; or over 50 million cells, 5 x a row's labels and at least {FEWEST_CANDIDATES}.",
        least=1,
        metavar="K",
    )

    def __post_init__(self) -> None:
        check_choice("calibration", self.calibration, Calibration)


@dataclass(frozen=True)
class AdmmSettings:
    schedule: Literal["balanced", "printed"] = setting(
        "balanced", "admm: printed is Algorithm 1 to the letter, which stops short of the optimum."
    )
    rho: float | None = setting(
        None, "admm: the first penalty. Default: 2 (beta + gamma); 1 as printed.", positive=True
    )
    steps: int = setting(5, "admm: projected gradient steps per round.", positive=True, key="pgd_steps")
    step_reuse: int = setting(
        1, "admm: search for the step size once in N steps, damping it by 0.9 between (paper: 5).", least=1
    )


@dataclass(frozen=True)
class SolverSettings:
    """How the optimum is found."""

    method: Method = setting("fast", "The solver; admm is the paper's.", key="solver", flags=["--method"])
    tol: float = setting(1e-6, "Stop at a duality gap of this x (beta + gamma + prior weight) per cell.")
    max_iter: int | None = setting(
        None, "Most iterations. Default: 3000 for fast, 5000 for admm, 20 as printed.", positive=True
    )
    start: Start = setting("zero", "The start of unknown cells.")
    seed: int = setting(0, "Fixes every random choice.")
    check_every: int | None = setting(
        None, "Evaluate the objective and gap at least this often; 1 gives a full trace.", positive=True
    )
    admm: AdmmSettings = field(default_factory=AdmmSettings)

    def __post_init__(self) -> None:
        check_choice("method", self.method, Method)
        check_choice("start", self.start, Start)
