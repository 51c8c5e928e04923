"""Data from the `datasets` library and from the user's scripts."""

import math
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from burnish._core import Error, check_interrupt
from burnish._workflows.examples import Example, example_of, write_folder
from burnish._workflows.scripts import Hook, Script, call, opened

Settings = dict[str, Any]

# A loader with no length may never end, as those do that only feed a timer.
_MOST_BATCHES = 100_000


def _load_dataset(settings: Settings) -> Any:
    datasets = import_module("datasets")
    named = {
        key: value for key, value in settings.items() if value is not None and key not in ("type", "trust_remote_code")
    }
    name = named.pop("data_name")
    filters = named.pop("col_filters", {})
    split = named.pop("split", "validation")
    if Path(name).is_file():
        named["data_files"] = name
        name = Path(name).suffix.removeprefix(".")
    if isinstance(named.get("data_files"), str | list):
        named["data_files"] = {split.partition("[")[0]: named["data_files"]}
    try:
        if Path(name, "dataset_dict.json").exists() or Path(name, "state.json").exists():
            saved = datasets.load_from_disk(name)
            rows = saved[split] if isinstance(saved, dict) else saved
        else:
            rows = datasets.load_dataset(name, named.pop("subset", None), split=split, **named)
    except Exception as error:
        raise Error(f"`datasets` cannot load '{name}': {error}") from error
    return rows.filter(lambda row: all(row[column] == value for column, value in filters.items())) if filters else rows


def dataset_rows(load: Settings, most_rows: int | None) -> list[Settings]:
    def is_plain(value: object) -> bool:
        return value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))

    return [
        {key: value for key, value in row.items() if is_plain(value)} for row in islice(_load_dataset(load), most_rows)
    ]


def _items(source: Any) -> Iterator[Any]:
    if hasattr(source, "get_next"):
        yield from iter(source.get_next, None)
    elif hasattr(source, "__len__") and not hasattr(source, "__iter__"):
        yield from (source[index] for index in range(len(source)))
    else:
        yield from source


def _batched(examples: Iterator[Example], size: int) -> Iterator[Example]:
    while group := list(islice(examples, size)):
        labels = [each.label for each in group if each.label is not None]
        inputs = {name: np.stack([each.inputs[name] for each in group]) for name in group[0].inputs}
        yield Example(inputs, np.stack(labels) if labels else None)


def _limited(examples: Iterable[Example], most_rows: int | None) -> Iterator[Example]:
    rows = 0
    for number, example in enumerate(examples):
        check_interrupt()
        if not example.inputs:
            raise Error("a batch has no arrays of numbers")
        if number == _MOST_BATCHES:
            raise Error(f"the loader has not ended after {number} batches")
        yield example
        rows += example.rows
        if most_rows is not None and rows >= most_rows:
            return


def run_loader_function(
    hook: Hook, data_dir: str, batch_size: int, most_rows: int | None, folder: str, **_: Any
) -> None:
    with opened(hook) as script:
        loader = call(
            script.function(hook["function"]),
            data_dir or None,
            batch_size,
            offered={"model_framework": "ONNX"},
            **hook["arguments"],
        )
        write_folder(_limited(map(example_of, _items(loader)), most_rows), folder)


def _component(script: Script, kind: str, settings: Settings | None, offered: Settings, *given: Any) -> Any:
    """What the script's function of that kind makes; None where there is no such function."""
    named = dict(settings or {})
    name = named.pop("type", None) or f"default_{kind}"
    if name.lower() not in script.registered and not hasattr(script.module, name):
        return None
    return call(script.function(name), *given, offered=offered, **named)


def run_data_components(
    hook: Hook,
    load: Settings | None,
    pre_process: Settings | None,
    loader: Settings | None,
    batch_size: int,
    most_rows: int | None,
    model_name: str,
    task: str,
    folder: str,
    **_: Any,
) -> None:
    offered = {"model_name": model_name, "task": task, "data_dir": None, "batch_size": batch_size}
    load_type, pre_type, loader_type = ((settings or {}).get("type", "") for settings in (load, pre_process, loader))
    with opened(hook) as script:
        dataset = _component(script, "dataset", load, offered)
        if dataset is None and load_type == "huggingface_dataset":
            dataset = _load_dataset(load or {})
        elif dataset is None and load_type not in ("", "local_dataset", "simple_dataset"):
            script.function(load_type)
        prepared = _component(script, "pre_process", pre_process, offered, dataset)
        if prepared is None and pre_type not in ("", "skip_pre_process", "pre_process"):
            script.function(pre_type)
        dataset = dataset if prepared is None else prepared
        batches = _component(script, "dataloader", loader, offered, dataset)
        if batches is None and dataset is None:
            raise Error(
                f"'{script.path}' registers nothing that loads it; name a function as its load_dataset_config's type"
            )
        examples: Iterator[Example] = map(example_of, _items(dataset if batches is None else batches))
        if batches is None and loader_type != "no_auto_batch_dataloader":
            if loader_type and not loader_type.startswith(("default_", "dataloader_with_")):
                script.function(loader_type)
            examples = _batched(examples, batch_size)
        write_folder(_limited(examples, most_rows), folder)
