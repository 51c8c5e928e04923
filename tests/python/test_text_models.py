"""Embedder and Classifier against sentence-transformers."""

import pickle

import burnish
import numpy as np
import pytest
import torch
from checkpoints import FAMILIES, edit_json, make_tokenizer, save_checkpoint, save_sentence_transformer
from sentence_transformers import CrossEncoder, SentenceTransformer

TEXTS = [
    "The cat sat on the mat.",
    "",
    "  Hello, WORLD!\n",
    "a dog and a cat in the world of the mat " * 40,
    "Éü 中文 🙂",
    "query",
    "is the dog on the mat, or is the cat?",
]
PAIRS = list(zip(TEXTS, TEXTS[2:] + TEXTS[:2], strict=True))
PROMPTS = {"query": "query: ", "passage": "the mat of ", "other": "hello "}


def assert_same(ours, theirs):
    if isinstance(theirs, list):
        assert isinstance(ours, list)
        for our_item, their_item in zip(ours, theirs, strict=True):
            assert_same(our_item, their_item)
        return
    theirs = np.asarray(theirs)
    np.testing.assert_allclose(np.asarray(ours), theirs, atol=1e-4 * np.abs(theirs).max(initial=0), strict=True)


def both(folder, **options):
    return burnish.Embedder(folder, **options), SentenceTransformer(str(folder), device="cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedder")
    save_sentence_transformer(folder, normalize=False, prompts=PROMPTS, default_prompt_name="other")
    return folder


@pytest.fixture(scope="module")
def embedders(folder):
    return both(folder)


@pytest.fixture(scope="module", params=[1, 3])
def classifiers(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    save_checkpoint(folder, task="text-classification", num_labels=request.param)
    return burnish.Classifier(folder), CrossEncoder(str(folder), device="cpu")


@pytest.mark.parametrize("inputs", [TEXTS, TEXTS[0], [], np.array(TEXTS)], ids=["list", "str", "empty", "array"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 2, "prompt_name": "query"},
        {"prompt": "", "convert_to_numpy": False},
        {"prompt": "a dog: ", "truncate_dim": 5, "normalize_embeddings": True},
        {"output_value": "token_embeddings"},
        {"precision": "binary"},
        {"precision": "ubinary", "truncate_dim": 13},
        {"convert_to_tensor": True, "device": "cpu"},
    ],
    ids=str,
)
def test_encode(embedders, inputs, options):
    ours, theirs = (model.encode(inputs, **options) for model in embedders)
    assert_same(ours, theirs)
    assert isinstance(ours, torch.Tensor) == options.get("convert_to_tensor", False)


@pytest.mark.parametrize("precision", ["int8", "uint8"])
def test_eight_bit_embeddings(embedders, precision):
    from sentence_transformers import quantize_embeddings

    ours = embedders[0]
    for output in ["sentence_embedding", "token_embeddings"]:
        expected = quantize_embeddings(ours.encode(TEXTS, output_value=output), precision)
        assert_same(ours.encode(TEXTS, output_value=output, precision=precision), expected)


def test_all_outputs(embedders):
    ours, theirs = (model.encode(TEXTS, output_value=None, truncate_dim=7) for model in embedders)
    for name in ["input_ids", "attention_mask", "token_embeddings", "sentence_embedding"]:
        assert_same([row[name] for row in ours], [row[name] for row in theirs])


def test_other_methods(embedders):
    ours, theirs = embedders
    assert_same(ours.encode_query(TEXTS), theirs.encode_query(TEXTS))
    assert_same(ours.encode_document(TEXTS), theirs.encode_document(TEXTS))
    assert_same(ours.encode(sentences=iter(TEXTS)), theirs.encode(TEXTS))
    assert ours.get_embedding_dimension() == theirs.get_embedding_dimension()
    assert (ours.max_seq_length, ours.prompts) == (theirs.max_seq_length, theirs.prompts)


def test_more_texts_than_are_sorted_together(embedders):
    ours = embedders[0]
    assert_same(ours.encode(TEXTS * 40, batch_size=1), np.tile(ours.encode(TEXTS), (40, 1)))


@pytest.mark.parametrize("measure", ["cosine", "dot", "euclidean", "manhattan"])
def test_saved_similarity_and_width(tmp_path, measure):
    save_sentence_transformer(tmp_path, normalize=False, similarity_fn_name=measure)
    edit_json(tmp_path / "config_sentence_transformers.json", truncate_dim=9)
    ours, theirs = both(tmp_path)
    vectors = ours.encode(TEXTS)
    assert_same(vectors, theirs.encode(TEXTS))
    assert_same(ours.similarity(vectors[0], vectors[1:]), theirs.similarity(vectors[0], vectors[1:]))


