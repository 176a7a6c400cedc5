"""A trained model as one ONNX graph, from resized images or token numbers to the scores of `hmlc predict`."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.maple.inputs import Texts
from hmlc_cli.maple.network.model import Maple, probabilities
from hmlc_cli.maple.network.outputs import carry, pairs_of
from hmlc_cli.maple.pretrained.text import PADDING, TextSpec
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.resources import format_bytes, thread_count

OPSET = 18  # the first in which a scatter can keep the largest value
TOLERANCE = 2e-3
_MOST_BYTES = 2**31 - 2**24  # of one protocol buffer, less room for the graph


class _Scorer(nn.Module):
    """`Maple.scores` in operations that ONNX has."""

    lineage: Tensor

    def __init__(self, model: Maple) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("lineage", pairs_of(model.hierarchy.lineage[model.outputs.classes]))

    def forward(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        logits = self.model(inputs if mask is None else torch.where(mask > 0, inputs, PADDING))
        own = probabilities(logits, self.model.single).float()
        return carry(own, self.lineage, len(self.model.hierarchy), "amax")


def export_onnx(file: ModelFile) -> bytes:
    """The graph, once ONNX Runtime has been seen to agree with PyTorch on it."""
    model = restore_model(file).requires_grad_(False)
    if (size := sum(value.nbytes for value in model.state_dict().values())) > _MOST_BYTES:
        raise HmlcError(f"{file.name} has {format_bytes(size)} of weights, and an ONNX file holds 2 GB")
    sample, is_text = _sample_input(model), model.settings.input == "text"
    named = {"images": sample}
    if is_text:
        named = {"input_ids": sample.clamp(min=0), "attention_mask": (sample != PADDING).long()}
    with _quietly():
        try:
            program = torch.onnx.export(
                _Scorer(model).eval(),
                tuple(values[:2] for values in named.values()),
                input_names=list(named),
                output_names=["scores"],
                dynamic_shapes=({0: "rows", 1: "tokens"},) * 2 if is_text else ({0: "rows"},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
            raise HmlcError(f"{file.name}: PyTorch cannot write this network as ONNX ({cause})") from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # tracebacks, with the paths of this installation
    program.model.metadata_props.update(_metadata(model, file))
    graph = program.model_proto.SerializeToString()
    if not (gap := abs(_run(graph, named) - model.scores(model(sample))).max()) <= TOLERANCE:
        raise HmlcError(f"{file.name}: ONNX Runtime's scores differ by {gap:.2g}; upgrade torch")
    return graph


def _sample_input(model: Maple) -> Tensor:
    """Three rows of made-up input."""
    spec = model.encoder.spec
    if isinstance(spec, TextSpec):
        texts = Texts(["a few words", "some more words than that", "one"], range(3), spec, spec.longest)
        return next(texts.load([range(3)]))
    encoder: Any = model.encoder
    noise = torch.randn(3, spec.channels, 4, 4, generator=torch.Generator().manual_seed(0))
    return encoder.mean + encoder.std * nn.functional.interpolate(noise, spec.image_size, mode="bilinear")


def _metadata(model: Maple, file: ModelFile) -> dict[str, str]:
    spec, rule = model.encoder.spec, file.rule()
    values = {"classes": model.hierarchy.names, "digest": file.root_attrs.get("digest"), "paths": rule.paths}
    values |= {"threshold": rule.threshold, "thresholds": np.asarray(rule.thresholds).tolist()}
    if isinstance(spec, TextSpec):
        length = min(model.settings.text_length, spec.longest)
        values |= {"input": "text", "tokenizer": spec.tokenizer, "prefix": spec.prefix, "text_length": length}
    else:
        values |= {"input": "measurements" if spec.measured else "rgb", "image_size": spec.image_size}
        values |= {"bands": model.bands, "white_level": model.settings.white_level}
    return {key: json.dumps(value) for key, value in values.items()}


def _run(graph: bytes, inputs: dict[str, Tensor]) -> np.ndarray:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = thread_count(), 3
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return session.run(None, {name: values.numpy() for name, values in inputs.items()})[0]


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter has much to say about its own workings."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
