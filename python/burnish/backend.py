"""Burnish's engine as an ONNX backend (`onnx.backend.base`). This is the only module that needs the onnx package."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from burnish._core import Error
from burnish._session import InferenceSession


class BackendRep(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._outputs = base.namedtupledict("Outputs", [port.name for port in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name, in order, or alone if there is one. The outputs are indexed by position or name."""
        return self._outputs(*self.session.run(None, _by_name([p.name for p in self.session.get_inputs()], inputs)))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device in ("CPU", "CPU:0")

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the engine has every operator and type of the model, which it finds out by compiling it."""
        try:
            cls.prepare(model, device, **kwargs)
        except Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto | bytes | str | Path, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """`model` may also be serialized, or a path. Keywords other than `threads` are ignored."""
        if not cls.supports_device(device):
            raise Error(f"the backend runs on 'CPU', not {device!r}")
        if isinstance(model, str | Path):
            return BackendRep(InferenceSession(model, device="cpu", threads=kwargs.get("threads")))
        if not isinstance(model, onnx.ModelProto | bytes):
            raise Error(f"the model must be a ModelProto, its bytes or a path, not {type(model).__name__}")
        # The session maps the file, so its weights outlive the folder.
        with tempfile.TemporaryDirectory(prefix="burnish-") as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
            return cls.prepare(path, device, **kwargs)

    @classmethod
    def run_model(cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, in the opset `opset_version` or else the newest. The outputs' types are inferred."""
        helper = onnx.helper
        feeds = {name: np.asarray(x) for name, x in _by_name([name for name in node.input if name], inputs).items()}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.get("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        opsets = {"": onnx.defs.onnx_opset_version(), node.domain: version}
        model = helper.make_model(
            helper.make_graph([node], node.op_type, ports, outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.run_model(model, feeds, device, **kwargs)


def _by_name(names: Sequence[str], inputs: Any) -> dict[str, Any]:
    if isinstance(inputs, Mapping):
        return dict(inputs)
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise Error(f"expected {len(names)} inputs ({', '.join(names)}), got {len(values)}")
    return dict(zip(names, values, strict=True))


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
