"""Writing a trained network as a model folder, and reading its weights back."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import torch
from safetensors.torch import load, save

from heartread.files import replacing, write_text
from heartread.formats import blamed_on
from heartread.models import Card, Model
from heartread.models.model import CARD, GRAPH, WEIGHTS
from heartread.networks.registry import Network
from heartread.training.loop import Weights


def save_model(network: Network, card: Card, folder: Path) -> Model:
    graph = _to_onnx(network)
    # The card goes last: without one, a half-written folder is no model.
    (folder / CARD).unlink(missing_ok=True)
    with replacing(folder / GRAPH) as scratch:
        onnx.save(graph, scratch)
    with replacing(folder / WEIGHTS) as scratch:
        weights = network.state_dict().items()
        stored = {n: (t.half() if _fits_half(t) else t).contiguous() for n, t in weights}
        scratch.write_bytes(save(stored))  # `save_file` would make a file that only we can read
    return save_card(card, folder)


def save_card(card: Card, folder: Path) -> Model:
    write_text(folder / CARD, card.model_dump_json(indent=1) + "\n")
    return Model(folder)


def with_scores(model: Model, scores: dict[str, float | None]) -> Model:
    return save_card(model.card.model_copy(update={"scores": scores}), model.folder)


def load_weights(model: Model) -> Weights:
    with blamed_on(model.folder / WEIGHTS):
        return load((model.folder / WEIGHTS).read_bytes())


def _fits_half(tensor: torch.Tensor) -> bool:
    """Whether half precision would save space and lose nothing."""
    return tensor.numel() > 1000 and torch.equal(tensor.half().to(tensor), tensor)


def _to_onnx(network: Network) -> onnx.ModelProto:
    examples = network.example_inputs()
    with _quiet_exporter():
        program = torch.onnx.export(
            network.eval(),
            tuple(tensor for tensor, _ in examples.values()),
            input_names=list(examples),
            output_names=list(network.outputs),
            dynamic_shapes=tuple(axes for _, axes in examples.values()),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter notes stack traces here, which hold the trainer's file paths.
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info]
    for part in parts:
        part.ClearField("metadata_props")
    for weights in graph.initializer:
        values = onnx.numpy_helper.to_array(weights)
        if weights.data_type == onnx.TensorProto.FLOAT and _fits_half(torch.tensor(values)):
            name, stored = weights.name, f"{weights.name}.half"
            weights.CopyFrom(onnx.numpy_helper.from_array(values.astype("float16"), stored))
            cast = onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
    return model


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
