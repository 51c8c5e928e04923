"""The commands as functions."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from burnish import _core

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_MAY_BE_EMPTY = ("prompt", "negative_prompt")


def optimize(model: PathLike, output: PathLike, **flags: object) -> dict[str, Any]:
    """Writes the fastest verified version of the model into the folder `output`, and returns its report."""
    return _call("optimize", {"model": model}, {"output": output, **flags})


def export(model: PathLike, output: PathLike, **flags: object) -> dict[str, Any]:
    """Writes the model as ONNX into the folder `output`, in Optimum's layout. Optimum's flags are keywords.

    An ONNX file is only simplified, and a folder with a pair of decoders is merged.
    """
    return _call("export", {"model": model, "output": output}, flags)


def compile(model: PathLike, output: PathLike, **flags: object) -> dict[str, Any]:
    """Writes the model as the engine file `output`, or into that folder; with `emit="library"`, for C."""
    return _call("compile", {"model": model}, {"output": output, **flags})


def run(config: PathLike | Mapping[str, Any], **flags: object) -> dict[str, Any]:
    """Runs an Olive workflow, from a file or a dict. In a dict, a function may stand in place of its name."""
    if not isinstance(config, Mapping):
        return _call("run", {}, {"config": encoded("config", config), **flags})
    from burnish._workflows.handles import hold, release

    with contextlib.ExitStack() as stack:

        def plain(value: Any) -> Any:
            if callable(value):
                stack.callback(release, handle := hold(value))
                return handle
            if isinstance(value, Mapping):
                return dict(value)
            return value.tolist() if hasattr(value, "tolist") else os.fsdecode(encoded("a value of the config", value))

        try:
            text = json.dumps(config, default=plain)
        except (TypeError, ValueError) as error:
            raise _core.Error(f"the config is not JSON: {error}") from None
        return _call("run", {}, {"config": text, **flags})


def generate(
    model: PathLike, prompt: PathLike | Sequence[PathLike], output: PathLike | None = None, **flags: object
) -> dict[str, Any]:
    """Writes text after a prompt or each of a list, transcribes audio files, or makes the picture `output`."""
    return _call("generate", {"model": model, "prompt": prompt}, {"output": output, **flags})


def verify(model: PathLike, other: PathLike | None = None, **flags: object) -> dict[str, Any]:
    """Compares two models on the same inputs, or checks one. `ok` is false in the result where they differ."""
    return _call("verify", {"model": model} if other is None else {"model": model, "other": other}, flags)


def inspect(model: PathLike, **flags: object) -> dict[str, Any]:
    """The model's signature, operators, parameters, FLOPs and size; with `target`, the nodes that would fail there."""
    return _call("inspect", {"model": model}, flags)


def doctor(**flags: object) -> dict[str, Any]:
    """This machine, its ONNX Runtime, and whether each provider really starts and runs a small model."""
    return _call("doctor", {}, flags)


def encoded(name: str, value: object) -> bytes:
    """A string or path as the bytes that the system uses for it."""
    if not isinstance(value, str | bytes | os.PathLike):
        raise _core.Error(f"{name} must be a string or a path, not {value!r:.80}")
    try:
        result = os.fsencode(value)
    except UnicodeEncodeError:
        raise _core.Error(f"{name} is not valid text: {value!r}") from None
    if (not result and name not in _MAY_BE_EMPTY) or b"\0" in result:
        raise _core.Error(f"{name} cannot be {value!r:.80}")
    return result


def _flag(keyword: str, value: object) -> Iterator[bytes]:
    """Each value is joined to its flag, so that none can be taken for a flag itself."""
    flag = b"--" + encoded("a keyword", keyword.replace("_", "-"))
    if value is True:
        yield flag
    elif isinstance(value, Mapping):
        yield from _flag(keyword, [f"{name}={size}" for name, size in value.items()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _flag(keyword, item)
    elif value is False:
        yield flag + b"=false"
    elif value is not None:
        yield flag + b"=" + encoded(keyword, value if isinstance(value, bytes | os.PathLike) else str(value))


def _call(command: str, positionals: Mapping[str, object], flags: dict[str, object]) -> dict[str, Any]:
    arguments = [command.encode()]
    arguments += [argument for keyword, value in flags.items() for argument in _flag(keyword, value)]
    if positionals:
        arguments.append(b"--")
    for name, value in positionals.items():
        values = value if name == "prompt" and isinstance(value, list | tuple) else [value]
        arguments += [encoded(name, each) for each in values]
    document: dict[str, Any] = json.loads(_core.call_command(arguments))
    return document
