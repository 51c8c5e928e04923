"""`compile --emit library`, `--encoders-only` and `--tune`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import burnish
import numpy as np
import pytest
import torch
from checkpoints import FAMILIES, POSITIONS, WIDTH, assert_close, padded_inputs, save_checkpoint
from command_line import assert_holds_just, call, document, refusal, statuses
from decoders import save_decoder
from media_models import save_media_model
from onnx.helper import make_node as node
from seq2seq import save_seq2seq
from small_onnx import normal, port, save

LIBRARY_FILES = {"model.burnish", "libburnish.so", "burnish.h", "burnish-config.cmake", "example.c"}
FUNCTIONS = "close create_context destroy_context generate inputs last_error open outputs run version"


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def run_example(folder):
    """Built as its own comment says, and run with no environment at all."""
    [command] = re.findall(r"cc example.c .* -o example", (folder / "example.c").read_text())
    output_of("sh", "-c", f"{command} -std=c99 -Wall -Wextra -Wpedantic -Werror", cwd=folder)
    printed = output_of("./example", cwd=folder, env={})
    (folder / "example").unlink()
    return printed


def test_the_folder_stands_alone(tmp_path):
    model = save_checkpoint(tmp_path / "bert")
    report = document(
        "compile", tmp_path / "bert", "--emit", "library", "-o", tmp_path / "out", plain=True, env={"PATH": ""}
    )
    assert set(report["files"]) >= LIBRARY_FILES
    assert_holds_just(tmp_path / "out", report)
    folder = (tmp_path / "out").rename(tmp_path / "moved é")
    shutil.rmtree(tmp_path / "bert")

    library = folder / "libburnish.so"
    assert library.stat().st_size < 15e6
    headers = output_of("readelf", "--dynamic", library)
    assert "PATH" not in headers
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z_+]+)", headers))
    assert needed <= {"c", "m", "dl", "pthread", "ld", "stdc++", "gcc_s"}
    symbols = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert symbols == [f"burnish_{name}" for name in FUNCTIONS.split()]

    printed = run_example(folder)
    shape, values = re.fullmatch(r"last_hidden_state \[(.*)\] (.*)\n", printed).groups()
    fillers = dict(re.findall(r"data_(\d)\[i\] = (\d+);", (folder / "example.c").read_text()))
    inputs = [torch.full([int(size) for size in shape.split(",")[:2]], int(fillers.get(n, 0))) for n in "012"]
    right = model(*inputs).last_hidden_state.detach().numpy().ravel()[:4]
    np.testing.assert_allclose(np.array(values.split(), float), right, atol=1e-4)

    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user C)\nfind_package(burnish REQUIRED)\n"
        'add_executable(user "${burnish_DIR}/example.c")\ntarget_link_libraries(user burnish::burnish)\n'
    )
    cmake = shutil.which("cmake") or Path(sys.executable).with_name("cmake")
    output_of(cmake, "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={folder}")
    output_of(cmake, "--build", tmp_path / "build")
    assert output_of(tmp_path / "build/user", folder) == printed


@pytest.mark.parametrize(
    ("save_model", "start"),
    [
        (save_decoder, "tokens: "),
        (save_seq2seq, "tokens: "),
        (lambda folder: save_seq2seq(folder, "whisper"), "last_hidden_state ["),
        (lambda folder: save_media_model(folder, "ResNetForImageClassification"), "logits ["),
    ],
)
def test_the_example_suits_its_model(tmp_path, save_model, start):
    save_model(tmp_path / "model")
    assert burnish.compile(tmp_path / "model", tmp_path / "out", emit="library", no_check=True)["ok"]
    assert run_example(tmp_path / "out").startswith(start)


def test_names_stay_text_in_the_example(tmp_path):
    name = '*/"); system("x"); \\ ??/ {}\n模'
    file = save(tmp_path / "a.onnx", [node("Neg", [name], ["%s\\"])], [port(name, [2])], [port("%s\\", [2])])
    burnish.compile(file, tmp_path / "out", emit="library")
    assert run_example(tmp_path / "out").startswith("%s\\ [2] ")


def test_either_form_replaces_the_other_whole(tmp_path):
    save_checkpoint(tmp_path / "bert")
    for encoders_only, inputs in (True, 2), (False, 3), (True, 2):
        report = burnish.compile(tmp_path / "bert", tmp_path / "out", emit="library", encoders_only=encoders_only)
        assert statuses(report) == ["ok"]
        assert len(burnish.InferenceSession(tmp_path / "out").get_inputs()) == inputs
        assert run_example(tmp_path / "out").startswith("last_hidden_state [")
        timed = call("bench", tmp_path / "out", workload=["batch_size=1,2", "sequence_length=5,64"])["results"]
        assert [list(each["workload"].values()) for each in timed] == [[1, 5], [1, 64], [2, 5], [2, 64]]
    assert_holds_just(tmp_path / "out", burnish.compile(tmp_path / "bert", tmp_path / "out"))
    assert not (tmp_path / "out/libburnish.so").exists()


@pytest.mark.parametrize("family", FAMILIES)
def test_encoders_only_takes_what_enters_the_first_layer(tmp_path, family):
    model = save_checkpoint(tmp_path / "model", family, "text-classification")
    burnish.compile(tmp_path / "model", tmp_path / "model.burnish", encoders_only=True)
    session = burnish.InferenceSession(tmp_path / "model.burnish")
    assert [each.name for each in session.get_inputs()] == ["hidden_states", "attention_mask"]
    inputs = padded_inputs(model.config)
    with torch.no_grad():
        right = model(
            torch.from_numpy(inputs["input_ids"]), torch.from_numpy(inputs["attention_mask"]), output_hidden_states=True
        )
    [logits] = session.run(
        None, {"hidden_states": right.hidden_states[0].numpy(), "attention_mask": inputs["attention_mask"]}
    )
    assert_close(logits, right.logits.numpy())


def test_encoders_only_is_not_held_to_the_table_of_positions(tmp_path):
    model = save_checkpoint(tmp_path / "bert")
    burnish.compile(tmp_path / "bert", tmp_path / "out", encoders_only=True)
    states = normal(1, 2 * POSITIONS, WIDTH)
    feeds = {"hidden_states": states, "attention_mask": np.ones(states.shape[:2], np.int64)}
    right = model.encoder(torch.from_numpy(states)).last_hidden_state.detach().numpy()
    assert_close(burnish.InferenceSession(tmp_path / "out").run(None, feeds)[0], right)


def test_tuning_is_stored_with_the_model_and_in_the_cache(tmp_path, cache):
    model = save_media_model(tmp_path / "resnet", "ResNetForImageClassification", hidden_sizes=[64, 128, 128])
    file = tmp_path / "model.burnish"
    report = burnish.compile(tmp_path / "resnet", file, tune=True, workload="batch_size=1,2")
    assert len([note for note in report["notes"] if re.match(r"Tuning .* changed \d+ of [1-9]", note)]) == 2
    assert re.search(rb'"Convolution 2x[\dx]+ float32 on [^"]+":"(estimated|direct|winograd-.)"', file.read_bytes())
    assert len(list((cache / "tuning").iterdir())) == 1
    pixels = normal(2, 3, 32, 32)
    assert_close(
        burnish.InferenceSession(file).run(None, {"pixel_values": pixels})[0],
        model(torch.from_numpy(pixels)).logits.detach().numpy(),
    )

    # A damaged cache is passed over, and compiling again starts afresh.
    next((cache / "tuning").iterdir()).write_bytes(b"damaged" * 9)
    burnish.compile(file, tmp_path / "again.burnish")
    assert b"Convolution 2x" not in (tmp_path / "again.burnish").read_bytes()
    document("cache", "prune")
    assert not list((cache / "tuning").iterdir())


def test_refusals(tmp_path):
    save_decoder(tmp_path / "llama")
    save_media_model(tmp_path / "resnet", "ResNetModel")
    onnx_file = save(tmp_path / "a.onnx", [node("Neg", ["x"], ["y"])], [port("x", [2])], [port("y", [2])])
    for model, flags, words in [
        ("llama", ["--encoders-only"], "is not an encoder alone"),
        ("resnet", ["--encoders-only"], "not an encoder whose layers"),
        (onnx_file, ["--encoders-only"], "it needs a checkpoint"),
        ("llama", ["--emit", "object"], "expected one of model, library"),
        ("llama", ["--emit", "library", "-o", tmp_path / "a.burnish"], "writes a folder"),
        ("llama", ["--workload", "batch_size=1"], "requires --tune"),
        ("llama", ["--tune", "--no-check", "--workload", "beams=2"], "beams"),
    ]:
        with pytest.raises(burnish.Error, match=words):
            burnish._core.call_command(
                [str(each).encode() for each in ("compile", tmp_path / model, "-o", tmp_path / "out", *flags)]
            )
    assert not list((tmp_path / "out").glob("*"))
    assert "no device 'tpu'" in refusal(
        "compile", tmp_path / "llama", "-o", tmp_path / "out", "--device", "tpu", plain=True
    )


# Weights that are linked into a library stop at 2 GB.
@pytest.mark.slow
def test_weights_past_two_gigabytes(tmp_path):
    from tools.large_checkpoint import FIVE_GIGABYTES, write_checkpoint

    write_checkpoint(tmp_path / "neox", FIVE_GIGABYTES, dense=False)
    assert burnish.compile(tmp_path / "neox", tmp_path / "out", emit="library", no_check=True)["ok"]
    assert (tmp_path / "out/model.burnish").stat().st_size > 2.2e9
    assert run_example(tmp_path / "out").startswith("tokens: ")
