"""The workloads of text encoders: the length of each row of each call, filled with tokens of real text."""

import json
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from tokenizers import Tokenizer

from benchmarks.runtimes import Feeds

# With this seed, padding makes `sorted` 1.5 times its real tokens and `ragged` 2.3 times, which their goals assume.
SEED = 19


@dataclass(frozen=True)
class Workload:
    name: str
    lengths: list[list[int]]
    """For each call, the number of real tokens in each row."""
    goal: float

    @property
    def padded(self) -> bool:
        return any(len(set(call)) > 1 for call in self.lengths)


def _passage_lengths() -> list[int]:
    # RandomState, unlike Generator, promises the same numbers in every NumPy release.
    lengths = np.random.RandomState(SEED).lognormal(np.log(60), 0.6, size=96)
    return [int(length) for length in lengths.clip(8, 256)]


def _in_batches(lengths: list[int], size: int = 32) -> list[list[int]]:
    return [lengths[start : start + size] for start in range(0, len(lengths), size)]


# A stride of 11 visits every length from 6 to 32, and never the same one twice in a row.
QUERY = Workload("query", [[6 + call * 11 % 27] for call in range(64)], goal=1.5)
FULL = Workload("full", [[128] * 8], goal=1.15)
WORKLOADS = [
    QUERY,
    FULL,
    Workload("long", [[384] * 4], goal=1.15),
    Workload("sorted", _in_batches(sorted(_passage_lengths(), reverse=True)), goal=1.8),
    Workload("ragged", _in_batches(_passage_lengths()), goal=2.7),
]


class Corpus:
    """Python's own documentation, tokenized for the model in a folder."""

    def __init__(self, folder: Path) -> None:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.no_truncation()
        tokenizer.no_padding()
        words = " ".join(topics[name] for name in sorted(topics)).split()
        # Words alone, or the rules of tables and headings would be much of the text.
        text = " ".join([word for word in words if any(map(str.isalpha, word))][:15_000])
        self._first_id, *self._ids, self._last_id = tokenizer.encode(text).ids
        self._pad_id = json.loads((folder / "config.json").read_text())["pad_token_id"]

    def calls(self, workload: Workload) -> list[Feeds]:
        random = np.random.RandomState(SEED)
        return [self._batch(lengths, random) for lengths in workload.lengths]

    def _batch(self, lengths: list[int], random: np.random.RandomState) -> Feeds:
        starts = random.randint(len(self._ids) - max(lengths), size=len(lengths))
        ids = np.full((len(lengths), max(lengths)), self._pad_id, np.int64)
        mask = np.zeros_like(ids)
        for row, (start, length) in enumerate(zip(starts, lengths, strict=True)):
            ids[row, :length] = [self._first_id, *self._ids[start : start + length - 2], self._last_id]
            mask[row, :length] = 1
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
