"""Text to embeddings."""

import json
import os
import warnings
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from burnish._core import Error
from burnish._session import InferenceSession
from burnish._text_model import Array, Feeds, TextModel, as_tensor, listed, positive, samples_of
from burnish._vectors import PRECISIONS, normalized, quantized, similarities

_SENTENCE = "sentence_embedding"
_TOKENS = "token_embeddings"


class Embedder(TextModel):
    """Gives the embeddings of sentence-transformers' SentenceTransformer. Takes the arguments of InferenceSession."""

    _checkpoint_task = "feature-extraction"
    _settable: ClassVar = {"prompts", "default_prompt_name", "truncate_dim", "similarity_fn_name"}

    def _prepare(self) -> None:
        self._token_output = next((name for name in (_TOKENS, "last_hidden_state") if name in self._outputs), _TOKENS)
        if _SENTENCE not in self._outputs and self._token_output not in self._outputs:
            raise Error(f"the model gives no embeddings; its outputs are: {', '.join(self._outputs)}")
        self.prompts = {"query": "", "document": "", **self.prompts}
        self.truncate_dim = self._settings.truncate_dim
        folder = Path(os.fsdecode(self.session._folder()))
        if _SENTENCE not in self._outputs and not (folder / "modules.json").is_file():
            warnings.warn(f"'{folder}' has no modules.json, so its tokens get mean pooling alone", stacklevel=3)
        path = folder / "config_sentence_transformers.json"
        saved = json.loads(path.read_bytes()) if path.is_file() else {}
        self.similarity_fn_name: str = saved.get("similarity_fn_name") or "cosine"
        # Most calls need no separate pooling, so it is opened on first use.
        model = Path(os.fsdecode(self.session._path())).absolute()
        self._pooling = cache(partial(InferenceSession, model, threads=1, part="pooling"))

    def encode(
        self,
        inputs: str | Iterable[str] | None = None,
        prompt_name: str | None = None,
        prompt: str | None = None,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
        output_value: str | None = _SENTENCE,
        precision: str | None = "float32",
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        device: object = None,
        normalize_embeddings: bool = False,
        truncate_dim: int | None = None,
        **others: Any,
    ) -> Any:
        """A matrix with a row for each text, or a vector for a single text, as SentenceTransformer.encode gives."""
        if inputs is None:
            inputs = others.pop("sentences", None)  # The argument's earlier name.
        self._refuse(device, others)
        precision = precision or "float32"
        if precision not in PRECISIONS:
            raise Error(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
        if output_value not in (_SENTENCE, _TOKENS, None):
            raise Error(f"output_value must be '{_SENTENCE}', '{_TOKENS}' or None, not {output_value!r}")
        if output_value != _SENTENCE and normalize_embeddings:
            raise Error(f"normalize_embeddings needs output_value='{_SENTENCE}'")
        if output_value == _TOKENS and truncate_dim is not None:
            raise Error("truncate_dim does not apply to token embeddings")
        if output_value is None and precision != "float32":
            raise Error("precision does not apply to output_value=None")
        width = self.truncate_dim if truncate_dim is None else positive("truncate_dim", truncate_dim)
        samples = samples_of([inputs] if isinstance(inputs, str) else listed("inputs", inputs), pairs_allowed=False)
        prompt = self._prompt(prompt, prompt_name)
        unpooled = self._tokenizer.prompt_length(prompt) if prompt and not self._settings.include_prompt else 0
        each = partial(
            self._map, samples=samples, prompt=prompt, batch_size=batch_size, show_progress_bar=show_progress_bar
        )
        convert = as_tensor if convert_to_tensor else np.asarray

        results: Any
        if output_value is None:
            rows = each(lambda feeds: self._features(feeds, unpooled, width))
            results = [{name: convert(array) for name, array in row.items()} for row in rows]
        elif output_value == _TOKENS:
            results = [convert(row) for row in _quantized_together(each(self._real_tokens), precision)]
        else:
            vectors = np.array(each(lambda feeds: self._sentences(feeds, unpooled)[:, :width]))
            if samples:
                vectors = quantized(normalized(vectors) if normalize_embeddings else vectors, precision)
            results = convert(vectors) if convert_to_numpy or convert_to_tensor else list(vectors)
        return results[0] if isinstance(inputs, str) else results

    def encode_query(
        self, inputs: str | Iterable[str], prompt_name: str | None = None, prompt: str | None = None, **options: Any
    ) -> Any:
        """`encode` with the model's prompt for queries."""
        return self.encode(inputs, prompt_name or "query", prompt, **options)

    def encode_document(
        self, inputs: str | Iterable[str], prompt_name: str | None = None, prompt: str | None = None, **options: Any
    ) -> Any:
        """`encode` with the model's prompt for documents."""
        return self.encode(inputs, prompt_name or "document", prompt, **options)

    def similarity(self, embeddings1: ArrayLike, embeddings2: ArrayLike) -> Array:
        """The matrix of the model's own measure, `similarity_fn_name`, between two sets of embeddings."""
        return similarities(self.similarity_fn_name, embeddings1, embeddings2)

    def get_embedding_dimension(self) -> int:
        return len(self.encode(""))

    get_sentence_embedding_dimension = get_embedding_dimension

    def _sentences(self, feeds: Feeds, unpooled: int) -> Array:
        if _SENTENCE in self._outputs and not unpooled:
            return self.session.run([_SENTENCE], feeds)[0]
        return self._pooled(self._tokens(feeds), feeds, unpooled)

    def _pooled(self, tokens: Array, feeds: Feeds, unpooled: int) -> Array:
        given = {_TOKENS: tokens, "attention_mask": _mask(feeds), "prompt_length": np.array(unpooled, np.int64)}
        pooling = self._pooling()
        return pooling.run(None, {port.name: given[port.name] for port in pooling.get_inputs()})[0]

    def _tokens(self, feeds: Feeds) -> Array:
        return self.session.run([self._token_output], feeds)[0]

    def _real_tokens(self, feeds: Feeds) -> list[Array]:
        return [row[mask != 0] for row, mask in zip(self._tokens(feeds), _mask(feeds), strict=True)]

    def _features(self, feeds: Feeds, unpooled: int, width: int | None) -> list[Feeds]:
        tokens = self._tokens(feeds)
        features = {**feeds, _TOKENS: tokens, _SENTENCE: self._pooled(tokens, feeds, unpooled)[:, :width]}
        return [{name: array[row] for name, array in features.items()} for row in range(len(tokens))]


def _mask(feeds: Feeds) -> Array:
    if "attention_mask" not in feeds:
        raise Error("the model takes no attention_mask, so its tokens cannot be told from padding")
    return feeds["attention_mask"].astype(np.int64, copy=False)


def _quantized_together(matrices: list[Array], precision: str) -> list[Array]:
    if not matrices or precision == "float32":
        return matrices
    return np.split(
        quantized(np.concatenate(matrices), precision), np.cumsum([len(rows) for rows in matrices[:-1]], dtype=int)
    )
