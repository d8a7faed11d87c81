"""A pytest plugin for what the tests and the package's doctests share."""

import os
import sys

import pytest

# Test processes run side by side, and BLAS threads that wait for a busy core are very slow.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
