"""A full choice of ML-MG's settings, and the commands that repeat it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from hmlc_cli.graph.instances import GraphSettings
from hmlc_cli.mlmg.solve import ModelSettings

OF_GRAPH = ("scale", "k", "balance")


@dataclass(frozen=True)
class Recipe:
    model: ModelSettings
    graph: GraphSettings | None = None  # None keeps the file's graph
    ensemble: bool = False  # learn the prior from the features

    def get(self, name: str) -> object:
        return getattr(self if name == "ensemble" else self.graph if name in OF_GRAPH else self.model, name)

    def changed(self, **values: object) -> Recipe:
        """The same but for some settings, of whichever part has them."""
        recipe = self
        for name, value in values.items():
            change: dict = {name: value}
            if name in OF_GRAPH:
                assert recipe.graph is not None
                change = {"graph": replace(recipe.graph, **change)}
            elif name != "ensemble":
                change = {"model": replace(recipe.model, **change)}
            recipe = replace(recipe, **change)
        return recipe

    def commands(self, refit: bool, seed: int) -> str:
        """The pipe that solves with these settings and no search."""
        model, usual = self.model, ModelSettings()
        words = [f"hmlc solve-mlmg --beta {model.beta:g} --gamma {model.gamma:g}"]
        for name in ("positive_weight", "negative_weight", "class_neighbors", "prior_weight", "calibration"):
            if getattr(model, name) != getattr(usual, name):
                words.append(f"--{name.replace('_', '-')} {getattr(model, name)}")
        flags = {"--no-hierarchy": not model.use_hierarchy, "--fill": model.fill, "--ensemble": self.ensemble}
        words += [flag for flag, on in (flags | {"--refit": refit, f"--seed {seed}": seed}).items() if on]
        if self.graph is not None:
            more = " --balance" * self.graph.balance + (f" --seed {seed}" if seed else "")
            words.insert(
                0, f"hmlc knn-graph -k {self.graph.k} --scale {self.graph.scale} --impute mean{more} |"
            )
        return " ".join(words)
