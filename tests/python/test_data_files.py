"""`--data` with its columns and labels, and the built-in text, through real tokenizers."""

import json
import string
from pathlib import Path

import burnish
import numpy as np
import onnxruntime
import pytest
from command_line import candidates, refusal
from small_onnx import INT64, node, normal, port, save
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

LETTERS = [*string.ascii_lowercase, *string.digits]
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *LETTERS, *(f"##{letter}" for letter in LETTERS), *string.punctuation]


def text_model(folder: Path, labels: list[str]) -> Path:
    """A layer on the mean of the tokens' vectors, with a tokenizer that knows only Latin letters."""
    tokenizer = Tokenizer(models.WordPiece({piece: id for id, piece in enumerate(PIECES)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    nodes = [
        node("Gather", ["table", "input_ids"], ["each"]),
        node("ReduceMean", ["each"], ["mean"], axes=[1], keepdims=0),
        node("MatMul", ["mean", "head"], ["logits"]),
    ]
    inputs, outputs = [port("input_ids", ["batch", "length"], INT64)], [port("logits", ["batch", len(labels)])]
    model = save(
        folder / "model.onnx",
        nodes,
        inputs,
        outputs,
        {"table": normal(len(PIECES), 64), "head": normal(64, len(labels), seed=1)},
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(labels))}))
    return model


@pytest.fixture
def model(tmp_path):
    return text_model(tmp_path / "model", ["NEGATIVE", "POSITIVE"])


@pytest.fixture
def table(tmp_path):
    """As a spreadsheet saves it."""
    path = tmp_path / "log.csv"
    rows = ["Support log;;", "", "Subject;Message;Mood", "Late again;It is, sadly;negative", "Thank you;All good;glad"]
    path.write_bytes("\r\n".join(rows).encode("utf-16"))
    return path


def samples_of(model, **flags):
    return burnish.verify(model, threads=1, **flags)["inputs_from"].removeprefix("probes and ")


def test_an_ambiguous_table_is_settled_by_column(model, table):
    with pytest.raises(burnish.Error, match=r"columns 'Subject' and 'Message'.*--column"):
        samples_of(model, data=table)
    assert samples_of(model, data=table, column="message") == "2 texts from column 'Message' of 'log.csv'"
    assert samples_of(model, data=table, column=[2, 1]) == "2 pairs from columns 'Message' and 'Subject' of 'log.csv'"


@pytest.mark.parametrize("command", ["optimize", "bench", "verify"])
def test_every_command_with_data_takes_column(command, model, table, tmp_path):
    start = [command, model, *(["-o", tmp_path / "out"] if command == "optimize" else [])]
    assert "there is no column 'body'" in refusal(*start, "--data", table, "--column", "body")
    assert "--column requires --data" in refusal(*start, "--column", "1", plain=True)
    assert "twice for pairs" in refusal(*start, "--data", table, *["--column", "1"] * 3, plain=True)


def test_a_label_that_the_model_lacks_stops_the_job(model, table, tmp_path):
    with pytest.raises(burnish.Error, match="'glad' is none of the model's labels, which are NEGATIVE, POSITIVE"):
        burnish.optimize(model, tmp_path / "out", data=table, column="message", label_column="mood")
    assert not (tmp_path / "out").exists()


def test_built_in_text_leaves_out_scripts_that_the_tokenizer_lacks(model):
    count, kind = samples_of(model).split(" ", 1)
    assert kind == "built-in texts"
    assert 310 <= int(count) <= 320  # 46 of the 360 are not in Latin letters.


def test_a_reranker_gets_pairs(tmp_path):
    assert samples_of(text_model(tmp_path, ["score"])).endswith("built-in pairs")


def test_a_lossy_result_reports_accuracy_on_the_held_out_third(tmp_path):
    model = text_model(tmp_path / "model", ["NEGATIVE", "POSITIVE"])
    tokenizer = Tokenizer.from_file(str(model.with_name("tokenizer.json")))
    texts = [f"ticket {number:03}" for number in range(90)]
    ids = np.array([encoding.ids for encoding in tokenizer.encode_batch(texts)])
    [logits] = onnxruntime.InferenceSession(model).run(None, {"input_ids": ids})
    labels = np.array(["negative", "Positive"])[logits.argmax(axis=1)]
    table = tmp_path / "labelled.csv"
    table.write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in zip(texts, labels, strict=True)))

    report = burnish.optimize(model, tmp_path / "out", data=table, precision="int8", threads=1)
    meaning = candidates(report)["engine-int8"]["meaning"]
    assert meaning["flips"]["of"] == 30
    assert meaning["accuracy"] == {"before": 1, "after": (30 - meaning["flips"]["count"]) / 30, "of": 30}
