"""Share exported ONNX graphs between tests. Tracing a network takes up to 15 s."""

import hashlib
import os

import numpy as np
import onnx
import onnx_ir
import torch

from heartread.files import replacing

_export = torch.onnx.export


def export_with_cache(cache_directory, network, inputs, **options):
    """Replace `torch.onnx.export`: trace each built-in architecture once, then swap its weights."""
    if not type(network).__module__.startswith("heartread."):
        return _export(network, inputs, **options)
    key = repr((type(network), network.config, options["input_names"], options["output_names"]))
    path = cache_directory / f"{hashlib.sha256(key.encode()).hexdigest()}.onnx"
    if not path.exists():
        # Optimization folds weights into constants, so it follows the swap.
        traced = _export(network, inputs, optimize=False, **options)
        with replacing(path) as temporary_path:
            onnx.save(traced.model_proto, temporary_path)
    program = torch.onnx.ONNXProgram(onnx_ir.load(path), None)
    tensors = dict(network.named_parameters()) | dict(network.named_buffers())
    names = tensors.keys() & program.model.graph.initializers.keys()
    program.apply_weights({name: tensors[name].detach() for name in names})
    program.optimize()
    assert_outputs_match(program, network, dict(zip(options["input_names"], inputs, strict=True)))
    return program


def assert_outputs_match(program, network, inputs):
    """Fail if the cached graph depends on state that the cache key omits."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    import onnxruntime

    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    outputs = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    for actual, expected in zip(outputs, network(*inputs.values()), strict=True):
        np.testing.assert_allclose(actual, expected.detach(), atol=2e-3, rtol=1e-3)
