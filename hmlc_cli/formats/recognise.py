"""Which named format a file has, by positive evidence in its content."""

import re
from itertools import islice

from hmlc_cli.errors import HmlcError
from hmlc_cli.formats import annif
from hmlc_cli.formats.coco import is_coco
from hmlc_cli.formats.fasttext import is_fasttext
from hmlc_cli.formats.gaf import is_gaf
from hmlc_cli.formats.libsvm import SHAPE, is_libsvm
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import REMARK_MARKS
from hmlc_cli.formats.text import open_text
from hmlc_cli.reading.options import DEFAULTS, ReadOptions, Role

_JSON_START = re.compile(r'\{\s*("|$)|\[\s*([\[{"\d\]-]|true|false|null|$)')


def recognise(source: Source, role: Role | None = None, options: ReadOptions = DEFAULTS) -> str:
    """The format's name. Text that is no other is a "table", whose layout needs evidence of its own."""
    if source.suffix in (".hvecs", ".hvecs32", ".fvec", ".fvecs", ".dvec", ".dvecs"):
        return "tagprop"
    if source.kind not in ("text", "binary"):
        return "table" if source.kind in ("xlsx", "parquet") else source.kind
    with open_text(source) as stream:
        lines = list(islice((line.strip() for line in stream if not _is_comment(line)), 10))
    first = lines[0] if lines else ""
    if first.lower().startswith(("@relation", "@attribute")):
        return "arff"
    if is_gaf(lines):
        return "gaf"
    if is_fasttext(lines) and not first.startswith('{"'):
        return "fasttext"
    if annif.is_suggestions(lines) and not options.layout:
        return "suggestions"
    if annif.is_corpus(lines, options):
        return "corpus"
    if _JSON_START.match(first) and not re.fullmatch(r"\[[^,]*\d\.? +[^,]*\]", first):  # unlike [1 0 0]
        return "coco" if is_coco(source, lines) else "json"
    if re.match(r"<(\?xml|!|html|labels)", first, re.IGNORECASE):
        return "xml"
    if is_libsvm(lines) and (options.layout != "pairs" or SHAPE.fullmatch(lines[0])):
        return "table" if role == "scores" and _are_pairs(lines, source, options) else "libsvm"
    return "table"


def _is_comment(line: str) -> bool:
    return line.isspace() or line.lstrip().startswith(("%", *REMARK_MARKS))


def _are_pairs(lines: list[str], source: Source, options: ReadOptions) -> bool:
    """Whether predictions that look like LIBSVM are class:score pairs, as extreme classifiers write them."""
    firsts = [line.split()[0] for line in lines]
    if SHAPE.fullmatch(lines[0]):
        return False
    if options.layout or options.id_column or all(":" in first for first in firsts):
        return options.layout != "list"
    if all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts):
        raise HmlcError(
            f"{source.name} could hold a row's id and class:score pairs, or LIBSVM's label and features; "
            "pass --layout pairs for the first, or --layout list"
        )
    return False
