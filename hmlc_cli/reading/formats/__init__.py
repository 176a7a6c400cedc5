"""Step 2: which format an input has, and its content as a `Table`.

A format is a module here, named in `FORMATS`, with two functions:

    matches(source, options) -> bool      usually a test of `source.first_lines` or `source.head`
    parse(source, options) -> Table

One that says by itself what is a label and what a feature has, in place of `parse`,

    read(source, options, role, with_inputs) -> Matrices

One that can hold a bare list of ids or classes also has ``names(source, what) -> list[str]``.
"""

from importlib import import_module

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.named import Matrices
from hmlc_cli.reading.opening import Frame, Source, Spec, open_source
from hmlc_cli.reading.options import DEFAULTS, ReadOptions, Role
from hmlc_cli.reading.table import Table

# The first that matches reads the input. Each is imported only when its turn comes.
FORMATS = (
    "tagprop",
    "arrays",
    "data_file",
    "archives",
    "frames",
    "parquet",
    "xlsx",
    "arff",
    "mulan",
    "gaf",
    "fasta",
    "fasttext",
    "annif",
    "coco",
    "label_studio",
    "json",
    "libsvm",
    "delimited",
)


def recognise(source: Source, options: ReadOptions = DEFAULTS) -> str:
    """The name of the input's format. Text that is no other is "delimited"."""
    return next(name for name in FORMATS if import_module(f"{__name__}.{name}").matches(source, options))


def parse(
    source: Source, options: ReadOptions = DEFAULTS, role: Role = "labels", with_inputs: bool = False
) -> Table | Matrices:
    """The input's table. An array file gives what `role` asks for instead, and `with_inputs` its features."""
    module = import_module(f"{__name__}.{recognise(source, options)}")
    if hasattr(module, "read"):
        return module.read(source, options, role, with_inputs)
    return module.parse(source, options)


def read_table(spec: Spec | Frame, options: ReadOptions = DEFAULTS) -> Table:
    """A table of anything but labels, such as classes, groups or edges."""
    source = open_source(spec)
    name = recognise(source, options)
    if source.kind == "text" and name != "json":  # a table that merely resembles a file of labels
        name = "delimited"
    module = import_module(f"{__name__}.{name}")
    if not hasattr(module, "parse"):
        raise HmlcError(f"{source.name} holds arrays, but a table is needed here")
    return module.parse(source, options)


def read_names(source: Source, what: str) -> list[str] | None:
    """The "ids" or "classes" in an array, a JSON list or Mulan's XML; None for a table or plain lines."""
    module = import_module(f"{__name__}.{recognise(source)}")
    return module.names(source, what) if hasattr(module, "names") else None
