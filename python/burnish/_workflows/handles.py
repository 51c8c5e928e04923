"""Objects that outlive one call, which the extension knows by a name."""

import uuid
from typing import Any

_held: dict[str, Any] = {}


def hold(thing: object) -> str:
    # Never the same in two runs, so the cache cannot take one function for another.
    handle = f"<{getattr(thing, '__name__', type(thing).__name__)} {uuid.uuid4().hex}>"
    _held[handle] = thing
    return handle


def held(handle: str) -> Any:
    return _held[handle]


def release(handle: str) -> None:
    _held.pop(handle, None)
