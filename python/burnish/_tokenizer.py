"""Text to token ids."""

from collections.abc import Sequence

from tokenizers import Encoding, Tokenizer, normalizers

from burnish._core import Error, TextSettings

Sample = tuple[str, ...]
"""One text, or a pair."""


class TextTokenizer:
    """Cuts as the model's settings say and never pads, whatever tokenizer.json itself says."""

    def __init__(self, tokenizer_json: bytes, settings: TextSettings) -> None:
        self._tokenizer = _opened(tokenizer_json)
        self._direction = "left" if settings.truncate_left else "right"
        self.cut_at(settings.max_length)
        if settings.lower_case:
            own = self._tokenizer.normalizer
            self._tokenizer.normalizer = normalizers.Sequence(
                [normalizers.Lowercase(), *([] if own is None else [own])]
            )

    def cut_at(self, max_length: int) -> None:
        # With no room for the special tokens, the library would not cut at all.
        if max_length < (least := self._tokenizer.num_special_tokens_to_add(is_pair=True)):
            raise Error(f"max_seq_length must be at least {least}, for the special tokens, not {max_length}")
        self._tokenizer.enable_truncation(max_length, strategy="longest_first", direction=self._direction)

    def encode(self, samples: Sequence[Sample]) -> list[Encoding]:
        try:
            return self._tokenizer.encode_batch_fast([sample[0] if len(sample) == 1 else sample for sample in samples])
        except Exception as error:
            raise Error(f"the text cannot be tokenized: {_first_invalid(samples) or error}") from None

    def prompt_length(self, prompt: str) -> int:
        """The tokens that a prompt puts in front of a text: those of the prompt alone, less a closing special one."""
        ids = self.encode([(prompt,)])[0].ids
        last = self._tokenizer.get_added_tokens_decoder().get(ids[-1]) if ids else None
        return len(ids) - (last is not None and last.special)


class TextCodec:
    """Text to ids and back, for generation. src/workflow/host/host.h describes it."""

    def __init__(self, tokenizer_json: bytes) -> None:
        self._tokenizer = _opened(tokenizer_json)
        self._tokenizer.no_truncation()

    def encode(self, text: bytes, add_special_tokens: bool) -> list[int]:
        try:
            words = text.decode()
        except UnicodeDecodeError:
            raise Error(f"the text {text[:60]!r} is not UTF-8") from None
        ids: list[int] = self._tokenizer.encode(words, add_special_tokens=add_special_tokens).ids
        return ids

    def decode(self, ids: list[int], skip_special_tokens: bool) -> bytes:
        text: str = self._tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)
        return text.encode()


def _opened(tokenizer_json: bytes) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_buffer(tokenizer_json)
    except Exception as error:
        raise Error(f"the model's tokenizer.json cannot be read: {error}") from None
    tokenizer.no_padding()
    return tokenizer


def _first_invalid(samples: Sequence[Sample]) -> UnicodeEncodeError | None:
    try:
        for sample in samples:
            "".join(sample).encode()
    except UnicodeEncodeError as error:
        return error
    return None
