"""Texts, or pairs of them, to scores."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from burnish._core import Error
from burnish._text_model import Array, TextModel, as_tensor, listed, samples_of


def _softmax(scores: Array) -> Array:
    powers: Array = np.exp(scores - scores.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


# By their names in torch.nn.
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Identity": lambda logits: logits,
    "Sigmoid": lambda logits: np.exp(-np.logaddexp(0, -logits)),
    "Softmax": _softmax,
    "Tanh": np.tanh,
    "ReLU": lambda logits: np.maximum(logits, 0),
}


class Classifier(TextModel):
    """Gives the scores of sentence-transformers' CrossEncoder. Takes the arguments of InferenceSession."""

    _settable: ClassVar = {"prompts", "default_prompt_name", "max_length", "activation_fn"}
    activation_fn: Callable[[Any], Any] | None = None
    max_length = TextModel.max_seq_length

    def _prepare(self) -> None:
        if len(self._outputs.get("logits", [])) != 2:
            outputs = ", ".join(f"{name} {shape}" for name, shape in self._outputs.items())
            raise Error(f"the model does not classify whole texts; its outputs are: {outputs}")
        self.labels = self._settings.labels

    def predict(
        self,
        inputs: str | Iterable[str | Sequence[str]] | None = None,
        prompt_name: str | None = None,
        prompt: str | None = None,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
        activation_fn: Callable[[Any], Any] | None = None,
        apply_softmax: bool | None = False,
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        device: object = None,
        **others: Any,
    ) -> Any:
        """A score, or a row of one for each label, for each text or pair, as CrossEncoder.predict gives.

        A string is a single text and a tuple of two strings a single pair. A list of strings is that many texts.
        """
        if inputs is None:
            inputs = others.pop("sentences", None)  # The argument's earlier name.
        self._refuse(device, others)
        is_pair = isinstance(inputs, tuple) and len(inputs) == 2 and all(isinstance(text, str) for text in inputs)
        is_single = is_pair or isinstance(inputs, str)
        samples = samples_of([inputs] if is_single else listed("inputs", inputs), pairs_allowed=True)
        prompt = self._prompt(prompt, prompt_name)

        rows = self._map(
            lambda feeds: self.session.run(["logits"], feeds)[0], samples, prompt, batch_size, show_progress_bar
        )
        scores = np.array(rows)
        if samples:
            scores = self._activated(scores, self.activation_fn if activation_fn is None else activation_fn)
            if scores.shape[1:] == (1,):
                scores = scores[:, 0]
            if apply_softmax and scores.ndim > 1:
                scores = _softmax(scores)
        results = as_tensor(scores) if convert_to_tensor else scores if convert_to_numpy else list(scores)
        return results[0] if is_single else results

    def rank(
        self,
        query: str,
        documents: Iterable[str],
        top_k: int | None = None,
        return_documents: bool = False,
        **options: Any,
    ) -> list[dict[str, Any]]:
        """The documents' `corpus_id` and `score`, best first. Also takes the keywords of `predict`."""
        if len(self.labels) != 1:
            raise Error(f"ranking needs a model with one label, and this one has {len(self.labels)}")
        texts = listed("documents", documents)
        scores = self.predict([(query, text) for text in texts], **options)
        ranking = [
            {"corpus_id": index, "score": float(score), **({"text": texts[index]} if return_documents else {})}
            for index, score in enumerate(scores)
        ]
        return sorted(ranking, key=lambda entry: entry["score"], reverse=True)[:top_k]

    def _activated(self, logits: Array, activation_fn: Callable[[Any], Any] | None) -> Array:
        if activation_fn is not None:
            # PyTorch's functions take only tensors, and a caller who has one has imported it.
            return np.asarray(activation_fn(as_tensor(logits) if sys.modules.get("torch") else logits))
        if self._settings.activation not in _ACTIVATIONS:
            raise Error(f"the model's activation {self._settings.activation} is not supported; pass an activation_fn")
        return _ACTIVATIONS[self._settings.activation](logits)
