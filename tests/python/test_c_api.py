"""The functions of libburnish.so, against transformers."""

import struct
from concurrent.futures import ThreadPoolExecutor

import burnish
import numpy as np
import pytest
import torch
from c_api import BAD_ARGUMENT, BAD_INPUT, BAD_MODEL, NO_DEVICE, Library, OnToken, StatusError, Tensor, tensor_of
from checkpoints import WIDTH, assert_close, padded_inputs, save_checkpoint
from decoders import save_decoder
from seq2seq import save_seq2seq

OUTPUT = "last_hidden_state"


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    model = save_checkpoint(folder / "checkpoint")
    assert burnish.compile(folder / "checkpoint", folder / "out", emit="library")["ok"]
    return model, folder / "out"


@pytest.fixture(scope="module")
def library(bert):
    return Library(bert[1] / "libburnish.so")


def expected(model, inputs):
    with torch.no_grad():
        return model(**{name: torch.from_numpy(array) for name, array in inputs.items()})[OUTPUT].numpy()


def refused(status, words, work):
    with pytest.raises(StatusError, match=words) as caught:
        work()
    assert caught.value.status == status


def test_ports_are_listed_and_any_shape_runs(bert, library):
    model = library.open(bert[1])
    names = ["input_ids", "attention_mask", "token_type_ids"]
    assert library.ports(model, "inputs") == dict.fromkeys(names, (np.int64, [-1, -1]))
    assert library.ports(model, "outputs") == {OUTPUT: (np.float32, [-1, -1, WIDTH])}
    context = library.context(model)
    library.functions.burnish_close(model)
    for length in 11, 3, 64:
        inputs = padded_inputs(bert[0].config, length)
        assert_close(library.run(context, inputs, OUTPUT)[0], expected(bert[0], inputs))
    library.functions.burnish_destroy_context(context)


def test_contexts_run_at_once_and_fail_apart(bert, library):
    model = library.open(bert[1] / "model.burnish")
    calls = [padded_inputs(bert[0].config, length, length) for length in (5, 17, 40, 64)]

    def work(inputs):
        context = library.context(model)
        missing = f"other_{inputs['input_ids'].size}"
        for _ in range(30):
            refused(BAD_INPUT, missing, lambda: library.run(context, inputs, missing))
            [result] = library.run(context, inputs, OUTPUT)
        return result

    with ThreadPoolExecutor(len(calls)) as threads:
        for inputs, result in zip(calls, threads.map(work, calls), strict=True):
            assert_close(result, expected(bert[0], inputs))


def test_bad_inputs_are_told_what_was_expected(bert, library):
    context = library.context(library.open(bert[1]))
    good = padded_inputs(bert[0].config)
    ids = good["input_ids"]
    for inputs, words in [
        ({"input_ids": ids}, "'attention_mask' is missing; the model takes: input_ids, attention_mask, token_type_ids"),
        (good | {"hidden_states": ids}, "no input 'hidden_states'; its inputs are: input_ids"),
        (good | {"input_ids": ids.astype(np.int32)}, "int64.*int32"),
        (good | {"input_ids": ids[0]}, r"batch_size, sequence_length.*\[11\]"),
        (good | {"input_ids": ids + 1000}, "vocabulary"),
        ([Tensor(b"input_ids", 99)], "'input_ids': there is no type 99"),
        ([Tensor(b"input_ids", 7, 2)], "'input_ids': its shape is null"),
        ([Tensor(b"input_ids", 7, -1)], "its rank is -1"),
        ([Tensor(b"input_ids", 7, 2, tensor_of("", ids).shape)], "its data is null"),
    ]:
        refused(BAD_INPUT, words, lambda inputs=inputs: library.run(context, inputs, OUTPUT))
    refused(BAD_ARGUMENT, "no output", lambda: library.run(context, good))
    refused(BAD_ARGUMENT, "context is null", lambda: library.run(None, good, OUTPUT))
    refused(BAD_MODEL, "does not generate", lambda: library.generate(context, [1]))
    assert_close(library.run(context, good, OUTPUT)[0], expected(bert[0], good))


def test_bad_files_and_options_are_refused(bert, library, tmp_path):
    whole = (bert[1] / "model.burnish").read_bytes()
    for contents, words in [
        (b"", "not a Burnish model"),
        (whole[:-100], "truncated"),
        (whole[:-100] + b"?" + whole[-99:], "damaged"),
        (whole[:8] + struct.pack("<q", 2) + whole[16:], "format version 2"),
    ]:
        (tmp_path / "model.burnish").write_bytes(contents)
        refused(BAD_MODEL, words, lambda: library.open(tmp_path))
    refused(BAD_MODEL, "absent", lambda: library.open(tmp_path / "absent"))
    refused(BAD_MODEL, "no part 'unet'", lambda: library.open(bert[1], part=b"unet"))
    refused(BAD_ARGUMENT, "no device 'tpu'", lambda: library.open(bert[1], device=b"tpu"))
    refused(BAD_ARGUMENT, "threads", lambda: library.open(bert[1], threads=-1))
    refused(BAD_ARGUMENT, "size is 4096", lambda: library.open(bert[1], size=4096))
    refused(NO_DEVICE, "hip is not here", lambda: library.open(bert[1], device=b"hip:99"))
    assert library.open(bert[1], size=8, threads=-1), "what lies past the size is not read"


@pytest.mark.parametrize("save", [save_decoder, save_seq2seq])
def test_the_same_library_generates_with_other_models(library, tmp_path, save):
    model = save(tmp_path / "checkpoint")
    burnish.compile(tmp_path / "checkpoint", tmp_path / "model.burnish")
    context = library.context(library.open(tmp_path))

    def right(prompt, count):
        ids = model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False, use_cache=False)[0].tolist()
        return ids[1:] if model.config.is_encoder_decoder else ids[len(prompt) :]

    prompt = [5, 9, 33, 7]
    first = library.generate(context, prompt, max_new_tokens=9)
    assert first == right(prompt, 9)
    for later in [*prompt, *first, 8], [5, 9, 40]:
        assert library.generate(context, later, max_new_tokens=5) == right(later, 5)

    seen = []
    stop_at_third = OnToken(lambda token, _: seen.append(token) or len(seen) == 3)
    assert library.generate(context, prompt, max_new_tokens=9, on_token=stop_at_third) == seen == first[:3]
    sampling = {"max_new_tokens": 9, "temperature": 2.0, "top_k": 50, "seed": 3}
    sampled = burnish.InferenceSession(tmp_path / "model.burnish").generate(prompt, **sampling)
    assert library.generate(context, prompt, **sampling) == sampled != first
    refused(BAD_INPUT, "vocabulary", lambda: library.generate(context, [100000]))
    refused(BAD_INPUT, "empty", lambda: library.generate(context, []))
    refused(BAD_ARGUMENT, "top_p", lambda: library.generate(context, prompt, top_p=2))
