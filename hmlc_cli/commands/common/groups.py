"""Flags that belong together, declared once as a dataclass and handed to a command as one object."""

import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, is_dataclass
from inspect import Parameter, signature
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from typer.models import OptionInfo

from hmlc_cli import settings
from hmlc_cli.commands.common import history


@dataclass(frozen=True)
class Flags:
    """In `Annotated[dict[str, Any], Flags(kind)]`: a flag for each setting, and a dict of those given."""

    kind: type
    omit: Collection[str] = ()
    defaults: bool = True  # False where a preset may change them

    @property
    def declared(self) -> dict[str, settings.Setting]:
        return {key: about for key, about in settings.declared(self.kind).items() if key not in self.omit}

    def parameters(self) -> dict[str, Parameter]:
        found = {}
        for key, about in self.declared.items():
            typed = about.kind is bool or get_origin(about.kind) is Literal
            metavar = None if typed else about.metavar or ("N" if about.kind is int else "X")
            default = about.default if self.defaults else None
            names = about.flags or ([_flag(key, about)] if default is False else [])
            option = typer.Option(*names, help=about.help, metavar=metavar)
            kind: Any = Annotated[(about.kind if typed else str) | None, option]
            found[key] = Parameter(key, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        return found

    def given(self, values: Mapping[str, Any]) -> dict[str, Any]:
        keys = history.given(*self.declared)
        return settings.parse(self.kind, {key: values[key] for key in keys}, "{flag} {value}")

    def words(self, values: Mapping[str, Any], always: Collection[str] = ()) -> str:
        """The flags that give these values, but for those that have their default."""
        words = []
        for key, about in self.declared.items():
            if values[key] != about.default or key in always:
                on, _, off = _flag(key, about).partition("/")
                words += (
                    [on if values[key] else off]
                    if about.kind is bool
                    else [on, settings.as_text(values[key])]
                )
        return shlex.join(words)


def flags_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    """A command's parameters, with the flags of each group among them in its place."""
    flags: dict[str, Parameter] = {}
    for name, parameter in signature(function, eval_str=True).parameters.items():
        if group := _group(parameter):
            flags |= group.parameters() if isinstance(group, Flags) else flags_of(group)
        else:
            flags[name] = parameter.replace(kind=Parameter.KEYWORD_ONLY)
            if isinstance(info := parameter.default, OptionInfo) and not info.param_decls:
                flag = name.rstrip("_").replace("_", "-")
                has_off = info.default is not False and bool in (
                    parameter.annotation,
                    *get_args(parameter.annotation),
                )
                info.param_decls = [f"--{flag}/--no-{flag}" if has_off else f"--{flag}"]
    return flags


def call_with_flags(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Call it with the values of its `flags_of`, gathered into their groups."""
    arguments = {}
    for name, parameter in signature(function, eval_str=True).parameters.items():
        if group := _group(parameter):
            arguments[name] = (
                group.given(values) if isinstance(group, Flags) else call_with_flags(group, values)
            )
        else:
            arguments[name] = values[name]
    return function(**arguments)


def _group(parameter: Parameter) -> Any:
    kind = parameter.annotation
    if isinstance(kind, type) and is_dataclass(kind):
        return kind
    return next((part for part in get_args(kind) if isinstance(part, Flags)), None)


def _flag(key: str, about: settings.Setting) -> str:
    return about.flags[0] if about.flags else f"--{key.replace('_', '-')}"
