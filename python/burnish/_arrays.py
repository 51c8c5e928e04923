"""Inputs that a session cannot read in place, and the element types that NumPy lacks."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from burnish._core import Error


def numpy_type(name: str) -> np.dtype[Any]:
    if name in np.sctypeDict:
        return np.dtype(name)
    try:
        scalar: type[np.generic] = getattr(import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        raise Error(f"NumPy has no type for {name}; `pip install --upgrade ml_dtypes` adds it") from None
    return np.dtype(scalar)


def as_input(name: str, value: object, dtype: str) -> NDArray[Any]:
    """A contiguous array. Only Python's own numbers, which have no element type, are converted to `dtype`."""
    if value is None or isinstance(value, str):
        raise Error(f"the input '{name}' must be an array or a list of numbers, not {value!r}")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"the input '{name}' cannot be read as an array: {error}") from None
    if isinstance(value, list | tuple | int | float) and dtype not in ("string", "opaque"):
        array = _narrowed(name, array, numpy_type(dtype))
    return np.require(array, array.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])


def _narrowed(name: str, array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Numbers of another kind, such as fractions for integers, are left for the session to refuse."""
    if array.size == 0 or ("float" in dtype.name and array.dtype.kind in "iuf"):
        return array.astype(dtype)
    if "int" in dtype.name and array.dtype.kind in "iu":
        if not np.array_equal(array, converted := array.astype(dtype)):
            raise Error(f"the input '{name}' holds a number that does not fit in {dtype}")
        return converted
    return array
