"""`hmlc train-maple`."""

import json
import shlex
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import Input, ModelOutput
from hmlc_cli.commands.common.training import ClusterLaunch, Config, Training, running, write_model
from hmlc_cli.interruption import interrupt, on_stop_signals
from hmlc_cli.maple.settings import Settings

if TYPE_CHECKING:
    from hmlc_cli.learners.contract import Runtime
    from hmlc_cli.learners.maple import MapleLearner
    from hmlc_cli.maple.launch.placement import Placement
    from hmlc_cli.maple.training.job import Job
    from hmlc_cli.maple.training.run_folder import RunFolder


def command(
    source: Input = "-",
    output: ModelOutput = "-",
    *,
    given: Annotated[dict[str, Any], Flags(Settings, omit=["precision"], defaults=False)],
    training: Training,
    config: Config = None,
    launch: ClusterLaunch,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the data, print the launch, take one step and stop.")
    ] = False,
) -> None:
    """Train MAPLE on images or text, labels and a hierarchy, and write a model file.

    It starts torchrun itself, over every visible GPU or on the CPU. Labels may be partial, coarse or only
    positive, and validation rows choose the epoch to keep. On SIGTERM, SIGUSR1 or Ctrl-C it saves a
    checkpoint and exits 75; the same command then resumes. An option that is not given comes from --config,
    else from the preset.

    Examples:
      hmlc train-maple aid.h5 --run-dir run1 -o model.h5
      hmlc split aid.h5 --shots 4 | hmlc train-maple --preset fast --cache-dir cache -o few.h5
      hmlc train-maple aid.h5 --preset paper --nproc 4 --dry-run
    """
    with running(launch, output) as runtime, on_stop_signals(interrupt):
        from hmlc_cli.learners.maple import MapleLearner
        from hmlc_cli.workflows.training import prepare, train

        learner = MapleLearner.configured(given | training.arithmetic, config)
        with training.opened(source) as (data, more):
            if dry_run:
                for each, where in _rehearsals(learner, runtime, training.init is not None):
                    chosen, rows = prepare(data, each, where, **more)
                    assert isinstance(chosen, MapleLearner)
                    with console.progress("checking") as progress:
                        _show(*chosen.plan(rows, where, progress))
                return
            file = train(data, learner, runtime, **more).file
            chosen_values = json.loads(file.read_strings("settings")[0])
            history.resolve(**{key: value for key, value in chosen_values.items() if key != "precision"})
            write_model(file, output)


def _rehearsals(
    learner: "MapleLearner", runtime: "Runtime", continues: bool
) -> list[tuple["MapleLearner", "Runtime"]]:
    """What the job may run, and where to try it. This may be a login node, with none of the job's GPUs."""
    from hmlc_cli.maple.launch.devices import require_extra, working_gpus

    require_extra()
    if runtime.device == "cpu" or working_gpus()[0]:
        return [(learner, runtime)]
    here = replace(runtime, device="cpu")
    if continues or "preset" in learner.fixed:
        return [(learner, here)]
    presets = ("fast", "full") if runtime.device == "auto" else ("full",)
    if len(presets) > 1:
        console.log.info(
            "the job runs fast without a GPU and full with one; --device or --preset tries only one"
        )
    return [(learner.with_settings({"preset": preset}), here) for preset in presets]


def _show(job: "Job", placement: "Placement", folder: "RunFolder") -> None:
    from hmlc_cli.maple.runs import torchrun
    from hmlc_cli.maple.runs.dry_run import take_one_step

    folder.refuse_changes(job)
    for name, value in asdict(job.settings).items():
        print(f"# {name}: {value}")
    print(f"# torchrun, over {'nccl' if placement.has_gpu else 'gloo'}:")
    variables = [f"{name}={value}" for name, value in torchrun.process_environment(placement).items()]
    print(*variables, shlex.join(placement.torchrun(*torchrun.WORKER, "JOB_FILE")))
    print(f"# {take_one_step(job, placement)}")
