"""What `run` asks of Python's libraries and of the user's scripts.

The extension names a function, and passes its arguments by keyword. Tensors travel in the files of `examples`.
"""

import contextlib
import json
import sys
from importlib import import_module

_FUNCTIONS = {
    "cluster": ("ray_connect", "ray_disconnect", "ray_fetch", "ray_nodes", "ray_receive", "ray_submit"),
    "data": ("dataset_rows", "run_data_components", "run_loader_function"),
    "environment": ("is_installed", "onnxruntime_of_environment"),
    "handles": ("release",),
    "metrics": ("metric_of_model", "metric_of_predictions", "post_process"),
    "openvino_ir": ("openvino_convert", "openvino_ports", "openvino_run"),
    "pytorch": ("pytorch_export", "pytorch_load"),
    "tpe": ("tpe_ask", "tpe_start", "tpe_tell"),
    "yaml_text": ("yaml_as_json",),
}


def adapt(function: str, arguments: bytes) -> bytes:
    [module] = (name for name, functions in _FUNCTIONS.items() if function in functions)
    # Standard output is for the command's own result.
    with contextlib.redirect_stdout(sys.stderr):
        result = getattr(import_module(f"{__name__}.{module}"), function)(**json.loads(arguments))
    return json.dumps(result, default=str).encode()
