"""`session.generate` against transformers' `generate`."""

from concurrent.futures import ThreadPoolExecutor

import burnish
import numpy as np
import pytest
import torch
import transformers
from checkpoints import edit_json
from decoders import CONTEXT, FAMILIES, VOCABULARY, WINDOW, save_decoder
from seq2seq import FRAMES, MEL_BINS, ONNXRUNTIME, save_seq2seq

PROMPTS = [[5, 9, 200], [17] * (WINDOW - 1) + [40, 41, 42, 43], [8]]
NEW = 12


def theirs(model, prompt, **options):
    ids = torch.tensor([prompt])
    options = {"max_new_tokens": NEW, "do_sample": False, **options}
    written = model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0].tolist()
    return written[1:] if model.config.is_encoder_decoder else written[len(prompt) :]


def save(folder, family):
    if family in FAMILIES:
        return save_decoder(folder, family)
    # transformers cannot generate with a T5 whose decoder is the deeper half.
    return save_seq2seq(folder, family, **({"num_decoder_layers": 2} if "t5" in family else {}))


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    model = save_decoder(folder, tie_word_embeddings=False)
    return folder, model, burnish.InferenceSession(folder)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_decoder_writes_the_same_alone_and_in_a_batch(tmp_path, family):
    model = save_decoder(tmp_path, family)
    session = burnish.InferenceSession(tmp_path)
    expected = [theirs(model, prompt) for prompt in PROMPTS]
    assert [session.generate(prompt, max_new_tokens=NEW) for prompt in PROMPTS] == expected
    assert session.generate(PROMPTS, max_new_tokens=NEW) == expected


@pytest.mark.parametrize("family", ["t5", "flan-t5", "bart", "marian"])
def test_an_encoder_decoder_writes_the_same_alone_and_in_a_batch(tmp_path, family):
    model = save(tmp_path, family)
    session = burnish.InferenceSession(tmp_path)
    expected = [theirs(model, prompt) for prompt in PROMPTS]
    assert session.generate(PROMPTS[1], max_new_tokens=NEW) == expected[1]
    assert session.generate(PROMPTS, max_new_tokens=NEW) == expected


@pytest.mark.parametrize("options", [{}, {"language": "de"}, {"language": "zh", "task": "translate"}], ids=str)
def test_whisper(tmp_path, options):
    model = save_seq2seq(tmp_path, "whisper")
    features = np.random.default_rng(0).normal(size=(2, MEL_BINS, FRAMES)).astype(np.float32)
    expected = [
        model.generate(torch.from_numpy(row[None]), max_new_tokens=NEW, **options)[0].tolist() for row in features
    ]
    session = burnish.InferenceSession(tmp_path)
    assert session.generate(features[0], max_new_tokens=NEW, **options) == expected[0]
    assert session.generate(features, max_new_tokens=NEW, **options) == expected


@pytest.mark.parametrize(
    ("family", "flags"),
    [
        ("llama", {}),
        ("llama", {"task": "text-generation"}),
        ("llama", {"optimize": "O2"}),
        ("gpt2", {"legacy": True}),
        ("t5", {}),
        ("bart", {"task": "text2text-generation"}),
    ],
    ids=str,
)
def test_exported_files_write_the_same_on_both_runtimes(tmp_path, family, flags):
    model = save(tmp_path / "in", family)
    burnish.export(tmp_path / "in", tmp_path / "out", no_check=True, **flags)
    expected = [theirs(model, prompt) for prompt in PROMPTS]
    for runtime in ONNXRUNTIME, {"device": "cpu"}:
        assert burnish.InferenceSession(tmp_path / "out", **runtime).generate(PROMPTS, max_new_tokens=NEW) == expected


def test_an_engine_file_holds_its_own_settings(llama, tmp_path):
    model = save_decoder(tmp_path / "in", tie_word_embeddings=False)
    stop = theirs(model, PROMPTS[0])[3]
    edit_json(tmp_path / "in/generation_config.json", eos_token_id=[stop], repetition_penalty=1.5)
    burnish.compile(tmp_path / "in", tmp_path / "alone.burnish", no_check=True)
    expected = theirs(model, PROMPTS[0], eos_token_id=stop, repetition_penalty=1.5)
    assert burnish.InferenceSession(tmp_path / "alone.burnish").generate(PROMPTS[0], max_new_tokens=NEW) == expected


@pytest.mark.parametrize("options", [{"repetition_penalty": 1.7}, {"no_repeat_ngram_size": 1}], ids=str)
def test_rules_mean_what_they_do_in_transformers(llama, options):
    _, model, session = llama
    assert session.generate(PROMPTS, 40, **options) == [
        theirs(model, each, max_new_tokens=40, **options) for each in PROMPTS
    ]


def test_a_stop_token_ends_its_own_row_unless_it_is_too_early(llama):
    _, model, session = llama
    stop = theirs(model, PROMPTS[0])[2]
    for options in {"eos_token_id": stop}, {"eos_token_id": [stop], "min_new_tokens": 5}:
        assert session.generate(PROMPTS, NEW, **options) == [theirs(model, prompt, **options) for prompt in PROMPTS]
    assert session.generate(PROMPTS[0], NEW, eos_token_id=stop)[-1] == stop


def test_tokens_are_announced_as_they_come(llama):
    seen = [[] for _ in PROMPTS]
    assert llama[2].generate(PROMPTS, NEW, on_token=lambda row, token: seen[row].append(token)) == seen


