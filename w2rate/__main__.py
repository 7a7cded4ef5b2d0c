"""`python -m w2rate` is the `w2rate` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
