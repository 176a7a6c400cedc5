"""The classes of a stored file, with their names and their hierarchy."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from hmlc_cli.data.container import Container
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy


class ClassFile(Container):
    @property
    def n_classes(self) -> int:
        return self.shape("classes")[0]

    @cached_property
    def classes(self) -> list[str]:
        return self.read_strings("classes")

    def class_names(self) -> list[str]:
        """What people call each class: the name given for its code, or else the class itself."""
        names = self.named_codes()
        return [names.get(code, code) for code in self.classes]

    def named_codes(self) -> dict[str, str]:
        """Every name that was given for a code, whether or not the code is a class."""
        if not self.has("class_names"):
            return {}
        codes, names = (self.read_strings(f"class_names/{part}") for part in ("classes", "names"))
        return dict(zip(codes, names, strict=True))

    def hierarchy(self, described: bool = False) -> Hierarchy:
        """The hierarchy over `classes`, in their order; all singletons if the file has none.

        `described` also parses /hierarchy/yaml, for edge kinds, codes, aliases and namespaces.
        """
        document = Hierarchy(self.classes)
        if self.has("hierarchy/yaml") and (described or not self.has("hierarchy/edges")):
            from hmlc_cli.hierarchy.document import parse_hierarchy

            text = self.read_strings("hierarchy/yaml")[0]
            document = parse_hierarchy(text, f"{self.name}: /hierarchy/yaml").over(self.classes)
        if not self.has("hierarchy/edges"):
            return document
        edges = self.read("hierarchy/edges")
        if edges.size and (edges.ndim != 2 or edges.shape[1] != 2 or (edges != np.round(edges)).any()):
            raise self.error("hierarchy/edges", "must be e x 2 integers: (parent, child) class indices")
        try:
            return Hierarchy(self.classes, edges, document.info, document.name, document.source)
        except HmlcError as error:
            raise HmlcError(f"{self.name}: {error}") from None

    def whole_hierarchy(self) -> Hierarchy:
        """The described hierarchy, with the branches that were left out for holding none of the classes."""
        if not self.has("hierarchy/whole"):
            return self.hierarchy(described=True)
        from hmlc_cli.hierarchy.document import parse_hierarchy

        return parse_hierarchy(self.read_strings("hierarchy/whole")[0], f"{self.name}: /hierarchy/whole")

    def set_classes(self, classes: Sequence[str]) -> None:
        """Rename or resize the classes; the caller then replaces every array that has a class axis."""
        self.put("classes", list(classes), self.attrs("classes"))
        self.classes = list(classes)

    def set_class_names(self, names: Mapping[str, str]) -> None:
        """Names for class codes, also for those that a hierarchy may add later."""
        self.put("class_names/classes", list(names))
        self.put("class_names/names", list(names.values()))

    def describe_hierarchy(self, hierarchy: Hierarchy, whole: Hierarchy) -> None:
        """Store the hierarchy's document, and that of the `whole` one if it was cut from a larger."""
        from hmlc_cli.hierarchy.document import dump_hierarchy

        self.put("hierarchy/yaml", dump_hierarchy(hierarchy))
        self.drop("hierarchy/whole")
        if len(whole) > len(hierarchy):
            self.put("hierarchy/whole", dump_hierarchy(whole))
