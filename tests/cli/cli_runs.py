"""Run the command line in this process, and keep what it printed."""

import contextlib
import io
import json
import shlex
from typing import NamedTuple

import pytest

from convexlin.cli import main

# The hard margin here is w = 1, b = -2, with objective 1/2. Least squares gives w = 0.6.
LINE = "x,sold\n0,no\n1,no\n3,yes\n4,yes\n"
NUMBERS = "x,y\n0,-1\n1,-1\n3,1\n4,1\n"
XOR = "a,b,label\n1,1,1\n-1,-1,1\n1,-1,0\n-1,1,0\n"


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        """The one object on standard output, which may hold neither NaN nor Infinity."""
        found = json.loads(self.out, parse_constant=pytest.fail)
        assert {"ok", "n_samples", "n_features", "objective", "gap"} <= set(found)
        return found


def run(line, encoding="utf-8"):
    streams = [io.TextIOWrapper(io.BytesIO(), encoding, newline="\n") for _ in range(2)]
    with contextlib.redirect_stdout(streams[0]), contextlib.redirect_stderr(streams[1]):
        status = main(shlex.split(line))
    return Run(status, *(stream.detach().getvalue().decode(encoding) for stream in streams))
