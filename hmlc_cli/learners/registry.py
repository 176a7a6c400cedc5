"""The methods by name. A module is imported only when its method is used."""

import importlib
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from hmlc_cli import settings
from hmlc_cli.errors import UsageError, unknown
from hmlc_cli.learners.contract import Learner

METHODS = {
    "auto": "hmlc_cli.learners.auto:Auto",
    "mlmg": "hmlc_cli.learners.mlmg.learner:MlMg",
    "network": "hmlc_cli.learners.network:Network",
    "ensemble": "hmlc_cli.learners.ensemble.learner:EnsembleLearner",
    "sparse": "hmlc_cli.learners.sparse:Sparse",
    "maple": "hmlc_cli.learners.maple:MapleLearner",
    "zero-shot": "hmlc_cli.learners.zero_shot:ZeroShot",
    "c-hmcnn-images": "hmlc_cli.learners.image_rivals:CHmcnnImages",
    "himulcone": "hmlc_cli.learners.image_rivals:HiMulConE",
    "hmi": "hmlc_cli.learners.image_rivals:Hmi",
    "stack": "hmlc_cli.learners.stack:Stack",
    "frequency": "hmlc_cli.learners.baselines.frequency:Frequency",
    "linear": "hmlc_cli.learners.baselines.linear:Linear",
    "svm": "hmlc_cli.learners.baselines.svm:Svm",
    "kernel": "hmlc_cli.learners.baselines.ridge:Kernel",
    "forest": "hmlc_cli.learners.baselines.forest:Trees",
    "leml": "hmlc_cli.learners.rivals.leml:Leml",
    "fasttag": "hmlc_cli.learners.rivals.fasttag:FastTag",
    "mc-pos": "hmlc_cli.learners.rivals.mc_pos:McPos",
    "mlr-gl": "hmlc_cli.learners.rivals.mlr_gl:MlrGl",
    "mlml-exact": "hmlc_cli.learners.rivals.mlml:MlmlExact",
    "mlml-approx": "hmlc_cli.learners.rivals.mlml:MlmlApprox",
    "c-hmcnn": "hmlc_cli.learners.auto:CHmcnn",
    "c-hmcnn-features": "hmlc_cli.learners.rivals.c_hmcnn:OnFeatures",
}


def learner_class(method: str) -> type[Learner]:
    if method not in METHODS:
        raise UsageError(unknown("method", method, METHODS))
    module, name = METHODS[method].split(":")
    return getattr(importlib.import_module(module), name)


def make_learner(method: str, given: Mapping[str, Any] | None = None, config: str | None = None) -> Learner:
    return learner_class(method).configured(given or {}, config)


def method_of(learner: Learner) -> str:
    path = f"{type(learner).__module__}:{type(learner).__qualname__}"
    return next(method for method, registered in METHODS.items() if registered == path)


def describe_methods(methods: Sequence[str] | None = None) -> str:
    """The methods and their settings, for people to read."""
    lines = []
    for method in methods or METHODS:
        learner = make_learner(method)
        lines.append(f"{method}: {(learner.__doc__ or '').splitlines()[0]}")
        lines.append(f"  needs: {' or '.join(learner.needs) or 'only labels'}")
        lines += [*_describe_settings(learner, omit=settings.declared(Learner)), ""]
    lines += ["Every method also takes:", *_describe_settings(Learner(), omit={})]
    return "".join(textwrap.fill(line, 110, subsequent_indent=" " * 34) + "\n" for line in lines)


def _describe_settings(learner: Learner, omit: Mapping[str, Any]) -> Iterator[str]:
    for key, about in settings.declared(type(learner)).items():
        text = f"  {key}={settings.as_text(settings.values(learner)[key])}".ljust(32) + f"  {about.help}"
        if get_origin(about.kind) is Literal:
            text += f" One of {', '.join(get_args(about.kind))}."
        if about.grid:
            text += f" Unless given, chosen among {', '.join(map(settings.as_text, about.grid))}."
        if key not in omit:
            yield text
