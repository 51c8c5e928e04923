"""Text in and text out: `burnish.Chat`, and the `generate` command."""

import json
import os
import pty
import subprocess

import burnish
import numpy as np
import pytest
import soundfile
import torch
import transformers
from checkpoints import save_checkpoint
from command_line import document, refusal, run, start
from decoders import CHAT_TEMPLATE, save_decoder
from seq2seq import save_seq2seq

NEW = 8


def user(words):
    return {"role": "user", "content": words}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    model = save_decoder(folder, chat_template=CHAT_TEMPLATE, tie_word_embeddings=False, max_position_embeddings=256)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def answer(asked, count=NEW):
        if isinstance(asked, str):
            inputs = tokenizer(asked, return_tensors="pt")
        else:
            inputs = tokenizer.apply_chat_template(asked, add_generation_prompt=True, return_tensors="pt")
        written = model.generate(**inputs, max_new_tokens=count, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        return tokenizer.decode(written, skip_special_tokens=True)

    return folder, answer


def test_each_turn_is_transformers_and_reuses_the_cache(llama):
    folder, answer = llama
    chat = burnish.Chat(folder)
    messages = [user("hello 世界")]
    first = chat.reply(messages, max_new_tokens=NEW)
    assert first == answer(messages)
    first_prompt = chat.usage["prompt_tokens"]

    messages += [{"role": "assistant", "content": first}, user("and the cat?")]
    assert chat.reply("and the cat?", max_new_tokens=NEW) == answer(messages)
    assert chat.usage["cached_tokens"] >= first_prompt
    assert chat.messages[:-1] == messages

    changed = [user("hello world")]
    assert chat.reply(changed, max_new_tokens=NEW) == answer(changed)
    assert 0 < chat.usage["cached_tokens"] < first_prompt


def test_a_stream_is_the_reply_in_pieces_and_may_be_dropped(llama):
    folder, answer = llama
    chat = burnish.Chat(folder)
    next(chat.stream([user("the dog")], max_new_tokens=60))
    pieces = list(chat.stream([user("the dog")], max_new_tokens=60))
    assert len(pieces) > 1
    assert "".join(pieces) == answer([user("the dog")], 60)


def test_a_stop_string_is_cut_off(llama):
    folder, answer = llama
    whole = answer([user("the dog")], 60)
    stop = next(whole[at : at + 2] for at in range(5, len(whole)) if whole[at : at + 2].isascii())
    chat = burnish.Chat(folder)
    assert chat.reply([user("the dog")], max_new_tokens=60, stop=stop) == whole[: whole.index(stop)]
    assert chat.usage["finish_reason"] == "stop_string"


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "at least one message"),
        ([{"content": "hi"}], "message 1 must be an object with a 'role'"),
        ([user("hi"), {"role": "assistant"}], "message 2 must have a text"),
        ([user(b"hi")], "must hold only text"),
        ([user("z" * 300)], "past the model's context of 256"),
    ],
)
def test_bad_messages_cost_nothing(llama, messages, cause):
    folder, answer = llama
    chat = burnish.Chat(folder)
    with pytest.raises(burnish.Error, match=cause):
        chat.reply(messages)
    assert chat.reply("hello", max_new_tokens=NEW) == answer([user("hello")])


def test_a_model_with_no_template_holds_no_conversation(tmp_path):
    save_decoder(tmp_path)
    with pytest.raises(burnish.Error, match="no chat template"):
        burnish.Chat(tmp_path).reply("hello")


def test_the_command_follows_the_template_unless_told_not_to(llama):
    folder, answer = llama
    system = {"role": "system", "content": "{{ be brief }}"}
    result = burnish.generate(folder, ["a cat", "the dog sat"], system=system["content"], max_new_tokens=NEW)
    assert [each["text"] for each in result["results"]] == [answer([system, user(w)]) for w in ("a cat", "the dog sat")]
    assert burnish.generate(folder, "a cat", raw=True, max_new_tokens=NEW)["text"] == answer("a cat")


@pytest.mark.parametrize("prompt", ["[INST] a cat, a dog [/INST]", "{}", "[[aa]]", "[]", "-1", "a\x1f"])
def test_a_prompt_is_never_read_as_a_list_or_a_flag(llama, prompt):
    folder, answer = llama
    (result,) = burnish.generate(folder, prompt, system=prompt, max_new_tokens=NEW)["results"]
    assert result["text"] == answer([{"role": "system", "content": prompt}, user(prompt)])


def test_standard_output_has_the_text_alone(llama, tmp_path):
    folder, answer = llama
    (tmp_path / "prompt").write_text("a cat\r\n", encoding="utf-8-sig", newline="")
    with (tmp_path / "prompt").open() as prompt, (tmp_path / "out").open("w") as out:
        result = run("generate", folder, "--max-new-tokens", NEW, stdin=prompt, stdout=out)
    assert (tmp_path / "out").read_bytes().decode() == answer([user("a cat")]) + "\n"
    assert "tokens/s" in result.stderr


def test_a_terminal_holds_a_conversation(llama):
    folder, answer = llama
    keyboard, terminal = pty.openpty()
    process = start("generate", folder, "--max-new-tokens", NEW, stdin=terminal)
    os.write(keyboard, b"a cat\n" + b"z" * 300 + b"\nthe dog\n\x04")
    written, told = process.stdout.buffer.read().decode(), process.stderr.read()
    assert process.wait() == 0, told
    for descriptor in keyboard, terminal:
        os.close(descriptor)
    first = answer([user("a cat")])
    assert written == f"{first}\n{answer([user('a cat'), {'role': 'assistant', 'content': first}, user('the dog')])}\n"
    assert "error: the prompt has" in told
    assert "of the prompt's in the cache" in told


def test_a_reported_seed_repeats_the_text(llama):
    first = document("generate", llama[0], "a cat", "--temperature", 2, "--max-new-tokens", NEW)
    again = burnish.generate(llama[0], "a cat", temperature=2, max_new_tokens=NEW, seed=first["seed"])
    assert json.dumps(again["results"]) == json.dumps(first["results"])


def test_whisper_listens_to_a_file(tmp_path):
    model = save_seq2seq(tmp_path, "whisper")
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 12000).astype(np.float32)
    soundfile.write(tmp_path / "speech.wav", samples, 16000, subtype="FLOAT")
    features = transformers.AutoFeatureExtractor.from_pretrained(tmp_path)(samples, sampling_rate=16000)
    expected = model.generate(torch.tensor(np.array(features.input_features)), language="de", max_new_tokens=NEW)
    (result,) = burnish.generate(tmp_path, tmp_path / "speech.wav", language="German", max_new_tokens=NEW)["results"]
    assert (result["ids"], result["language"]) == (expected[0].tolist(), "de")
    with pytest.raises(burnish.Error, match="no language 'tlh'; its languages are: de, en, zh"):
        burnish.generate(tmp_path, tmp_path / "speech.wav", language="tlh")


def test_refusals(llama, tmp_path):
    save_checkpoint(tmp_path, task="fill-mask")
    assert "does not generate" in refusal("generate", tmp_path, "hello")
    assert "--steps is for pictures" in refusal("generate", llama[0], "hello", "--steps", 3)
    assert "there is no PROMPT" in refusal("generate", llama[0], stdin=subprocess.DEVNULL)
    assert "past the model's context of 256" in refusal("generate", llama[0], "z" * 300)
