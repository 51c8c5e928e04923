"""The `burnish` command."""

import contextlib
import os
import sys

from burnish import _core

_INTERRUPTED = 130


def main() -> int:
    try:
        # Results go straight to the descriptor. A library's thread, as Ray's does, may print at any time.
        with contextlib.redirect_stdout(sys.stderr):
            code = _core.run_command_line([os.fsencode(argument) for argument in sys.argv[1:]])
    except KeyboardInterrupt:
        code = _INTERRUPTED
    if code == _INTERRUPTED:
        os._exit(code)  # Python would wait for the threads of a stalled download.
    return code


if __name__ == "__main__":
    sys.exit(main())
