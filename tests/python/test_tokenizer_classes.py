"""The tokenizers of language models, and SentencePiece's files, against transformers and the sentencepiece library."""

import functools
import io
import itertools
import json
import random
import shutil
from pydoc_data.topics import topics

import burnish
import pytest
import sentencepiece
import tokenizers
import transformers
from checkpoints import edit_json, save_checkpoint
from onnx import TensorProto, helper, save

LINES = " ".join(topics.values())[:60_000].splitlines()
PLAIN_TEXTS = [
    "",
    "Hello, World! It's 12345 o'clock; I'LL say ``so''.",
    "a  class\tdefines\r\n\n the\u00a0name   of x \n",
    "CAFÉ café Straße über ﬁne ① ½",
    "中文 and 日本語 한국어 🙂",
    "def f(x):\n        return x ** 2  # square",
    "the<turn>end [[ <turn> a+b",
    *LINES[200:230],
]
TEXTS = [
    *PLAIN_TEXTS,
    " ",
    "  leading cafe\u0301 zero\u200bwidth \x00",
    "<s>a</s> <unk> b<pad><|endoftext|> [MASK] <mask>[SEP]x <bos> <extra_id_0>the <extra_id_7>",
]
_random = random.Random(0)
TEXTS += ["".join(_random.choices([*" ".join(TEXTS).split(" "), *" " * 200], k=14)) for _ in range(30)]

VERBATIM = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"}
VERBATIM |= {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True, "split_digits": True}
TRAINING = {
    "plain": {},
    "user pieces": {"user_defined_symbols": "<turn>,[[,a+", "byte_fallback": True},
    "pairs": {"model_type": "bpe", "user_defined_symbols": "<turn>,[[,a+"},
    "llama": VERBATIM,
    "gemma": VERBATIM
    | {"add_dummy_prefix": False, "pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3}
    | {"eos_piece": "<eos>", "bos_piece": "<bos>", "user_defined_symbols": "<mask>,<turn>"},
    "t5": {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    "albert": {"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1, "control_symbols": "[CLS],[SEP],[MASK]"},
    "deberta": {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    | {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"},
    "words": {"model_type": "word"},
}


@functools.cache
def trained(kind: str, reverse: bool = False) -> bytes:
    file = io.BytesIO()
    lines = [f"{line[::-1]} é" for line in LINES] if reverse else LINES
    settings = {"vocab_size": 600, "minloglevel": 2, "num_threads": 1, **TRAINING[kind]}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=file, **settings)
    return file.getvalue()


@functools.cache
def byte_pairs():
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    special = ["<|endoftext|>", "<|padding|>", "<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train_from_iterator([*LINES, "12345 I'LL"] * 2, 700, special_tokens=special, show_progress=False)
    return tokenizer


@pytest.fixture
def built(tmp_path):
    """Gives the tokenizer that Burnish makes of the side files in `tmp_path`, and a padded row of "the"."""
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["rows", "length"])] for name in ("input_ids", "y")
    ]
    graph = helper.make_graph([helper.make_node("Neg", ["input_ids"], ["y"])], "any", *ports)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), tmp_path / "model.onnx")

    def build():
        session = burnish.InferenceSession(tmp_path / "model.onnx")
        tokenizer = tokenizers.Tokenizer.from_buffer(session._tokenizer_json())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        rows = tokenizer.encode_batch(["the", "the name of the function"])
        return tokenizer, session._padded_feeds(rows, session._text_settings())["input_ids"][0]

    return build


def assert_same(built, folder, texts=TEXTS):
    expected = transformers.AutoTokenizer.from_pretrained(folder)
    actual, padded = built()
    for sample in [*((text,) for text in texts), *itertools.pairwise(filter(None, texts))]:
        ids = expected(*sample)["input_ids"]
        assert actual.encode(*sample).ids == ids, sample
        for skip in (True, False):
            text = expected.backend_tokenizer.decode(ids, skip_special_tokens=skip)
            assert actual.decode(ids, skip_special_tokens=skip) == text, sample
    ids = expected("the")["input_ids"]
    assert list(padded[-len(ids) :] if expected.padding_side == "left" else padded[: len(ids)]) == ids
    return expected


