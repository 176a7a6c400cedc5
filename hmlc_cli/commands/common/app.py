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
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from hmlc_cli import __version__, commands
from hmlc_cli.commands.common import catalogue, console, history
from hmlc_cli.commands.common.checks import check_command_line
from hmlc_cli.commands.common.groups import call_with_flags, flags_of
from hmlc_cli.commands.common.options import Quiet, Seed, Threads, Verbose
from hmlc_cli.errors import HmlcError, UsageError
from hmlc_cli.reading.opening import encodings
from hmlc_cli.resources import limit_threads

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hmlc {__version__}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
]
Encoding = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="The encoding of the text files that are read, or as FILE=NAME of one of them."
    ),
]
COMMON_OPTIONS = {
    "encoding": (Encoding, None),
    "seed": (Seed, 0),
    "threads": (Threads, None),
    "quiet": (Quiet, False),
    "verbose": (Verbose, False),
    "version": (Version, False),
}


def command_modules() -> dict[str, str]:
    """Each subcommand's name and its module under `hmlc_cli.commands`."""
    files = os.listdir(commands.__path__[0])
    modules = [file.removesuffix(".py") for file in files if file.endswith(".py") and file[0] not in "_."]
    return {module.rstrip("_").replace("_", "-"): module for module in sorted(modules)}


def _function(name: str) -> Callable[..., None]:
    return importlib.import_module(f"{commands.__name__}.{command_modules()[name]}").command


def _with_common_options(name: str, function: Callable[..., None]) -> Callable[..., None]:
    own = flags_of(function)
    added = {"context": (typer.Context, None)} | COMMON_OPTIONS
    if name in catalogue.READ_NO_TEXT:
        del added["encoding"]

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

    parameters = list(own.values()) + [
        inspect.Parameter(flag, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for flag, (annotation, default) in added.items()
        if flag not in own
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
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
        for option in single:
            if len(set(given.get(option.name or "") or ())) > 1:
                ctx.fail(f"{'/'.join(option.opts + option.secondary_opts)} is given twice; give it once")
        return super().parse_args(ctx, args)


class LazyGroup(TyperGroup):
    """Builds only the subcommand that is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(command_modules())

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in command_modules():
            return None
        function = _function(cmd_name)
        # A paragraph that starts with \b keeps its line breaks.
        text = inspect.cleandoc(function.__doc__ or "").replace("\n\nExamples:\n", "\n\n\b\nExamples:\n")
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(cmd_name, cls=Command, help=text, context_settings=SETTINGS)(
            _with_common_options(cmd_name, function)
        )
        return typer.main.get_command(single)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in command_modules() and not ctx.resilient_parsing:
            import difflib

            close = difflib.get_close_matches(args[0], command_modules(), n=1)
            ctx.fail(f"no command {args[0]!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, names in catalogue.by_job(command_modules()).items():
            with formatter.section(job):
                summaries = [(_function(name).__doc__ or "").split("\n")[0] for name in names]
                formatter.write_dl(
                    [(f"{name:15}", text) for name, text in zip(names, summaries, strict=True)]
                )


app = typer.Typer(cls=LazyGroup, rich_markup_mode=None, context_settings=SETTINGS, no_args_is_help=True)


@app.callback()
def root(
    version: Version = False,
    threads: Threads = None,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Hierarchical multi-label classification with missing labels.

    One HDF5 data file flows through a pipe of commands. Each reads a file or stdin, and writes to -o or
    stdout. `hmlc COMMAND --help` describes one.

    \b
    Examples:
      hmlc example digits | hmlc mask --missing 0.6 | hmlc knn-graph | hmlc solve-mlmg | hmlc score
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    console.start("hmlc", quiet=False, verbose=False)
    try:
        return _status_of(arguments)
    finally:
        console.stop()


def _status_of(arguments: Sequence[str]) -> int:
    try:
        try:
            status = typer.main.get_command(app).main(arguments, "hmlc", standalone_mode=False)
        finally:
            console.clear_progress()
        sys.stdout.flush()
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
    return status or 0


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
