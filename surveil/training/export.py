"""Writes a trained network as an ONNX file in 8 bits."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from torch import nn

from surveil.core.arrays import Array
from surveil.training.folding import fold_first_layer
from surveil.training.layers import round_weights


def export(
    network: nn.Module,
    batches: Sequence[Array],
    path: Path,
    names: tuple[str, str],
    free_axes: Sequence[int] = (0,),
) -> None:
    """`batches` set the layers' ranges. The layer called `last` stays exact.

    `names` are the input's and the output's. Their `free_axes` may have any length.
    """
    round_weights(network, False)
    with warnings.catch_warnings():
        # The newer exporter writes each node's source path into the file, and needs another package.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network.eval().to(memory_format=torch.contiguous_format),
            (torch.from_numpy(batches[0]),),
            path,
            input_names=[names[0]],
            output_names=[names[1]],
            dynamic_axes={name: {axis: f"{name}{axis}" for axis in free_axes} for name in names},
            opset_version=17,
            dynamo=False,
        )
    _quantise(path, [{names[0]: batch} for batch in batches])
    model = onnx.load(path, format="protobuf")
    fold_first_layer(model.graph)
    onnx.save(model, path, format="protobuf")


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds: Sequence[dict[str, Array]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def _quantise(path: Path, feeds: Sequence[dict[str, Array]]) -> None:
    """A layer's range is the mean of its ranges over the `feeds`, so that one outlier does not coarsen it."""
    logging.disable(logging.WARNING)  # Its advice is about larger networks.
    try:
        quantization.quantize_static(
            path,
            path,
            _Samples(feeds),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
            nodes_to_exclude=["/last/Conv"],
            per_channel=True,
            reduce_range=True,  # Weights of 7 bits, or sums would saturate on a PC without VNNI.
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
        )
    finally:
        logging.disable(logging.NOTSET)
