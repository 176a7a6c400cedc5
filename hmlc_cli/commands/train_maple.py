"""`hmlc train-maple`."""

import json
from dataclasses import replace
from typing import Annotated, Any

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import Input, ModelOutput, option
from hmlc_cli.commands.common.training import ClusterLaunch, Config, Training, running, write_model
from hmlc_cli.interruption import interrupt, on_stop_signals
from hmlc_cli.maple.launch.devices import require_extra, working_gpus
from hmlc_cli.maple.settings import Settings


def command(
    source: Input = "-",
    output: ModelOutput = "-",
    *,
    given: Annotated[dict[str, Any], Flags(Settings, omit=["precision"], defaults=False)],
    training: Training,
    config: Config = None,
    launch: ClusterLaunch,
    dry_run: bool = option(False, "Check the data, print the launch, take one step and stop."),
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
                has_preset = bool(training.init) or "preset" in learner.fixed
                device, presets = _rehearsals(runtime.device, has_preset)
                from hmlc_cli.maple import checks

                here = replace(runtime, device=device)
                for preset in presets:
                    chosen, rows = prepare(data, learner.with_settings(preset), here, **more)
                    assert isinstance(chosen, MapleLearner)
                    for line in checks.dry_run(*chosen.plan(rows, here)):
                        print(line)
                return
            file = train(data, learner, runtime, **more).file
            chosen_values = json.loads(file.read_strings("settings")[0])
            history.resolve(**{key: value for key, value in chosen_values.items() if key != "precision"})
            write_model(file, output)


def _rehearsals(device: str, has_preset: bool) -> tuple[str, list[dict[str, str]]]:
    """Where to try the job, and under which presets. This may be a login node, with none of its GPUs."""
    require_extra()
    if device == "cpu" or working_gpus()[0]:
        return device, [{}]
    if has_preset:
        return "cpu", [{}]
    if device != "auto":
        return "cpu", [{"preset": "full"}]
    console.log.info("the job runs fast without a GPU and full with one; --device or --preset tries only one")
    return "cpu", [{"preset": "fast"}, {"preset": "full"}]
