"""The command line: parses, calls the library, prints."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext

from canonode.cli.exits import exit_code_of
from canonode.cli.process import own_process


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code.

    Without `arguments` it is the program itself: it reads `sys.argv`, and expects the process to end next.
    """

    def run() -> int:
        # Imported here, so that a Ctrl-C during start-up is handled too.
        from canonode.cli.commands import dispatch

        return dispatch(list(sys.argv[1:] if arguments is None else arguments))

    with own_process() if arguments is None else nullcontext():
        return exit_code_of(run)
