"""What every model file has, whatever its `kind`: classes, a hierarchy and a decision rule."""

from __future__ import annotations

from typing import Self

from hmlc_cli.data.classes import ClassFile
from hmlc_cli.data.rules import Rule, without_rule
from hmlc_cli.data.upgrade import upgrade
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy


class ModelFile(ClassFile):
    """The method that `kind` names stores all else that it needs beside these."""

    FORMAT = "hmlc-model"

    @classmethod
    def create(cls, kind: str, hierarchy: Hierarchy) -> Self:
        file = cls("model")
        file.root_attrs["kind"] = kind
        file.put_hierarchy(hierarchy)
        file.put_rule(Rule())
        return file

    def validate(self) -> None:
        upgrade(self)
        if not isinstance(self.root_attrs.get("kind"), str):
            raise HmlcError(f"{self.name} has no root attribute `kind`; make the model again")

    @property
    def kind(self) -> str:
        return self.root_attrs["kind"]

    def rule(self) -> Rule:
        return Rule.of(self.root_attrs) or Rule()

    def put_rule(self, rule: Rule) -> None:
        self.root_attrs = without_rule(self.root_attrs) | rule.attrs()
