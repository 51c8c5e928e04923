"""Models in OpenVINO's own format."""

import functools
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np


def _openvino() -> Any:
    # Its converter reports each import to Intel, unless it finds no module to do that with.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return import_module("openvino")


@functools.lru_cache(maxsize=1)
def _compiled(file: str, threads: int, written: int) -> Any:
    settings = {"INFERENCE_PRECISION_HINT": "f32"} | ({"INFERENCE_NUM_THREADS": threads} if threads else {})
    return _openvino().Core().compile_model(file, "CPU", settings)


def _opened(file: str, threads: int) -> Any:
    return _compiled(file, threads, Path(file).stat().st_mtime_ns)


def openvino_convert(source: str, file: str, shapes: list[list[int]] | None, compress: bool) -> None:
    model = _openvino().Core().read_model(source)
    if shapes:
        model.reshape(
            {port: _openvino().PartialShape(shape) for port, shape in zip(model.inputs, shapes, strict=False)}
        )
    _openvino().save_model(model, file, compress_to_fp16=compress)


def openvino_ports(file: str, threads: int) -> dict[str, list[dict[str, Any]]]:
    def described(port: Any) -> dict[str, Any]:
        shape = port.get_partial_shape()
        sizes = [size.get_length() if size.is_static else -1 for size in shape] if shape.rank.is_static else None
        return {
            "name": port.get_node().get_friendly_name().partition("/sink_port")[0],
            "dtype": str(port.get_element_type().to_dtype()),
            "shape": sizes,
        }

    model = _opened(file, threads)
    return {"inputs": list(map(described, model.inputs)), "outputs": list(map(described, model.outputs))}


def openvino_run(file: str, threads: int, folder: str, repeats: int) -> list[float]:
    """Runs the folder's inputs.npz, writes outputs.npz, and returns the seconds of each call."""
    request = _opened(file, threads).create_infer_request()
    with np.load(Path(folder, "inputs.npz")) as arrays:
        inputs = dict(arrays)
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        outputs = request.infer(inputs)
        seconds.append(time.perf_counter() - started)
    np.savez(Path(folder, "outputs.npz"), *outputs.to_tuple())
    return seconds
