"""What this Python environment has, and what another has."""

import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

from burnish._core import Error

_FIND_LIBRARY = """
import glob, importlib.util, os
spec = importlib.util.find_spec("onnxruntime")
for folder in spec and spec.submodule_search_locations or []:
    print(*glob.glob(os.path.join(glob.escape(folder), "capi", "libonnxruntime.so*")), sep="\\n")
"""


def is_installed(package: str) -> bool:
    """Found without importing it. A bare folder of that name, such as the user's own `datasets`, does not count."""
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return False
    return spec is not None and spec.origin is not None


def onnxruntime_of_environment(folder: str, variables: dict[str, str]) -> str:
    """The library of the environment whose interpreter is in `folder`, or in its `bin`."""
    places = [Path(folder, inner, name) for inner in ("", "bin") for name in ("python", "python3")]
    python = next((place for place in places if place.is_file()), None)
    if python is None:
        raise Error(f"there is no Python in the python_environment_path '{folder}'")
    # This process's own search path would find this environment's packages.
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    answer = subprocess.run(
        [python.absolute(), "-c", _FIND_LIBRARY],
        env=environment | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    if answer.returncode != 0:
        raise Error(f"'{python}' does not run: {answer.stderr.strip().splitlines()[-1:] or answer.returncode}")
    if not answer.stdout.strip():
        raise Error(f"the environment of '{python}' has no ONNX Runtime")
    return answer.stdout.strip().splitlines()[0]
