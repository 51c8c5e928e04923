"""Running a model on arrays."""

import functools
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from burnish import _core
from burnish._commands import PathLike, encoded
from burnish._generation import OnToken, collect, keywords_of, prompts_of, recordings_of

Provider = str | tuple[str, Mapping[str, object]]
_CPU_PROVIDER = "CPUExecutionProvider"


class InferenceSession(_core.Session):
    """A model that is ready to run, with the interface of ONNX Runtime's class of this name.

    `model` is a hub id, a checkpoint folder, an .onnx or .burnish file, or a folder that Burnish wrote. Naming a
    `device` asks for Burnish's engine, and naming `providers` for ONNX Runtime.
    """

    def __init__(
        self,
        model: PathLike,
        sess_options: None = None,
        *,
        threads: int | None = None,
        device: str | None = None,
        part: str | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        revision: str | None = None,
        task: str | None = None,
        adapter: PathLike | None = None,
    ) -> None:
        if sess_options is not None:
            raise _core.Error("sess_options are not supported; pass threads= and providers= instead")
        if isinstance(model, bytes) and b"\0" in model:
            raise _core.Error("model must be a path; burnish.backend.prepare takes the bytes of an ONNX file")
        if threads is not None and not (isinstance(threads, Integral) and 0 <= threads < 2**31):
            raise _core.Error(f"threads must be a whole number, or 0 for one on each core, not {threads!r}")
        chosen = _with_options(providers or [], provider_options)
        super().__init__(
            encoded("model", model),
            int(threads or 0),
            optional_name("device", device),
            optional_name("part", part),
            chosen,
            optional_name("revision", revision),
            optional_name("task", task),
            b"" if adapter is None else encoded("adapter", adapter),
        )
        if self._warning:
            warnings.warn(self._warning, stacklevel=2)
        self._starting = threading.Lock()
        self._reopen = opener(
            type(self),
            model,
            threads=threads,
            device=device,
            part=part,
            providers=chosen,
            revision=revision,
            task=task,
            adapter=adapter,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopen, ()

    def generate(
        self, prompt_ids: Any, max_new_tokens: int | None = None, *, on_token: OnToken | None = None, **options: Any
    ) -> list[Any]:
        """The new ids after a list of ids, or a list of them for each of a list of lists. Greedy by default.

        Whisper takes samples, features or an audio file instead. `on_token(row, id)` is called as each token arrives.
        The options are min_new_tokens, temperature, top_k, top_p, do_sample, seed, repetition_penalty,
        no_repeat_ngram_size, eos_token_id, stop, language and task. Several threads may call it at once.
        """
        if on_token is not None and not callable(on_token):
            raise _core.Error(f"on_token must be a function of a row and an id, not {on_token!r:.80}")
        keywords = keywords_of({"max_new_tokens": max_new_tokens, **options})
        with self._starting:
            if bins := self._feature_bins():
                recordings, is_batch = recordings_of(prompt_ids, bins)
                writing, count = self._transcribe(recordings, keywords), len(recordings)
            else:
                prompts, is_batch = prompts_of(prompt_ids)
                writing, count = self._continue_prompts(prompts, keywords), len(prompts)
        rows = collect(writing, count, on_token)
        return rows if is_batch else rows[0]


def opener(kind: type, model: PathLike, *, adapter: PathLike | None, **keywords: object) -> functools.partial[object]:
    """What a pickle holds in place of a model, so that another process opens the same files from any folder."""
    return functools.partial(kind, _anchored(model), adapter=adapter and _anchored(adapter), **keywords)


def _anchored(name: PathLike) -> PathLike:
    path = Path(os.fsdecode(name))
    return path.absolute() if path.exists() else name


def optional_name(keyword: str, value: object) -> str:
    if value is not None and not isinstance(value, str):
        raise _core.Error(f"{keyword} must be a string, not {value!r}")
    return value or ""


def _with_options(
    providers: Sequence[Provider], options: Sequence[Mapping[str, object]] | None
) -> list[tuple[str, dict[str, str]]]:
    if not isinstance(providers, list | tuple):
        raise _core.Error(f"providers must be a list, such as ['{_CPU_PROVIDER}'], not {providers!r}")
    if options is not None and (not isinstance(options, list | tuple) or len(options) != len(providers)):
        raise _core.Error("provider_options must be a list with a dict for each of the providers")
    result: list[tuple[str, dict[str, str]]] = []
    for provider in providers if options is None else zip(providers, options, strict=True):
        match provider:
            case str(name):
                result.append((name, {}))
            case (str(name), Mapping() as settings):
                result.append((name, {str(key): str(value) for key, value in settings.items()}))
            case _:
                raise _core.Error(f"a provider must be a name, with its options in one dict, not {provider!r}")
    return result
