"""The files of decoders and encoder-decoders: split, merged, joined, and for transformers.js."""

import json
import math
import shlex

import burnish
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from checkpoints import assert_close
from command_line import assert_holds_just, document, statuses, with_faulty_workers
from decoders import CHAT_TEMPLATE, VOCABULARY, WIDTH, save_decoder
from seq2seq import encoder_inputs, save_seq2seq

PAIR = ["decoder_model.onnx", "decoder_with_past_model.onnx"]
MERGED = "decoder_model_merged.onnx"
IDS = np.array([[1, 1, 5, 6, 9], [3, 4, 5, 6, 8]])
MASK = np.array([[0, 0, 1, 1, 1], [1, 1, 1, 1, 1]])


def models_in(report):
    return sorted(name for name in report["files"] if ".onnx" in name)


def run_file(path, feeds):
    """It gets those of the feeds that it takes, and zeros for any other input."""
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    inputs = {
        port.name: feeds.get(port.name, np.zeros([size if isinstance(size, int) else 2 for size in port.shape], "f"))
        for port in session.get_inputs()
    }
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, inputs), strict=True))


def as_pasts(outputs):
    return {name.replace("present", "past_key_values"): array for name, array in outputs.items()}


def logits_of(model, **feeds):
    with torch.no_grad():
        return model(**{name: torch.from_numpy(array) for name, array in feeds.items()}).logits.numpy()


def assert_decodes(folder, model, first_file, next_file):
    """Four tokens and then one, of which the first row's are padded on the left."""
    expected = logits_of(model, input_ids=IDS, attention_mask=MASK, position_ids=(MASK.cumsum(1) - 1).clip(0))
    prompt = {"input_ids": IDS[:, :4], "attention_mask": MASK[:, :4], "use_cache_branch": np.array([False])}
    first = run_file(folder / first_file, prompt)
    assert_close(first["logits"][:, 2:], expected[:, 2:4])
    step = {"input_ids": IDS[:, 4:], "attention_mask": MASK, "use_cache_branch": np.array([True])}
    assert_close(run_file(folder / next_file, step | as_pasts(first))["logits"], expected[:, 4:])


def assert_translates(folder, model, first_file, next_file):
    feeds = encoder_inputs(model.config)
    ids = np.array([[0, 7, 9], [0, 4, 5], [0, 8, 8]])
    expected = logits_of(model, decoder_input_ids=ids, **feeds)
    [encoded] = run_file(folder / "encoder_model.onnx", feeds).values()
    context = {"encoder_hidden_states": encoded, "encoder_attention_mask": feeds.get("attention_mask")}
    first = run_file(folder / first_file, context | {"input_ids": ids[:, :2], "use_cache_branch": np.array([False])})
    assert_close(first["logits"], expected[:, :2])
    step = {"input_ids": ids[:, 2:], "use_cache_branch": np.array([True])}
    assert_close(run_file(folder / next_file, context | step | as_pasts(first))["logits"], expected[:, 2:])


def tables_in(file):
    weights = onnx.load(file, load_external_data=False).graph.initializer
    return sum(math.prod(weight.dims) == VOCABULARY * WIDTH for weight in weights)


@pytest.mark.parametrize("family", ["gpt2", "llama", "opt"])
def test_legacy_files_share_their_weights(tmp_path, family):
    model = save_decoder(tmp_path / "model", family)
    out = tmp_path / "out"
    report = burnish.export(tmp_path / "model", out, legacy=True)
    assert (statuses(report), models_in(report)) == (["ok"], sorted([*PAIR, MERGED, MERGED + "_data"]))
    assert_holds_just(out, report)
    assert_decodes(out, model, *PAIR)
    assert_decodes(out, model, MERGED, MERGED)
    assert [tables_in(out / name) for name in [*PAIR, MERGED]] == [1, 1, 1]
    assert (out / f"{MERGED}_data").stat().st_size < 1.1 * (tmp_path / "model/model.safetensors").stat().st_size
    assert [port.name for port in onnx.load(out / PAIR[0]).graph.input] == ["input_ids", "attention_mask"]


@pytest.mark.parametrize("flags", [{}, {"dtype": "fp16"}, {"optimize": "O2"}], ids=str)
def test_a_tied_embedding_is_stored_once(tmp_path, flags):
    save_decoder(tmp_path / "model")
    assert statuses(burnish.export(tmp_path / "model", tmp_path / "out", **flags)) == ["ok"]
    assert tables_in(tmp_path / "out/model.onnx") == 1


def test_a_pair_that_repeats_its_weights_is_merged(tmp_path):
    model = save_decoder(tmp_path / "model", "gpt_neox")
    pair, out = tmp_path / "pair", tmp_path / "out"
    report = burnish.export(tmp_path / "model", pair, legacy=True, no_post_process=True)
    assert models_in(report) == sorted([*PAIR, PAIR[0] + "_data"])
    for name in PAIR:
        onnx.save(onnx.load(pair / name), pair / name)
    (pair / f"{PAIR[0]}_data").unlink()

    report = burnish.export(pair, out)
    assert (statuses(report), report["check"]["values_from"]) == (["ok"], "ONNX Runtime")
    assert models_in(report) == sorted([*PAIR, MERGED, MERGED + "_data"])
    assert "tokenizer.json" in report["files"]
    assert (out / f"{MERGED}_data").stat().st_size < (pair / PAIR[0]).stat().st_size
    assert_decodes(out, model, MERGED, MERGED)


