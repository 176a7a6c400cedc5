"""`hmlc train-maple`."""

import json
import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import HierarchyOption, Input, Output, Rename, check_inputs
from hmlc_cli.commands.common.streams import check_binary_output, read_data, write_file
from hmlc_cli.commands.common.training import ClusterLaunch, Config, Init, Teacher, open_earlier, running
from hmlc_cli.interruption import interrupt, on_stop_signals
from hmlc_cli.maple.settings import Settings

if TYPE_CHECKING:
    from hmlc_cli.maple.launch.placement import Placement
    from hmlc_cli.maple.training.job import Job
    from hmlc_cli.maple.training.run_folder import RunFolder


def command(
    source: Input = "-",
    output: Output = "-",
    *,
    given: Annotated[dict[str, Any], Flags(Settings, defaults=False)],
    config: Config = None,
    teacher: Teacher = None,
    init: Init = None,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    launch: ClusterLaunch,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the data, print the launch, take one step and stop.")
    ] = False,
) -> None:
    """Train MAPLE on images, labels and a hierarchy, and write a model file.

    It starts torchrun itself, over every visible GPU or on the CPU. Labels may be partial, coarse or only
    positive, and validation rows choose the epoch to keep. On SIGTERM, SIGUSR1 or Ctrl-C it saves a
    checkpoint and exits 75; the same command then resumes. An option that is not given comes from --config,
    else from the preset.

    Examples:
      hmlc train-maple aid.h5 --run-dir run1 -o model.h5
      hmlc split aid.h5 --shots 4 | hmlc train-maple --preset fast --cache-dir cache -o few.h5
      hmlc train-maple aid.h5 --preset paper --nproc 4 --dry-run
    """
    check_inputs(source, hierarchy, config, teacher, init)
    if not dry_run:
        check_binary_output(output)
    with running(launch, output) as runtime, on_stop_signals(interrupt):
        from hmlc_cli.learners.maple import MapleLearner
        from hmlc_cli.workflows.prior import read_prior
        from hmlc_cli.workflows.training import prepare, train

        learner = MapleLearner.configured(given, config)
        with read_data(source, hierarchy, rename) as data, open_earlier(init) as earlier:
            scores = read_prior(teacher, data) if teacher else None
            if dry_run:
                chosen, training = prepare(data, learner, runtime, prior=scores, earlier=earlier)
                assert isinstance(chosen, MapleLearner)
                with console.progress("checking") as progress:
                    return _show(*chosen.plan(training, runtime, progress))
            file = train(data, learner, runtime, prior=scores, earlier=earlier).file
            file.root_attrs["command"] += history.flags(
                "teacher", "init", "hierarchy", "rename", "image_root"
            )
            history.resolve(**json.loads(file.read_strings("settings")[0]))
            write_file(file, output)


def _show(job: "Job", placement: "Placement", folder: "RunFolder") -> None:
    from hmlc_cli.maple.launch import torchrun
    from hmlc_cli.maple.launch.rehearsal import rehearse

    folder.refuse_changes(job)
    for name, value in asdict(job.settings).items():
        print(f"# {name}: {value}")
    print(f"# torchrun, over {'nccl' if placement.has_gpu else 'gloo'}:")
    variables = [f"{name}={value}" for name, value in torchrun.process_environment(placement).items()]
    print(*variables, shlex.join(placement.torchrun(*torchrun.WORKER, "JOB_FILE")))
    print(f"# {rehearse(job, placement)}")
