"""sentence-transformers' arithmetic on finished embeddings."""

import numpy as np
from numpy.typing import ArrayLike

from burnish._core import Error
from burnish._text_model import Array

PRECISIONS = ("float32", "int8", "uint8", "binary", "ubinary")


def normalized(vectors: Array) -> Array:
    result: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-12))
    return result


def quantized(vectors: Array, precision: str) -> Array:
    """Binary precisions keep the signs. Eight-bit ones divide the range that each dimension has in `vectors`."""
    if precision == "float32":
        return vectors
    if precision.endswith("binary"):
        levels = np.packbits(vectors > 0, axis=-1)
    elif len(vectors) == 1:
        raise Error(f"the precision {precision} takes its ranges from the embeddings, so it needs more than one")
    else:
        least = vectors.min(axis=0)
        step = (vectors.max(axis=0) - least) / 255
        levels = np.floor((vectors - least) / np.where(step == 0, 1, step)).clip(0, 255).astype(np.uint8)
    return levels if precision.startswith("u") else (levels ^ np.uint8(128)).view(np.int8)


def similarities(measure: str, first: ArrayLike, second: ArrayLike) -> Array:
    if measure not in ("cosine", "dot", "euclidean", "manhattan"):
        raise Error(f"the similarity {measure!r} is not supported")
    a, b = (np.atleast_2d(np.asarray(side, dtype=np.float32)) for side in (first, second))
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise Error(f"embeddings of the shapes {a.shape} and {b.shape} cannot be compared")
    if measure in ("euclidean", "manhattan"):
        order = 2 if measure == "euclidean" else 1
        return -np.array([np.linalg.norm(b - row, order, axis=1) for row in a], np.float32).reshape(len(a), len(b))
    result: Array = a @ b.T if measure == "dot" else normalized(a) @ normalized(b).T
    return result
