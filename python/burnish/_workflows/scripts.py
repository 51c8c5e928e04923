"""Running the user's scripts."""

import contextlib
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict

from burnish._core import Error
from burnish._workflows.handles import held
from burnish._workflows.olive_names import Function, Registry, standing_in_for_olive


class Hook(TypedDict):
    script: str
    script_dir: str
    function: str
    arguments: dict[str, Any]


class Script:
    def __init__(self, path: str, module: ModuleType, registry: Registry) -> None:
        self.path = path
        self.module = module
        self.registered = registry.functions

    def function(self, name: str) -> Function:
        found: Function | None = (
            held(name)
            if name.startswith("<")
            else self.registered.get(name.lower()) or getattr(self.module, name, None)
        )
        if not callable(found):
            raise Error(f"'{self.path}' has no function '{name}'")
        return found


def call(function: Function, *arguments: Any, offered: Mapping[str, Any] | None = None, **named: Any) -> Any:
    """Of the keywords that are `offered`, it gets those that it names."""
    own = list(inspect.signature(function).parameters)[len(arguments) :]
    return function(*arguments, **{**{key: value for key, value in (offered or {}).items() if key in own}, **named})


def _explained(error: BaseException, path: str) -> Error:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    place = f"'{path}', line {frames[-1].lineno}: " if frames else f"'{path}': " if path else ""
    if isinstance(error, ImportError) and (error.name or "").partition(".")[0] == "olive":
        return Error(f"{place}it imports a part of Olive that Burnish does not stand in for: {error}")
    return Error(f"{place}{type(error).__name__}: {error}")


@contextlib.contextmanager
def opened(hook: Hook) -> Iterator[Script]:
    """Runs the script afresh. Whatever it or its functions raise leaves as one Error that names the line."""
    path = hook["script"]
    folders = [folder for folder in (hook["script_dir"], path and str(Path(path).parent)) if folder]
    earlier = dict(sys.modules)
    wrote_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # It goes by a file's time, and would miss a quick edit.
    sys.path[:0] = folders
    module = ModuleType(Path(path).stem)
    module.__file__ = path
    try:
        with standing_in_for_olive() as registry:
            if path:
                sys.modules.setdefault(module.__name__, module)
                exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
            yield Script(path, module, registry)
    except Error:
        raise
    except (Exception, SystemExit) as error:
        raise _explained(error, path) from error
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        for folder in folders:
            sys.path.remove(folder)
        # Another script may have its own `config` or `utils`.
        for name in set(sys.modules) - set(earlier):
            top = name.partition(".")[0]
            if any(
                Path(folder, f"{top}.py").exists() or Path(folder, top, "__init__.py").exists() for folder in folders
            ):
                del sys.modules[name]
