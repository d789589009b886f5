"""Rewrites an 8-bit network's first layer to take four pixels as one of twelve channels. The results stay.

ONNX Runtime's quick convolution needs a multiple of four channels. With three, that one layer takes a quarter
of a network's time. The picture's width must be a multiple of four.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from surveil.core.arrays import Array

GROUP = 4


def fold_first_layer(graph: onnx.GraphProto) -> None:
    at, conv = next((n, node) for n, node in enumerate(graph.node) if node.op_type == "QLinearConv")
    stored = {tensor.name: tensor for tensor in graph.initializer}
    settings = {each.name: helper.get_attribute_value(each) for each in conv.attribute}
    weights = numpy_helper.to_array(stored[conv.input[3]])
    (outputs, _, height, width), stride, pad = weights.shape, settings["strides"][1], settings["pads"][1]
    before, places = -(-pad // GROUP), GROUP // stride
    wide = np.zeros((places, outputs, 3, height, GROUP * (before + 1)), weights.dtype)
    for place in range(places):
        wide[place, ..., GROUP * before - pad + place * stride :][..., :width] = weights
    folded = wide.reshape(-1, 3, height, before + 1, GROUP).transpose(0, 4, 1, 2, 3)
    values = {3: folded.reshape(-1, 3 * GROUP, height, before + 1)}
    values |= {n: np.tile(numpy_helper.to_array(stored[conv.input[n]]), places) for n in (4, 5, 8)}
    for n, value in values.items():
        stored[conv.input[n]].CopyFrom(numpy_helper.from_array(value, conv.input[n]))
    settings |= {"kernel_shape": [height, before + 1], "strides": [stride, 1], "pads": [pad, before, pad, 0]}
    nodes = [
        *_regrouped(graph, conv.input[0], "grouped", 3 * GROUP),
        helper.make_node("QLinearConv", ["grouped", *conv.input[1:]], ["folded"], conv.name, **settings),
        *_regrouped(graph, "folded", conv.output[0], outputs),
    ]
    del graph.node[at]
    for node in reversed(nodes):
        graph.node.insert(at, node)


def unfolded(values: Array, like: tuple[int, ...], pad: int) -> Array:
    """A first layer's weights in the shape that they had, whether they were folded or not."""
    outputs, _, height, width = like
    wide = values[:outputs].reshape(outputs, -1, 3, height, values.shape[3]).transpose(0, 2, 3, 4, 1)
    return wide.reshape(outputs, 3, height, -1)[..., -pad % wide.shape[4] :][..., :width]


def _regrouped(graph: onnx.GraphProto, source: str, target: str, channels: int) -> list[onnx.NodeProto]:
    """No byte moves: the runtime keeps channels last, so the transposes cancel against its own."""
    shape = numpy_helper.from_array(np.array([0, 0, -1, channels], np.int64), f"{target}/shape")
    graph.initializer.append(shape)
    return [
        helper.make_node("Transpose", [source], [f"{target}/rows"], perm=[0, 2, 3, 1]),
        helper.make_node("Reshape", [f"{target}/rows", shape.name], [f"{target}/groups"]),
        helper.make_node("Transpose", [f"{target}/groups"], [target], perm=[0, 3, 1, 2]),
    ]
