"""What programs are written against. A line may be added to public_surface.txt, and a released one never goes."""

import inspect
import re
import subprocess
from pathlib import Path

import burnish
import burnish.backend
from command_line import EXECUTABLE, run


def commands(*path):
    usage, _, listed = run(*path, "--help", plain=True).stdout.partition("SUBCOMMANDS:")
    name = " ".join(["burnish", *path])
    yield name
    for spellings in re.findall(r"^ {2,10}(-[^\s]+(?:\s+-[^\s]+)*)", usage, re.MULTILINE):
        yield from (f"{name} {flag}" for flag in re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", spellings))
    for inner in re.findall(r"^  (\w+)", listed, re.MULTILINE):
        yield from commands(*path, inner)


def is_own(thing):
    return str(getattr(getattr(thing, "fget", thing), "__module__", "")).startswith("burnish")


def described(name, thing):
    if not inspect.isfunction(thing) and not inspect.ismethod(thing):
        return name
    signature = inspect.signature(thing)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return f"{name}{inspect.Signature(bare)}"


def python_names():
    classes = burnish.Error, burnish.InferenceSession  # Which the backend only imports.
    backend = [name for name, thing in vars(burnish.backend).items() if is_own(thing) and thing not in classes]
    for module, names in (burnish, burnish.__all__), (burnish.backend, backend):
        for name in (name for name in names if name == "__version__" or not name.startswith("_")):
            thing = getattr(module, name)
            yield described(f"{module.__name__}.{name}", thing)
            for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else []:
                if is_own(value) and (not member.startswith("_") or member in ("__init__", "__call__")):
                    yield described(f"{module.__name__}.{name}.{member}", value)


def c_symbols():
    command = ["nm", "--dynamic", "--defined-only", EXECUTABLE.with_name("libburnish.so")]
    return re.findall(r" [A-Z] (\S+)", subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def test_it_is_as_listed():
    listed = Path(__file__).with_name("public_surface.txt").read_text().splitlines()
    assert {*commands(), *python_names(), *c_symbols()} == set(listed)
