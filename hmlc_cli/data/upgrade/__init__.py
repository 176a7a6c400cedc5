"""Bringing a file of an earlier release up to the newest version, in memory, as it is opened.

No code outside this package knows of versions. What they added:

2. Text, sparse labels and scores, and /provenance. The `fitted` module stands in for that.
3. Class keys, the meaning of columns, decision rules and checksums.
"""

from hmlc_cli.data.container import VERSION, Container
from hmlc_cli.data.upgrade.classes import upgrade_classes
from hmlc_cli.data.upgrade.models import upgrade_inputs
from hmlc_cli.data.upgrade.sparse import upgrade_sparse


def upgrade(file: Container) -> None:
    """Each step takes a data file, a model or a shard, and leaves alone what is not its concern."""
    if file.root_attrs["format_version"] < VERSION:
        for step in (upgrade_classes, upgrade_inputs, upgrade_sparse):
            step(file)
