"""The user's own post-processing and metrics."""

import inspect
import math
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from burnish._core import Error
from burnish._workflows.environment import is_installed
from burnish._workflows.examples import Array, Example, as_array, read_folder, write_folder
from burnish._workflows.olive_names import Device, ModelHandler, OliveModelOutput
from burnish._workflows.scripts import Hook, call, opened

Figures = dict[str, float | None] | float | None


def _as_in_olive(array: Array) -> Any:
    """Its scripts expect PyTorch's tensors."""
    return import_module("torch").from_numpy(array) if is_installed("torch") else array


def _predictions(hook: Hook, outputs: str) -> Iterator[tuple[Example, Array]]:
    with opened(hook) as script:
        for example in read_folder(outputs):
            given = {name: _as_in_olive(array) for name, array in example.inputs.items()}
            result = next(iter(given.values()))
            if hook["function"]:
                result = call(
                    script.function(hook["function"]), given if len(given) > 1 else result, **hook["arguments"]
                )
            if (predictions := as_array(result)) is None:
                raise Error(f"{hook['function']} returned {type(result).__name__}, and not numbers")
            yield example, predictions


def _figures(returned: Any) -> Figures:
    def number(value: Any) -> float | None:
        return float(value) if math.isfinite(float(value)) else None

    if isinstance(returned, Mapping):
        return {
            str(name): number(value)
            for name, value in returned.items()
            if as_array(value) is not None and np.size(value) == 1
        }
    return None if returned is None else number(returned)


def post_process(post_process: Hook, outputs: str, folder: str) -> None:
    write_folder(
        (Example({"predictions": found}, example.label) for example, found in _predictions(post_process, outputs)),
        folder,
    )


def metric_of_predictions(hook: Hook, post_process: Hook, outputs: str) -> Figures:
    def joined(arrays: list[Array]) -> Any:
        return _as_in_olive(np.concatenate([np.atleast_1d(each) for each in arrays])) if arrays else None

    answers = list(_predictions(post_process, outputs))
    with opened(hook) as script:
        logits = {name: joined([example.inputs[name] for example, _ in answers]) for name in answers[0][0].inputs}
        output = OliveModelOutput(
            joined([found for _, found in answers]), logits if len(logits) > 1 else next(iter(logits.values()))
        )
        labels = joined([example.label for example, _ in answers if example.label is not None])
        return _figures(script.function(hook["function"])(output, labels, **hook["arguments"]))


def metric_of_model(hook: Hook, model: dict[str, Any], data_dir: str, batch_size: int) -> Figures:
    with opened(hook) as script:
        function = script.function(hook["function"])
        parameters = [name for name in inspect.signature(function).parameters if name not in hook["arguments"]]
        # Up to Olive 0.6 it was given the data too.
        data = (data_dir or None, batch_size) if len(parameters) >= 5 and parameters[1] != "device" else ()
        return _figures(
            function(ModelHandler(model), *data, Device(model["device"]), [model["provider"]], **hook["arguments"])
        )
