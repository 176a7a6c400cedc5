"""A trained model as one ONNX graph, from resized images to the scores that `hmlc predict` gives."""

from __future__ import annotations

import importlib.util
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.bands import read_bands
from hmlc_cli.maple.network.model import Maple, probabilities
from hmlc_cli.maple.storage import restore_model
from hmlc_cli.resources import format_bytes, thread_count

OPSET = 18  # the first in which a scatter can keep the largest value
TOLERANCE = 2e-3
_MOST_BYTES = 2**31 - 2**24  # of one protocol buffer, less room for the graph


class _Scorer(nn.Module):
    """`Maple.scores` in operations that ONNX has."""

    sources: Tensor
    targets: Tensor

    def __init__(self, model: Maple) -> None:
        super().__init__()
        self.model = model
        pairs = [
            (position, above)
            for position, output in enumerate(model.outputs.classes)
            for above in model.hierarchy.with_ancestors([output])
        ]
        for name, column in zip(("sources", "targets"), torch.tensor(pairs).T, strict=True):
            self.register_buffer(name, column.contiguous())

    def forward(self, images: Tensor) -> Tensor:
        own = probabilities(self.model(images), self.model.single).float()[:, self.sources]
        scores = own.new_zeros(own.shape[0], len(self.model.hierarchy))
        return scores.scatter_reduce(1, self.targets.expand_as(own), own, "amax")


def export_onnx(file: ModelFile) -> bytes:
    """The graph, once ONNX Runtime has been seen to agree with PyTorch on it."""
    if missing := [name for name in ("onnxscript", "onnxruntime") if importlib.util.find_spec(name) is None]:
        raise HmlcError(f"ONNX export needs more packages; run: pip install {' '.join(missing)}")
    model = restore_model(file).requires_grad_(False)
    if (size := sum(value.nbytes for value in model.state_dict().values())) > _MOST_BYTES:
        raise HmlcError(f"{file.name} has {format_bytes(size)} of weights, and an ONNX file holds 2 GB")
    encoder, side = model.encoder, model.encoder.spec.image_size
    noise = torch.randn(3, encoder.spec.channels, 4, 4, generator=torch.Generator().manual_seed(0))
    images = encoder.mean + encoder.std * nn.functional.interpolate(noise, (side, side), mode="bilinear")
    with _quietly():
        try:
            program = torch.onnx.export(
                _Scorer(model).eval(),
                (images[:2],),
                input_names=["images"],
                output_names=["scores"],
                dynamic_shapes=({0: "rows"},),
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
    program.model.metadata_props.update(_metadata(file, model))
    graph = program.model_proto.SerializeToString()
    if not (gap := abs(_run(graph, images) - model.scores(model(images))).max()) <= TOLERANCE:
        raise HmlcError(
            f"{file.name}: ONNX Runtime's scores differ by {gap:.2g}; upgrade torch and onnxscript"
        )
    return graph


def _metadata(file: ModelFile, model: Maple) -> dict[str, str]:
    spec = model.encoder.spec
    values = {
        "classes": model.hierarchy.names,
        "threshold": file.root_attrs.get("threshold"),
        "image_size": spec.image_size,
        "input": "measurements" if spec.measured else "rgb",
        "bands": read_bands(file.attrs("preprocessing").get("bands")),
        "white_level": model.settings.white_level,
        "digest": file.root_attrs.get("digest"),
    }
    return {key: json.dumps(value) for key, value in values.items()}


def _run(graph: bytes, images: Tensor) -> np.ndarray:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = thread_count(), 3
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return session.run(None, {"images": images.numpy()})[0]


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter has much to say about its own workings."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
