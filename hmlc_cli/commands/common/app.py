"""The `hmlc` entry point: finds the subcommands, adds the common options, and maps errors to statuses."""

import copy
import functools
import gc
import importlib
import inspect
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from hmlc_cli import __version__, commands
from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.checks import check_command_line
from hmlc_cli.commands.common.groups import call_with_flags, flags_of
from hmlc_cli.commands.common.options import Seed, option
from hmlc_cli.errors import HmlcError, UsageError, unknown
from hmlc_cli.reading.opening import encodings
from hmlc_cli.resources import limit_threads

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
JOBS = {
    "Core commands": "import split train predict score export info update",
    "Fill in missing labels over a graph": "knn-graph solve-mlmg complete-labels",
    "Images and pretrained networks": "embed train-maple fetch check-node",
    "Review labels and scores": "audit amend decide explain cohere",
    "Compare methods": "cross-validate baseline mask experiment compare plot",
}
READ_NO_TEXT = ("check-node", "embed", "example", "export", "merge")  # so take no --encoding


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hmlc {__version__}")
        raise typer.Exit


def root(
    threads: int | None = option(
        None,
        "CPU threads. Default: SLURM_CPUS_PER_TASK, else OMP_NUM_THREADS, else the allowed CPUs (<= 8).",
        "N",
        min=1,
    ),
    quiet: bool = option(False, "Show only warnings and errors.", None, "--quiet", "-q"),
    verbose: bool = option(False, "Show details, and tracebacks.", None, "--verbose", "-v"),
    version: bool = option(False, "Show the version.", callback=_show_version, is_eager=True),
) -> None:
    """Hierarchical multi-label classification with missing labels.

    One HDF5 data file flows through a pipe of commands. Each reads a file or stdin, and writes to -o or
    stdout. `hmlc COMMAND --help` describes one.

    \b
    Examples:
      hmlc example digits | hmlc mask --missing 0.6 | hmlc knn-graph | hmlc solve-mlmg | hmlc score
    """


def _subcommand(
    context: typer.Context,
    encoding: list[str] | None = option(
        None, "The encoding of the text files that are read, or as FILE=NAME of one of them.", "NAME"
    ),
    seed: Seed = 0,
) -> None:
    """What a subcommand takes besides its own flags and those of `root`."""


COMMON_OPTIONS = flags_of(_subcommand) | flags_of(root)


def command_modules() -> dict[str, str]:
    """Each subcommand's name and its module under `hmlc_cli.commands`."""
    files = os.listdir(commands.__path__[0])
    modules = [file.removesuffix(".py") for file in files if file.endswith(".py") and file[0] not in "_."]
    return {module.rstrip("_").replace("_", "-"): module for module in sorted(modules)}


def _function(name: str) -> Callable[..., None]:
    return importlib.import_module(f"{commands.__name__}.{command_modules()[name]}").command


def _help(name: str) -> str:
    """A paragraph that starts with \\b keeps its line breaks."""
    return inspect.cleandoc(_function(name).__doc__ or "").replace("\n\nExamples:\n", "\n\n\b\nExamples:\n")


def _with_common_options(name: str, function: Callable[..., None]) -> Callable[..., None]:
    own = flags_of(function)
    flags = own | {flag: parameter for flag, parameter in COMMON_OPTIONS.items() if flag not in own}
    if name in READ_NO_TEXT:
        del flags["encoding"]

    @functools.wraps(function)
    def run(**values: Any) -> None:
        context = values["context"]
        before = context.find_root().params  # common options may also come before the subcommand
        quiet, verbose = (values[flag] or before.get(flag) for flag in ("quiet", "verbose"))
        console.start(f"hmlc {context.info_name}", quiet, verbose)
        limit_threads(values["threads"] or before.get("threads"))
        history.begin(context, [*own, "encoding"])
        check_command_line(context)
        with encodings(values.get("encoding")):
            call_with_flags(function, values)

    run.__signature__ = inspect.Signature(list(flags.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {flag: parameter.annotation for flag, parameter in flags.items()}
    return run


class Command(TyperCommand):
    """Refuses two values for an option that takes one, where the parser would drop the first in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        single = [p for p in self.params if p.param_type_name == "option" and not p.multiple]
        gathering = copy.copy(self)
        gathering.params = [copy.copy(parameter) for parameter in self.params]
        for parameter in gathering.params:
            parameter.multiple = parameter.param_type_name == "option"
        given = gathering.make_parser(ctx).parse_args(list(args))[0]
        for flag in single:
            if len(set(given.get(flag.name or "") or ())) > 1:
                ctx.fail(f"{'/'.join(flag.opts + flag.secondary_opts)} is given twice; give it once")
        return super().parse_args(ctx, args)


class LazyGroup(TyperGroup):
    """Builds only the subcommand that is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(command_modules())

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in command_modules():
            return None
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        declare = single.command(cmd_name, cls=Command, help=_help(cmd_name), context_settings=SETTINGS)
        declare(_with_common_options(cmd_name, _function(cmd_name)))
        return typer.main.get_command(single)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in command_modules() and not ctx.resilient_parsing:
            ctx.fail(unknown("command", args[0], command_modules()))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        listed = " ".join(JOBS.values()).split()
        others = " ".join(name for name in command_modules() if name not in listed)
        for job, names in (JOBS | {"Other commands": others}).items():
            with formatter.section(job):
                formatter.write_dl([(f"{name:15}", _help(name).split("\n")[0]) for name in names.split()])


app = typer.Typer(
    cls=LazyGroup, callback=root, rich_markup_mode=None, context_settings=SETTINGS, no_args_is_help=True
)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    console.start("hmlc", quiet=False, verbose=False)
    try:
        status = typer.main.get_command(app).main(arguments, "hmlc", standalone_mode=False)
        sys.stdout.flush()
        return status or 0
    except SystemExit as stop:
        closed_pipe = isinstance(stop.__context__, BrokenPipeError)  # typer makes this exit status 1
        return 128 + signal.SIGPIPE if closed_pipe else int(stop.code or 0)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        if not arguments:
            print(error.format_message(), file=sys.stderr)
        else:
            name = context.command_path if context else None
            console.error(error.format_message() + (f"\nsee `{name} --help`" if name else ""), name)
        return error.exit_code
    except Exception as error:
        console.error(_explain(error))
        return 2 if isinstance(error, UsageError) else 1
    finally:
        console.stop()


def _explain(error: Exception) -> str:
    if isinstance(error, HmlcError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"out of memory{f' ({error})' if str(error) else ''}; ask for more memory, or use less data"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}\nthis is a fault in hmlc; --verbose shows where"


def main() -> NoReturn:
    # Leave by an exception, so that a job's time limit leaves no temporary file behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # already reported; keep the interpreter from reporting it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # or Python searches every library's objects for garbage as it leaves, for up to a second
    sys.exit(status)