@pytest.mark.parametrize("family", FAMILIES)
def test_pooling_without_the_prompt(tmp_path, family):
    pooling = ["mean", "max", "weightedmean"]
    save_sentence_transformer(tmp_path, family, pooling=pooling, include_prompt=False, dense=[{"out_features": 10}])
    ours, theirs = both(tmp_path)
    for prompt in [None, "the query: "]:
        assert_same(ours.encode(TEXTS, prompt=prompt), theirs.encode(TEXTS, prompt=prompt))


def test_tokenizer_settings(tmp_path):
    save_sentence_transformer(tmp_path)
    make_tokenizer("bert", do_lower_case=False, truncation_side="left", padding_side="left").save_pretrained(tmp_path)
    edit_json(tmp_path / "sentence_bert_config.json", do_lower_case=True)
    ours, theirs = both(tmp_path)
    ours.max_seq_length = theirs.max_seq_length = 9
    assert_same(ours.encode(TEXTS), theirs.encode(TEXTS))


@pytest.mark.filterwarnings("ignore:.*mean pooling alone")
def test_plain_encoder_gets_mean_pooling(tmp_path):
    save_checkpoint(tmp_path, task="fill-mask")
    ours, theirs = both(tmp_path)
    assert_same(ours.encode(TEXTS, prompt="a "), theirs.encode(TEXTS, prompt="a "))


@pytest.mark.parametrize("shape", [None, {"batch_size": 3, "sequence_length": 48}], ids=["dynamic", "fixed"])
def test_optimized_folder(tmp_path, shape):
    theirs = save_sentence_transformer(tmp_path / "in", include_prompt=False, dense=[{"out_features": 10}])
    assert burnish.optimize(tmp_path / "in", tmp_path / "out", shape=shape, precision="fp32")["ok"]
    for name, options in [("", {}), ("", {"providers": ["CPUExecutionProvider"]}), ("model.burnish", {})]:
        ours = burnish.Embedder(tmp_path / "out" / name, **options)
        for prompt in [None, "query: "]:
            assert_same(ours.encode(TEXTS, prompt=prompt), theirs.encode(TEXTS, prompt=prompt))


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (None, {}, "must be a list of texts"),
        (["a", None], {}, "input 1 must be a text, not None"),
        ([("a", "b")], {}, "input 0 must be a text"),
        (["\ud800"], {}, "surrogates not allowed"),
        ("a", {"prompt_name": "title"}, "no prompt 'title'"),
        ("a", {"batch_size": 0}, "batch_size must be a positive"),
        ("a", {"truncate_dim": -1}, "truncate_dim must be a positive"),
        ("a", {"precision": "int4"}, "precision must be one of"),
        ("a", {"precision": "int8"}, "needs more than one"),
        ("a", {"output_value": "pooled"}, "output_value must be"),
        ("a", {"output_value": "token_embeddings", "normalize_embeddings": True}, "normalize_embeddings needs"),
        ("a", {"device": "cuda"}, "cannot move to 'cuda'"),
        ("a", {"pool": {}}, "'pool' is not supported"),
        ("a", {"normalise": True}, "'normalise' is not supported"),
    ],
)
def test_encode_refuses(embedders, inputs, options, message):
    with pytest.raises(burnish.Error, match=message):
        embedders[0].encode(inputs, **options)


@pytest.mark.parametrize("inputs", [PAIRS, PAIRS[0], [], np.array(PAIRS)], ids=["list", "pair", "empty", "array"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 3, "prompt": "query: ", "convert_to_numpy": False},
        {"apply_softmax": True},
        {"activation_fn": torch.nn.Tanh(), "convert_to_tensor": True},
    ],
    ids=str,
)
def test_predict(classifiers, inputs, options):
    assert_same(*(model.predict(inputs, **options) for model in classifiers))


def test_flat_list_is_that_many_texts(classifiers):
    ours, theirs = classifiers
    tokens = theirs.tokenizer(TEXTS[2:4], padding=True, truncation=True, return_tensors="pt")
    expected = theirs.activation_fn(theirs.model(**tokens).logits).detach().squeeze(1)
    assert_same(ours.predict(TEXTS[2:4]), expected)
    assert_same(ours.predict(TEXTS[2]), expected[0])
    with pytest.raises(burnish.Error, match="a text or a pair"):
        ours.predict([("a", "b", "c")])


