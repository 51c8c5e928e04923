"""Downloading, in a process of its own, since the hub's client reads its settings when it is imported."""

import fcntl
import io
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import burnish
import pytest
import safetensors.torch
import torch
from checkpoints import edit_json, make_tokenizer, save_checkpoint, save_sentence_transformer
from mock_hub import TOKEN, MockHub
from test_adapters import save_adapter

UNWANTED = ["pytorch_model.bin", "2_Dense/pytorch_model.bin", "onnx/config.json", "openvino/x.xml", "tf_model.h5"]
OPEN = """
import sys, burnish
try:
    print(burnish.Embedder(sys.argv[1], revision=sys.argv[2] or None).encode("cat").shape)
except (burnish.Error, KeyboardInterrupt) as error:
    print(repr(error), flush=True)
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    save_sentence_transformer(folder, dense=[{"out_features": 10}])
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def hub(files):
    server = MockHub(files | dict.fromkeys(UNWANTED, b"unwanted"))
    yield server
    server.close()


@pytest.fixture
def start(hub, tmp_path):
    def start(*arguments, stderr=subprocess.PIPE, **settings):
        environment = {
            "PYTHONPATH": str(Path(burnish.__file__).parents[1]),
            "HOME": str(tmp_path),
            "HF_ENDPOINT": hub.url,
            "HF_HUB_DISABLE_TELEMETRY": "1",
            **{name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
            **settings,
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": stderr, "text": True}
        return subprocess.Popen([sys.executable, *arguments], env=environment, cwd=tmp_path, **pipes)

    return start


@pytest.fixture
def outcome(start):
    def outcome(model, revision="", **settings):
        out, err = start("-c", OPEN, model, revision, **settings).communicate()
        assert err == ""
        return out.strip()

    return outcome


def test_downloads_what_is_needed_once(hub, files, outcome):
    assert outcome("me/model") == "(10,)"
    fetched = [request.split("/", 5)[5] for request in hub.requests if request.startswith("GET /me/")]
    assert sorted(fetched) == sorted(files)

    hub.requests.clear()
    assert outcome("me/model", HF_HUB_OFFLINE="1") == "(10,)"
    assert outcome("me/model") == "(10,)"
    assert len(hub.requests) == 1
    hub.close()
    assert outcome("me/model") == "(10,)"


def test_cached_copy_may_lack_a_spare_vocabulary_but_no_setting(hub, outcome, tmp_path):
    hub.files["vocab.txt"] = b"spare"
    outcome("me/model")
    next(tmp_path.rglob("vocab.txt")).unlink()
    assert outcome("me/model", HF_HUB_OFFLINE="1") == "(10,)"
    next(tmp_path.rglob("modules.json")).unlink()
    assert "no complete copy" in outcome("me/model", HF_HUB_OFFLINE="1")


def test_progress_shows_on_a_terminal(start):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    start("-c", OPEN, "me/slow", "", stderr=terminal).communicate()
    os.set_blocking(screen, False)
    shown = os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert b"%|" in shown


def test_unknown_model(outcome):
    assert "'outputs/mine' is not a local file or folder, and the hub has no model" in outcome("outputs/mine")


def test_gated_model(outcome):
    assert "is gated: ask for access" in outcome("me/gated")
    assert outcome("me/gated", HF_TOKEN=TOKEN) == "(10,)"


def test_unknown_revision(outcome):
    assert "has no revision 'v9'" in outcome("me/model", "v9")


def test_unsupported_architecture_is_refused_before_its_weights_are_fetched(hub, outcome):
    hub.files["config.json"] = b'{"model_type": "mamba"}'
    assert "'me/model': the architecture 'mamba' is not supported" in outcome("me/model")
    assert not [request for request in hub.requests if "safetensors" in request]


def test_no_weights(hub, outcome):
    del hub.files["model.safetensors"], hub.files["pytorch_model.bin"]
    assert "has no model.safetensors or pytorch_model.bin" in outcome("me/model")


@pytest.mark.parametrize("folders", [["2_Dense/"], ["", "2_Dense/"]])
def test_pytorch_files_serve_where_there_are_no_safetensors(hub, outcome, folders):
    for folder in folders:
        file = io.BytesIO()
        torch.save(safetensors.torch.load(hub.files.pop(f"{folder}model.safetensors")), file)
        hub.files[f"{folder}pytorch_model.bin"] = file.getvalue()
    assert outcome("me/model") == "(10,)"
    assert outcome("me/model", HF_HUB_OFFLINE="1") == "(10,)"


@pytest.mark.parametrize("arguments", ["'base', adapter='me/model'", "'me/model'"])
def test_adapter(hub, start, tmp_path, arguments):
    model = save_checkpoint(tmp_path / "base", "bert", "text-classification")
    adapted = save_adapter(tmp_path / "adapter", model)
    edit_json(tmp_path / "adapter/adapter_config.json", base_model_name_or_path="base")
    hub.files = {file.name: file.read_bytes() for file in (tmp_path / "adapter").iterdir()}
    out, err = start("-c", f"import burnish; print(*burnish.Classifier({arguments}).predict('cat'))").communicate()
    with torch.no_grad():
        expected = adapted(**make_tokenizer("bert")("cat", return_tensors="pt")).logits[0]
    assert [float(word) for word in out.split()] == pytest.approx(expected.tolist(), abs=1e-5), err


def test_a_repository_of_onnx_files(hub, files, outcome, tmp_path):
    for name, contents in files.items():
        (tmp_path / "checkpoint" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "checkpoint" / name).write_bytes(contents)
    burnish.export(tmp_path / "checkpoint", tmp_path / "exported", no_check=True)
    del hub.files["model.safetensors"], hub.files["onnx/config.json"]
    hub.files |= {"onnx/model.onnx": (tmp_path / "exported" / "model.onnx").read_bytes(), "onnx/model_q4.onnx": b"no"}
    assert outcome("me/model") == "(10,)"
    assert not [request for request in hub.requests if "q4" in request]
    assert outcome("me/model", HF_HUB_OFFLINE="1") == "(10,)"


def test_no_network_and_no_copy(hub, outcome):
    hub.close()
    assert f"no complete copy of it, while {hub.url} cannot be reached" in outcome("me/model")
    assert "HF_HUB_OFFLINE forbids downloading" in outcome("me/model", HF_HUB_OFFLINE="1")


def test_interrupting_the_command(hub, start, tmp_path):
    process = start("-m", "burnish", "optimize", "me/stalled", "-o", "out", HF_HUB_DOWNLOAD_TIMEOUT="600")
    assert hub.stalling.wait(60)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "Traceback" not in err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "script",
    [OPEN, OPEN.replace("print(burnish.E", "burnish.export(sys.argv[1], 'out'); print(burnish.E")],
    ids=["session", "command"],
)
def test_interrupting_the_api(hub, start, script):
    with start("-c", script, "me/stalled", "", HF_HUB_DOWNLOAD_TIMEOUT="600") as process:
        try:
            assert hub.stalling.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "KeyboardInterrupt()\n"
        finally:
            process.kill()


def test_export_downloads_into_the_cache_dir(start, tmp_path):
    process = start("-m", "burnish", "export", "onnx", "-m", "me/model", "out", "--cache_dir", "here", "--no-check")
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    assert list((tmp_path / "here").glob("models--me--model/snapshots/*/model.safetensors"))
    assert not list((tmp_path / ".cache").rglob("models--*"))
