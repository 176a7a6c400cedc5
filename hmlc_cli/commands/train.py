"""`hmlc train`."""

import shlex
from typing import Annotated

import typer

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.options import HierarchyOption, Input, Output, Rename, check_inputs
from hmlc_cli.commands.common.streams import check_binary_output, read_data, text_output, write_file
from hmlc_cli.commands.common.training import (
    Answers,
    ClusterLaunch,
    Init,
    Method,
    Teacher,
    open_earlier,
    running,
)


def command(
    source: Input = "-",
    output: Output = "-",
    *,
    method: Method,
    answers: Answers,
    list_: Annotated[
        bool,
        typer.Option("--list", help="Show each method, or --method, with what it needs and its settings."),
    ] = False,
    hold_out_val: Annotated[
        bool,
        typer.Option(
            "--hold-out-val", help="Neither fit nor tune on the validation rows: `hmlc decide` needs that."
        ),
    ] = False,
    teacher: Teacher = None,
    init: Init = None,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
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
        from hmlc_cli.learners.listing import describe_methods

        with text_output(output) as text:
            text.write(describe_methods([method.method] if history.given("method") else None))
        return
    check_inputs(source, hierarchy, method.config, teacher, init)
    check_binary_output(output)
    from hmlc_cli.workflows.prior import read_prior
    from hmlc_cli.workflows.training import train

    learner, aim = method.learner(**answers.arithmetic), answers.wanted()
    with (
        running(launch, output) as runtime,
        read_data(source, hierarchy, rename) as data,
        open_earlier(init) as earlier,
    ):
        scores = read_prior(teacher, data) if teacher else None
        file = train(data, learner, runtime, method.grid(), scores, earlier, hold_out_val, aim).file
        file.root_attrs["command"] += answers.flags() + history.flags(
            "hold_out_val", "teacher", "init", "hierarchy", "rename", "image_root"
        )
        console.log.info("the rule: %s", file.rule().describe())
        console.log.info(
            "to repeat: %s", f"{file.root_attrs['command']} {shlex.quote(source)}".removesuffix(" -")
        )
        write_file(file, output)
