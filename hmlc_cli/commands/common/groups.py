"""Flags that belong together, declared once as a dataclass and handed to a command as one object."""

import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, is_dataclass
from inspect import Parameter, signature
from typing import Any, Literal, get_args, get_origin

from typer.models import OptionInfo

from hmlc_cli import settings
from hmlc_cli.commands.common import history
from hmlc_cli.commands.common.options import option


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
            is_choice = about.kind is bool or get_origin(about.kind) is Literal
            typed = is_choice and not (about.parser or about.is_list)
            metavar = None if typed else about.metavar or ("N" if about.kind is int else "X")
            default = about.default if self.defaults and not about.is_list else None
            kind: Any = list[str] if about.is_list else about.kind if typed else str
            flag = option(default, about.help, metavar, *about.flags)
            found[key] = _named(Parameter(key, Parameter.KEYWORD_ONLY, default=flag, annotation=kind | None))
        return found

    def given(self, values: Mapping[str, Any]) -> dict[str, Any]:
        keys = history.given(*self.declared)
        return settings.parse(self.kind, {key: values[key] for key in keys}, "{flag} {value}")

    def words(self, values: Mapping[str, Any], always: Collection[str] = ()) -> str:
        """The flags that give these values, but for those that have their default."""
        words = []
        for key, about in self.declared.items():
            if values[key] != about.default or key in always:
                on, _, off = (about.flags or [f"--{key.replace('_', '-')}"])[0].partition("/")
                switch = on if values[key] else off
                words += [switch] if about.kind is bool else [on, settings.as_text(values[key])]
        return shlex.join(words)


def flags_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    """A command's parameters, with the flags of each group among them in its place."""
    flags: dict[str, Parameter] = {}
    for name, parameter in signature(function, eval_str=True).parameters.items():
        if group := _group(parameter):
            flags |= group.parameters() if isinstance(group, Flags) else flags_of(group)
        else:
            flags[name] = _named(parameter.replace(kind=Parameter.KEYWORD_ONLY))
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


def _named(parameter: Parameter) -> Parameter:
    """Name the flag of an `option`. Only a switch that is not off already has a --no- form."""
    info, flag = parameter.default, parameter.name.rstrip("_").replace("_", "-")
    if isinstance(info, OptionInfo) and not info.param_decls:
        has_off = parameter.annotation in (bool, bool | None) and info.default is not False
        info.param_decls = [f"--{flag}/--no-{flag}" if has_off else f"--{flag}"]
    return parameter


def _group(parameter: Parameter) -> Any:
    kind = parameter.annotation
    if isinstance(kind, type) and is_dataclass(kind):
        return kind
    return next((part for part in get_args(kind) if isinstance(part, Flags)), None)
