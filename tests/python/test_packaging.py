"""Each way of installing gives a command that works outside the checkout, with no PyTorch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
# With these the compiler gets the arguments that `make build` gave it, so ccache has the objects already.
SETTINGS = ["--config-settings=build-dir=build-wheel", "--config-settings=cmake.define.BURNISH_WERROR=ON"]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["BURNISH_CACHE"] = str(cwd / "cache")
    environment.setdefault("CXX", "c++")  # CMake's own choice, where scikit-build-core would take Python's compiler.
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_installation(folder, *requirements):
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    programs = folder / "venv" / "bin"
    run(programs / "python", "-m", "pip", "install", *SETTINGS, *requirements, cwd=folder)

    packages = json.loads(run(programs / "python", "-m", "pip", "list", "--format=json", cwd=folder))
    versions = {package["name"]: package["version"] for package in packages}
    assert "torch" not in versions
    assert versions["burnish"] in run(programs / "burnish", "--version", cwd=folder)

    run(programs / "burnish", "optimize", "sentence-transformers/all-MiniLM-L6-v2", "-o", "out", cwd=folder)
    report = json.loads((folder / "out" / "report.json").read_text())
    assert report["ok"]
    assert {entry["runtime"] for entry in report["candidates"] if entry["status"] == "ok"} == {"burnish", "onnxruntime"}
    assert (folder / "out" / "model.onnx").is_file()
    assert (folder / "out" / "model.burnish").is_file()


def test_wheel(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir=dist", *SETTINGS, ROOT, cwd=tmp_path)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    check_installation(tmp_path, f"{wheel}[cpu]")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_git_url(tmp_path):
    """This installs the last commit, not the working tree."""
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    # An older pip refuses `burnish[cpu] @ URL` for a URL with no host, so the extra is spelled out.
    check_installation(tmp_path, f"git+{ROOT.as_uri()}@{commit}", "onnxruntime")
