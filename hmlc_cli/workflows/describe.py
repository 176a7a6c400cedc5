"""Telling what a file is, and summarising it."""

import os
from typing import Any

from hmlc_cli.data.container import Container
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.summary import summarize_container, summarize_data
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.summary import statistics
from hmlc_cli.reading.opening import open_source


def describe(spec: str, tree: bool = False) -> tuple[dict[str, Any], Hierarchy | None]:
    """A summary of a data file, a model, a shard or a hierarchy; and any hierarchy that is to be drawn."""
    source = open_source(spec) if spec == "-" or (os.path.exists(spec) and not os.path.isdir(spec)) else None
    if source is None or source.kind != "hdf5":
        # Imported here, so that summarising a data file starts quickly.
        from hmlc_cli.reading.vocabularies.load import load_hierarchy

        hierarchy = load_hierarchy(source or spec)
        about = {"format": "hmlc-hierarchy", "name": hierarchy.name, "source": hierarchy.source}
        return {k: v for k, v in about.items() if v} | statistics(hierarchy), hierarchy
    with Container.from_stream(source.plain_path.open("rb"), source.name) as file:
        if file.root_attrs["format"] != DataFile.FORMAT:
            return summarize_container(file), None
    with DataFile.from_stream(source.plain_path.open("rb"), source.name) as data:
        return summarize_data(data), data.hierarchy() if tree else None


def shipped_hierarchies() -> dict[str, Hierarchy]:
    from hmlc_cli.reading.vocabularies.load import load_hierarchy, shipped_names

    return {name: load_hierarchy(name) for name in shipped_names()}
