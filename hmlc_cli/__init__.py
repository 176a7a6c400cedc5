"""Hierarchical multi-label classification with missing labels.

`__all__` is the public Python API, which man/python.md describes. Each name is imported at its first use.
"""

import importlib
import logging
from typing import Any

__version__ = "0.2.0"

_EXPORTS = {
    "errors": ["HmlcError"],
    "estimator": ["Classifier", "load_model"],
    "hierarchy.dag": ["Hierarchy"],
    "reading.vocabularies.load": ["load_hierarchy"],
    "workflows.importing.request": ["read"],
    "data.datafile": ["DataFile"],
    "data.attach": ["attach_hierarchy"],
    "data.labels": ["complete_labels"],
    "data.mask": ["mask_labels", "coarsen_labels", "keep_positives"],
    "data.split": ["keep_shots", "split_rows"],
    "graph.settings": ["GraphSettings"],
    "graph.instances": ["build_graph"],
    "mlmg.problem": ["Problem", "Solution"],
    "mlmg.settings": ["ModelSettings", "SolverSettings"],
    "mlmg.solve": ["solve"],
    "workflows.solving": ["Recipe", "solve_file"],
    "workflows.updating.update": ["update"],
    "workflows.cohere": ["cohere"],
    "workflows.scoring.api": ["score", "ap", "auprc", "auprc_macro"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_MODULE_OF)

# Library code reports through logging; the command line attaches the handler that prints.
logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
