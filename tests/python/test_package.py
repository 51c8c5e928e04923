"""The commands as functions, and what importing the package costs."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import burnish
import pytest
from checkpoints import save_sentence_transformer

HEAVY = ["numpy", "tokenizers", "huggingface_hub", "onnxruntime", "torch", "transformers"]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    save_sentence_transformer(folder)
    return folder


def imported_by(script):
    script = f"import sys, burnish\n{script}\nprint(*(name for name in {HEAVY} if name in sys.modules))"
    environment = {**os.environ, "PYTHONPATH": str(Path(burnish.__file__).parents[1])}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[-1].split()


def test_help_imports_nothing_heavy():
    assert imported_by("from burnish.__main__ import main; sys.argv[1:] = ['--help']; main()") == []


def test_what_a_library_prints_during_a_command_goes_to_stderr(monkeypatch, capsys):
    from burnish.__main__ import main

    monkeypatch.setattr(burnish._core, "run_command_line", lambda arguments: print("a worker died") or 0)
    assert main() == 0
    assert capsys.readouterr() == ("", "a worker died\n")


def test_nothing_imports_torch_or_onnxruntime(checkpoint, tmp_path):
    assert find_spec("torch")
    script = f"""
burnish.optimize({str(checkpoint)!r}, {str(tmp_path)!r})
burnish.Embedder({str(tmp_path)!r}, providers=["CPUExecutionProvider"]).encode(["a cat"], convert_to_numpy=False)"""
    assert imported_by(script) == ["numpy", "tokenizers"]


def test_keywords_become_flags(checkpoint, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("--json").symlink_to(checkpoint)
    Path("-a=b.txt").write_text("the cat\na dog\n")
    output = Path(os.fsdecode(b"-o caf\xe9"))
    flags = {"data": Path("-a=b.txt"), "workload": {"batch_size": 2, "sequence_length": 7}, "threads": 1, "task": None}
    report = burnish.optimize("--json", output=output, **flags)
    assert report["ok"]
    assert report["candidates"] == json.loads((output / "report.json").read_text())["candidates"]
    assert burnish.export("--json", "-e", no_check=True)["ok"]
    assert burnish.compile("--json", "-c.burnish", no_check=False)["ok"]
    assert Path("-e/model.onnx").is_file()
    assert Path("-c.burnish").is_file()
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"presicion": "fp32"}, "presicion"),
        ({"threads": "many"}, "threads"),
        ({"data": "a\0b"}, "data cannot be"),
        ({"task": ""}, "task cannot be"),
        ({"workload": {"height": 3}}, "no dimension 'height'"),
    ],
)
def test_bad_keywords(checkpoint, tmp_path, flags, message):
    with pytest.raises(burnish.Error, match=message):
        burnish.optimize(checkpoint, tmp_path, **flags)
