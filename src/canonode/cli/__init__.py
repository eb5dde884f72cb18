"""The command line: parses, calls the library, prints."""

import sys
from collections.abc import Sequence

from canonode.cli.exits import exit_code_of


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""

    def run() -> int:
        # Imported here, so that a Ctrl-C during start-up is handled too.
        from canonode.cli.commands import dispatch

        return dispatch(list(sys.argv[1:] if arguments is None else arguments))

    return exit_code_of(run)
