"""Bad input gets one message and exit code 2, and leaves nothing behind."""

import json
import shutil

import numpy as np
import pytest
from checkpoints import POSITIONS, VOCABULARY, edit_json, save_checkpoint
from command_line import contents, document, refusal, run
from safetensors.numpy import load_file, save_file

WRITERS = ["optimize", "export", "compile"]
WEIGHT = "encoder.layer.1.output.dense.weight"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    save_checkpoint(folder)
    return folder


@pytest.fixture
def model(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def truncate(model):
    weights = model / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])


def set_weight(model, name, value):
    weights = load_file(model / "model.safetensors")
    weights[name].flat[-1] = value
    save_file(weights, model / "model.safetensors")


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize(
    ("damage", "flags", "words"),
    [
        (truncate, [], "truncated"),
        (lambda model: set_weight(model, WEIGHT, np.nan), [], f"'{WEIGHT}' is not finite: it holds NaN"),
        (lambda model: edit_json(model / "config.json", model_type="mamba"), [], "mamba"),
        (lambda model: edit_json(model / "config.json", hidden_act="wobble"), [], "hidden_act"),
        (lambda model: None, ["--task", "text-classification"], "classifier"),
        (lambda model: None, ["--shape", f"sequence_length={POSITIONS + 1}"], "position table"),
    ],
)
def test_bad_checkpoints(model, tmp_path, command, damage, flags, words):
    damage(model)
    assert words in refusal(command, model, "-o", tmp_path / "new" / "out", *flags)
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize("command", WRITERS)
def test_a_model_that_overflows_is_named_as_broken(model, tmp_path, command):
    weights = load_file(model / "model.safetensors")
    weights["encoder.layer.1.output.LayerNorm.weight"][:] = 3e38
    save_file(weights, model / "model.safetensors")
    message = run(command, model, "-o", tmp_path / "out", code=2).stderr.splitlines()[-1]
    assert "the baseline's output 'last_hidden_state' is not finite" in message
    assert list(tmp_path.iterdir()) == [model]


def test_infer_does_not_print_nan_as_an_answer(model):
    set_weight(model, WEIGHT, np.nan)
    assert "holds NaN" in refusal("infer", model, "--text", "the cat")


def test_a_model_that_cannot_be_fetched(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    message = refusal("optimize", "nobody/nothing", "-o", tmp_path / "out", env=offline)
    assert "nobody/nothing" in message
    assert "offline" in message.lower()
    assert "Python package" in refusal("optimize", "nobody/nothing", "-o", tmp_path / "out", plain=True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--precision", "fp64"], "--precision: expected one of auto, fp32"),
        (["--target", "abacus"], "there is no target 'abacus'"),
        (["--threads", "0"], "--threads: expected a number from 1"),
        (["--timeout", "nan"], "--timeout: expected seconds"),
        (["--max-loss", "-1"], "--max-loss: expected a number"),
        (["--max-loss", "logits=0.1"], "whose loss counts are: last_hidden_state"),
        (["--shape", "batch_size"], "--shape: expected NAME=N"),
        (["--shape", "height=3"], "its dimensions are: batch_size, sequence_length"),
        (["--workload", "batch_size=1,8"], "--workload: expected a positive whole number"),
        (["--workload", "sequence_length=999"], "position table"),
        (["--data", "absent.txt"], "absent.txt"),
        (["--revision", "main"], "local path"),
        (["--frobnicate"], "--frobnicate"),
        (["another-model"], "another-model"),
    ],
)
def test_bad_flags(original, tmp_path, flags, words):
    assert words in refusal("optimize", original, "-o", tmp_path / "out", *flags)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "the commands are: optimize, export, compile, run, infer, bench"),
        (["optimise"], "'optimise' is not a command"),
        (["optimize", "model"], "--output is required"),
        (["export", "model"], "a model and a folder"),
        (["export", "onnx", "-m", "model"], "a model and a folder"),
        (["export", "onnx", "model"], "a model and a folder"),
        (["infer", "model"], "either --text, --image, --audio or --input"),
        (["infer", "model", "--text", "a", "--text", "b", "--pair", "c"], "each --text needs its --pair"),
        (["bench", "model", "--workload", "batch_size=1,,2"], "expected a positive whole number"),
        (["worker"], "worker"),
    ],
)
def test_bad_usage(arguments, words):
    assert words in refusal(*arguments, plain=True)


def test_json_is_printed_for_bad_input_too(tmp_path):
    result = document("optimize", tmp_path / "absent", "-o", tmp_path / "out", code=2)
    assert result["ok"] is False
    assert "absent" in result["error"]


def ids(*values):
    return np.array([values], np.int64)


@pytest.mark.parametrize("runtime", ["--device", "--provider"])
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"input_ids": ids(1, -1)}, "holds -1 at [0, 1], which is outside the vocabulary"),
        ({"input_ids": ids(VOCABULARY, 1)}, f"holds {VOCABULARY} at [0, 0], which is outside the vocabulary"),
        (dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], ids(*[1] * 71)), "position table"),
        ({"attention_mask": ids(1, 1, 1)}, "must agree on sequence_length"),
        ({"attention_mask": None}, "'attention_mask' is missing"),
        ({"input_ids": ids(1, 2).astype(np.float32)}, "must be int64, but it is float32"),
        ({"input_ids": ids(1, 2)[0]}, "must have the shape [batch_size, sequence_length]"),
        ({"inputs": ids(1, 2)}, "no input 'inputs'"),
    ],
)
def test_bad_tensors(original, tmp_path, runtime, changes, words):
    arrays = {"input_ids": ids(1, 2), "attention_mask": ids(1, 1), "token_type_ids": ids(0, 0), **changes}
    np.savez(tmp_path / "in.npz", **{name: array for name, array in arrays.items() if array is not None})
    flags = ["--input", tmp_path / "in.npz", "-o", tmp_path / "out.npz", runtime, "cpu"]
    assert words in refusal("infer", original, *flags)
    assert not (tmp_path / "out.npz").exists()


@pytest.mark.parametrize("command", WRITERS)
def test_outputs_that_would_harm_something(model, tmp_path, command):
    (tmp_path / "link").symlink_to(model)
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "config.json").write_text(json.dumps({"mine": True}))
    before = contents(tmp_path)
    for output in (model, tmp_path, tmp_path / "link"):
        assert "is or holds the input" in refusal(command, model, "-o", output)
    assert "config.json' is in the way" in refusal(command, model, "-o", tmp_path / "theirs")
    assert "a file, not a folder" in refusal(command, model, "-o", tmp_path / "theirs" / "config.json")
    assert contents(tmp_path) == before


def test_compile_replaces_only_its_own_kind_of_file(original, tmp_path):
    file = tmp_path / "model.burnish"
    file.write_text("my notes")
    assert "is in the way" in refusal("compile", original, "-o", file)
    assert file.read_text() == "my notes"
    file.write_bytes(b"BURNISH\0 and then the disk was full")
    run("compile", original, "-o", file)
    assert "is or holds the input" in refusal("compile", file, "-o", file)


def test_an_engine_file_with_damaged_weights(original, tmp_path):
    file = tmp_path / "model.burnish"
    run("compile", original, "-o", file)
    row = load_file(original / "model.safetensors")["embeddings.word_embeddings.weight"][7].tobytes()
    file.write_bytes(file.read_bytes().replace(row, bytes(len(row))))
    assert "checksum" in refusal("export", file, tmp_path / "out")
