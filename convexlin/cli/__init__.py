"""The ``convexlin`` command. Each subcommand is one file with ``configure`` and ``run``."""

from convexlin.cli.program import main

__all__ = ["main"]
