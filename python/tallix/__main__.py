"""The `tallix` command."""

import signal
import sys
from collections.abc import Sequence

from tallix import _native
from tallix._errors import ConfigError, InputError, ProgramError

# Those of the other subcommands.
_EXIT_STATUSES = {OSError: 1, ConfigError: 2, ProgramError: 3, InputError: 4}


def _export(arguments: Sequence[str]) -> int:
    """The one subcommand that needs JAX."""
    try:
        from tallix.onnx._export import export

        export(arguments)
    except (OSError, ConfigError, ProgramError, InputError) as error:
        print(f"error: {error}".replace("most_leaves=", "--most-leaves "), file=sys.stderr)
        return next(status for kind, status in _EXIT_STATUSES.items() if isinstance(error, kind))
    return 0


def main() -> None:
    if sys.argv[1:2] == ["export"]:
        sys.exit(_export(sys.argv[2:]))
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main([sys.executable, "-m", "tallix"], sys.argv[1:]))


if __name__ == "__main__":
    main()
