"""``python -m convexlin`` is the ``convexlin`` command."""

import sys

from convexlin.cli import main

if __name__ == "__main__":
    sys.exit(main())
