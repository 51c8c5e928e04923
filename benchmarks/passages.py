"""Whole paragraphs of Python's documentation: some to measure loss on, and others to calibrate the peers."""

import itertools
import re
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from benchmarks.runtimes import Feeds

SEED = 7
# The fewest of which the rule for 99% of the samples lets one go.
HELD_OUT = 100
CALIBRATION = 32
MAX_TOKENS = 256
LEAST_CHARACTERS_OF_PROSE = 300


@dataclass(frozen=True)
class Passages:
    """Each is a call of its own, which is kindest to a peer that has one scale for a whole batch."""

    held_out: list[Feeds]
    calibration: list[Feeds]


def read_passages(folder: Path, pairs: bool) -> Passages:
    """For the model in a folder. A pair's query is a title: in turn its passage's own, and that of another."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.no_padding()
    titles = _titles_of_paragraphs()
    paragraphs = sorted(titles)
    np.random.RandomState(SEED).shuffle(paragraphs)
    calls = []
    for index, paragraph in enumerate(paragraphs[: HELD_OUT + CALIBRATION]):
        query = titles[paragraphs[-index] if index % 2 else paragraph]
        encoding = tokenizer.encode(query, paragraph) if pairs else tokenizer.encode(paragraph)
        rows = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        calls.append({name: np.array([row], np.int64) for name, row in rows.items()})
    return Passages(calls[:HELD_OUT], calls[HELD_OUT:])


def prose_ids(folder: Path, count: int) -> np.ndarray:
    """[1, count] tokens of running text, for the model in a folder."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    paragraphs = [text for text in _titles_of_paragraphs() if len(text) > LEAST_CHARACTERS_OF_PROSE]
    np.random.RandomState(SEED).shuffle(paragraphs)
    return np.array([tokenizer.encode("\n\n".join(paragraphs), add_special_tokens=False).ids[:count]], np.int64)


def sentence_pairs(count: int) -> list[dict[str, Any]]:
    """In turn a paragraph's `first` sentence with its `second` (`label` 0), and with one of Python's licence (1)."""
    paragraphs = [sentences for sentences in map(_sentences_of, sorted(_titles_of_paragraphs())) if len(sentences) > 1]
    np.random.RandomState(SEED).shuffle(paragraphs)
    licence = " ".join(Path(sysconfig.get_path("stdlib"), "LICENSE.txt").read_text().split())
    strangers = itertools.cycle(each for each in _sentences_of(licence) if len(each) < LEAST_CHARACTERS_OF_PROSE)
    return [
        {"first": sentences[0], "second": next(strangers) if index % 2 else sentences[1], "label": index % 2}
        for index, sentences in enumerate(paragraphs[:count])
    ]


def _sentences_of(text: str) -> list[str]:
    return re.split(r"(?<=[a-z]\.) (?=[A-Z])", text)


def _titles_of_paragraphs() -> dict[str, str]:
    """A paragraph that several topics repeat is here once, so it cannot be both held out and calibrated on."""
    titles: dict[str, str] = {}
    # The shortest topic that has a paragraph is the one most about it.
    for topic in sorted(topics.values(), key=len):
        for block in topic.split("\n\n"):
            words = block.split()
            if _is_prose(words):
                titles.setdefault(" ".join(words), topic.partition("\n")[0])
    return titles


def _is_prose(words: list[str]) -> bool:
    """As opposed to code, tables and headings."""
    return len(words) >= 8 and words[-1].endswith(".") and 2 * sum(map(str.isalpha, words)) > len(words)
