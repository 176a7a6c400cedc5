"""`hmlc cross-validate`."""

from hmlc_cli.commands.common.options import DataOutput, HierarchyOption, Input, Rename, option
from hmlc_cli.commands.common.streams import edit_data
from hmlc_cli.commands.common.training import Assigned, Groups, Launch, Method, Paths, Top, running


def command(
    source: Input = "-",
    output: DataOutput = "-",
    *,
    method: Method,
    folds: int = option(5, "How many parts the rows are dealt into.", "N", min=2),
    groups: Groups = None,
    paths: Paths = "auto",
    top: Top = None,
    assigned: Assigned = False,
    hierarchy: HierarchyOption = None,
    rename: Rename = None,
    launch: Launch,
) -> None:
    """Score every row with a model that never saw its labels.

    The rows are dealt into folds, each with its share of every class and with all copies of its rows. Each
    fold is scored by a model that was tuned and fitted on the others. So `hmlc score` can grade every row,
    and `hmlc audit` can doubt their labels. Test rows are scored too, but no model sees their labels. If the
    file has any, `hmlc score` grades those unless you give it --rows.

    Examples:
      hmlc example digits | hmlc cross-validate --method kernel | hmlc score --rows train
    """
    from hmlc_cli.reading.links import read_groups
    from hmlc_cli.workflows.training import cross_validate

    learner = method.learner()
    with (
        running(launch, output, top=top, nodes=1) as runtime,
        edit_data(source, output, hierarchy, rename) as data,
    ):
        numbers = read_groups(groups, data.ids) if groups else None
        cross_validate(data, learner, runtime, folds, numbers, method.grid(), assigned, paths)