def name_class(folder, model_type, name, **settings):
    edit_json(folder / "config.json", model_type=model_type)
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": name, **settings}))


@pytest.mark.parametrize(
    ("model_type", "name", "settings"),
    [
        ("gpt2", "GPT2Tokenizer", {}),
        ("opt", "GPT2Tokenizer", {"add_bos_token": True, "bos_token": "</s>", "add_prefix_space": True}),
        ("gpt_neox", "GPTNeoXTokenizer", {"add_eos_token": True, "pad_token": None}),
        ("qwen2", "Qwen2Tokenizer", {"additional_special_tokens": ["<turn>"]}),
        ("bart", "BartTokenizer", {}),
        ("whisper", "WhisperTokenizer", {"additional_special_tokens": ["<|startoftranscript|>", "<|notimestamps|>"]}),
    ],
)
def test_byte_pairs(built, tmp_path, model_type, name, settings):
    byte_pairs().save_model(str(tmp_path))
    name_class(tmp_path, model_type, name, **settings)
    assert_same(built, tmp_path).save_pretrained(tmp_path)
    assert (tmp_path / "tokenizer.json").exists()
    assert_same(built, tmp_path)


@pytest.mark.parametrize(
    ("model_type", "name"),
    [
        ("llama", "PreTrainedTokenizerFast"),
        ("llama", "LlamaTokenizerFast"),
        ("llama", "GPT2Tokenizer"),
        ("qwen2", "LlamaTokenizerFast"),
        ("phi3", "GPT2Tokenizer"),
    ],
)
def test_which_class_reads_a_stored_file(built, tmp_path, model_type, name):
    tokenizer = tokenizers.Tokenizer.from_str(byte_pairs().to_str())
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 2)])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    name_class(tmp_path, model_type, name, add_bos_token=False, padding_side="right")
    assert_same(built, tmp_path)


@pytest.mark.parametrize(
    ("model_type", "name", "kind", "file", "settings"),
    [
        ("llama", "LlamaTokenizer", "llama", "tokenizer.model", {"add_bos_token": True}),
        ("llama", "LlamaTokenizer", "llama", "tokenizer.model", {"legacy": True, "add_eos_token": True}),
        ("llama", "LlamaTokenizer", "llama", "tokenizer.model", {"add_prefix_space": False}),
        ("mistral", "LlamaTokenizer", "llama", "tokenizer.model", {"add_bos_token": True}),
        ("phi3", "LlamaTokenizer", "llama", "tokenizer.model", {"legacy": False}),
        ("gemma2", "GemmaTokenizer", "gemma", "tokenizer.model", {"add_bos_token": True}),
        ("t5", "T5Tokenizer", "t5", "spiece.model", {}),
        ("mt5", "T5Tokenizer", "t5", "spiece.model", {"extra_ids": 0}),
        ("albert", "AlbertTokenizer", "albert", "spiece.model", {}),
        ("albert", "AlbertTokenizer", "albert", "spiece.model", {"keep_accents": True, "do_lower_case": False}),
        ("deberta-v2", "DebertaV2Tokenizer", "deberta", "spm.model", {}),
        ("deberta-v2", "DebertaV2Tokenizer", "deberta", "spm.model", {"split_by_punct": True, "do_lower_case": True}),
        ("xlm-roberta", "XLMRobertaTokenizer", "plain", "sentencepiece.bpe.model", {}),
    ],
)
def test_sentence_piece_as_transformers(built, tmp_path, model_type, name, kind, file, settings):
    (tmp_path / file).write_bytes(trained(kind))
    name_class(tmp_path, model_type, name, **settings)
    assert_same(built, tmp_path).save_pretrained(tmp_path)
    assert (tmp_path / "tokenizer.json").exists()
    assert_same(built, tmp_path)


