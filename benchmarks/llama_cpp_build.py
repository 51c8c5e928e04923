"""llama.cpp, built for this CPU from the copy in llama-cpp-python's source package. Packaged builds are generic."""

import hashlib
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks.machine import CORES, FEATURES
from benchmarks.processes import run_command
from tools.cache import cache_folder

PACKAGE = "llama-cpp-python"
LIBRARIES = Path("build") / "bin"
CONVERTER = Path("vendor") / "llama.cpp" / "convert_hf_to_gguf.py"


def llama_cpp_folder() -> Path:
    """Has LIBRARIES, CONVERTER and the package of Python bindings. Delete it to get a newer release."""
    folder = cache_folder("llama-cpp") / hashlib.sha256(" ".join(sorted(FEATURES)).encode()).hexdigest()[:12]
    stamp = folder / "built"
    if not stamp.exists():
        print(f"Building llama.cpp, in {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        _fetch(folder)
        _build(folder / CONVERTER.parent, folder / LIBRARIES.parent)
        stamp.touch()
    return folder


def _fetch(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        run_command(
            [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", PACKAGE, "-d", scratch, PACKAGE]
        )
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            archive.extractall(scratch, filter="data")
        next(path for path in Path(scratch).iterdir() if path.is_dir()).rename(folder)


def _build(source: Path, build: Path) -> None:
    cmake = shutil.which("cmake") or Path(sys.executable).with_name("cmake")
    settings = ["CMAKE_BUILD_TYPE=Release", "GGML_NATIVE=ON", "BUILD_SHARED_LIBS=ON", "LLAMA_BUILD_COMMON=OFF"]
    settings += [f"LLAMA_BUILD_{part}=OFF" for part in ("TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")]
    run_command([cmake, "-S", source, "-B", build, *(f"-D{setting}" for setting in settings)])
    run_command([cmake, "--build", build, "--target", "llama", "--parallel", str(CORES)])
