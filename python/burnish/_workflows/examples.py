"""The files of src/flows/examples.h, and how a loader's batches become their arrays."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_FILE_BYTES = 64 << 20


@dataclass
class Example:
    inputs: dict[str, Array]
    label: Array | None = None

    @property
    def rows(self) -> int:
        return next((len(array) for array in self.inputs.values() if array.ndim), 1)


def as_array(value: Any) -> Array | None:
    """None for what is not numbers, such as a text that a sample still carries."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if "bfloat16" in str(value.dtype) else value).numpy()
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    return array if array.dtype.kind in "biuf" else None


def named_arrays(inputs: Any) -> dict[str, Array]:
    """Those with no names get their positions."""
    if not isinstance(inputs, Mapping):
        listed = (
            inputs if isinstance(inputs, tuple | list) and all(hasattr(each, "shape") for each in inputs) else [inputs]
        )
        inputs = {f"#{position}": each for position, each in enumerate(listed)}
    arrays = {str(name): as_array(value) for name, value in inputs.items()}
    return {name: array for name, array in arrays.items() if array is not None}


def example_of(item: Any) -> Example:
    """From inputs and a label, or from inputs alone, among which one may be called the label."""
    if isinstance(item, tuple | list) and len(item) == 2:
        return Example(named_arrays(item[0]), as_array(item[1]))
    inputs = named_arrays(item)
    return Example(inputs, inputs.pop("label", inputs.pop("labels", None)))


def write_file(examples: Iterable[Example], file: Path) -> None:
    arrays: dict[str, Any] = {}
    for index, example in enumerate(examples):
        arrays |= {f"{index}/input/{name}": array for name, array in example.inputs.items()}
        if example.label is not None:
            arrays[f"{index}/label"] = example.label
    np.savez(file, **arrays)


def write_folder(examples: Iterable[Example], folder: str) -> None:
    files = (Path(folder, f"{number}.npz") for number in count())
    pending: list[Example] = []
    size = 0
    for example in examples:
        # A loader may fill the same buffer for each batch.
        label = None if example.label is None else example.label.copy()
        pending.append(Example({name: array.copy() for name, array in example.inputs.items()}, label))
        size += sum(array.nbytes for array in example.inputs.values())
        if size >= _FILE_BYTES:
            write_file(pending, next(files))
            pending, size = [], 0
    if pending:
        write_file(pending, next(files))


def read_folder(folder: str) -> Iterator[Example]:
    for number in count():
        if not (file := Path(folder, f"{number}.npz")).exists():
            return
        examples: dict[str, Example] = {}
        with np.load(file) as arrays:
            for key in arrays.files:
                index, _, name = key.partition("/")
                example = examples.setdefault(index, Example({}))
                if name == "label":
                    example.label = arrays[key]
                else:
                    example.inputs[name.removeprefix("input/")] = arrays[key]
        yield from examples.values()
