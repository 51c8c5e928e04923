"""A model that only the user's PyTorch can load."""

import hashlib
import inspect
import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from burnish._core import Error
from burnish._workflows.examples import Example, as_array, named_arrays, write_file
from burnish._workflows.handles import held, hold
from burnish._workflows.olive_names import Framework
from burnish._workflows.scripts import Hook, opened


@dataclass
class _Loaded:
    hook: Hook
    module: Any
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    io_config: dict[str, Any]


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(item)
    elif hasattr(value, "detach"):
        yield value


def _read_file(torch: Any, path: str) -> Any:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                return torch.jit.load(path, map_location="cpu")
    # The config names it as a whole model, which is code as much as its scripts are.
    return torch.load(path, map_location="cpu", weights_only=False)


def _made_up_inputs(torch: Any, io_config: dict[str, Any]) -> tuple[Any, ...]:
    if not io_config.get("input_shapes"):
        raise Error("to export it, PyTorch needs an io_config with input_shapes, or a dummy_inputs_func")
    shapes = io_config["input_shapes"]
    types = [getattr(torch, name) for name in io_config.get("input_types") or ["float32"] * len(shapes)]
    random = torch.Generator().manual_seed(0)
    return tuple(
        torch.randn(shape, generator=random).to(dtype) if dtype.is_floating_point else torch.ones(shape, dtype=dtype)
        for shape, dtype in zip(shapes, types, strict=True)
    )


def _fingerprint(torch: Any, loaded: _Loaded) -> str:
    inputs = [(tuple(each.shape), each.dtype) for each in _tensors([loaded.arguments, loaded.keywords])]
    digest = hashlib.blake2b(
        f"{torch.__version__} {loaded.module} {inputs} {json.dumps(loaded.io_config, default=str)}".encode()
    )
    for tensor in _tensors([loaded.module.state_dict(), list(loaded.module.buffers())]):
        digest.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
    return digest.hexdigest()


def pytorch_load(
    path: str, loader: Hook, dummy_inputs: Hook, io_config_function: Hook, io_config: dict[str, Any] | None
) -> dict[str, str]:
    torch = import_module("torch")
    with opened(loader) as script:
        module = script.function(loader["function"])(path or None) if loader["function"] else _read_file(torch, path)
        if not isinstance(module, torch.nn.Module):
            raise Error(f"'{path}' gives a {type(module).__name__}, and not a model; weights alone need a model_loader")
        module = module.eval().cpu()
        handler = SimpleNamespace(
            model_path=path,
            model=module,
            framework=Framework.PYTORCH,
            model_attributes={},
            load_model=lambda *_: module,
        )
        config = dict(
            script.function(io_config_function["function"])(handler)
            if io_config_function["function"]
            else io_config or {}
        )
        inputs = (
            script.function(dummy_inputs["function"])(handler)
            if dummy_inputs["function"]
            else _made_up_inputs(torch, config)
        )
        if isinstance(inputs, Mapping):
            # The exporter names its inputs in the order of `forward`.
            order = [*inspect.signature(module.forward).parameters, *inputs]
            loaded = _Loaded(loader, module, (), {name: inputs[name] for name in order if name in inputs}, config)
        else:
            loaded = _Loaded(
                loader, module, tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,), {}, config
            )
        return {"handle": hold(loaded), "fingerprint": _fingerprint(torch, loaded)}


def pytorch_export(handle: str, options: dict[str, Any] | None, file: str, trace: str) -> None:
    """Writes the ONNX `file`, and as two examples the inputs that it was traced on and PyTorch's outputs for them."""
    torch = import_module("torch")
    loaded: _Loaded = held(handle)
    options = options or {}
    axes = loaded.io_config.get("dynamic_axes") or {}
    inputs = list(_tensors([loaded.arguments, loaded.keywords]))
    with opened(loaded.hook), torch.no_grad():
        outputs = list(_tensors(loaded.module(*loaded.arguments, **loaded.keywords)))
        try:
            torch.onnx.export(
                loaded.module,
                loaded.arguments,
                file,
                kwargs=loaded.keywords or None,
                input_names=loaded.io_config.get("input_names"),
                output_names=loaded.io_config.get("output_names"),
                dynamic_axes={
                    name: own if isinstance(own, list) else {int(axis): size for axis, size in own.items()}
                    for name, own in axes.items()
                }
                or None,
                opset_version=options.get("target_opset", 18),
                dynamo=options.get("use_dynamo_exporter", False),
            )
        except Exception as error:
            raise Error(f"PyTorch cannot export the model: {str(error).strip().splitlines()[0]}") from error
    names = loaded.io_config.get("input_names") or [f"#{position}" for position in range(len(inputs))]
    call = named_arrays({name: as_array(tensor) for name, tensor in zip(names, inputs, strict=False)})
    write_file([Example(call), Example(named_arrays(outputs))], Path(trace))
