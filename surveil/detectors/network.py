"""Opens ONNX networks."""

from pathlib import Path

import onnxruntime

from surveil.errors import ModelError

# The Windows builds report usage to the system's telemetry unless told not to.
onnxruntime.disable_telemetry_events()


def open_network(path: Path) -> onnxruntime.InferenceSession:
    """A session on one thread: the worker pool is what uses the other cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It plans anew for each shape of input, and ours keep changing.
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except OSError as error:
        raise ModelError(f"{path}: cannot read the model: {error.strerror}.") from error
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise ModelError(f"{path}: this is not an ONNX network, or it is damaged.") from error
