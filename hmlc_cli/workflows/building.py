"""The jobs of `build-hierarchy` that read labels: linking them through WordNet, and keeping only them."""

from __future__ import annotations

from os.path import basename
from typing import Any

import numpy as np

from hmlc_cli.data.codes import TRAIN
from hmlc_cli.data.labels import read_given
from hmlc_cli.data.provenance import note_training_rows
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.prune import prune
from hmlc_cli.matrices import UNKNOWN
from hmlc_cli.reading.formats.data_file import is_data_file, open_data_file
from hmlc_cli.reading.opening import Spec, open_source
from hmlc_cli.reading.read import read_names
from hmlc_cli.reading.vocabularies.mappings import read_keep, read_senses


def read_vocabulary(spec: Spec) -> tuple[list[str], Any]:
    """Class names and, from a data file, a SciPy matrix of the positives that a learner may see.

    What an earlier hierarchy added or inferred is left out, or it would be evidence for itself.
    """
    source = open_source(spec)
    if source.part or not is_data_file(source):
        return read_names(source), None
    with open_data_file(source) as data:
        own = np.flatnonzero(~data.derived())
        classes = [data.classes[column] for column in own]
        if not data.has("labels"):
            return classes, None
        labels = read_given(data, "labels").values.fill_rows(data.split() != TRAIN, UNKNOWN)
        return classes, labels.take_columns(own).positives()


def link_vocabulary(
    spec: Spec,
    senses: Spec | None = None,
    wordnet: str | None = None,
    shared_by: int | None = None,
    use_heads: bool = False,
) -> Hierarchy:
    """Build a hierarchy over a class list or a data file's classes. See `build_from_wordnet`."""
    from hmlc_cli.hierarchy.wordnet.build import build_from_wordnet
    from hmlc_cli.hierarchy.wordnet.database import open_wordnet
    from hmlc_cli.hierarchy.wordnet.lexicon import Lexicon
    from hmlc_cli.hierarchy.wordnet.senses import find_companions

    source = open_source(spec)
    classes, labels = read_vocabulary(source)
    fixed = None if senses is None else read_senses(senses, classes)
    companions = None if labels is None else find_companions(classes, labels)
    built = build_from_wordnet(
        classes, Lexicon(open_wordnet(wordnet)), fixed, companions, shared_by, use_heads
    )
    if labels is not None:
        with open_data_file(source) as data:
            built.source = f"{built.source} It read these rows' {note_training_rows(data)}"
    return built


def keep_listed(hierarchy: Hierarchy, spec: Spec) -> Hierarchy:
    """Prune a hierarchy to the labels in a file, and their ancestors."""
    source = open_source(spec)
    labels = dict.fromkeys(read_vocabulary(source)[0]) if source.kind == "hdf5" else read_keep(source)
    pruned = prune(hierarchy, labels, source.name)
    pruned.source = f"{hierarchy.source} Then fitted to the labels in {basename(source.name)} by --keep."
    return pruned
