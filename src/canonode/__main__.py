"""`python -m canonode`."""

import sys

from canonode.cli import main

if __name__ == "__main__":
    sys.exit(main())
