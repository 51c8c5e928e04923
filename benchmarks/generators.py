"""The runtimes that generate, as in runtimes.py.

A call has `input_ids` [1, N], or for speech `input_features`. With `new_tokens` it gives exactly that many ids, chosen
greedily, and without it the logits of every position.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.llama_cpp_build import LIBRARIES
from benchmarks.runtimes import Feeds, Infer, Open

CONTEXT = 1024


def burnish() -> Open:
    from burnish import InferenceSession

    def open_model(path: str, _output: str, threads: int) -> Infer:
        session = InferenceSession(path, threads=threads)

        def infer(feeds: Feeds) -> np.ndarray:
            if "new_tokens" not in feeds:
                return _prompt_logits(session, feeds["input_ids"])
            counts = dict.fromkeys(("max_new_tokens", "min_new_tokens"), int(feeds["new_tokens"]))
            if "input_features" in feeds:
                return np.array(session.generate(feeds["input_features"][0], language="en", **counts))
            return np.array(session.generate(feeds["input_ids"][0].tolist(), **counts))

        return infer

    return open_model


def _prompt_logits(session: Any, ids: np.ndarray) -> np.ndarray:
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
    for port in session.get_inputs():
        if port.name not in feeds:
            feeds[port.name] = np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
    return session.run(["logits"], feeds)[0][0]


def import_llama_cpp(folder: str) -> Any:
    os.environ["LLAMA_CPP_LIB_PATH"] = str(Path(folder) / LIBRARIES)
    sys.path.insert(0, folder)
    import llama_cpp

    llama_cpp.llama_backend_init()
    return llama_cpp


def llama_cpp(folder: str, flash_attention: str) -> Open:
    """The calls that llama-bench makes, with its defaults."""
    llama = import_llama_cpp(folder)

    def open_model(path: str, _output: str, threads: int) -> Infer:
        model = llama.llama_model_load_from_file(path.encode(), llama.llama_model_default_params())
        settings = llama.llama_context_default_params()
        settings.n_ctx = CONTEXT
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = getattr(llama, f"LLAMA_FLASH_ATTN_TYPE_{flash_attention}")
        context = llama.llama_init_from_model(model, settings)
        vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

        def advance(ids: list[int], every_position: bool = False) -> np.ndarray:
            tokens = (llama.llama_token * len(ids))(*ids)
            wanted = (ctypes.c_int8 * len(ids))(*[1] * len(ids)) if every_position else None
            batch = llama.llama_batch_get_one(tokens, len(ids))
            batch.logits = wanted
            if code := llama.llama_decode(context, batch):
                raise RuntimeError(f"llama_decode gave {code}")
            shape = (len(ids) if every_position else 1, vocabulary)
            return np.ctypeslib.as_array(llama.llama_get_logits(context), shape)

        def infer(feeds: Feeds) -> np.ndarray:
            llama.llama_memory_clear(llama.llama_get_memory(context), False)
            ids = feeds["input_ids"][0].tolist()
            if "new_tokens" not in feeds:
                return advance(ids, every_position=True).copy()
            new: list[int] = []
            while len(new) < feeds["new_tokens"]:
                new.append(int(advance(new[-1:] or ids).argmax()))
            return np.array(new)

        return infer

    return open_model


def onnxruntime_genai() -> Open:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime_genai as genai

    def open_model(path: str, _output: str, threads: int) -> Infer:
        config = genai.Config(path)
        config.overlay(f'{{"model": {{"decoder": {{"session_options": {{"intra_op_num_threads": {threads}}}}}}}}}')
        model = genai.Model(config)

        def infer(feeds: Feeds) -> np.ndarray:
            ids = feeds["input_ids"][0].astype(np.int32)
            length = len(ids) + int(feeds.get("new_tokens", 1))
            settings = genai.GeneratorParams(model)
            settings.set_search_options(do_sample=False, max_length=length, min_length=length)
            generator = genai.Generator(model, settings)
            if "new_tokens" not in feeds:
                # Its file gives only the last position's.
                return np.array([_logits_after(generator, token) for token in ids])
            generator.append_tokens(ids)
            while not generator.is_done():
                generator.generate_next_token()
            return np.array(generator.get_sequence(0)[len(ids) :])

        return infer

    return open_model


def _logits_after(generator: Any, token: np.int32) -> np.ndarray:
    generator.append_tokens(np.array([token]))
    return np.array(generator.get_logits()).reshape(-1)


def ctranslate2(compute_type: str, source: str) -> Open:
    """`source` is the checkpoint, whose tokenizer spells the tokens."""
    import ctranslate2 as ct2
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(Path(source) / "tokenizer.json"))

    def open_model(path: str, output: str, threads: int) -> Infer:
        kind = ct2.models.Whisper if output == "transcript" else ct2.Translator
        model = kind(path, compute_type=compute_type, intra_threads=threads)

        def transcribe(feeds: Feeds) -> np.ndarray:
            prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
            (result,) = model.generate(
                ct2.StorageView.from_array(feeds["input_features"]),
                [prompt],
                beam_size=1,
                max_length=2 * int(feeds["new_tokens"]),  # It writes half of this at most.
                suppress_tokens=[-1, tokenizer.token_to_id("<|endoftext|>")],
            )
            return np.array(result.sequences_ids[0])

        def translate(feeds: Feeds) -> np.ndarray:
            counts = dict.fromkeys(("max_decoding_length", "min_decoding_length"), int(feeds["new_tokens"]))
            tokens = [tokenizer.id_to_token(token) for token in feeds["input_ids"][0]]
            (result,) = model.translate_batch([tokens], beam_size=1, **counts)
            return np.array([tokenizer.token_to_id(token) for token in result.hypotheses[0]])

        return transcribe if output == "transcript" else translate

    return open_model


GENERATORS: dict[str, Callable[..., Open]] = {
    "burnish": burnish,
    "llama-cpp": llama_cpp,
    "onnxruntime-genai": onnxruntime_genai,
    "ctranslate2": ctranslate2,
}
GENERATED = ("tokens", "transcript")
"""The outputs that make a contender one of these."""
