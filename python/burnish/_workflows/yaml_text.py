"""YAML configs."""

import json
from importlib import import_module

from burnish._core import Error

_MOST_CHARACTERS = 16 << 20


def yaml_as_json(source: str) -> str:
    yaml = import_module("yaml")
    pieces = []
    size = 0
    try:
        # Piece by piece, since a few aliases can stand for billions of values.
        for piece in json.JSONEncoder(default=str, allow_nan=False).iterencode(yaml.safe_load(source)):
            pieces.append(piece)
            if (size := size + len(piece)) > _MOST_CHARACTERS:
                raise Error("its aliases make it too large for a config, which has at most 16 MB")
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        raise Error(f"not valid YAML: at line {mark.line + 1}, column {mark.column + 1}: {error.problem}") from None
    except RecursionError:
        raise Error("it is nested too deeply") from None
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise Error(f"not valid YAML: {str(error).splitlines()[0]}") from None
    return "".join(pieces)
