"""The text encoders of the benchmark, and the work that each cannot avoid."""

from dataclasses import dataclass

from benchmarks.limits import Cost


@dataclass(frozen=True)
class Encoder:
    name: str
    hub_id: str
    output: str
    layers: int
    width: int
    heads: int
    takes_pairs: bool = False
    """As a reranker, whose one logit is a score."""

    @property
    def is_classifier(self) -> bool:
        return self.output == "logits"

    @property
    def task(self) -> str:
        return "text-classification" if self.is_classifier else "feature-extraction"

    @property
    def keywords(self) -> dict[str, str]:
        """For Burnish's commands. The checkpoint's own task would add a head to the hidden state."""
        return {"task": self.task} if self.output == "last_hidden_state" else {}

    @property
    def loss_kind(self) -> str:
        if not self.is_classifier:
            return "tensor"
        return "scores" if self.takes_pairs else "logits"

    @property
    def weight_bytes(self) -> int:
        """The matrices that every call reads whole. A layer has four for attention, and an MLP four times as wide."""
        return 4 * (12 * self.layers + self.is_classifier) * self.width**2

    def cost(self, lengths: list[int]) -> Cost:
        return Cost(flops=sum(map(self._flops, lengths)), bytes_read=self.weight_bytes)

    def _flops(self, tokens: int) -> int:
        """Two for each multiply-add of a matrix product that the output needs, on real tokens only."""
        if not self.is_classifier:
            return self.layers * self._layer_flops(tokens, tokens)
        # The head reads only the first token, through one square matrix.
        return (self.layers - 1) * self._layer_flops(tokens, tokens) + self._layer_flops(tokens, 1) + 2 * self.width**2

    def _layer_flops(self, tokens: int, rows_read: int) -> int:
        keys_and_values = tokens * 2 * self.width**2
        attention = rows_read * 2 * tokens * self.width
        other_matrices = rows_read * 10 * self.width**2
        return 2 * (keys_and_values + attention + other_matrices)


BERT_BASE = Encoder("bert-base", "google-bert/bert-base-uncased", "last_hidden_state", 12, 768, 12)
MINILM = Encoder("minilm", "sentence-transformers/all-MiniLM-L6-v2", "sentence_embedding", 6, 384, 12)
ENCODERS = [
    MINILM,
    Encoder("mpnet", "sentence-transformers/all-mpnet-base-v2", "sentence_embedding", 12, 768, 12),
    Encoder("reranker", "cross-encoder/ms-marco-MiniLM-L6-v2", "logits", 6, 384, 12, takes_pairs=True),
    Encoder("distilbert", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "logits", 6, 768, 12),
    BERT_BASE,
]
