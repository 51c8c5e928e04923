"""The commands on an encoder-decoder, whose three parts share their weights."""

import json
import shutil
import struct
import subprocess

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
from checkpoints import WORDS, assert_close
from command_line import assert_holds_just, candidates, document, killed_at, refusal, run
from environments import python_of
from seq2seq import FRAMES, MEL_BINS, ONNXRUNTIME, PARTS, assert_matches, call, encoder_inputs, save_seq2seq

ONNX_FILES = {*(f"{part}.onnx" for part in PARTS), "decoder_model_merged.onnx", "encoder_model.onnx_data"}
# Wide enough for the weights to outweigh the graphs, and for blocks of integers.
SIZES = {"d_model": 128, "d_kv": 32, "num_heads": 4, "d_ff": 256, "num_layers": 1, "num_decoder_layers": 1}


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t5")
    model = save_seq2seq(folder, "t5", **SIZES)
    for parameter in model.parameters():
        parameter.data /= 4 if parameter.ndim == 2 else 1
    model.save_pretrained(folder)
    return folder, model


@pytest.fixture(scope="module")
def optimized(t5, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    return folder, burnish.optimize(t5[0], folder, precision="fp32", threads=1)


def stored_weights(file):
    """The entries of an engine file's table of weights, but for the small ones."""
    data = file.read_bytes()
    offset, size = struct.unpack_from("<qq", data, len(data) - 32)
    return [weight for weight in json.loads(data[offset : offset + size])["weights"] if np.prod(weight["shape"]) > 2000]


def matrices_of(model):
    return [parameter for parameter in model.parameters() if parameter.numel() > 2000]


def test_compile_stores_each_weight_once(t5, tmp_path):
    folder, model = t5
    assert burnish.compile(folder, tmp_path / "t5.burnish")["ok"]
    assert len(stored_weights(tmp_path / "t5.burnish")) == len(matrices_of(model))
    assert_matches(tmp_path / "t5.burnish", model)


@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_compile_rounds_each_weight_once(t5, tmp_path, precision):
    folder, model = t5
    report = burnish.compile(folder, tmp_path, precision=precision, threads=1)
    assert [part["precision"] for part in candidates(report)[report["best"]]["parts"]] == [precision] * 3
    weights = stored_weights(tmp_path / "model.burnish")
    assert len(weights) == len(matrices_of(model))
    assert "float32" not in {weight["dtype"] for weight in weights}


def test_a_resumed_optimize_still_rounds_each_weight_once(t5, tmp_path):
    folder, model = t5
    arguments = ["optimize", folder, "-o", tmp_path, "--precision", "int8", "--threads", 1]
    killed_at("timing them", *arguments)
    assert "decoder_model: taking engine-int8 from the cache" in run(*arguments).stderr
    weights = stored_weights(tmp_path / "model.burnish")
    assert len(weights) == len(matrices_of(model))
    assert "float32" not in {weight["dtype"] for weight in weights}
    assert document("verify", tmp_path)["ok"]


def test_optimize_writes_optimums_files_and_one_engine_file(t5, optimized):
    (source, model), (folder, report) = t5, optimized
    assert report["ok"] and not report["warnings"]
    assert_holds_just(folder, report)
    assert {name for name in report["files"] if ".onnx" in name} == ONNX_FILES
    assert [part["name"] for part in report["parts"]] == PARTS
    assert len(stored_weights(folder / "model.burnish")) == len(matrices_of(model))
    table = model.shared.weight.nbytes  # The head may hold it transposed.
    assert (folder / "encoder_model.onnx_data").stat().st_size < 1.1 * (
        source / "model.safetensors"
    ).stat().st_size + table
    for name in ONNX_FILES - {"encoder_model.onnx_data"}:
        onnx.checker.check_model(folder / name)
    assert_matches(folder, model, device="cpu")
    assert_matches(folder, model, **ONNXRUNTIME)


def test_the_merged_decoder_takes_either_step(t5, optimized):
    folder, model = optimized[0], t5[1]
    encoder, first, later, merged = (
        onnxruntime.InferenceSession(folder / f"{name}.onnx") for name in (*PARTS, "decoder_model_merged")
    )
    inputs = encoder_inputs(model.config)
    values = {
        "encoder_hidden_states": call(encoder, inputs)["last_hidden_state"],
        "encoder_attention_mask": inputs["attention_mask"],
        "input_ids": np.array([[0], [5], [9]]),
    }
    outputs = call(first, values)
    values |= {name.replace("present", "past_key_values"): array for name, array in outputs.items()}
    for cached, expected in (False, outputs), (True, call(later, values)):
        assert_close(call(merged, {**values, "use_cache_branch": np.array([cached])})["logits"], expected["logits"])


def test_verify_checks_every_part_of_a_folder(optimized, tmp_path):
    result = burnish.verify(optimized[0], threads=1)
    assert result["ok"] and not result["warnings"]
    assert [side["part"] for side in result["models"]] == PARTS * 2

    damaged = shutil.copytree(optimized[0], tmp_path / "damaged")
    weights = np.fromfile(damaged / "encoder_model.onnx_data", np.float32)
    weights[len(weights) * 3 // 4 :] *= 1.5
    weights.tofile(damaged / "encoder_model.onnx_data")
    assert burnish.verify(damaged, provider="cpu", threads=1)["mismatch"]["part"] == "decoder_model"


def test_verify_compares_a_checkpoint_with_its_result(t5, optimized, tmp_path):
    assert burnish.verify(t5[0], optimized[0], threads=1)["ok"]
    other = save_seq2seq(tmp_path, "t5", **SIZES)
    other.load_state_dict(t5[1].state_dict())
    other.decoder.final_layer_norm.weight.data *= 1.1
    other.save_pretrained(tmp_path)
    assert burnish.verify(t5[0], tmp_path, threads=1)["mismatch"]["part"] == "decoder_model"


def test_inspect_counts_shared_weights_once(t5, optimized):
    folder, model = t5
    # The bias for each distance is held as a table of 41 columns, in place of its 12 buckets.
    expected = model.num_parameters() + 2 * 4 * (41 - 12)
    for source in folder, optimized[0] / "model.burnish":
        facts = document("inspect", source, plain=True)
        assert facts["parameters"] == expected
        assert [part["name"] for part in facts["parts"]] == PARTS
    stored = sum((optimized[0] / name).stat().st_size for name in ONNX_FILES if "merged" not in name)
    assert document("inspect", optimized[0], "--target", "cpu", plain=True)["size_bytes"] == stored


def test_bench_times_a_step_of_one_token(t5):
    arguments = ["bench", t5[0], "--threads", "1"]
    sweep = ["--workload", "past_decoder_sequence_length=40"]
    [result] = document(*arguments, "--part", PARTS[2], *sweep, plain=True)["results"]
    assert result["workload"] == {
        "batch_size": 1,
        "decoder_sequence_length": 1,
        "encoder_sequence_length": 64,
        "past_decoder_sequence_length": 40,
    }
    assert ", ".join(PARTS) in refusal(*arguments, plain=True)


def test_int8_is_judged_on_the_models_own_answers(t5, tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "texts.txt").write_text("".join(" ".join(random.choice(WORDS, 9)) + "\n" for _ in range(40)))
    flags = {"precision": "int8", "onnx_form": "blocks", "data": tmp_path / "texts.txt", "threads": 1}
    report = burnish.optimize(t5[0], tmp_path / "out", **flags)
    assert "own answers to 40 texts from 'texts.txt'" in json.dumps(report["parts"][1])
    results = [each for each in report["candidates"] if each["files"]]
    assert [each["name"] for each in results] == ["engine-int8", "onnx-int8-blocks"]
    for result in results:
        assert result["status"] == "ok" and result["loss"] > 0
        assert result["size_bytes"] < (t5[0] / "model.safetensors").stat().st_size / 2
    assert burnish.verify(tmp_path / "out", threads=1)["ok"]


def test_whisper_with_arrays_and_a_fixed_batch(tmp_path):
    model = save_seq2seq(tmp_path / "in", "whisper", encoder_layers=1, decoder_layers=1)
    features = np.random.default_rng(0).normal(size=(4, MEL_BINS, FRAMES)).astype(np.float32)
    np.savez(tmp_path / "audio.npz", input_features=features)
    flags = {"precision": "fp32", "data": tmp_path / "audio.npz", "shape": {"batch_size": 3}, "threads": 1}
    report = burnish.optimize(tmp_path / "in", tmp_path / "out", **flags)
    assert report["ok"] and not report["warnings"]
    assert_matches(tmp_path / "out", model, **ONNXRUNTIME)


def test_each_part_has_settings_for_its_device(t5, tmp_path):
    report = burnish.optimize(t5[0], tmp_path, target="cuda", precision="fp16", no_check=True)
    assert {name for name in report["files"] if ".onnx" in name} == ONNX_FILES
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        for model, part in (tmp_path, PARTS[1]), (tmp_path / "decoder_model_merged.onnx", None):
            with pytest.raises(burnish.Error, match="was written for the target cuda"):
                burnish.InferenceSession(model, part=part)


EXPORT_AND_GENERATE = """
import sys
from optimum.onnxruntime import ORTModelForSeq2SeqLM
from optimum.exporters.onnx import main_export
import torch, transformers
source, written, exported = sys.argv[1:]
ids = torch.tensor([[5, 9, 14, 7, 1], [8, 6, 1, 0, 0]])
call = {"input_ids": ids, "attention_mask": (ids > 0).long(), "max_new_tokens": 6}
expected = transformers.AutoModelForSeq2SeqLM.from_pretrained(source).generate(**call)
for use_merged in True, False:
    actual = ORTModelForSeq2SeqLM.from_pretrained(written, use_merged=use_merged).generate(**call)
    assert actual.tolist() == expected.tolist()
main_export(source, exported, task="text2text-generation-with-past", do_validation=False)
"""


@pytest.mark.slow
def test_optimum_loads_the_result_and_its_own_export_is_taken(t5, optimized, tmp_path):
    source, model = t5
    exported = tmp_path / "exported"
    script = [python_of("optimum"), "-c", EXPORT_AND_GENERATE, source, optimized[0], exported]
    client = subprocess.run(script, capture_output=True, text=True)
    assert client.returncode == 0, client.stderr
    assert burnish.verify(source, exported, threads=1)["ok"]
    report = burnish.optimize(exported, tmp_path / "out", precision="fp32", threads=1)
    assert report["ok"] and not report["warnings"]
    assert {name for name in report["files"] if ".onnx" in name} == ONNX_FILES
    for folder in exported, tmp_path / "out":
        for options in {"device": "cpu"}, ONNXRUNTIME:
            assert_matches(folder, model, steps=(3, 1, 1), **options)