@pytest.mark.parametrize(
    ("name", "kind", "file"),
    [
        *(("PreTrainedTokenizerFast", kind, "tokenizer.model") for kind in ("plain", "user pieces", "pairs", "llama")),
        ("GemmaTokenizer", "gemma", "tokenizer.model"),
        ("T5Tokenizer", "t5", "spiece.model"),
        ("DebertaV2Tokenizer", "deberta", "spm.model"),
    ],
)
def test_sentence_piece_as_its_library(built, tmp_path, name, kind, file):
    (tmp_path / file).write_bytes(trained(kind))
    edit_json(tmp_path / "tokenizer_config.json", tokenizer_class=name)
    expected = sentencepiece.SentencePieceProcessor(model_proto=trained(kind))
    actual, _ = built()
    for text in [*PLAIN_TEXTS, *LINES[:200]]:
        ids = expected.encode(text)
        assert actual.encode(text, add_special_tokens=False).ids == ids, text
        assert expected.unk_id() in ids or actual.decode(ids) == expected.decode(ids), text


@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.parametrize("kind", ["plain", "pairs"])
def test_marian(built, tmp_path, kind):
    pieces = set()
    for name, contents in ("source.spm", trained(kind)), ("target.spm", trained(kind, reverse=True)):
        (tmp_path / name).write_bytes(contents)
        model = sentencepiece.SentencePieceProcessor(model_proto=contents)
        pieces |= {model.id_to_piece(index) for index in range(3, len(model))}
    vocabulary = ["</s>", "<unk>", ">>fr<<", *sorted(pieces), "<pad>"]
    (tmp_path / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(vocabulary)}))
    name_class(tmp_path, "marian", "MarianTokenizer")
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path)
    actual, padded = built()
    assert padded[-1] == len(vocabulary) - 1
    for text in [*PLAIN_TEXTS, ">>fr<< the name", "noitcnuf eht é"]:
        assert actual.encode(text).ids == expected(text)["input_ids"], text
    for line in LINES[200:230]:
        ids = expected(text_target=line[::-1])["input_ids"]
        assert actual.decode(ids) == expected.decode(ids, skip_special_tokens=True), line

    edit_json(tmp_path / "tokenizer_config.json", separate_vocabs=True)
    with pytest.raises(burnish.Error, match="separate_vocabs = true is not supported"):
        built()


def test_export_gains_a_tokenizer_json(tmp_path):
    save_checkpoint(tmp_path / "in", "xlm-roberta", vocab_size=610)
    for name in "tokenizer.json", "tokenizer_config.json":
        (tmp_path / "in" / name).unlink()
    (tmp_path / "in/sentencepiece.bpe.model").write_bytes(trained("plain"))
    burnish.export(tmp_path / "in", tmp_path / "out", no_check=True)
    assert (tmp_path / "out/sentencepiece.bpe.model").read_bytes() == trained("plain")
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path / "in")(TEXTS)["input_ids"]
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "out")(TEXTS)["input_ids"] == expected
    written = tokenizers.Tokenizer.from_file(str(tmp_path / "out/tokenizer.json"))
    assert [encoding.ids for encoding in written.encode_batch(TEXTS)] == expected


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (lambda: b"", "truncated or damaged"),
        (lambda: trained("t5")[:5000], "truncated or damaged"),
        (lambda: b"IQ== 0\nIg== 1\n", "damaged"),
        (lambda: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda: trained("words"), "only unigram and BPE"),
    ],
)
def test_refused_model(built, tmp_path, contents, cause):
    (tmp_path / "spiece.model").write_bytes(contents())
    edit_json(tmp_path / "tokenizer_config.json", tokenizer_class="T5Tokenizer")
    with pytest.raises(burnish.Error, match=f"spiece.model' as a SentencePiece model: .*{cause}"):
        built()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_id", "files"),
    [
        ("distilbert/distilgpt2", ["vocab.json", "merges.txt"]),
        ("EleutherAI/pythia-70m", ["tokenizer.json", "special_tokens_map.json"]),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", ["tokenizer.json"]),
        ("google-t5/t5-small", ["spiece.model"]),
        ("google/flan-t5-small", ["tokenizer.json", "special_tokens_map.json"]),
        ("openai/whisper-tiny", ["vocab.json", "merges.txt"]),
        ("openai/whisper-tiny", ["tokenizer.json"]),
        ("FacebookAI/xlm-roberta-base", ["sentencepiece.bpe.model"]),
    ],
)
def test_real_tokenizer(built, tmp_path, model_id, files):
    for name in ["config.json", "tokenizer_config.json", *files]:
        shutil.copyfile(transformers.utils.cached_file(model_id, name), tmp_path / name)
    assert_same(built, tmp_path)