def test_decoders_of_two_models_are_no_pair(tmp_path):
    for layers in 1, 2:
        save_decoder(tmp_path / "model", num_hidden_layers=layers)
        burnish.export(tmp_path / "model", tmp_path / str(layers), legacy=True, no_check=True)
    onnx.save(onnx.load(tmp_path / "2" / PAIR[1]), tmp_path / "1" / PAIR[1])
    with pytest.raises(burnish.Error, match=r"cannot merge the decoders: .*'present.1.key'"):
        burnish.export(tmp_path / "1", tmp_path / "out")


@pytest.mark.parametrize("fault", ["prompt", "step"])
def test_the_check_covers_a_prompt_and_a_cached_step(tmp_path, fault):
    """The file is replaced by one that is wrong only where there is no past, or only where there is one."""
    save_decoder(tmp_path / "model")
    burnish.export(tmp_path / "model", tmp_path / "good", no_check=True)
    wrong = onnx.load(tmp_path / "good/model.onnx")
    next(node for node in wrong.graph.node if "logits" in node.output).output[0] = "right"
    make = onnx.helper.make_node
    wrong.graph.node.extend(
        [
            make("Size", ["past_key_values.0.key"], ["count"]),
            make("Cast", ["count"], ["cached"], to=onnx.TensorProto.BOOL),
            make("Neg", ["right"], ["wrong"]),
            make("Where", ["cached", *(["wrong", "right"] if fault == "step" else ["right", "wrong"])], ["logits"]),
        ]
    )
    onnx.save(wrong, tmp_path / "wrong.onnx")
    swap = f"cd {shlex.quote(str(tmp_path))}; cp wrong.onnx out/.burnish-staging/scratch/*/model.onnx"
    report = document(
        "export", tmp_path / "model", tmp_path / "out", env=with_faulty_workers(tmp_path, {0: swap}), code=1
    )
    assert statuses(report) == ["rejected"]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("family", ["t5", "bart", "whisper"])
def test_an_encoder_decoder(tmp_path, family):
    model = save_seq2seq(tmp_path / "model", family)
    out = tmp_path / "out"
    report = burnish.export(tmp_path / "model", out)
    assert statuses(report) == ["ok"]
    assert models_in(report) == sorted([*PAIR, MERGED, "encoder_model.onnx", "encoder_model.onnx_data"])
    assert_holds_just(out, report)
    assert_translates(out, model, *PAIR)
    assert_translates(out, model, MERGED, MERGED)
    places = {
        (weight.external_data[1].value, math.prod(weight.dims))
        for name in [*PAIR, MERGED, "encoder_model.onnx"]
        for weight in onnx.load(out / name, load_external_data=False).graph.initializer
        if weight.external_data
    }
    assert sum(size == model.config.vocab_size * model.config.d_model for _, size in places) == 1

    assert MERGED not in burnish.export(tmp_path / "model", tmp_path / "split", no_post_process=True)["files"]
    assert statuses(burnish.export(tmp_path / "split", out)) == ["ok"]
    assert_translates(out, model, MERGED, MERGED)

    report = burnish.export(tmp_path / "model", out, monolith=True)
    assert (statuses(report), models_in(report)) == (["ok"], ["model.onnx"])
    feeds = encoder_inputs(model.config) | {"decoder_input_ids": np.array([[0, 7], [0, 4], [0, 8]])}
    assert_close(run_file(out / "model.onnx", feeds)["logits"], logits_of(model, **feeds))


def test_an_encoder_decoder_in_half_precision(tmp_path):
    save_seq2seq(tmp_path / "model")
    assert statuses(burnish.export(tmp_path / "model", tmp_path / "out", dtype="fp16")) == ["ok"]
    outputs = onnxruntime.InferenceSession(tmp_path / "out" / MERGED).get_outputs()
    assert {port.type for port in outputs} == {"tensor(float16)"}


def test_the_layout_of_transformers_js(tmp_path):
    def export(**flags):
        report = burnish.export(tmp_path / "model", tmp_path / "out", layout="transformers.js", **flags)
        assert statuses(report) == ["ok"]
        assert_holds_just(tmp_path / "out", report)
        return models_in(report), json.loads((tmp_path / "out/config.json").read_text())["transformers.js_config"]

    save_decoder(tmp_path / "model", chat_template=CHAT_TEMPLATE)
    assert export() == (["onnx/model.onnx"], {"dtype": "fp32"})
    assert json.loads((tmp_path / "out/tokenizer_config.json").read_text())["chat_template"] == CHAT_TEMPLATE
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "out").chat_template == CHAT_TEMPLATE
    assert export(dtype="fp16") == (["onnx/model_fp16.onnx"], {"dtype": "fp16", "kv_cache_dtype": {"fp16": "float16"}})

    model = save_seq2seq(tmp_path / "model")
    assert export()[0] == [f"onnx/{MERGED}", "onnx/encoder_model.onnx"]
    assert_translates(tmp_path / "out/onnx", model, MERGED, MERGED)
