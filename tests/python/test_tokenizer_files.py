"""The tokenizer.json that Burnish puts together gives the ids of transformers."""

import itertools
import json
import random
import shutil
from pathlib import Path

import burnish
import pytest
import tokenizers
import transformers
from checkpoints import byte_pairs, edit_json, save_checkpoint

TEXTS = [
    "",
    " ",
    "Hello, World! The cat's mat",
    "  the\tcat\r\nsat\u00a0on  the mat ",
    "CAFÉ café cafe\u0301 Straße über",
    "中文 and 日本語 한국어 🙂",
    "zero\u200bwidth \x00 control\x7f ﬁ ① \ufffd",
    "a [MASK] b[MASK]c [mask] [SEP][CLS] [UNK]",
    "a <mask> b<mask>c <MASK> </s><s> <pad>",
    "a NewWord newword xNewWordx <extra> <EXTRA> [E1] [e1] the  [E1]  cat",
    "x" * 100 + " " + "y" * 101,
]
_random = random.Random(0)
TEXTS += ["".join(_random.choices([*" ".join(TEXTS[:-1]).split(" "), *" " * 40], k=12)) for _ in range(40)]

WORD_PIECE_SETTINGS = [
    {"do_lower_case": False},
    {"do_lower_case": False, "strip_accents": True},
    {"strip_accents": False, "tokenize_chinese_chars": False},
]
COMMON_SETTINGS = [
    {},
    {"additional_special_tokens": ["<extra>", "[E1]"]},
    {"mask_token": {"__type": "AddedToken", "content": "[E1]", "lstrip": True, "rstrip": True, "normalized": True}},
    {"cls_token": "<extra>", "bos_token": "<extra>", "entity_token": "[E1]"},
    {
        "added_tokens_decoder": {
            "901": {"content": "[E1]", "special": True, "normalized": False, "lstrip": True},
            "900": {"content": "NewWord", "special": False, "normalized": True, "single_word": True},
        }
    },
]
CASES = [
    *((family, settings) for family in ("bert", "mpnet", "roberta", "xlm-roberta") for settings in COMMON_SETTINGS),
    *((family, settings) for family in ("distilbert", "electra", "mpnet") for settings in WORD_PIECE_SETTINGS),
    ("roberta", {"add_prefix_space": True}),
    ("xlm-roberta", {"add_prefix_space": False}),
]


@pytest.fixture(scope="module")
def copy_of(tmp_path_factory):
    """Gives a new copy of a family's checkpoint, with only a tokenizer.json or only vocabulary files."""
    originals = tmp_path_factory.mktemp("originals")

    def copy(family, stored):
        if not (originals / family).exists():
            save_checkpoint(originals / family, family)
        folder = shutil.copytree(originals / family, tmp_path_factory.mktemp("copy") / family)
        (folder / "tokenizer_config.json").unlink()
        if not stored:
            write_vocabulary_files(folder, family)
        return folder

    return copy


def write_vocabulary_files(folder, family):
    vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
    (folder / "tokenizer.json").unlink()
    if family == "roberta":
        (folder / "vocab.json").write_text(json.dumps(vocabulary))
        lines = ["#version: 0.2", *map(" ".join, byte_pairs()[1])]
        (folder / "merges.txt").write_bytes("".join(f"{line}\n" for line in lines).encode())
    else:
        (folder / "vocab.txt").write_bytes("".join(f"{p}\n" for p in sorted(vocabulary, key=vocabulary.get)).encode())


def tokenizer_json(model) -> bytes:
    return burnish.InferenceSession(model)._tokenizer_json()


def assert_same_ids(document: bytes, model):
    expected = transformers.AutoTokenizer.from_pretrained(model)
    actual = tokenizers.Tokenizer.from_buffer(document)
    actual.no_padding()
    actual.no_truncation()
    for texts in [*((text,) for text in TEXTS), *itertools.pairwise(TEXTS)]:
        encoding, wanted = actual.encode(*texts), expected(*texts, return_token_type_ids=True)
        assert (encoding.ids, encoding.type_ids) == (wanted["input_ids"], wanted["token_type_ids"]), texts


@pytest.mark.parametrize(
    ("family", "settings", "stored"),
    [(*case, stored) for case in CASES for stored in (True, False) if stored or case[0] != "xlm-roberta"],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else None,
)
def test_settings(copy_of, family, settings, stored):
    folder = copy_of(family, stored)
    edit_json(folder / "tokenizer_config.json", **settings)
    assert_same_ids(tokenizer_json(folder), folder)


