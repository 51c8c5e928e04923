"""What Embedder and Classifier share: a session, its tokenizer, prompts and batching."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from numbers import Integral
from typing import Any, ClassVar

from numpy.typing import NDArray

from burnish import _core
from burnish._commands import PathLike, encoded
from burnish._session import InferenceSession, Provider, opener, optional_name
from burnish._tokenizer import Sample, TextTokenizer

Array = NDArray[Any]
Feeds = dict[str, Array]

# Texts are tokenized and sorted this many batches at a time, which bounds memory and costs little padding.
_BATCHES_SORTED_TOGETHER = 256


class TextModel:
    _checkpoint_task: ClassVar[str | None] = None
    # The attributes that sentence-transformers' constructor also sets.
    _settable: ClassVar[set[str]]

    def __init__(
        self,
        model: PathLike,
        *,
        threads: int | None = None,
        device: str | None = None,
        part: str | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        revision: str | None = None,
        task: str | None = None,
        adapter: PathLike | None = None,
        **settings: Any,
    ) -> None:
        for name in settings.keys() - self._settable:
            raise _core.Error(f"the argument '{name}' is not supported")
        checkpoint = _core.checkpoint_folder(encoded("model", model), optional_name("revision", revision))
        self.session = InferenceSession(
            checkpoint or model,
            threads=threads,
            device=device,
            part=part,
            providers=providers,
            provider_options=provider_options,
            revision=None if checkpoint else revision,
            task=task or (self._checkpoint_task if checkpoint else None),
            adapter=adapter,
        )
        self._outputs = {port.name: port.shape for port in self.session.get_outputs()}
        self._settings = self.session._text_settings()
        self._tokenizer = TextTokenizer(self.session._tokenizer_json(), self._settings)
        self.prompts = self._settings.prompts
        self.default_prompt_name = self._settings.default_prompt_name or None
        self._prepare()
        for name, value in settings.items():
            if value is not None:
                setattr(self, name, value)
        keywords = self.session._reopen.keywords | {"revision": revision, "task": task}
        self._reopen = opener(type(self), model, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        settings = {name: getattr(self, name) for name in (*sorted(self._settable), "max_seq_length")}
        return self._reopen, (), (None, settings)

    def _prepare(self) -> None:
        """Finishes the constructor, and fails when the model is of another kind."""

    @property
    def max_seq_length(self) -> int:
        """Longer texts are cut to this many tokens, special ones included."""
        return self._settings.max_length

    @max_seq_length.setter
    def max_seq_length(self, length: int) -> None:
        self._tokenizer.cut_at(positive("max_seq_length", length))
        self._settings.max_length = int(length)

    def _prompt(self, prompt: str | None, prompt_name: str | None) -> str:
        name = self.default_prompt_name if prompt_name is None else prompt_name
        if prompt is not None or name is None:
            return optional_name("prompt", prompt)
        if name not in self.prompts:
            raise _core.Error(f"the model has no prompt {name!r}; its prompts are: {', '.join(self.prompts) or 'none'}")
        return self.prompts[name]

    def _refuse(self, device: object, others: Mapping[str, object]) -> None:
        """Fails on the arguments of sentence-transformers that mean nothing here."""
        here = "cpu" if self.session.device == "CPUExecutionProvider" else self.session.device
        if device is not None and str(device) != here:
            raise _core.Error(f"the model was opened on {here}, and cannot move to {device!r}")
        for name, value in others.items():
            if value is not None:
                raise _core.Error(f"the argument '{name}' is not supported")

    def _map(
        self,
        compute: Callable[[Feeds], Iterable[Any]],
        samples: Sequence[Sample],
        prompt: str,
        batch_size: int,
        show_progress_bar: bool | None,
    ) -> list[Any]:
        """A result for each sample, in their order, from `compute` on batches of similar length."""
        rows = positive("batch_size", batch_size)
        if isinstance(fixed := self.session.get_inputs()[0].shape[0], int):
            rows = min(rows, fixed)
        batches: Iterable[tuple[list[int], Feeds]] = self._batches(samples, prompt, rows)
        if show_progress_bar:
            batches = import_module("tqdm").tqdm(batches, desc="Batches", total=-(-len(samples) // rows))
        results: list[Any] = [None] * len(samples)
        for places, feeds in batches:
            # A model with a fixed batch size returns rows for the filling too.
            for place, result in zip(places, compute(feeds), strict=False):
                results[place] = result
        return results

    def _batches(self, samples: Sequence[Sample], prompt: str, rows: int) -> Iterator[tuple[list[int], Feeds]]:
        window = rows * _BATCHES_SORTED_TOGETHER
        for offset in range(0, len(samples), window):
            tokens = self._tokenizer.encode(
                [(prompt + first, *rest) for first, *rest in samples[offset : offset + window]]
            )
            order = sorted(range(len(tokens)), key=[len(row) for row in tokens].__getitem__, reverse=True)
            for start in range(0, len(order), rows):
                chosen = order[start : start + rows]
                feeds = self.session._padded_feeds([tokens[index] for index in chosen], self._settings)
                yield [offset + index for index in chosen], feeds


def positive(name: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise _core.Error(f"{name} must be a positive whole number, not {value!r}")
    return int(value)


def listed(name: str, items: object) -> list[Any]:
    if not isinstance(items, Iterable) or isinstance(items, str | bytes | Mapping):
        raise _core.Error(f"{name} must be a list of texts, not {type(items).__name__}")
    return list(items)


def samples_of(items: Iterable[Any], pairs_allowed: bool) -> list[Sample]:
    samples = []
    for index, item in enumerate(items):
        is_sequence = pairs_allowed and not isinstance(item, str | Mapping) and isinstance(item, Iterable)
        sample = tuple(item) if is_sequence else (item,)
        if len(sample) != 1 + is_sequence or not all(isinstance(text, str) for text in sample):
            wanted = "a text or a pair of texts" if pairs_allowed else "a text"
            raise _core.Error(f"input {index} must be {wanted}, not {item!r:.80}")
        samples.append(sample)
    return samples


def as_tensor(array: Array) -> Any:
    if array.dtype == "float64":  # NumPy's type for an empty list.
        array = array.astype("float32")
    try:
        return import_module("torch").from_numpy(array)
    except ImportError:
        raise _core.Error("convert_to_tensor needs PyTorch, which is not installed") from None
