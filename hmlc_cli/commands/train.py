"""`hmlc train`."""

import shlex

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.options import Input, ModelOutput, option
from hmlc_cli.commands.common.streams import text_output
from hmlc_cli.commands.common.training import ClusterLaunch, Method, Training, running, write_model


def command(
    source: Input = "-",
    output: ModelOutput = "-",
    *,
    method: Method,
    training: Training,
    list_: bool = option(False, "Show each method, or --method, with what it needs and its settings."),
    hold_out_val: bool = option(False, "Neither fit nor tune on the validation rows, for `hmlc decide`."),
    launch: ClusterLaunch,
) -> None:
    """Train any method, and write a model file.

    The model learns from the known labels of the training rows, and `hmlc predict` applies it to any rows.
    auto picks a method by what the file holds: text, features, images or a network. Settings that a method
    leaves open are chosen on held-out labels, never on the test rows. The command that repeats the model with
    no search is printed, and kept in the file.

    The model keeps a decision rule, which `hmlc export --decided` applies to its scores. --precision and
    --recall give the rule a guarantee, from the validation rows or else a fifth of the labelled ones, which
    are then not fitted.

    Examples:
      hmlc train --list
      hmlc example digits -o digits.h5
      hmlc train digits.h5 --method mlmg --set k=10 --tune beta=0.1,1,10 -o model.h5
      hmlc predict digits.h5 --model model.h5 | hmlc score
    """
    if list_:
        from hmlc_cli.learners.registry import describe_methods

        with text_output(output) as text:
            text.write(describe_methods([method.method] if history.given("method") else None))
        return
    from hmlc_cli.workflows.training import train

    learner = method.learner(**training.arithmetic)
    with running(launch, output) as runtime, training.opened(source) as (data, given):
        file = train(data, learner, runtime, grid=method.grid(), hold_out_val=hold_out_val, **given).file
        write_model(file, output, "hold_out_val")
        repeat = f"{file.root_attrs['command']} {shlex.quote(source)}"
        console.log.info("to repeat: %s", repeat.removesuffix(" -"))