@pytest.mark.parametrize("family", ["bert", "mpnet", "roberta"])
def test_older_files_of_added_tokens(copy_of, family):
    folder = copy_of(family, stored=False)
    edit_json(folder / "added_tokens.json", **{"[E1]": 902, "NewWord": 900, "<extra>": 901})
    mask = {"content": "<mask>", "lstrip": True, "rstrip": True, "normalized": False}
    edit_json(
        folder / "special_tokens_map.json", mask_token=mask, sep_token="<extra>", additional_special_tokens=["[E1]"]
    )
    assert_same_ids(tokenizer_json(folder), folder)


@pytest.mark.parametrize("name", ["PreTrainedTokenizerFast", "BertTokenizerFast"])
def test_class_decides_whether_settings_override_the_file(copy_of, name):
    folder = copy_of("roberta" if name == "PreTrainedTokenizerFast" else "electra", stored=True)
    edit_json(folder / "tokenizer_config.json", tokenizer_class=name, do_lower_case=False, mask_token="<extra>")
    assert_same_ids(tokenizer_json(folder), folder)


@pytest.mark.parametrize(("family", "name"), [("bert", "vocab.txt"), ("roberta", "merges.txt")])
def test_file_saved_on_windows(copy_of, family, name):
    folder = copy_of(family, stored=False)
    clean = tokenizer_json(folder)
    (folder / name).write_bytes(b"\xef\xbb\xbf" + (folder / name).read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert tokenizer_json(folder) == clean


@pytest.mark.parametrize("family", ["distilbert", "roberta"])
def test_export_gains_a_tokenizer_json(copy_of, tmp_path, family):
    folder = copy_of(family, stored=False)
    burnish.export(folder, tmp_path / "out")
    document = (tmp_path / "out/tokenizer.json").read_bytes()
    assert_same_ids(document, folder)
    assert_same_ids(document, tmp_path / "out")


@pytest.mark.parametrize(
    ("family", "name", "contents", "cause"),
    [
        ("bert", "vocab.txt", b"", r"vocab.txt' lacks the token for unknown words"),
        ("bert", "vocab.txt", b"[UNK]\ncaf\xe9\n", r"vocab.txt' is malformed: invalid UTF-8"),
        ("bert", "tokenizer.json", b'{"model": {"voc', r"tokenizer.json' is malformed"),
        ("bert", "tokenizer.json", b"{}", r"tokenizer.json' is malformed: key 'model' not found"),
        ("bert", "tokenizer_config.json", b'{"tokenizer_class": "BertJapaneseTokenizer"}', "a BertJapaneseTokenizer"),
        ("bert", "tokenizer_config.json", b'{"split_special_tokens": true}', "split_special_tokens"),
        ("roberta", "merges.txt", b"a b c\n", "the line 'a b c'"),
    ],
)
def test_refused_file(copy_of, family, name, contents, cause):
    folder = copy_of(family, stored=False)
    (folder / name).write_bytes(contents)
    with pytest.raises(burnish.Error, match=cause):
        tokenizer_json(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_id", "files"),
    [
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", ["vocab.txt"]),
        ("dslim/bert-base-NER", ["vocab.txt", "added_tokens.json", "special_tokens_map.json"]),
        ("sentence-transformers/all-mpnet-base-v2", ["vocab.txt", "special_tokens_map.json"]),
        ("sentence-transformers/all-mpnet-base-v2", ["tokenizer.json", "special_tokens_map.json"]),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", ["tokenizer.json", "special_tokens_map.json"]),
        ("FacebookAI/roberta-base", ["vocab.json", "merges.txt"]),
        ("FacebookAI/roberta-base", ["tokenizer.json"]),
        ("FacebookAI/xlm-roberta-base", ["tokenizer.json"]),
    ],
)
def test_real_tokenizer(tmp_path, model_id, files):
    config = transformers.AutoConfig.from_pretrained(model_id)
    save_checkpoint(tmp_path, config.model_type)
    (tmp_path / "tokenizer.json").unlink()
    for name in ["tokenizer_config.json", *files]:
        (tmp_path / name).write_bytes(Path(transformers.utils.cached_file(model_id, name)).read_bytes())
    assert_same_ids(tokenizer_json(tmp_path), tmp_path)
