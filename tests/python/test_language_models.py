"""`optimize`, `verify` and `bench` on decoders, against transformers."""

import json
import shutil

import burnish
import numpy as np
import onnx
import onnxruntime as ort
import pytest
import torch
import transformers
from checkpoints import edit_tensors
from command_line import candidates, contents, document, refusal, run
from decoders import CHAT_TEMPLATE, CONTEXT, PAD, VOCABULARY, save_decoder
from results import scale_largest_weight

SECRET = "zebra<b>quartz"
CHATS = [
    [{"role": "user", "content": f"{SECRET} {n}?"}, {"role": "assistant", "content": "so " * n}] for n in range(1, 5)
]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return folder, save_decoder(folder, chat_template=CHAT_TEMPLATE)


@pytest.fixture(scope="module")
def optimized(llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("optimized")
    data = json_lines(folder, [{"messages": chat} for chat in CHATS])
    result = run("optimize", llama[0], "-o", folder / "out", "--data", data, "--threads", 1)
    return folder / "out", json.loads((folder / "out" / "report.json").read_text()), result.stdout


def json_lines(folder, rows, encoding="utf-8"):
    path = folder / "chats.jsonl"
    path.write_text("".join(json.dumps(row) + "\r\n" for row in rows), encoding=encoding, newline="")
    return path


def chat_ids(folder, messages, reply=False):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return tokenizer.apply_chat_template(messages, add_generation_prompt=reply, return_dict=True)["input_ids"]


def perplexity(model, texts):
    with torch.no_grad():
        sums = [model(torch.tensor([ids]), labels=torch.tensor([ids])).loss.item() * (len(ids) - 1) for ids in texts]
    return np.exp(sum(sums) / sum(len(ids) - 1 for ids in texts))


def test_perplexity_is_that_of_transformers(llama, optimized):
    texts = [chat_ids(llama[0], chat) for chat in CHATS]
    report = optimized[1]
    assert report["check"]["samples_from"] == "4 conversations from 'chats.jsonl'"
    for candidate in report["candidates"]:
        assert candidate["status"] == "ok"
        expected = pytest.approx(perplexity(llama[1], texts), rel=1e-4)
        assert candidate["meaning"]["perplexity"] == {"before": expected, "after": expected, "of": sum(map(len, texts))}
        assert candidate["meaning"]["top1_agreement"] == 1


def test_answers_are_those_of_transformers(llama, optimized):
    folder, model = llama
    answers = candidates(optimized[1])[optimized[1]["best"]]["meaning"]["answers"]
    assert len(answers) == 3
    for answer in answers:
        ids = chat_ids(folder, [{"role": "user", "content": answer["prompt"]}], reply=True)
        new = model.generate(torch.tensor([ids]), max_new_tokens=min(32, CONTEXT - len(ids)), do_sample=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        assert answer["before"] == answer["after"] == tokenizer.decode(new[0, len(ids) :], skip_special_tokens=True)


def test_the_report_tells_it_and_holds_none_of_the_data(optimized):
    folder, report, printed = optimized
    assert all(word in printed for word in ("perplexity", "top-1 agreement", "tokens a second", "capital of Japan"))
    page = (folder / "report.html").read_text()
    assert all(word in page for word in ("Perplexity", "Top-1 agreement", "Answers side by side"))
    assert not any(b"quartz" in data for data in contents(folder).values())
    assert report["workload"]["sizes"] == {"batch_size": 1, "sequence_length": CONTEXT // 2, "new_tokens": 16}
    assert [each["name"] for each in report["outputs"] if each["counted"]] == ["logits"]
    assert "ORTModelForCausalLM" in report["usage"]["optimum"]
    assert "burnish.Chat(" in report["usage"]["burnish"]


def test_verify_runs_stored_cached_steps(llama, optimized, tmp_path):
    probes = np.load(optimized[0] / "probes.npz")
    assert probes["0.input.past_key_values.0.key"].shape[2] > 0
    assert probes["0.input.attention_mask"][0, 0] == 0
    assert burnish.verify(optimized[0], threads=1)["ok"]
    assert burnish.verify(llama[0], optimized[0] / "model.onnx", threads=1)["ok"]
    exec(optimized[1]["usage"]["onnxruntime"], {})
    damaged = shutil.copytree(optimized[0], tmp_path / "damaged")
    scale_largest_weight(damaged / "model.onnx", 1.01)
    assert not burnish.verify(damaged, threads=1)["ok"]


def test_bench_times_a_prompt_and_its_tokens(optimized):
    sizes = ("--workload", "batch_size=2", "--workload", "sequence_length=5", "--workload", "new_tokens=3")
    runtimes = ("--device", "cpu", "--provider", "cpu", "--threads", 1, "--profile")
    results = document("bench", optimized[0], *sizes, "--workload", "past_sequence_length=7", *runtimes)["results"]
    assert [result["runtime"] for result in results] == ["onnxruntime", "burnish"]
    for result in results:
        assert result["workload"] == {"batch_size": 2, "sequence_length": 5, "new_tokens": 3, "past_sequence_length": 7}
        assert set(result["tokens_per_second"]) == {"prompt", "decoding"} and result["profile"]
    assert "past the model's context" in refusal("bench", optimized[0], "--workload", f"new_tokens={CONTEXT}")
    assert "new_tokens" in refusal("bench", optimized[0], "--workload", "tokens=3")


def test_a_lossy_result_is_measured_on_held_out_text(llama, tmp_path):
    ids = np.random.default_rng(0).integers(0, VOCABULARY, (5, 20))
    np.savez(tmp_path / "ids.npz", input_ids=ids)
    report = burnish.optimize(llama[0], tmp_path / "out", precision="fp16", data=tmp_path / "ids.npz", threads=1)
    assert report["split"] == {"calibration": 3, "selection": 1, "held_out": 1}
    found = candidates(report)["engine-fp16"]
    rows = {row: perplexity(llama[1], [ids[row].tolist()]) for row in range(5)}
    [row] = [row for row, each in rows.items() if each == pytest.approx(found["meaning"]["perplexity"]["before"], 1e-4)]
    session = burnish.InferenceSession(tmp_path / "out" / "model.burnish")
    logits = torch.tensor(session.run(["logits"], feeds(llama[1], ids[[row]], np.ones((1, 20), np.int64)))[0]).double()
    with torch.no_grad():
        expected = llama[1](torch.tensor(ids[[row]])).logits.double()
    divergence = (expected.softmax(-1) * (expected.log_softmax(-1) - logits.log_softmax(-1))).sum(-1).mean().item()
    # The stored logits are rounded, and the exponentials are good to 2e-7.
    assert found["loss"] == pytest.approx(divergence, rel=0.05, abs=2e-7)
    assert found["meaning"]["top1_agreement"] == (logits.argmax(-1) == expected.argmax(-1)).double().mean().item()
    assert list(found["probe_errors"]) == ["logits"]


def test_every_form_of_row_is_read(llama, tmp_path):
    chat = CHATS[0]
    rows = [
        {
            "Conversations": [
                {"from": who, "value": each["content"]} for who, each in zip(("human", "gpt"), chat, strict=True)
            ]
        },
        {"prompt": chat[:1], "completion": chat[1:], "messages": None},
        [{"role": "user", "content": [{"type": "text", "text": "Open"}]}],
        {"prompt": "One and", "completion": " two"},
    ]
    tokenizer = transformers.AutoTokenizer.from_pretrained(llama[0])
    texts = [chat_ids(llama[0], chat)] * 2 + [chat_ids(llama[0], [{"role": "user", "content": "Open"}], reply=True)]
    report = burnish.optimize(llama[0], tmp_path / "out", data=json_lines(tmp_path, rows, "utf-16"), threads=1)
    expected = perplexity(llama[1], [*texts, tokenizer.encode("One and two")])
    assert report["candidates"][0]["meaning"]["perplexity"]["before"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": []}, "its list of messages is empty"),
        ({"messages": "hello"}, "expected a list of messages"),
        ({"messages": [{"content": "hello"}]}, "message 1: it must be an object with a 'role'"),
        ({"messages": [*CHATS[0], {"role": "user"}]}, "message 3: it has no 'content'"),
        ({"messages": [{"role": "user", "content": [{"type": "image"}]}]}, "message 1: a part of its 'content'"),
        ({"prompt": "a", "completion": CHATS[0]}, "a prompt and its completion must both be"),
        ({"id": 3}, "it has no 'messages'"),
    ],
)
def test_a_bad_row_is_named(llama, row, cause, tmp_path):
    with pytest.raises(burnish.Error, match=f"chats.jsonl': line 2: {cause}"):
        burnish.optimize(llama[0], tmp_path / "out", data=json_lines(tmp_path, [{"messages": CHATS[0]}, row]))
    assert not (tmp_path / "out").exists()


def test_messages_need_a_template(tmp_path):
    save_decoder(tmp_path / "model", "gpt2")
    with pytest.raises(burnish.Error, match="line 1: it holds messages, but the model has no chat template"):
        burnish.optimize(tmp_path / "model", tmp_path / "out", data=json_lines(tmp_path, [{"messages": CHATS[0]}]))


def feeds(model, ids, mask, caches=None):
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    names = [f"past_key_values.{layer}.{kind}" for layer in range(2) for kind in ("key", "value")]
    caches = caches or [np.zeros((len(ids), heads, 0, size), np.float32)] * len(names)
    positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -ids.shape[1] :]
    return {
        "input_ids": ids,
        "attention_mask": mask,
        "position_ids": positions,
        **dict(zip(names, caches, strict=True)),
    }


ROTARY = "RotaryEmbedding"
ATTENTION = "MultiHeadAttention"
RMS_NORM = "SkipSimplifiedLayerNormalization"


@pytest.mark.parametrize(
    ("family", "target", "precision", "fused"),
    [
        ("llama", "cuda", "fp32", {ROTARY: 4, ATTENTION: 2, RMS_NORM: 4}),
        ("llama", "cuda", "fp16", {ROTARY: 4, ATTENTION: 2, RMS_NORM: 4}),
        ("phi3", "cuda", "fp32", {ROTARY: 4, ATTENTION: 2, RMS_NORM: 4}),
        ("phi3", "dml", "fp32", {ROTARY: 0, ATTENTION: 2, RMS_NORM: 4}),
        ("gpt2", "cuda", "fp32", {ROTARY: 0, ATTENTION: 2, RMS_NORM: 0}),
        ("gemma2", "cuda", "fp32", {ROTARY: 4, ATTENTION: 0}),
        ("mistral", "migraphx", "fp16", {ROTARY: 0, ATTENTION: 0, RMS_NORM: 0}),
    ],
)
def test_a_fused_decoder_is_right_for_any_padding(family, target, precision, fused, tmp_path):
    """ONNX Runtime's CPU provider has these operators too."""
    model = save_decoder(tmp_path / "model", family)
    report = burnish.optimize(tmp_path / "model", tmp_path / "out", target=target, precision=precision, threads=1)
    best = candidates(report)[report["best"]]
    assert best["precision"] == precision
    assert {op: best["fused"].get(op, 0) for op in fused} == fused
    onnx.checker.check_model(tmp_path / "out" / "model.onnx")

    mask = np.ones((3, 12), np.int64)
    mask[0, :4] = mask[1, 6:8] = 0
    ids = np.where(mask, np.random.default_rng(1).integers(0, VOCABULARY, mask.shape), PAD)
    positions = torch.tensor(feeds(model, ids, mask)["position_ids"])
    with torch.no_grad():
        expected = model(torch.tensor(ids), attention_mask=torch.tensor(mask), position_ids=positions).logits.numpy()
    session = ort.InferenceSession(tmp_path / "out" / "model.onnx")
    caches, pieces = None, []
    for first, end in ((0, 8), (8, 11), (11, 12)):
        logits, *caches = session.run(None, feeds(model, ids[:, first:end], mask[:, :end], caches))
        pieces.append(logits)
    # For fp16, a hundred roundings of 2^-11 that add up as a random walk does.
    tolerance = 1e-4 if precision == "fp32" else 10 * 2.0**-11
    assert np.abs(np.concatenate(pieces, 1) - expected)[mask == 1].max() <= tolerance * np.abs(expected).max()


def test_a_probes_past_is_one_that_the_model_makes(tmp_path):
    save_decoder(tmp_path / "in", "gpt2")
    edit_tensors(
        tmp_path / "in",
        lambda tensors: {name: 0 * t + 7 if "c_attn.bias" in name else t for name, t in tensors.items()},
    )
    burnish.optimize(tmp_path / "in", tmp_path / "out", precision="fp32", threads=1)
    assert np.load(tmp_path / "out/probes.npz")["0.input.past_key_values.0.value"].mean() > 5


@pytest.mark.parametrize("family", ["llama", "gpt_neox"])
def test_int4_spreads_bits_and_stores_a_tied_table_once(family, tmp_path):
    sizes = {"hidden_size": 256, "intermediate_size": 512, "max_position_embeddings": 32}
    model = save_decoder(tmp_path / "in", family, **sizes)
    report = burnish.compile(tmp_path / "in", tmp_path / "model.burnish", precision="int4", no_check=True)
    assert "each layer's measured loss" in " ".join(report["notes"])
    assert (tmp_path / "model.burnish").stat().st_size < model.num_parameters() * 5.4 / 8
    assert len(burnish.InferenceSession(tmp_path / "model.burnish").generate([5, 6], 4, min_new_tokens=4)) == 4


@pytest.mark.slow
def test_int4_smollm2_is_close_on_text_that_calibration_did_not_see(tmp_path):
    from pydoc_data.topics import topics

    model_id = "HuggingFaceTB/SmolLM2-135M-Instruct"
    report = burnish.optimize(model_id, tmp_path, precision="int4")
    assert {each["status"] for each in report["candidates"]} == {"ok"}
    llama_cpps_q4_0 = 91_700_000
    assert max((tmp_path / name).stat().st_size for name in ("model.burnish", "model.onnx")) < llama_cpps_q4_0

    ids = transformers.AutoTokenizer.from_pretrained(model_id)(topics["execmodel"], return_tensors="pt").input_ids[
        :, :512
    ]
    with torch.no_grad():
        right = transformers.AutoModelForCausalLM.from_pretrained(model_id, dtype=torch.float32)(ids).logits[0]
    feeds = {
        "input_ids": ids.numpy(),
        "attention_mask": np.ones((1, 512), np.int64),
        "position_ids": np.arange(512)[None],
    }
    feeds |= {
        f"past_key_values.{n}.{kind}": np.zeros((1, 3, 0, 64), np.float32)
        for n in range(30)
        for kind in ("key", "value")
    }
    half_of_genais = 0.37 / 2
    for runtime in {"device": "cpu"}, {"providers": ["cpu"]}:
        (found,) = burnish.InferenceSession(tmp_path, **runtime).run(["logits"], feeds)
        logs = [each.log_softmax(-1) for each in (torch.from_numpy(found[0]), right)]
        assert torch.nn.functional.kl_div(*logs, log_target=True, reduction="batchmean") < half_of_genais, runtime


@pytest.mark.slow
@pytest.mark.parametrize("model_id", ["EleutherAI/pythia-70m", "distilbert/distilgpt2"])
def test_no_right_candidate_is_rejected_where_a_model_amplifies_rounding(model_id, tmp_path):
    report = burnish.optimize(model_id, tmp_path, precision="fp32")
    assert {each["status"] for each in report["candidates"]} == {"ok"}
    assert burnish.verify(tmp_path)["ok"]