def test_a_seed_repeats_a_sample(llama):
    session = llama[2]
    first, again, other = (session.generate(PROMPTS, NEW, temperature=2.0, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert session.generate(PROMPTS[0], NEW, temperature=2.0, seed=1) == first[0]
    for greedy in {"top_k": 1}, {"top_p": 1e-6}, {"temperature": 0.0}:
        assert session.generate(PROMPTS, NEW, **greedy) == session.generate(PROMPTS, NEW)


@pytest.mark.parametrize(
    "options", [{"temperature": 0.5}, {"top_k": 6}, {"temperature": 0.7, "top_k": 40, "top_p": 0.6}], ids=str
)
def test_samples_have_the_distribution_of_transformers(llama, options):
    _, model, session = llama
    sampled = {"top_k": 0, "do_sample": True, "output_scores": True, "return_dict_in_generate": True, **options}
    wanted = model.generate(torch.tensor([PROMPTS[0]]), max_new_tokens=1, **sampled).scores[0][0].softmax(-1).numpy()
    draws = 4000
    counts = np.bincount(np.ravel(session.generate([PROMPTS[0]] * draws, 1, seed=0, **options)), minlength=VOCABULARY)
    assert not counts[wanted == 0].any()
    assert (np.abs(counts - draws * wanted) <= 5 * np.sqrt(draws * wanted) + 2).all()


def test_threads_share_a_session(llama):
    session = llama[2]
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda prompt: session.generate(prompt, 40), PROMPTS * 4))
            == session.generate(PROMPTS, 40) * 4
        )


def test_a_text_ends_with_the_context_and_says_so(llama):
    _, model, session = llama
    long = [7] * (CONTEXT - 3)
    with pytest.warns(UserWarning, match="text 1 stopped at the end of the model's context, after 3 new tokens"):
        written = session.generate([long, PROMPTS[0]], NEW, min_new_tokens=NEW)
    assert written == [
        theirs(model, long, max_new_tokens=3, min_new_tokens=3),
        theirs(model, PROMPTS[0], min_new_tokens=NEW),
    ]


def test_a_setting_that_is_not_followed_is_named(tmp_path):
    save_seq2seq(tmp_path, "bart")
    edit_json(tmp_path / "generation_config.json", num_beams=4)
    with pytest.warns(UserWarning, match="num_beams = 4"):
        burnish.InferenceSession(tmp_path).generate(PROMPTS[0], 2)


@pytest.mark.parametrize(
    ("prompt", "options", "cause"),
    [
        ([3] * (CONTEXT + 1), {}, f"has {CONTEXT + 1} tokens, which is past the model's context of {CONTEXT}"),
        ([[3], []], {}, "prompt 2 is empty"),
        ([3, VOCABULARY], {}, f"the id {VOCABULARY} at 1, which is outside the vocabulary"),
        ([1.5], {}, "must be whole numbers"),
        ("hello", {}, "burnish.generate and burnish.Chat take text"),
        ([3], {"max_new_tokens": -1}, "max_new_tokens cannot be negative"),
        ([3], {"temperature": -1.0}, "temperature must be zero or a positive number"),
        ([3], {"top_p": 1.5}, "top_p must be above 0 and at most 1"),
        ([3], {"top_k": "many"}, "top_k must be a whole number"),
        ([3], {"num_beams": 4}, "beam search is not supported"),
        ([3], {"language": "en"}, "only a speech model"),
        ([3], {"max_length": 9}, "'max_length' is not supported"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input(llama, prompt, options, cause):
    with pytest.raises(burnish.Error, match=cause):
        llama[2].generate(prompt, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model_id",
    ["distilbert/distilgpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small"],
)
def test_real_model_token_for_token(model_id):
    kind = transformers.AutoModelForSeq2SeqLM if "t5" in model_id else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(model_id, dtype=torch.float32)
    texts = ["translate English to German: The house by the river is older than the bridge.", "def fibonacci(n):"]
    prompts = transformers.AutoTokenizer.from_pretrained(model_id)(texts)["input_ids"]
    expected = [theirs(model, prompt, max_new_tokens=48) for prompt in prompts]
    session = burnish.InferenceSession(model_id)
    assert session.generate(prompts[0], max_new_tokens=48) == expected[0]
    assert session.generate(prompts, max_new_tokens=48) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "options"), [(4, {}), (4, {"language": "fr"}), (41, {"language": "en"})], ids=str)
def test_real_whisper_token_for_token(seconds, options):
    model_id = "openai/whisper-tiny"
    time = np.arange(seconds * 16000) / 16000
    vowels = sum(np.sin(2 * np.pi * (130 * time + 4 * np.sin(3 * time)) * n) / n for n in range(1, 9))
    samples = (0.2 * vowels * (np.sin(9 * time) > -0.3)).astype(np.float32)
    whole = {"truncation": False, "padding": "longest"} if seconds > 30 else {}
    features = transformers.AutoProcessor.from_pretrained(model_id)(
        samples, sampling_rate=16000, return_tensors="pt", **whole
    )
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(model_id)
    expected = model.generate(features.input_features, max_new_tokens=32, return_timestamps=bool(whole), **options)[
        0
    ].tolist()
    assert expected
    assert burnish.InferenceSession(model_id).generate(samples, max_new_tokens=32, **options) == expected
