"""Prompts and options as the extension takes them, and its token loop."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

from burnish import _core
from burnish._commands import encoded

OnToken = Callable[[int, int], object]


def keywords_of(options: Mapping[str, object]) -> dict[str, object]:
    """One stop token or string stands for a list of it."""
    keywords = dict(options)
    for name, kind in (("eos_token_id", Integral), ("stop", str)):
        if isinstance(keywords.get(name), kind):
            keywords[name] = [keywords[name]]
    return keywords


def steps(writing: _core.Writing, *, one_at_a_time: bool) -> Iterator[None]:
    """Runs it to its end, which Ctrl-C can prevent between any two steps."""
    going = True
    while going:
        going = writing.advance(one_step=one_at_a_time)
        for warning in writing.take_warnings():
            warnings.warn(warning, stacklevel=4)
        yield


def collect(writing: _core.Writing, count: int, on_token: OnToken | None) -> list[list[int]]:
    rows: list[list[int]] = [[] for _ in range(count)]
    for _ in steps(writing, one_at_a_time=on_token is not None):
        for number, row in enumerate(rows):
            for token in writing.new_ids(number, len(row)):
                row.append(token)
                if on_token is not None:
                    on_token(number, token)
    return rows


def prompts_of(given: object) -> tuple[list[list[int]], bool]:
    """The rows, and whether they were given as a batch."""
    items = _items(given)
    is_batch = bool(items) and (isinstance(items[0], list | tuple) or getattr(items[0], "ndim", 0) > 0)
    rows = [_items(row) for row in items] if is_batch else [items]
    for token in (token for row in rows for token in row if type(token) is not int or not -(2**63) < token < 2**63):
        if isinstance(token, bool) or not isinstance(token, Integral):
            raise _core.Error(f"a prompt's ids must be whole numbers, not {token!r:.80}")
        if abs(int(token)) >= 2**63:
            raise _core.Error(f"the id {token} is outside the vocabulary")
    return [[int(token) for token in row] for row in rows], is_batch


def _items(given: Any) -> Sequence[Any]:
    items = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(items, list | tuple | range):
        advice = "; burnish.generate and burnish.Chat take text" if isinstance(given, str) else ""
        raise _core.Error(f"a prompt must be a list of ids, or a list of such lists, not {given!r:.80}{advice}")
    return items


def recordings_of(given: Any, bins: int) -> tuple[list[object], bool]:
    """Each as a file's name, samples or features, and whether they were given as a batch."""
    if isinstance(given, list | tuple) and given and not isinstance(given[0], float | Integral):
        is_batch = hasattr(given[0], "__len__") or isinstance(given[0], os.PathLike)
    else:
        shape: Sequence[int] = getattr(given, "shape", ())
        is_batch = len(shape) > 2 or (len(shape) == 2 and shape[0] != bins)
        # Stereo, as soundfile reads it, would be a recording for each frame.
        if is_batch and len(shape) == 2 and shape[0] > shape[1]:
            raise _core.Error(f"audio of the shape {list(shape)} is not a row for each recording; average its channels")
    return [_recording(each) for each in (given if is_batch else [given])], is_batch


def _recording(given: Any) -> object:
    import numpy as np

    if isinstance(given, str | os.PathLike):
        return encoded("an audio file's name", given)
    try:
        array = np.asarray(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise _core.Error(f"the audio cannot be read as an array: {error}") from None
    if array.dtype.kind != "f" or array.ndim not in (1, 2):
        raise _core.Error(
            "audio must be a file, samples from -1 to 1, or features [bins, frames], in floating point, "
            f"not {array.dtype}{list(array.shape)}"
        )
    return np.require(array, np.float32, ["C_CONTIGUOUS", "ALIGNED"])
