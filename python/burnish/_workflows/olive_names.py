"""The few names of Olive's that users' scripts import, so that those run where Olive is not installed."""

import contextlib
import enum
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

Function = Callable[..., Any]


class Framework(str, enum.Enum):
    ONNX = "ONNX"
    PYTORCH = "PyTorch"
    OPENVINO = "OpenVINO"


class Device(str, enum.Enum):
    CPU = "cpu"
    GPU = "gpu"
    NPU = "npu"


class OliveModelOutput(NamedTuple):
    preds: Any
    logits: Any


class Registry:
    """A script's data components, by their names in lower case. Its default one of a kind is under that kind."""

    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}

    def __getattr__(self, name: str) -> Function:
        if not name.startswith("register_"):
            raise AttributeError(f"Burnish's Registry has no {name}")
        default = name.removeprefix("register_") if name.startswith("register_default_") else None

        def register(name: str | None = None) -> Function:
            def note(function: Function) -> Function:
                self.functions[(default or name or function.__name__).lower()] = function
                return function

            return note

        return register


class BaseDataset:
    """Rows of a table as inputs and a label."""

    def __init__(self, data: Any, label_col: Any = "label", max_samples: int | None = None, **named: Any) -> None:
        column = named.get("label_cols", label_col)
        self.data = data
        self.label_col = column if isinstance(column, str) else column[0]
        self.max_samples = max_samples

    def __len__(self) -> int:
        return min(len(self.data), self.max_samples or len(self.data))

    def __getitem__(self, index: int) -> tuple[dict[str, Any], Any]:
        row = dict(self.data[index])
        return row, row.pop(self.label_col)


class ModelHandler:
    """What a custom metric is given for a model."""

    def __init__(self, model: dict[str, Any]) -> None:
        self.model_path = model["model_path"]
        self.inference_settings = model["inference_settings"]
        self.framework = Framework.OPENVINO if model["runtime"] == "openvino" else Framework.ONNX
        self._model = model

    def get_model_components(self) -> list[tuple[str, "ModelHandler"]]:
        parts = self._model["components"].items()
        return [(name, ModelHandler(self._model | {"model_path": file, "part": name})) for name, file in parts]

    def prepare_session(
        self, inference_settings: Any = None, device: Any = None, execution_providers: Any = None, rank: Any = None
    ) -> Any:
        if self.framework is Framework.OPENVINO:
            return import_module("openvino").compile_model(self.model_path, "CPU")
        if self._model["runtime"] == "burnish":
            return import_module("burnish").InferenceSession(self.model_path, part=self._model.get("part"))
        runtime = import_module("onnxruntime")
        settings = (self.inference_settings or {}) | (inference_settings or {})
        options = runtime.SessionOptions()
        for name, value in (settings.get("session_options") or {}).items():
            if name != "extra_session_config" and value is not None:
                setattr(options, name, type(getattr(options, name))(value))
        providers = execution_providers or self._model["provider"]
        return runtime.InferenceSession(
            self.model_path, options, [providers] if isinstance(providers, str) else providers
        )

    def run_session(self, session: Any, inputs: dict[str, Any], **_: Any) -> Any:
        return session(inputs) if self.framework is Framework.OPENVINO else session.run(None, inputs)

    def get_io_config(self) -> dict[str, Sequence[Any]]:
        description = import_module("burnish").inspect(self.model_path)
        config: dict[str, Sequence[Any]] = {}
        for side in ("input", "output"):
            ports = description[f"{side}s"]
            for key, field in (("names", "name"), ("shapes", "shape"), ("types", "dtype")):
                config[f"{side}_{key}"] = [port[field] for port in ports]
        return config

    @property
    def io_config(self) -> dict[str, Sequence[Any]]:
        return self.get_io_config()


def _is_olives(module: str) -> bool:
    return module.partition(".")[0] == "olive"


@contextlib.contextmanager
def standing_in_for_olive() -> Iterator[Registry]:
    """An installed Olive is hidden meanwhile, as its registry would get the script's components."""
    registry = Registry()
    handlers = (
        "OliveModel",
        "OliveModelHandler",
        "ONNXModel",
        "ONNXModelHandler",
        "PyTorchModel",
        "PyTorchModelHandler",
    )
    names: dict[str, dict[str, Any]] = {
        "olive": {},
        "olive.constants": {"Framework": Framework},
        "olive.data": {},
        "olive.data.component": {},
        "olive.data.component.dataset": {"BaseDataset": BaseDataset, "ClassificationDataset": BaseDataset},
        "olive.data.registry": {"Registry": registry},
        "olive.evaluator": {},
        "olive.evaluator.olive_evaluator": {"OliveModelOutput": OliveModelOutput},
        "olive.hardware": {"Device": Device},
        "olive.hardware.accelerator": {"Device": Device},
        "olive.model": dict.fromkeys(handlers, ModelHandler),
    }
    hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if _is_olives(name)}
    for name, members in names.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(members, __path__=[])
        if parent := name.rpartition(".")[0]:
            setattr(sys.modules[parent], name.rpartition(".")[2], module)
    try:
        yield registry
    finally:
        for name in names:
            del sys.modules[name]
        sys.modules.update(hidden)
