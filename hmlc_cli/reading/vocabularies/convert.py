"""The two jobs of `build-hierarchy`: converting a taxonomy, and linking a vocabulary through WordNet."""

from __future__ import annotations

from collections.abc import Sequence
from os.path import basename

from hmlc_cli.data.provenance import note_training_rows
from hmlc_cli.errors import UsageError
from hmlc_cli.formats.native import open_data_file
from hmlc_cli.formats.source import Spec, open_source
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.paths import Naming
from hmlc_cli.hierarchy.prune import prune
from hmlc_cli.reading.vocabularies.codes import read_codes
from hmlc_cli.reading.vocabularies.edges import read_edges
from hmlc_cli.reading.vocabularies.load import checked, detect_form, open_hierarchy, read_form
from hmlc_cli.reading.vocabularies.paths import read_paths
from hmlc_cli.reading.vocabularies.vocabulary import read_keep, read_senses, read_vocabulary


def convert_taxonomy(
    spec: Spec,
    form: str | None = None,
    columns: Sequence[str] = (),
    header: bool | None = None,
    separator: str | None = None,
    naming: Naming = "short",
    language: str | None = None,
) -> Hierarchy:
    """Read edges, paths, codes, obo, skos or yaml; without `form`, whatever `--hierarchy` would take."""
    source = open_hierarchy(spec)
    detected = detect_form(source)  # also refuses what is too large, or no text at all
    form = form or detected
    if language is not None and form != "skos":
        raise UsageError(f"--language chooses among the labels of SKOS, which {source.name} is not")
    if form == "edges":
        hierarchy = checked(read_edges(source, columns, header), source)
    elif form == "paths":
        hierarchy = checked(read_paths(source, columns, header, separator, naming), source)
    elif form == "codes":
        hierarchy = checked(read_codes(source, columns, header), source)
    else:
        hierarchy = read_form(source, form, language)
    hierarchy.source = hierarchy.source or f"Converted from {basename(source.name)} ({form})."
    return hierarchy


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
    pruned = prune(hierarchy, read_keep(source), source.name)
    pruned.source = f"{hierarchy.source} Then fitted to the labels in {basename(source.name)} by --keep."
    return pruned
