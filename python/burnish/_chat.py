"""Conversations with a language model."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from burnish import _core
from burnish._commands import PathLike
from burnish._generation import keywords_of, steps
from burnish._session import InferenceSession

Message = Mapping[str, Any]


class Chat:
    """A model with a chat template. It takes the arguments of `InferenceSession`.

    Each turn reuses what the model has read of the one before, as far as the two start alike.
    """

    def __init__(self, model: PathLike, **arguments: Any) -> None:
        self.session = InferenceSession(model, **arguments)
        self.messages: list[Message] = []
        """The conversation, up to the last reply."""
        self.usage: dict[str, Any] = {}
        """The last reply's prompt_tokens, cached_tokens, new_tokens and finish_reason."""
        self._cache = self.session._start_chat()

    def reply(self, messages: str | Sequence[Message], **options: Any) -> str:
        """The assistant's next message. A list is a whole conversation, and a string the user's next message.

        The options are those of `InferenceSession.generate`, and `chat_template_kwargs`.
        """
        return "".join(self.stream(messages, **options))

    def stream(
        self,
        messages: str | Sequence[Message],
        *,
        chat_template_kwargs: Mapping[str, object] | None = None,
        **options: Any,
    ) -> Iterator[str]:
        """The same, in pieces as it is written. None ends in part of a character."""
        if isinstance(messages, str):
            messages = [*self.messages, {"role": "user", "content": messages}]
        if not isinstance(chat_template_kwargs or {}, Mapping):
            raise _core.Error(f"chat_template_kwargs must be a dict, not {chat_template_kwargs!r:.80}")
        conversation = _json("messages", messages)
        variables = _json("chat_template_kwargs", dict(chat_template_kwargs or {}))
        with self.session._starting:
            writing = self.session._reply(self._cache, conversation, variables, keywords_of(options))
        return self._pieces(writing, list(messages))

    def _pieces(self, writing: _core.Writing, messages: list[Message]) -> Iterator[str]:
        written = bytearray()
        for _ in steps(writing, one_at_a_time=True):
            if piece := writing.text(len(written)):
                written += piece
                yield piece.decode()
        self.messages = [*messages, {"role": "assistant", "content": written.decode()}]
        self.usage = writing.usage()


def _json(name: str, value: object) -> bytes:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise _core.Error(f"{name} must hold only text, numbers, lists and dicts: {error}") from None