def assert_same_ranking(ours, theirs):
    assert_same([entry.pop("score") for entry in ours], [entry.pop("score") for entry in theirs])
    assert ours == theirs


def test_rank(classifiers):
    if len(classifiers[0].labels) > 1:
        with pytest.raises(burnish.Error, match="one label"):
            classifiers[0].rank("cat", TEXTS)
    else:
        assert_same_ranking(*(model.rank("cat", TEXTS, 4, True) for model in classifiers))
        assert classifiers[0].rank("cat", []) == []


def test_wrong_kind_of_model(folder, tmp_path):
    with pytest.raises(burnish.Error, match="does not classify whole texts"):
        burnish.Classifier(folder)
    save_checkpoint(tmp_path / "in", task="text-classification")
    burnish.export(tmp_path / "in", tmp_path / "out")
    with pytest.raises(burnish.Error, match="gives no embeddings"):
        burnish.Embedder(tmp_path / "out")
    (tmp_path / "in" / "tokenizer.json").unlink()
    with pytest.raises(burnish.Error, match="needs a tokenizer"):
        burnish.Classifier(tmp_path / "in")


@pytest.mark.parametrize(
    "model",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        pytest.param("sentence-transformers/all-mpnet-base-v2", marks=pytest.mark.slow),
        pytest.param("intfloat/e5-small-v2", marks=pytest.mark.slow),
        pytest.param("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", marks=pytest.mark.slow),
    ],
)
def test_real_embedder(model):
    ours, theirs = both(model)
    assert ours.max_seq_length == theirs.max_seq_length
    assert_same(ours.encode(TEXTS, prompt="query: "), theirs.encode(TEXTS, prompt="query: ", batch_size=1))


@pytest.mark.slow
def test_real_reranker():
    model = "cross-encoder/ms-marco-MiniLM-L6-v2"
    ours, theirs = burnish.Classifier(model), CrossEncoder(model, device="cpu")
    assert_same(ours.predict(PAIRS), theirs.predict(PAIRS, batch_size=1))
    assert_same_ranking(*(model.rank("Where did the cat sit?", TEXTS) for model in (ours, theirs)))


def test_constructors_take_sentence_transformers_settings(tmp_path):
    text = "the cat sat on the mat in the world"
    save_sentence_transformer(tmp_path / "embedder")
    settings = {"truncate_dim": 5, "prompts": {"q": "query "}, "default_prompt_name": "q"}
    expected = SentenceTransformer(str(tmp_path / "embedder"), **settings).encode(text)
    np.testing.assert_allclose(burnish.Embedder(tmp_path / "embedder", **settings).encode(text), expected, atol=1e-5)

    save_checkpoint(tmp_path / "reranker", task="text-classification", num_labels=1)
    settings = {"max_length": 8, "activation_fn": torch.nn.Tanh()}
    expected = CrossEncoder(str(tmp_path / "reranker"), **settings).predict([(text, text)])
    classifier = burnish.Classifier(tmp_path / "reranker", **settings)
    np.testing.assert_allclose(classifier.predict([(text, text)]), expected, atol=1e-5)

    with pytest.raises(burnish.Error, match="at least 3, for the special tokens"):
        classifier.max_length = 1
    with pytest.raises(burnish.Error, match="'backend' is not supported"):
        burnish.Embedder(tmp_path / "embedder", backend="onnx")
    with pytest.warns(UserWarning, match="mean pooling alone"):
        burnish.Embedder(tmp_path / "reranker")


def test_a_pickle_opens_the_same_model_with_its_settings_from_another_folder(
    folder, classifiers, tmp_path, monkeypatch
):
    monkeypatch.chdir(folder.parent)
    embedder = burnish.Embedder(folder.name, truncate_dim=5, providers=["cpu"])
    embedder.max_seq_length = 9
    pickled = pickle.dumps((embedder, embedder.session, classifiers[0]))
    monkeypatch.chdir(tmp_path)
    copy, session, classifier = pickle.loads(pickled)
    assert np.array_equal(copy.encode(TEXTS), embedder.encode(TEXTS))
    assert copy.session.runtime == session.runtime == "onnxruntime"
    assert np.array_equal(classifier.predict(PAIRS), classifiers[0].predict(PAIRS))
