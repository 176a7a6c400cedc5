"""`hmlc build-hierarchy`."""

import logging
from os.path import basename
from typing import Literal

from hmlc_cli.commands.common.options import Output, argument, option
from hmlc_cli.commands.common.streams import text_output
from hmlc_cli.errors import UsageError
from hmlc_cli.settings import split_commas

log = logging.getLogger(__name__)


def command(
    source: str = argument(
        "-", "A taxonomy, a shipped name or stdin; for wordnet, a class list or a data file.", "INPUT"
    ),
    output: Output = "-",
    form: Literal["wordnet", "edges", "paths", "codes", "obo", "skos", "yaml"] | None = option(
        None, "What INPUT is. Edges, OBO, SKOS and YAML are recognised without it.", None, "--from"
    ),
    keep: str | None = option(
        None,
        "Keep only these labels and their ancestors: a list, a data file, or a table of each label and the "
        "class to put it under.",
        "FILE",
    ),
    name: str | None = option(None, "A name to record.", "NAME"),
    senses: str | None = option(
        None, "wordnet: senses, as in 'tiger: tiger.n.02' or 'free: none', or a hierarchy.", "FILE"
    ),
    add_ancestors: bool = option(False, "wordnet: add shared ancestors that are not in the vocabulary."),
    shared_by: int | None = option(
        None, "wordnet: add only ancestors that N or more classes share.", "N", min=2
    ),
    phrase_heads: bool = option(False, "wordnet: place a phrase that WordNet lacks by its last words."),
    wordnet: str | None = option(None, "wordnet: the database's folder or zip, if it is not found.", "DIR"),
    columns: str | None = option(
        None,
        "Columns by heading or number: parent and child (edges), the levels from the top (paths), or code "
        "and name (codes).",
        "A,B",
    ),
    header: bool | None = option(None, "Whether a table's first row is a header. Default: by its words."),
    separator: str | None = option(None, "paths: what divides the levels. Default: /, >, :: or |.", "TEXT"),
    names: Literal["short", "full", "merge"] | None = option(
        None,
        "paths: name a class by its last name where that is unique (short, the default) or by its whole path "
        "(full); or make equal names one class (merge).",
    ),
    language: str | None = option(
        None, "skos: the language of the names. Default: en, if most have it.", "TAG"
    ),
    as_written: bool = option(False, "Convert a file even if it looks upside down or misspelled."),
) -> None:
    """Write a hierarchy as YAML, from WordNet or from a taxonomy that you have.

    With --from wordnet, each class goes under its nearest ancestors among the other classes, by "is a" and
    "is a part of". Senses are chosen from the rest of the vocabulary and, given a data file, from the
    training labels that occur together. Each is recorded with its definition, and the doubtful ones are
    listed, to be corrected with --senses.

    The other forms convert a table of parents and children, paths such as animal/dog/beagle (or one column
    for each level), codes whose prefixes are their ancestors (CORINE, ICD, FunCat), an OBO ontology, a
    SKOS vocabulary (Turtle or RDF/XML), or nested YAML or JSON. --keep then fits the result to a data set's
    labels.

    Examples:
      printf '%s\\n' animal tiger plants tree leaf | hmlc build-hierarchy --from wordnet -o tags.yaml
      printf '%s\\n' animal/cat animal/dog/beagle | hmlc build-hierarchy --from paths
      printf 'runway\\t124\\nvines\\t221\\n' | hmlc build-hierarchy corine --keep -
    """
    if form != "wordnet" and (senses or add_ancestors or shared_by or phrase_heads or wordnet):
        flags = "--senses, --add-ancestors, --shared-by, --phrase-heads and --wordnet"
        raise UsageError(f"{flags} go with --from wordnet")
    if form == "wordnet" and (columns or language or header is not None):
        raise UsageError("--columns, --header and --language do not go with --from wordnet")
    if form != "paths" and (separator or names):
        raise UsageError("--separator and --names go with --from paths")
    from hmlc_cli.hierarchy.document import dump_hierarchy
    from hmlc_cli.hierarchy.summary import summary_line
    from hmlc_cli.reading.vocabularies.load import open_hierarchy, read_hierarchy
    from hmlc_cli.workflows.building import keep_listed, link_vocabulary

    if form == "wordnet":
        shared_by = shared_by or (2 if add_ancestors else None)
        hierarchy = link_vocabulary(source, senses, wordnet, shared_by, phrase_heads)
    else:
        opened, chosen = open_hierarchy(source), split_commas([columns or ""])
        hierarchy = read_hierarchy(
            opened, form, chosen, header, separator, names or "short", language, as_written
        )
        hierarchy.source = hierarchy.source or f"Converted from {basename(opened.name)}."
    if keep is not None:
        hierarchy = keep_listed(hierarchy, keep)
    hierarchy.name = name or hierarchy.name
    with text_output(output) as stream:
        stream.write(dump_hierarchy(hierarchy))
    log.info("%s", summary_line(hierarchy))
