"""Moves the person networks' weights between PyTorch and 8-bit ONNX files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from surveil.core.arrays import Array
from surveil.detectors.people.model import MODEL_FILE, PersonModel
from surveil.detectors.people.networks import INPUT_NAME, PADDING, PROPOSAL_FILE, REFINEMENT_FILE
from surveil.errors import ModelError
from surveil.training.export import export
from surveil.training.folding import unfolded
from surveil.training.layers import Layer
from surveil.training.people.modules import PIXEL_DEVIATION, PersonModules, ProposalModule, RefinementModule

TENSOR_NAMES = (INPUT_NAME, "people")


def export_in_8_bits(
    network: nn.Module, batches: Sequence[Array], path: Path, free_axes: Sequence[int]
) -> None:
    """As `export` does, with the pictures' bytes as the first layer's input."""
    partial = path.with_suffix(".partial")
    for batch in batches:
        batch[0, 0, 0, :2] = 0, 255  # So that the first layer is quantised for exactly the range of a byte.
    export(network, batches, partial, TENSOR_NAMES, free_axes)
    model = onnx.load(partial)
    _take_bytes(model.graph)
    onnx.save(model, partial, format="protobuf")
    partial.replace(path)


def load_modules(directory: Path) -> PersonModules:
    """Rebuild a trained model's convolutional networks, with the sizes that its files have."""
    paths = directory / PROPOSAL_FILE, directory / REFINEMENT_FILE
    proposal_graph, refinement_graph = graphs = [onnx.load(path).graph for path in paths]
    _, height, width, _ = (axis.dim_value for axis in refinement_graph.input[0].type.tensor_type.shape.dim)
    proposal = ProposalModule(
        *(_get_channel_count(proposal_graph, name) for name in ("middle.0", "coarse.0", "merged_middle.0"))
    )
    refinement = RefinementModule((width, height), _get_channel_count(refinement_graph, "hidden"))
    for module, graph, path in zip((proposal, refinement), graphs, paths, strict=True):
        _load_weights(module, graph, path)
    return PersonModules(proposal, refinement, PersonModel.load(directory / MODEL_FILE).crop_geometry)


def _get_channel_count(graph: onnx.GraphProto, layer_name: str) -> int:
    """Return the number of outputs of the layer whose name is `layer_name`, or 1 if there is none."""
    names = {
        node.input[3]
        for node in graph.node
        if node.op_type == "QLinearConv" and f"/{layer_name}/" in node.name
    }
    return next((tensor.dims[0] for tensor in graph.initializer if tensor.name in names), 1)


def _load_weights(network: nn.Module, graph: onnx.GraphProto, path: Path) -> None:
    """Each layer's normalisation has been folded into its weights, so it becomes a plain bias."""
    stored = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    *nodes, last = (node.input for node in graph.node if node.op_type in ("QLinearConv", "Conv"))
    layers = [module for module in network.modules() if isinstance(module, Layer)]
    first, (_, _, _, name, scales, *_, bias) = layers[0].conv, nodes[0]
    stored[name] = torch.tensor(unfolded(stored[name].numpy(), first.weight.shape, int(first.padding[1])))
    stored |= {each: stored[each][: first.out_channels] for each in (scales, bias)}
    if [stored[node[3]].shape for node in nodes] != [layer.conv.weight.shape for layer in layers]:
        raise ModelError(f"{path}: this release trains a network of another shape. Train without --from.")
    for layer, (_, input_scale, _, weights, scales, *_, bias) in zip(layers, nodes, strict=True):
        layer.conv.load_state_dict({"weight": stored[weights] * stored[scales][:, None, None, None]})
        layer.bn.eval().bias.data = stored[bias] * stored[scales] * stored[input_scale]
    network.get_submodule("last").load_state_dict({"weight": stored[last[1]], "bias": stored[last[2]]})


def _take_bytes(graph: onnx.GraphProto) -> None:
    """A picture's bytes are already its 8-bit form, so drop their way through floating point and back."""
    first = next(n for n, node in enumerate(graph.node) if node.op_type == "QuantizeLinear")
    _, scale, zero = graph.node[first].input
    start = helper.make_node("Transpose", [INPUT_NAME], list(graph.node[first].output), perm=[0, 3, 1, 2])
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed([start if n == first else node for n, node in enumerate(graph.node)]):
        if needed & set(node.output):
            kept.append(node)
            needed |= set(node.input)
    del graph.node[:]
    graph.node.extend(reversed(kept))
    values: dict[str, Array] = {
        scale: np.array(1 / PIXEL_DEVIATION, np.float32),
        zero: np.array(PADDING, np.uint8),
    }
    for tensor in graph.initializer:
        if tensor.name in values:
            tensor.CopyFrom(numpy_helper.from_array(values[tensor.name], tensor.name))
